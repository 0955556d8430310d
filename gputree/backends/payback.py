"""Whether compiled loops would repay the wait for them, which is how "auto" chooses on a CPU.

Times are rough, and are those of a machine on which compiling takes `Loops.compile_seconds`. A
wrong guess costs only time, as both backends give the same results.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from gputree.backends.numba import readiness
from gputree.backends.numba.readiness import Loops

LOAD_SECONDS = 0.5  # to import Numba and read cached loops
ENSEMBLE_SECONDS = 2.0  # whoever waits this long for an ensemble will fit it again
PREDICTION_SECONDS = 7e-8  # that NumPy takes for one row and one tree

# How long this process has spent in NumPy on work that each set of loops would have done.
numpy_seconds: defaultdict[Loops, float] = defaultdict(float)


class Job(NamedTuple):
    loops: Loops
    expected_seconds: float  # in NumPy
    is_ensemble: bool = False
    least_seconds: Callable[[], float] | None = None  # a careful estimate, if that one may be high


def prediction(n_rows: int, n_trees: int) -> Job:
    return Job(readiness.PREDICTION, n_rows * n_trees * PREDICTION_SECONDS, n_trees > 1)


def is_worth_loops(job: Job) -> bool:
    """Wait for loops only once NumPy would take as long, so that the time at most doubles."""
    if readiness.is_loaded(job.loops):
        return True
    spent, wait = numpy_seconds[job.loops], job.loops.compile_seconds
    if spent + job.expected_seconds < LOAD_SECONDS:
        return False
    if readiness.is_cached(job.loops):
        return True
    if job.is_ensemble and job.expected_seconds >= ENSEMBLE_SECONDS:
        return True
    if spent + job.expected_seconds < wait:
        return False
    return spent >= wait or job.least_seconds is None or spent + job.least_seconds() >= wait
