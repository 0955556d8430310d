"""A real GPU, through CuPy."""

import sys
from functools import cache
from typing import Any

import cupy
import numpy as np

from gputree.backends.cuda.device import COMPILE_OPTIONS, DeviceArray, Launcher

runtime = cupy.cuda.runtime


class CupyDevice:
    """Works on CuPy's current stream, with memory from CuPy's current allocator."""

    def __init__(self, number: int) -> None:
        properties = runtime.getDeviceProperties(number)
        self.number = number
        self.name: str = properties["name"].decode()
        self.multiprocessors: int = properties["multiProcessorCount"]
        self.shared_bytes: int = properties["sharedMemPerBlockOptin"]
        self._reads_host_memory = properties.get("pageableMemoryAccessUsesHostPageTables", True)

    def free_bytes(self) -> int:
        pool = cupy.get_default_memory_pool()
        free = runtime.memGetInfo()[0] + pool.free_bytes()
        limit = pool.get_limit()
        return min(free, limit - pool.used_bytes()) if limit else free

    def allocate(self, n_bytes: int) -> tuple[int, object]:
        memory = cupy.cuda.alloc(n_bytes)
        return memory.ptr, memory

    def fill(self, address: int, byte: int, n_bytes: int) -> None:
        runtime.memsetAsync(address, byte, n_bytes, _stream())

    def copy_in(self, address: int, host: np.ndarray) -> None:
        runtime.memcpyAsync(
            address, host.ctypes.data, host.nbytes, runtime.memcpyHostToDevice, _stream()
        )
        # Pageable memory is staged before the call returns, unless the GPU can read it in place,
        # as it also can a user's pinned array.
        if self._reads_host_memory or (host.base is not None and host.nbytes > 1 << 16):
            runtime.streamSynchronize(_stream())

    def copy_out(self, host: np.ndarray, address: int) -> None:
        stream = _stream()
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
