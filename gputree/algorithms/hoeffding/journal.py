"""Undoing writes to arrays that are too large to copy for every batch."""

from types import EllipsisType

import numpy as np
from numpy.typing import ArrayLike

type Index = np.ndarray | tuple[np.ndarray, ...]


class Journal:
    """Old values are noted before each write, so undoing is right wherever a call stopped."""

    def __init__(self) -> None:
        self._entries: list[tuple[np.ndarray, Index | EllipsisType, np.ndarray]] = []
        self._noted_bytes: dict[int, int] = {}

    def write(self, array: np.ndarray, index: Index, values: ArrayLike) -> None:
        """Set `array[index]`. The index must be made of arrays, so that reading it copies."""
        if self._wants_entry(array, np.size(index[0] if isinstance(index, tuple) else index)):
            self._note(array, array, index, array[index])
        array[index] = values

    def add(self, array: np.ndarray, cell: np.ndarray, amount: ArrayLike) -> None:
        """Add to these cells of a contiguous array, flattened."""
        flat = array.reshape(-1)
        if self._wants_entry(array, len(cell)):
            self._note(array, flat, cell, flat.take(cell))
        np.add.at(flat, cell, amount)

    def _wants_entry(self, array: np.ndarray, n_indices: int) -> bool:
        """Whether this write's old values must be noted.

        Once the notes would take more memory than the array, it is copied whole, and that copy
        covers all later writes.
        """
        noted = self._noted_bytes.get(id(array), 0)
        if noted >= 0 and noted + 16 * n_indices >= array.nbytes:
            self._entries.append((array, ..., array.copy()))
            noted = self._noted_bytes[id(array)] = -1
        return noted >= 0

    def _note(self, array: np.ndarray, view: np.ndarray, index: Index, old: np.ndarray) -> None:
        self._entries.append((view, index, old))
        self._noted_bytes[id(array)] = self._noted_bytes.get(id(array), 0) + 2 * old.nbytes

    def undo(self) -> None:
        """If this is itself interrupted, calling it again finishes the job."""
        self._noted_bytes.clear()
        while self._entries:
            array, index, old = self._entries[-1]
            array[index] = old
            self._entries.pop()
