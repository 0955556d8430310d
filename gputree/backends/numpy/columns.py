"""Views and copies of some of a table's columns."""

from collections.abc import Callable

import numpy as np

from gputree.backends.numpy.pieces import Piece
from gputree.engine.host_table import Table
from gputree.ranges import spread


class OneColumn(Table):
    def __init__(self, table: Table, feature: int) -> None:
        self._table, self._feature = table, feature
        self.n_rows, self.dtype = table.n_rows, table.dtype
        self.n_features, self.group_width, self.groups = 1, 1, [slice(0, 1)]

    def cells(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        return self._table.cells(rows, features + self._feature)

    def lines(self, rows: np.ndarray, features: slice) -> np.ndarray:
        return self.cells(rows, np.zeros((1, 1), np.intp))

    def blocks(self, features: slice) -> Callable[[slice], np.ndarray]:
        return self._table.blocks(slice(self._feature, self._feature + 1))


class CategoryColumns:
    """A copy of the unordered columns, one after another, so that each stays in cache."""

    def __init__(self, table: Table, n_levels: np.ndarray) -> None:
        unordered, rows = np.flatnonzero(n_levels), np.arange(table.n_rows)
        self._start = (np.cumsum(n_levels > 0) - 1) * table.n_rows
        self._codes = np.empty((len(unordered), table.n_rows), np.min_scalar_type(n_levels.max()))
        self._by_row: dict[bytes, np.ndarray] = {}
        for codes, feature in zip(self._codes, unordered, strict=True):
            codes[:] = np.fmin(table.cells(rows, np.array([feature])), n_levels[feature])

    def by_row(self, features: np.ndarray) -> np.ndarray:
        """The codes of these features, shaped (rows, features)."""
        key = features.tobytes()
        if key not in self._by_row:
            columns = self._codes[self._start[features] // self._codes.shape[1]]
            self._by_row[key] = np.ascontiguousarray(columns.T)
        return self._by_row[key]

    def groups(self, rows: np.ndarray, piece: Piece, feature: np.ndarray) -> np.ndarray:
        """Each cell's category; missing is one past the last."""
        return self._codes.take(
            rows + spread(self._start.take(feature[piece.ranges]), piece.length)
        )
