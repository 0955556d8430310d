"""Large copies between the host and a GPU, through reused pinned buffers on several threads.

The driver would stage them on one thread, which moves a fraction of what the bus can.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from threading import local

import cupy
import numpy as np
from joblib import cpu_count

runtime = cupy.cuda.runtime

LEAST_STAGED_BYTES = 4 << 20
PIECE_BYTES = 2 << 20
MOST_THREADS = 8

# Takes a piece of the host's array, its address on the device, a pinned buffer and a stream.
Move = Callable[[np.ndarray, int, np.ndarray, int], None]


class Staging:
    """Each copy is complete when it returns."""

    def __init__(self, device_number: int) -> None:
        self._device_number, self._own = device_number, local()
        self._n_threads = min(cpu_count(), MOST_THREADS)
        self._threads = ThreadPoolExecutor(self._n_threads, "gputree-copy")

    def copy_in(self, address: int, host: np.ndarray) -> None:
        self._move_pieces(_to_device, host, address)

    def copy_out(self, host: np.ndarray, address: int) -> None:
        self._move_pieces(_to_host, host, address)

    def _move_pieces(self, move: Move, host: np.ndarray, address: int) -> None:
        flat = host.reshape(-1).view(np.uint8)
        starts = range(0, len(flat), PIECE_BYTES)
        waiting = iter(starts)

        def work() -> None:
            buffer, stream = self._buffer_and_stream()
            for start in waiting:
                piece = flat[start : start + PIECE_BYTES]
                move(piece, address + start, buffer[: len(piece)], stream.ptr)

        jobs = [self._threads.submit(work) for _ in range(min(self._n_threads, len(starts)))]
        try:
            wait(jobs)
        finally:  # after Ctrl-C too, no thread may go on using the device's memory
            list(waiting)
            wait(jobs)
        for job in jobs:
            job.result()

    def _buffer_and_stream(self) -> tuple[np.ndarray, cupy.cuda.Stream]:
        if not hasattr(self._own, "stream"):
            runtime.setDevice(self._device_number)
            pinned = cupy.cuda.alloc_pinned_memory(PIECE_BYTES)
            self._own.buffer = np.frombuffer(pinned, np.uint8, PIECE_BYTES)
            self._own.stream = cupy.cuda.Stream(non_blocking=True)
        return self._own.buffer, self._own.stream


def _to_device(piece: np.ndarray, address: int, buffer: np.ndarray, stream: int) -> None:
    buffer[:] = piece
    runtime.memcpyAsync(address, buffer.ctypes.data, len(piece), runtime.memcpyHostToDevice, stream)
    runtime.streamSynchronize(stream)


def _to_host(piece: np.ndarray, address: int, buffer: np.ndarray, stream: int) -> None:
    runtime.memcpyAsync(buffer.ctypes.data, address, len(piece), runtime.memcpyDeviceToHost, stream)
    runtime.streamSynchronize(stream)
    piece[:] = buffer
