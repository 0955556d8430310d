"""Whether compiled loops would repay the wait for them, which is how "auto" chooses on a CPU.

Times are rough, and are those of a machine on which compiling takes `Loops.compile_seconds`. A
wrong guess costs only time, as both backends give the same results.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import NamedTuple

from scipy.sparse import issparse

from gputree.backends.numba import readiness
from gputree.backends.numba.cart.kinds import kind_of
from gputree.backends.numba.readiness import Loops
from gputree.engine.problem import Problem

FIRST_LOAD_SECONDS, LATER_LOAD_SECONDS = 0.8, 0.05  # for cached loops; the first starts Numba
ENSEMBLE_SECONDS = 2.0  # whoever waits this long for an ensemble will fit it again

# What NumPy takes.
PREDICTION_SECONDS = 7e-8  # for a row and a tree
STREAM_SECONDS = 3e-8  # for a cell
ENCODING_SECONDS = 8e-9  # for a cell
BINNED_LEVEL_SECONDS, SORTED_LEVEL_SECONDS = 3e-9, 3e-8  # for a drawn cell at one level
LEVEL_SECONDS = 1e-3  # for a level, however small
SMALL_NODE_LEVELS = 8  # the last levels of a full tree, which are sorted rather than binned
SPARSE_DEPTH_FACTOR = 10  # a test on a sparse column parts few rows from the rest
ROW_OVERHEAD_CELLS = 4  # moving and summing a row costs as much as searching this many cells

# How long this process has spent in NumPy on work that each set of loops would have done.
numpy_seconds: defaultdict[Loops, float] = defaultdict(float)


class Job(NamedTuple):
    loops: Loops
    expected_seconds: float  # in NumPy
    is_ensemble: bool = False
    least_seconds: Callable[[], float] | None = None  # a careful estimate, if that one may be high


def prediction(n_rows: int, n_trees: int) -> Job:
    return Job(readiness.PREDICTION, n_rows * n_trees * PREDICTION_SECONDS, n_trees > 1)


def stream(n_cells: int) -> Job:
    return Job(readiness.STREAMS, n_cells * STREAM_SECONDS)


def ensemble(problem: Problem, n_trees: int) -> Job | None:
    """None for a problem that has no compiled loops."""
    if (kind := kind_of(problem)) is None:
        return None
    depth_factor = SPARSE_DEPTH_FACTOR if kind.is_sparse else 1
    seconds = _growing_seconds(problem, n_trees, depth_factor)
    return Job(readiness.for_problem(problem, kind), seconds, is_ensemble=True)


def single_tree(problem: Problem, n_grown: int, depth_share: Callable[[], float]) -> Job | None:
    """`n_grown` counts the trees of its folds too. `depth_share` is called only for a large job."""

    def least_seconds() -> float:
        return _growing_seconds(problem, n_grown, depth_share())

    job = ensemble(problem, n_grown)
    return job and job._replace(is_ensemble=False, least_seconds=least_seconds)


def _growing_seconds(problem: Problem, n_trees: int, depth_factor: float) -> float:
    """For trees that get `depth_factor` times as deep as balanced ones would."""
    (n_rows, n_features), limits, features = problem.table.shape, problem.limits, problem.features
    leaf_rows = max(limits.min_leaf_rows, limits.min_split_rows / 2)
    n_leaves = max(min(n_rows / leaf_rows, limits.max_leaves or n_rows), 1)
    depth = min(math.log2(n_leaves) * max(depth_factor, 1), limits.max_depth)
    depth *= min(depth_factor, 1)
    binned_depth = min(max(math.log2(n_rows) - SMALL_NODE_LEVELS, 0), depth)
    n_stored, n_searched = n_rows * n_features, n_rows * features.n_drawn
    if issparse(problem.table):
        n_stored = n_searched = problem.table.nnz
    if issparse(problem.table) or features.random_cuts:
        binned_depth = 0
    per_cell = binned_depth * BINNED_LEVEL_SECONDS + (depth - binned_depth) * SORTED_LEVEL_SECONDS
    per_tree = (n_searched + n_rows * ROW_OVERHEAD_CELLS) * per_cell
    if problem.n_scores:  # its trees cannot share their levels, as a forest's do
        per_tree += (depth + 1) * LEVEL_SECONDS
    return n_stored * ENCODING_SECONDS + n_trees * per_tree


@contextmanager
def counting_time(job: Job | None, backend: str) -> Iterator[None]:
    """Add the time of this block to `numpy_seconds`, if that is where the job runs."""
    start = perf_counter()
    yield
    if job and backend == "numpy":
        numpy_seconds[job.loops] += perf_counter() - start


def is_worth_loops(job: Job) -> bool:
    """Wait for loops only once NumPy would take as long, so that the time at most doubles."""
    if readiness.is_loaded(job.loops):
        return True
    spent, wait = numpy_seconds[job.loops], job.loops.compile_seconds
    total = spent + job.expected_seconds
    if total < (LATER_LOAD_SECONDS if readiness.any_are_loaded() else FIRST_LOAD_SECONDS):
        return False
    if readiness.is_cached(job.loops):
        return True
    if job.is_ensemble and job.expected_seconds >= ENSEMBLE_SECONDS:
        return True
    if total < wait:
        return False
    return spent >= wait or job.least_seconds is None or spent + job.least_seconds() >= wait
