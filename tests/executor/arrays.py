"""A stand-in for a user's CuPy array."""

import ctypes
from typing import Any, NoReturn

import numpy as np

from gputree.arrays import DeviceArray

DLPACK_CUDA = 2


class FakeDeviceArray:
    """Like CuPy's array, it reaches the host only through `get`."""

    def __init__(self, view: DeviceArray) -> None:
        self.view = view
        self.shape = tuple(view.shape)
        self.ndim = len(view.shape)
        self.dtype = np.dtype(view.dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, 0

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use `.get()`.")

    def reshape(self, shape: tuple[int, ...]) -> "FakeDeviceArray":
        assert self.view.strides is None and np.prod(shape) == np.prod(self.shape)
        return FakeDeviceArray(self.view.view(self.dtype, *shape))

    def get(self) -> np.ndarray:
        return host_view(self.view).copy(order="K")


def extent(shape: tuple[int, ...], byte_strides: tuple[int, ...], itemsize: int) -> tuple[int, int]:
    """Return the bytes that an array spans before its first element, and in all."""
    if 0 in shape:
        return 0, 0
    reaches = [(length - 1) * stride for length, stride in zip(shape, byte_strides, strict=True)]
    return -sum(reach for reach in reaches if reach < 0), sum(map(abs, reaches)) + itemsize


def host_view(array: DeviceArray) -> np.ndarray:
    """View device memory in place."""
    dtype = np.dtype(array.dtype)
    if array.strides is None:
        strides, before, n_bytes = None, 0, int(np.prod(array.shape)) * dtype.itemsize
    else:
        strides = tuple(stride * dtype.itemsize for stride in array.strides)
        before, n_bytes = extent(array.shape, strides, dtype.itemsize)
    if n_bytes == 0:
        return np.empty(array.shape, dtype)
    memory = (ctypes.c_char * n_bytes).from_address(int(array.address) - before)
    return np.ndarray(array.shape, dtype, memory, before, strides)
