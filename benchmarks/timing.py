"""Wall-clock time of a call, with the device's work included."""

import statistics
import time
from collections.abc import Callable
from typing import Any

from benchmarks.gpu import Gpu

SLOW_SECONDS = 3.0  # a first run this long is not repeated
# The same where time is short. A GPU's first run pays for allocating, so it must be longer.
BRIEF_CPU_SECONDS, BRIEF_GPU_SECONDS = 0.3, 1.5
REPEAT_SECONDS = 2.0
REPEATS = 5


def timed(call: Callable[[], Any], gpu: Gpu | None) -> tuple[float, Any]:
    """Return the seconds taken, and the result."""
    if gpu:
        gpu.synchronize()
    start = time.perf_counter()
    result = call()
    if gpu:
        gpu.synchronize()
    return time.perf_counter() - start, result


def settled_seconds(
    call: Callable[[], Any], first: float, gpu: Gpu | None, brief: bool = False
) -> tuple[float, int]:
    """Return the median time of a call that has been run once, and how many runs it is of."""
    slow = (BRIEF_GPU_SECONDS if gpu else BRIEF_CPU_SECONDS) if brief else SLOW_SECONDS
    # The CPU executor is slow, and its times mean nothing.
    if first >= slow or (gpu and not gpu.is_real):
        return first, 1
    runs: list[float] = []
    while len(runs) < 3 or (len(runs) < REPEATS and sum(runs) < REPEAT_SECONDS):
        runs.append(timed(call, gpu)[0])
    return statistics.median(runs), len(runs)
