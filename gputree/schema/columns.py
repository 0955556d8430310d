"""What a model remembers of each column, and how that turns values into numbers."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gputree.cells import MAX_EXACT_INTEGER, UNSEEN_CATEGORY
from gputree.schema.exact import (
    MAX_EXACT_FLOAT32,
    as_objects,
    count_below,
    exceeds_float64,
    rounded_up,
    ticks,
)
from gputree.schema.lookalikes import plain_form
from gputree.schema.values import ColumnError, Values, describe
from gputree.tree.targets import Arrays

MAX_LEVELS = MAX_EXACT_FLOAT32


@dataclass(eq=False)
class NumberColumn(Arrays):
    kind: str = "number"  # or "boolean"

    @property
    def expects(self) -> str:
        return describe(self.kind, None)

    def encode(self, data: np.ndarray) -> np.ndarray:
        return rounded_up(data) if exceeds_float64(data) else data


@dataclass(eq=False)
class CategoryColumn(Arrays):
    """A value becomes its position in `levels`."""

    kind: str  # "category", with sorted levels, or "ordered"
    levels: np.ndarray
    level_kind: str = "text"  # see `Values.kind`
    zone: str | None = None
    # The model's file left the levels out, since no test reads them. Every value then looks unseen,
    # which deserves no warning.
    is_withheld: bool = False

    @property
    def expects(self) -> str | None:
        """The type of value that it takes, in words. None if it has had no value yet."""
        has_type = len(self.levels) or self.is_withheld
        return describe(self.level_kind, self.zone) if has_type else None

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {level: at for at, level in enumerate(as_objects(self.levels).tolist())}

    def encode(self, data: np.ndarray) -> np.ndarray:
        position, unseen = self._positions.get, UNSEEN_CATEGORY if self.kind == "category" else None
        return np.array([position(key, unseen) for key in as_objects(data).tolist()], np.float32)

    @cached_property
    def _by_plain_form(self) -> dict[str, str]:
        return {plain_form(level): level for level in self.levels}

    def lookalike(self, unseen: Iterable[str]) -> tuple[str, str] | None:
        """The first of these values that may be a misspelt level, and that level."""
        for text in unseen if self.level_kind == "text" else ():
            if (level := self._by_plain_form.get(plain_form(text))) is not None:
                return text, level
        return None


@dataclass(eq=False)
class RankedColumn(Arrays):
    """Times, and integers that float64 cannot hold. A value becomes the count of `cuts` below it.

    While the tree grows, `cuts` are the distinct training values. Afterwards they are the tree's
    thresholds, and `low` and `high` are the nearest training values around each in its nodes.
    """

    kind: str  # "integer", "date", "datetime", "duration" or "time"
    cuts: np.ndarray
    low: np.ndarray
    high: np.ndarray
    zone: str | None = None

    @property
    def expects(self) -> str:
        return describe(self.kind, self.zone)

    def encode(self, data: np.ndarray) -> np.ndarray:
        counts = count_below(self.cuts, data)
        # NaN stays missing, and infinity stays for the backend to refuse.
        return np.where(np.isfinite(data), counts, data) if data.dtype.kind == "f" else counts

    def with_training_values(self, values: np.ndarray) -> Self:
        """The column as it is while a tree grows on these distinct values."""
        return replace(self, cuts=values, low=values, high=values)

    def with_thresholds(
        self, low_ranks: np.ndarray, high_ranks: np.ndarray, cuts_at_low: bool
    ) -> tuple[Self, np.ndarray]:
        """Keep only the thresholds of these tests, and say which one each test has.

        A test lies between the training values whose ranks are `low_ranks` and `high_ranks`.
        """
        low, high = ticks(self.cuts)[low_ranks], ticks(self.cuts)[high_ranks]
        middle = low if cuts_at_low else (low >> 1) + (high >> 1) + (low & high & 1)
        cuts, first, places = np.unique(middle, return_index=True, return_inverse=True)
        nearest_low, nearest_high = low[first], high[first]
        np.maximum.at(nearest_low, places, low)
        np.minimum.at(nearest_high, places, high)
        cuts, low, high = (each.view(self.cuts.dtype) for each in (cuts, nearest_low, nearest_high))
        return replace(self, cuts=cuts, low=low, high=high), places


Column = NumberColumn | CategoryColumn | RankedColumn


def learn_column(values: Values, is_coded: bool) -> tuple[Column, np.ndarray]:
    """Returns the column and its values as numbers. `is_coded` asks for a categorical one."""
    if values.is_rounded:
        raise ColumnError(
            "holds numbers with so many digits that float64 cannot tell them apart; "
            "round them, or convert the column to float."
        )
    column: Column
    if is_coded or values.kind == "text" or values.declared == "ordered":
        values = values.factorised()
        column = _learn_categories(values)
    elif values.data.dtype.kind in "mM" or exceeds_float64(values.data):
        values = values.factorised()
        cuts, kind = _sorted(values.present()), values.kind.replace("number", "integer")
        column = RankedColumn(kind, cuts, cuts, cuts, values.zone)
    else:
        column = NumberColumn(values.kind)
    return column, encode_column(column, values)


def _sorted(data: np.ndarray) -> np.ndarray:
    if data.dtype.kind == "O":
        return np.array(sorted(set(data.tolist())), object)
    return data if (data[1:] > data[:-1]).all() else np.unique(data)


def _learn_categories(values: Values) -> CategoryColumn:
    is_ordered = values.declared == "ordered"
    levels = values.data.copy() if is_ordered else _sorted(values.present())
    if len(levels) > MAX_LEVELS:
        raise ColumnError(f"has {len(levels):,} categories; the limit is {MAX_LEVELS:,}.")
    if levels.dtype.kind == "f":
        is_whole = (levels == levels.round()) & (np.abs(levels) <= np.float64(MAX_EXACT_INTEGER))
        levels = levels.astype(np.int64) if is_whole.all() else levels
    return CategoryColumn("ordered" if is_ordered else "category", levels, values.kind, values.zone)


def encode_column(
    column: Column,
    values: Values,
    inspect: Callable[[CategoryColumn, Values, np.ndarray], None] | None = None,
) -> np.ndarray:
    """The values as numbers.

    For a categorical column, `inspect` is called with the factorised values and the number for each
    entry of their dictionary.
    """
    found = describe(values.kind, values.zone)
    if found != column.expects:
        if column.expects is None or not len(present := values.present()):
            return values.per_row(np.full(len(values.data), np.nan, np.float32))
        example = present[0] if values.kind != "text" else repr(present[0])
        raise ColumnError(
            f"holds {found}, such as {example}, but the model was fitted on {column.expects} there."
        )
    if not isinstance(column, CategoryColumn):
        return values.per_row(column.encode(values.data))
    values = values.factorised()
    numbers = column.encode(values.data)
    if inspect:
        inspect(column, values, numbers)
    return values.per_row(numbers)
