"""Runs CUDA kernel source on a CPU, in a hostile order, and reports what a GPU might hide.

It cannot see a missing atomic, since threads switch only at barriers and warp operations, nor
a missing `__syncwarp` beside a shuffle, which orders memory here.

`CpuDevice(sanitize=True)` builds with AddressSanitizer, which ends the process with a report:

    LD_PRELOAD=$(g++ -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 pytest -s ...

A block gets the shared memory of an sm_86 card. `EXECUTOR_CARD=sm_75` gives every test a T4's.
"""

from .arrays import FakeDeviceArray
from .build import CompileError, missing_tool, sanitizer_environment
from .cards import CARDS, T4
from .device import CpuDevice
from .runtime import KernelFault

__all__ = [
    "CARDS",
    "T4",
    "CompileError",
    "CpuDevice",
    "FakeDeviceArray",
    "KernelFault",
    "missing_tool",
    "sanitizer_environment",
]
