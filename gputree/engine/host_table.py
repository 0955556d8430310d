"""Reading cells of the user's array, in whatever layout, without copying it."""

from typing import Any

import numpy as np

from gputree.cells import MAX_EXACT_INTEGER, HostTable, UnusableValueError, float_type
from gputree.ranges import gather, slices


class Table:
    def __init__(self, array: HostTable) -> None:
        self.array: Any = array  # dense or sparse, as the subclass says
        self.n_rows, self.n_features = array.shape
        self.dtype = float_type(array.dtype)

    def cells(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        """One value for each pair of row and feature; the two broadcast."""
        if self.array.flags.c_contiguous:
            index = rows * self.n_features + features
        else:
            index = rows + features * self.n_rows
        return gather(self.array.ravel(order="K"), index).astype(self.dtype, copy=False)

    def columns(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        """A fresh (features, rows) array, for features in ascending order."""
        if len(features) == self.n_features and self.array.flags.c_contiguous:
            return np.ascontiguousarray(self.array.take(rows, axis=0).T, self.dtype)
        return self.cells(rows, features[:, None])

    def check(self, block_cells: int) -> bool:
        """`check_block` for the whole table."""
        blocks = slices(self.n_rows, block_cells // self.n_features)
        return any([check_block(self.array[rows]) for rows in blocks])  # noqa: C419


class SparseTable(Table):
    def cells(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        rows, features = np.broadcast_arrays(rows, features)
        if not rows.size:
            return np.empty(rows.shape, self.dtype)
        return self.array[rows.flatten(), features.flatten()].reshape(rows.shape)

    def columns(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        return self.array[rows][:, features].toarray(order="F").T

    def check(self, block_cells: int) -> bool:
        return bool(np.isnan(self.array.data).any())  # the estimator has refused infinity


def as_table(array: HostTable) -> Table:
    if not isinstance(array, np.ndarray):
        return SparseTable(array)
    return Table(array if array.flags.forc else array.copy(order="K"))


def check_block(block: np.ndarray, first_feature: int = 0) -> bool:
    """Refuse values that a tree cannot order exactly; return whether any is missing."""
    if block.dtype.kind == "f":
        if np.isfinite(block).all():
            return False
        unusable = np.isinf(block)
    elif block.itemsize < 8 or max(int(block.max()), -int(block.min())) <= MAX_EXACT_INTEGER:
        return False
    else:
        unusable = (block > MAX_EXACT_INTEGER) | (block < -MAX_EXACT_INTEGER)
    if unusable.any():
        raise UnusableValueError(first_feature + int(unusable.any(axis=0).argmax()), block.dtype)
    return True
