"""Arrays that may lie in the host's memory or in a GPU's."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(slots=True)
class DeviceArray:
    """Typed device memory, valid while `owner` is referenced."""

    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    owner: object
    strides: tuple[int, ...] | None = None  # in elements; None is C order

    def view(self, dtype: np.dtype[Any], *shape: int, offset: int = 0) -> "DeviceArray":
        """The same memory, from `offset` bytes in, as a C-ordered array of another type."""
        return DeviceArray(self.address + offset, shape, dtype, self.owner)


type Array = np.ndarray | DeviceArray


def as_cells(array: DeviceArray) -> DeviceArray:
    """Booleans are read as bytes."""
    if array.dtype.kind != "b":
        return array
    return DeviceArray(array.address, array.shape, np.dtype(np.uint8), array.owner, array.strides)
