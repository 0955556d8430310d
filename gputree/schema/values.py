"""One column of the user's table, in a form that no longer depends on its library."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gputree.schema.exact import narrowest_float
from gputree.schema.pool import TASK_ROWS, row_blocks

MISSING_CODE = -1  # as an index it picks the last entry, so callers append one for missing


class ColumnError(ValueError, TypeError):
    """A column of X cannot be used. scikit-learn's callers expect either base class."""

    column: int | str | None = None

    def __str__(self) -> str:
        return f"Column {self.column!r} of X {self.args[0]}"


def describe(kind: str, zone: str | None) -> str:
    """A type of value, in words. Two columns can be compared only if these words are equal."""
    if kind in ("date", "datetime"):
        return "dates with a time zone" if zone else "dates without a time zone"
    return {"text": "text", "duration": "durations", "time": "times of day"}.get(kind, "numbers")


@dataclass(frozen=True)
class Values:
    """`data` has an entry for each row, or is a dictionary that `codes` index.

    Text is always a dictionary, of `str` objects. Dates with a zone are in UTC.
    """

    kind: str  # "number", "boolean", "text", "date", "datetime", "duration" or "time"
    data: np.ndarray
    codes: np.ndarray | None = None
    missing: np.ndarray | None = None  # if there are no codes: which rows are missing
    zone: str | None = None
    declared: str | None = None  # "category" or "ordered", if the column's type says so
    is_rounded: bool = False  # distinct values became one float

    def factorised(self) -> Self:
        if self.codes is not None:
            return self
        is_known = self._is_known()
        codes = np.full(len(is_known), MISSING_CODE)
        distinct, codes[is_known] = np.unique(self.data[is_known], return_inverse=True)
        return replace(self, data=distinct, codes=codes, missing=None)

    def taken(self, codes: np.ndarray) -> Self:
        """Select rows by number; MISSING_CODE gives a missing one. The result is factorised.

        Its dictionary keeps the present order.
        """
        data, own = self.data, self.codes
        if own is None:
            is_known = self._is_known()
            data, own = data[is_known], np.where(is_known, is_known.cumsum() - 1, MISSING_CODE)
        if not np.array_equal(own, np.arange(len(own))):
            codes = np.append(own, MISSING_CODE).take(codes)
        return replace(self, data=data, codes=codes, missing=None)

    def _is_known(self) -> np.ndarray:
        is_known = self.data == self.data
        return is_known if self.missing is None else is_known & ~self.missing

    def present(self) -> np.ndarray:
        """The entries of `data` that some row has."""
        if self.codes is None:
            return self.data[self._is_known()]
        is_used = np.zeros(len(self.data) + 1, bool)
        for rows in row_blocks(len(self.codes), TASK_ROWS):
            is_used[self.codes[rows]] = True
            if is_used[:-1].all():
                break
        return self.data[is_used[:-1]]

    def per_row(self, numbers: np.ndarray) -> np.ndarray:
        """Turn a number for each entry of `data` into one for each row, with NaN where missing."""
        if self.codes is None and self.missing is None:
            return numbers
        floats = numbers.astype(narrowest_float([numbers]), copy=False)
        nan = floats.dtype.type(np.nan)
        if self.missing is not None:
            return np.where(self.missing, nan, floats)
        return np.append(floats, nan)[self.codes]
