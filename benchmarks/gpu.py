"""What the benchmarks ask of a GPU, and a stand-in for rehearsals without one."""

import statistics
import time
from typing import Any, Protocol

import numpy as np

from benchmarks import UnavailableError
from gputree.backends.switch import gpu_problem


class Gpu(Protocol):
    device: Any  # the Device that gputree's CUDA backend runs on
    is_real: bool

    def put(self, array: np.ndarray) -> Any: ...

    def synchronize(self) -> None: ...

    def release_cached_memory(self) -> None: ...

    def used_bytes(self) -> int:
        """Memory taken from the driver, by any library."""

    def mark(self) -> Any:
        """Note the moment at which the device reaches this point in its work."""

    def seconds_between(self, start: Any, stop: Any) -> float: ...

    def copy_bandwidth(self) -> float:
        """Bytes read plus bytes written, a second, by a large copy."""


class CupyGpu:
    is_real = True

    def __init__(self) -> None:
        if problem := gpu_problem():
            raise UnavailableError(problem)
        import cupy

        from gputree.backends.cuda.hardware.cupy_device import current_device

        self._cupy = cupy
        self.device = current_device()

    def put(self, array: np.ndarray) -> Any:
        return self._cupy.asarray(array)

    def synchronize(self) -> None:
        self._cupy.cuda.runtime.deviceSynchronize()

    def release_cached_memory(self) -> None:
        self.synchronize()
        self.device.release(everything=True)
        self._cupy.get_default_memory_pool().free_all_blocks()
        self._cupy.get_default_pinned_memory_pool().free_all_blocks()

    def used_bytes(self) -> int:
        free, total = self._cupy.cuda.runtime.memGetInfo()
        return total - free

    def mark(self) -> Any:
        event = self._cupy.cuda.Event()
        event.record()
        return event

    def seconds_between(self, start: Any, stop: Any) -> float:
        stop.synchronize()
        return self._cupy.cuda.get_elapsed_time(start, stop) / 1000

    def copy_bandwidth(self) -> float:
        source, target = self._cupy.zeros((2, 1 << 30), np.uint8)  # far larger than any cache
        marks = [self.mark()]
        for _ in range(9):
            target.data.copy_from_device_async(source.data, source.nbytes)
            marks.append(self.mark())
        return 2 * source.nbytes / statistics.median(map(self.seconds_between, marks, marks[1:]))


class RehearsalGpu:
    """The tests' CPU executor: it runs the real kernels, at speeds that mean nothing."""

    is_real = False

    def __init__(self) -> None:
        from tests.executor import CpuDevice, missing_tool

        if problem := missing_tool():
            raise UnavailableError(problem)
        self.device = CpuDevice()

    def put(self, array: np.ndarray) -> Any:
        return self.device.put(array)

    def synchronize(self) -> None:
        pass

    def release_cached_memory(self) -> None:
        pass

    def used_bytes(self) -> int:
        return 0

    def mark(self) -> float:
        return time.perf_counter()

    def seconds_between(self, start: float, stop: float) -> float:
        return stop - start

    def copy_bandwidth(self) -> float:
        source = np.ones(1 << 24, np.uint8)
        start = self.mark()
        source.copy()
        return 2 * source.nbytes / self.seconds_between(start, self.mark())


def open_gpu(rehearse: bool = False) -> Gpu:
    return RehearsalGpu() if rehearse else CupyGpu()


def to_host(array: Any) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.get()
