"""Runs CUDA kernel source on a CPU, in a hostile order, and reports what a GPU might hide.

It cannot see a missing atomic, since threads switch only at barriers and warp operations, nor
a missing `__syncwarp` beside a shuffle, which orders memory here.

`CpuDevice(sanitize=True)` builds with AddressSanitizer, which ends the process with a report:

    LD_PRELOAD=$(g++ -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 pytest -s ...
"""

from .arrays import FakeDeviceArray
from .build import CompileError, missing_tool, sanitizer_environment
from .device import CpuDevice
from .runtime import KernelFault

__all__ = [
    "CompileError",
    "CpuDevice",
    "FakeDeviceArray",
    "KernelFault",
    "missing_tool",
    "sanitizer_environment",
]
