"""Reading cells of the user's array, in either memory order, without copying it."""

import numpy as np

from gputree.backends.numpy.threads import slices
from gputree.cells import MAX_EXACT_INTEGER, UnusableValueError, float_type

MAX_GROUP_WIDTH = 48  # features handled together, so that their histograms stay in cache


class Table:
    def __init__(self, array: np.ndarray) -> None:
        self.array = array if array.flags.forc else np.ascontiguousarray(array)
        self.n_rows, self.n_features = array.shape
        self.dtype = float_type(array.dtype)
        self.row_major = self.array.flags.c_contiguous
        self._flat = self.array.ravel(order="K")
        n_groups = -(-self.n_features // MAX_GROUP_WIDTH)
        self.group_width = -(-self.n_features // n_groups)
        self.groups = slices(self.n_features, self.group_width)

    def cells(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        """One value for each pair of row and feature."""
        if self.row_major:
            index = rows * self.n_features
            index += features
        else:
            index = rows + features * self.n_rows
        return self._flat.take(index).astype(self.dtype, copy=False)

    def lines(self, rows: np.ndarray, features: slice) -> np.ndarray:
        """A fresh (features, rows) array."""
        if not self.row_major:
            block = self.array.T[features].take(rows, axis=1)
        elif len(self.groups) == 1:
            block = self.array.take(rows, axis=0).T
        else:
            block = self.array[rows, features].T
        return np.ascontiguousarray(block, self.dtype)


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
