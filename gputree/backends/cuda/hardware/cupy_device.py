"""A real GPU, through CuPy."""

import sys
from contextlib import suppress
from functools import cache
from typing import Any

import cupy
import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda.device import COMPILE_OPTIONS, Launcher
from gputree.backends.cuda.hardware.staging import LEAST_STAGED_BYTES, Staging

runtime = cupy.cuda.runtime


KEPT_SHARE = 32  # of the card's memory, one part in this many may stay in the pool after a fit


class CupyDevice:
    """Works on CuPy's current stream.

    Memory comes from the user's allocator, such as RMM's, if CuPy was given one. Otherwise it
    comes from a pool of our own, which can be emptied without touching CuPy's.
    """

    def __init__(self, number: int) -> None:
        properties = runtime.getDeviceProperties(number)
        self.number = number
        self.name: str = properties["name"].decode()
        self.multiprocessors: int = properties["multiProcessorCount"]
        self.shared_bytes: int = properties["sharedMemPerBlockOptin"]
        self._reads_host_memory = properties.get("pageableMemoryAccessUsesHostPageTables", True)
        self._kept_bytes = properties["totalGlobalMem"] // KEPT_SHARE
        self._pool, self._cupys_pool = cupy.cuda.MemoryPool(), cupy.get_default_memory_pool()
        self._staging = Staging(number)

    def _uses_own_pool(self) -> bool:
        # A user who limits CuPy's pool means to limit us too, so we then allocate from that pool.
        is_default = cupy.cuda.get_allocator() == self._cupys_pool.malloc
        return is_default and not self._cupys_pool.get_limit()

    def free_bytes(self, enough: int = 0) -> int:
        unclaimed = runtime.memGetInfo()[0]
        if self._uses_own_pool():
            return unclaimed + self._pool.free_bytes() + self._cupys_pool.free_bytes()
        # Another allocator may hold most of the card, or have a limit. Only asking it will tell.
        wanted = enough or unclaimed
        while wanted:
            with suppress(MemoryError):
                cupy.cuda.alloc(wanted)
                return wanted
            wanted = wanted * 7 // 8
        return 0

    def release(self, everything: bool = False) -> None:
        if everything or self._pool.free_bytes() > self._kept_bytes:
            self._pool.free_all_blocks()

    def allocate(self, n_bytes: int) -> tuple[int, object]:
        if not self._uses_own_pool():
            memory = cupy.cuda.alloc(n_bytes)
            return memory.ptr, memory
        try:
            memory = self._pool.malloc(n_bytes)
        except MemoryError:
            self._cupys_pool.free_all_blocks()
            memory = self._pool.malloc(n_bytes)
        return memory.ptr, memory

    def fill(self, address: int, byte: int, n_bytes: int) -> None:
        runtime.memsetAsync(address, byte, n_bytes, _stream())

    def copy_in(self, address: int, host: np.ndarray) -> None:
        if host.nbytes >= LEAST_STAGED_BYTES:
            runtime.streamSynchronize(_stream())  # the memory may still be in use there
            self._staging.copy_in(address, host)
            return
        runtime.memcpyAsync(
            address, host.ctypes.data, host.nbytes, runtime.memcpyHostToDevice, _stream()
        )
        # The caller may reuse `host` once we return. The driver has copied pageable memory by then,
        # but not memory that the GPU reads in place, such as a view of a user's pinned array.
        if self._reads_host_memory or (host.base is not None and host.nbytes > 1 << 16):
            runtime.streamSynchronize(_stream())

    def copy_out(self, host: np.ndarray, address: int) -> None:
        stream = _stream()
        if host.nbytes >= LEAST_STAGED_BYTES:
            runtime.streamSynchronize(stream)
            self._staging.copy_out(host, address)
            return
        runtime.memcpyAsync(
            host.ctypes.data, address, host.nbytes, runtime.memcpyDeviceToHost, stream
        )
        runtime.streamSynchronize(stream)

    def compile(self, source: str, kernel: str) -> Launcher:
        compiled = cupy.RawKernel(source, kernel, options=COMPILE_OPTIONS)
        compiled.max_dynamic_shared_size_bytes = self.shared_bytes - compiled.shared_size_bytes

        def launch(blocks: int, threads: int, shared: int, arguments: tuple[Any, ...]) -> None:
            compiled((blocks,), (threads,), arguments, shared_mem=shared)

        return launch

    def borrow(self, array: Any) -> DeviceArray:
        if not isinstance(array, cupy.ndarray):
            array = cupy.from_dlpack(array.detach() if hasattr(array, "detach") else array)
        if array.device.id != self.number:
            raise ValueError(
                f"An array is on GPU {array.device.id}, but the current GPU is {self.number}; "
                f"call inside `with cupy.cuda.Device({array.device.id}):`."
            )
        if array.dtype == np.float16:
            array = array.astype(np.float32)
        strides = tuple(step // array.itemsize for step in array.strides)
        return DeviceArray(
            array.data.ptr,
            array.shape,
            array.dtype,
            array,
            None if array.flags.c_contiguous else strides,
        )

    def lend(self, array: DeviceArray, like: Any) -> Any:
        result = cupy.ndarray(array.shape, array.dtype, array.owner)
        if isinstance(like, cupy.ndarray):
            return result
        if hasattr(like, "__array_namespace__"):
            return like.__array_namespace__().from_dlpack(result)
        library = sys.modules[type(like).__module__.partition(".")[0]]
        return library.from_dlpack(result) if hasattr(library, "from_dlpack") else result


def _stream() -> int:
    return cupy.cuda.get_current_stream().ptr


_device = cache(CupyDevice)


def current_device() -> CupyDevice:
    return _device(runtime.getDevice())
