"""Peak memory over a stretch of work, beyond what was in use at its start."""

import ctypes
import gc
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.gpu import Gpu


@dataclass
class Peak:
    extra_bytes: int | None = None  # set when the work ends, where it can be measured


@contextmanager
def host_peak() -> Iterator[Peak]:
    """Resident memory, from Linux's own high-water mark, which costs the work nothing."""
    peak = Peak()
    gc.collect()
    start = None
    with suppress(OSError), open("/proc/self/clear_refs", "wb", buffering=0) as control:
        _return_freed_memory()
        control.write(b"5")  # lowers the mark to the present size
        start = _high_water_bytes()
    yield peak
    if start is not None:
        peak.extra_bytes = max(_high_water_bytes() - start, 0)


@contextmanager
def device_peak(gpu: Gpu | None) -> Iterator[Peak]:
    """Memory taken from the driver.

    CuPy's pool keeps all it takes, so its peak is exact. A library with its own allocator is
    sampled, and what it had cached beforehand is missed.
    """
    peak = Peak()
    if gpu is None or not gpu.is_real:
        yield peak
        return
    gpu.release_cached_memory()
    samples = [gpu.used_bytes()]
    finished = threading.Event()

    def sample() -> None:
        # Ever more rarely, so that a run long enough to be timed only once is not slowed.
        start = time.perf_counter()
        while not finished.wait(max((time.perf_counter() - start) / 50, 0.0005)):
            samples.append(gpu.used_bytes())

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        finished.set()
        sampler.join()
    peak.extra_bytes = max(*samples, gpu.used_bytes()) - samples[0]


def _return_freed_memory() -> None:
    """Memory that malloc kept from earlier work would be reused without showing."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _high_water_bytes() -> int:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024
