"""All that the CUDA backend asks of a device: allocate, copy, launch.

CuPy provides it on a GPU. The tests provide it on a CPU, to run the same kernels there.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from gputree.arrays import DeviceArray

# No fused multiply-add: every float64 operation must round as NumPy's does.
COMPILE_OPTIONS = ("--std=c++17", "--fmad=false")

# (blocks, threads per block, bytes of dynamic shared memory, arguments). Each argument is a
# NumPy scalar or a one-element structured array, passed by value; addresses are uint64.
Launcher = Callable[[int, int, int, tuple[Any, ...]], None]


class Device(Protocol):
    """One device, and one stream on which everything runs in order."""

    name: str
    multiprocessors: int
    shared_bytes: int  # the most shared memory that one block may use

    def free_bytes(self, enough: int = 0) -> int:
        """How much `allocate` can still provide. The answer may stop at `enough`."""

    def release(self) -> None:
        """Give back the memory that is no longer in use."""

    def allocate(self, n_bytes: int) -> tuple[int, object]:
        """Return the address and owner of uninitialised memory, or raise MemoryError."""

    def fill(self, address: int, byte: int, n_bytes: int) -> None: ...

    def copy_in(self, address: int, host: np.ndarray) -> None:
        """Copy a C-contiguous host array, which may be reused as soon as this returns."""

    def copy_out(self, host: np.ndarray, address: int) -> None:
        """Fill a C-contiguous host array. The only call that waits for the device."""

    def compile(self, source: str, kernel: str) -> Launcher:
        """Compile a source text with no includes, and return one of its kernels."""

    def borrow(self, array: Any) -> DeviceArray:
        """View a user's device array without copying it."""

    def lend(self, array: DeviceArray, like: Any) -> Any:
        """Wrap a C-contiguous result as the kind of array that `like` is."""
