"""What every backend assumes of a table's cells."""

from typing import Any

import numpy as np
from scipy.sparse import sparray

type HostTable = np.ndarray | sparray  # encoded cells in main memory, shaped (rows, features)

MAX_EXACT_INTEGER = 2**53
MAX_ROWS = 2**31 - 2**16
UNSEEN_CATEGORY = -1  # in an unordered column, a value that training never met


class UnusableValueError(ValueError):
    """A column holds a value that cannot be ordered exactly among the others."""

    def __init__(self, column: int | str, dtype: np.dtype[Any]) -> None:
        super().__init__(column, dtype)
        self.column, self.dtype = column, dtype

    def __str__(self) -> str:
        if self.dtype.kind == "f":
            return f"Column {self.column!r} of X contains infinity; use NaN for a missing value."
        return (
            f"Column {self.column!r} of X holds integers beyond 2**53, which float64 would round; "
            "subtract an offset, or convert the column to float."
        )


def float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type in which cells of this type are compared."""
    return np.promote_types(dtype, np.float32)


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or not all(shape):
        raise ValueError(
            f"X must have rows and columns, at least one of each; its shape is {shape}."
        )
    if shape[0] > MAX_ROWS:
        raise ValueError(f"X has {shape[0]:,} rows; the limit is {MAX_ROWS:,}.")
