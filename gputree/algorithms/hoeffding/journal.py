"""Undoing writes to arrays that are too large to copy for every batch."""

from collections.abc import Callable
from functools import partial
from operator import setitem

import numpy as np
from numpy.typing import ArrayLike

type Index = np.ndarray | tuple[np.ndarray, ...]


class Journal:
    """How to undo each write is noted before it, so undoing is right wherever a call stopped."""

    def __init__(self) -> None:
        self._entries: list[Callable[[], None]] = []  # each may be called more than once
        self._noted_bytes: dict[int, int] = {}

    def write(self, array: np.ndarray, index: Index, values: ArrayLike) -> None:
        """Set `array[index]`. The index must be made of arrays, so that reading it copies."""
        if self._wants_entry(array, np.size(index[0] if isinstance(index, tuple) else index)):
            old = array[index]
            self._note(array, partial(setitem, array, index, old), 2 * old.nbytes)
        array[index] = values

    def add(self, array: np.ndarray, cell: np.ndarray, amount: np.ndarray | np.integer) -> None:
        """Add to these cells of a contiguous array, flattened. Amounts must be positive."""
        flat = array.reshape(-1)
        if len(cell) and self._wants_entry(array, len(cell)):
            if array.dtype.kind == "i":  # subtracting is exact, and spares reading every cell now
                undo = partial(_take_back, flat, cell, amount, flat[cell[0]])
            else:
                undo = partial(setitem, flat, cell, flat.take(cell))
            self._note(array, undo, 2 * cell.nbytes)
        np.add.at(flat, cell, amount)

    def _wants_entry(self, array: np.ndarray, n_indices: int) -> bool:
        """Whether this write must be noted.

        Once the notes would take more memory than the array, it is copied whole, and that copy
        covers all later writes.
        """
        noted = self._noted_bytes.get(id(array), 0)
        if noted >= 0 and noted + 16 * n_indices >= array.nbytes:
            self._entries.append(partial(np.copyto, array, array.copy()))
            noted = self._noted_bytes[id(array)] = -1
        return noted >= 0

    def _note(self, array: np.ndarray, undo: Callable[[], None], n_bytes: int) -> None:
        self._entries.append(undo)
        self._noted_bytes[id(array)] = self._noted_bytes.get(id(array), 0) + n_bytes

    def undo(self) -> None:
        """If this is itself interrupted, calling it again finishes the job."""
        self._noted_bytes.clear()
        while self._entries:
            self._entries[-1]()
            self._entries.pop()


def _take_back(flat: np.ndarray, cell: np.ndarray, amount: ArrayLike, first_before: int) -> None:
    """Ctrl-C cannot stop `at` halfway, so the first cell shows whether the amounts are in."""
    if flat[cell[0]] != first_before:
        np.subtract.at(flat, cell, amount)
