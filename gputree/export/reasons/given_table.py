"""The table to explain, both as the trees read it and as the user gave it."""

from functools import cached_property

import numpy as np

from gputree.backends.switch import on_host
from gputree.cells import HostTable
from gputree.export import wording
from gputree.export.fitted import FittedModel
from gputree.schema import NumberColumn, TableLike
from gputree.schema.sources import Source, open_source
from gputree.schema.values import MISSING_CODE, Values


class GivenTable:
    """Columns are numbered as in training."""

    def __init__(self, model: FittedModel, X: TableLike) -> None:
        self._schema, self._X = model.schema_, on_host(X)
        self.encoded: HostTable = model._encode(self._X)
        self._columns: dict[int, Values] = {}

    @cached_property
    def _source(self) -> Source:
        source = open_source(self._X)
        return self._schema.matched_by_name(source) or source

    def _recoded_column(self, feature: int) -> Values:
        """The encoded table has lost these values: unseen categories are all alike there."""
        if feature not in self._columns:
            self._columns[feature] = self._source.column(feature).factorised()
        return self._columns[feature]

    def cells(self) -> np.ndarray:
        """Floats if all columns are numbers, or else objects. A missing value is NaN."""
        numbers = self.encoded if isinstance(self.encoded, np.ndarray) else self.encoded.toarray()
        cells = numbers.astype(np.float64 if self._schema.is_numeric else object)
        for feature, column in enumerate(self._schema.columns):
            if not isinstance(column, NumberColumn):
                values = self._recoded_column(feature)
                cells[:, feature] = np.array([*values.data, np.nan], object)[values.codes]
        return cells

    def phrases(self, feature: int, rows: np.ndarray) -> np.ndarray:
        """What follows the column's name for each of these rows, such as `= 'Oslo'`."""
        column, table = self._schema.columns[feature], self.encoded
        if isinstance(column, NumberColumn):
            cells = (
                table[rows, feature] if isinstance(table, np.ndarray) else table[rows, [feature]]
            )
            distinct, of_row = np.unique(cells, return_inverse=True)
            phrases = [_number_phrase(each, column.kind) for each in distinct.tolist()]
        else:
            values = self._recoded_column(feature)
            assert values.codes is not None
            distinct, of_row = np.unique(values.codes[rows], return_inverse=True)
            phrases = [
                "is missing"
                if code == MISSING_CODE
                else f"= {wording.level(values.data[code], values.kind, values.zone)}"
                for code in distinct.tolist()
            ]
        return np.array(phrases, object)[of_row]


def _number_phrase(value: float, kind: str) -> str:
    if value != value:
        return "is missing"
    if kind == "boolean" and value in (0, 1):
        return f"is {bool(value)}"
    return f"= {number_words(value, 6)}"


def number_words(value: float, digits: int, sign: str = "") -> str:
    """Rounded to these digits, but with no exponent for an ordinary large number."""
    is_whole = 10 ** (digits - 1) <= abs(value) < 1e16
    return f"{value:{sign}.0f}" if is_whole else f"{value:{sign}.{digits}g}"
