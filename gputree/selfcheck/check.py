"""Running a trial on the GPU and in NumPy, once, and acting on the result."""

from contextvars import Context

import numpy as np

from gputree import __version__, tuning
from gputree.backends import switch
from gputree.backends.gpus import kernels_digest
from gputree.engine.problem import Problem
from gputree.engine.protocols.backend import Backend
from gputree.selfcheck.records import StoredResult
from gputree.selfcheck.sample import Kind, sample_like
from gputree.selfcheck.trials import Trial

# With these, a small table takes the paths of a large one.
SIZES = (
    # Subtraction, small nodes, codes that move with their rows, and nodes that span many blocks.
    {"small_node_rows": 64, "subtract_rows": 0, "cached_code_bytes": 0, "block_cells": 8192},
    {"small_node_rows": 256, "max_bins": 4},  # bins too full for a warp to sort
    {"small_node_rows": 8, "max_bins": 4},  # a second histogram
)

_failures: dict[tuple[str, Trial, Kind], str | None] = {}


def checked_backend(name: str, requested: str, problem: Problem, trial: Trial) -> str:
    """Return `name`, or "numpy" with a warning if it is a GPU that fails the trial.

    If "cuda" was requested, a failure raises instead.
    """
    if name == "cuda" and (failure := failure_of(problem, trial)):
        switch.give_up_gpu(requested, failure)
        return "numpy"
    return name


def failure_of(problem: Problem, trial: Trial) -> str | None:
    """Why the GPU cannot be trusted with this kind of problem; None if it can."""
    if (gpu := switch.gpu_identity()) is None:
        return None
    key = gpu, trial, Kind.of(problem)
    if key not in _failures:
        _failures[key] = _first_failure(*key, problem)
    return _failures[key]


def _first_failure(gpu: str, trial: Trial, kind: Kind, problem: Problem) -> str | None:
    stored = StoredResult(f"{gpu} {__version__} {kernels_digest()} {trial.__name__} {kind}")
    failure = f"The GPU ({gpu}) failed its self-check for this kind of problem"
    has_passed = stored.read()
    if has_passed is None:
        try:
            # An empty context has none of the caller's `tuning.override` or `np.errstate`.
            has_passed = Context().run(_agrees, switch.cuda_backend(), trial, problem)
        except MemoryError:  # says nothing about the kernels
            raise
        except Exception as error:  # not kept on disk, as the cause may pass
            return f"{failure}, with {type(error).__name__}: {' '.join(str(error).split())[:400]}."
        stored.write(has_passed)
    if has_passed:
        return None
    return (
        f"{failure}: its results differ from NumPy's. Please report this as a bug. To check "
        f"again, delete {stored.failed}."
    )


def _agrees(gpu: Backend, trial: Trial, problem: Problem) -> bool:
    sample = sample_like(problem)
    uses_bins = sample.has_bins and not sample.features.random_cuts
    with np.errstate(all="ignore"):  # cuts that are ruled out may overflow or divide by zero
        expected = list(trial(switch.create_backend("numpy", 1), sample))
        for sizes in SIZES if uses_bins else SIZES[:1]:
            with tuning.override(**sizes):
                if not all(map(_are_equal, trial(gpu, sample), expected)):
                    return False
    return True


def _are_equal(found: object, expected: object) -> bool:
    if isinstance(expected, np.ndarray):
        return np.array_equal(np.asarray(found), expected, equal_nan=True)
    return found == expected
