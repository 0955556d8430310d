"""The CUDA backend's `Device`, on a CPU."""

import ctypes
import math
import os
import random
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda.device import Launcher

from .arrays import FakeDeviceArray, extent, host_view
from .build import missing_tool
from .cards import CARDS
from .launch_checks import check_limits, pack_arguments
from .runtime import KernelFault, load_runtime

UNWRITTEN_WORD = 0xEBEBEBEB  # GLOBAL_POISON in native/memory.h
DEFAULT_CARD = CARDS[os.environ.get("EXECUTOR_CARD", "sm_86")]


class Allocation:
    """Keeps device memory alive while it is referenced."""


class CpuDevice:
    """Runs each launch to its end before returning.

    `edit` rewrites each source text before it is compiled. A block that runs for between one and
    two times `hang_seconds` of CPU time counts as deadlocked. `portable_fibers` forces the
    `ucontext` switch that processors other than x86-64 use. With `checks_copies`, unwritten memory
    may not reach the host, as under compute-sanitizer's initcheck.
    """

    name = "CPU executor"
    missing_tool = staticmethod(missing_tool)

    def __init__(
        self,
        seed: int = 0,
        memory_bytes: int = 2**31,
        shared_bytes: int = DEFAULT_CARD.shared_bytes,
        multiprocessors: int = 2,
        sanitize: bool = False,
        edit: Callable[[str], str] | None = None,
        hang_seconds: float = 10.0,
        portable_fibers: bool = False,
        checks_copies: bool = False,
    ) -> None:
        self.memory_bytes = memory_bytes
        self.shared_bytes = shared_bytes
        self.multiprocessors = multiprocessors
        self.checks_copies = checks_copies
        self.launches: Counter[str] = Counter()
        self.syncs = self.bytes_out = self.bytes_in = self.live_bytes = self.peak_bytes = 0
        self.releases = 0
        self._random = random.Random(seed)
        self._edit = edit
        self._hang_seconds = hang_seconds
        self._runtime = load_runtime(sanitize, portable_fibers)

    def free_bytes(self, enough: int = 0) -> int:
        return self.memory_bytes - self.live_bytes

    def release(self) -> None:
        self.releases += 1

    def allocate(self, n_bytes: int) -> tuple[int, object]:
        n_bytes = int(n_bytes)
        if n_bytes < 0:
            raise ValueError(f"cannot allocate {n_bytes} bytes")
        address = self._runtime.allocate(n_bytes) if n_bytes <= self.free_bytes() else None
        if address is None:
            raise MemoryError(f"cannot allocate {n_bytes} bytes; {self.free_bytes()} are free")
        self.live_bytes += n_bytes
        self.peak_bytes = max(self.peak_bytes, self.live_bytes)
        owner = Allocation()
        weakref.finalize(owner, self._release, address, n_bytes).atexit = False
        return address, owner

    def fill(self, address: int, byte: int, n_bytes: int) -> None:
        self._check_range(address, n_bytes)
        ctypes.memset(int(address), int(byte), int(n_bytes))

    def copy_in(self, address: int, host: np.ndarray) -> None:
        self._check_copy(address, host)
        ctypes.memmove(int(address), host.ctypes.data, host.nbytes)
        self.bytes_in += host.nbytes

    def copy_out(self, host: np.ndarray, address: int) -> None:
        self._check_copy(address, host)
        if not host.flags.writeable:
            raise ValueError("the host array is read-only")
        ctypes.memmove(host.ctypes.data, int(address), host.nbytes)
        if self.checks_copies and UNWRITTEN_WORD in np.frombuffer(host, "u4", host.nbytes // 4):
            raise KernelFault(f"a copy of {host.nbytes} bytes reads unwritten memory")
        self.bytes_out += host.nbytes
        self.syncs += 1

    def compile(self, source: str, kernel: str) -> Launcher:
        signature = self._runtime.signature(self._edit(source) if self._edit else source, kernel)

        def launch(blocks: int, threads: int, shared: int, arguments: tuple[Any, ...]) -> None:
            shape = (blocks, threads, shared, self.shared_bytes)
            check_limits(kernel, signature, *shape)
            packed = pack_arguments(kernel, signature, arguments)
            self.launches[kernel] += 1
            seed = self._random.getrandbits(64)
            fault = self._runtime.launch(signature.body, packed, *shape, seed, self._hang_seconds)
            if fault is not None:
                raise KernelFault(f"{kernel}<<<{blocks}, {threads}, {shared}>>>: {fault.decode()}")

        return launch

    def put(self, host: np.ndarray) -> FakeDeviceArray:
        """Make a user's device array with `host`'s strides. It takes memory, but is no transfer."""
        if any(stride % host.itemsize for stride in host.strides):
            raise ValueError("strides must be whole elements")
        before, n_bytes = extent(host.shape, host.strides, host.itemsize)
        address, owner = self.allocate(n_bytes)
        strides = tuple(stride // host.itemsize for stride in host.strides)
        view = DeviceArray(
            address + before,
            host.shape,
            host.dtype,
            owner,
            None if host.flags.c_contiguous else strides,
        )
        host_view(view)[...] = host
        return FakeDeviceArray(view)

    def borrow(self, array: Any) -> DeviceArray:
        if not isinstance(array, FakeDeviceArray):
            raise TypeError(f"{type(array).__name__} is not a device array")
        return array.view

    def lend(self, array: DeviceArray, like: Any) -> FakeDeviceArray:
        self._check_range(array.address, math.prod(array.shape) * np.dtype(array.dtype).itemsize)
        return FakeDeviceArray(array)

    def _release(self, address: int, n_bytes: int) -> None:
        self._runtime.release(address)
        self.live_bytes -= n_bytes

    def _check_copy(self, address: int, host: np.ndarray) -> None:
        if not host.flags.c_contiguous:
            raise ValueError("the host array is not C-contiguous")
        self._check_range(address, host.nbytes)

    def _check_range(self, address: int, n_bytes: int) -> None:
        if n_bytes and not self._runtime.holds(int(address), int(n_bytes)):
            raise KernelFault(f"{n_bytes} bytes at {address:#x} are outside every live allocation")
