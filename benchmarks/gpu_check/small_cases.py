"""Cases at a size that only runs their code: for a rehearsal, and to compile their kernels."""

import multiprocessing
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

from benchmarks.cases import ENSEMBLES, Case
from benchmarks.gpu import open_gpu
from benchmarks.record import usable_cores
from benchmarks.results import CaseResult
from benchmarks.runner import run_cases

REHEARSAL_ROWS = 1_500
COMPILING_ROWS = 40_000  # enough for histograms, and for predicting on the device
COMPILED = ("gputree-cuda", "gputree-numba")


def for_rehearsal(case: Case) -> Case:
    has_own_width = case.table.startswith(("carried", "flights"))
    columns = None if has_own_width else 40 if case.table == "wide" else 6
    return replace(_shrunk(case, REHEARSAL_ROWS), columns=columns)


def compile_for(cases: Iterable[Case], rehearse: bool) -> Iterator[CaseResult]:
    """Fill the caches on disk side by side. The timed steps would do it a file at a time."""
    shrink = for_rehearsal if rehearse else partial(_shrunk, rows=COMPILING_ROWS)
    distinct = {
        (case.table, case.algorithm, name): replace(shrink(case), contenders=(name,))
        for case in cases
        for name in case.contenders
        if name in COMPILED
    }
    # A CUDA context does not survive a fork. The tests may want the other half of the cores.
    context, workers = multiprocessing.get_context("spawn"), max(usable_cores() // 2, 1)
    with ProcessPoolExecutor(workers, context) as pool:
        yield from pool.map(partial(_run, rehearse=rehearse), distinct.values())


def _shrunk(case: Case, rows: int) -> Case:
    fewer_trees = {"n_estimators": min(case.trees, 3)} if case.algorithm in ENSEMBLES else {}
    return replace(case, rows=min(case.rows, rows), parameters={**case.parameters, **fewer_trees})


def _run(case: Case, rehearse: bool) -> CaseResult:
    return next(run_cases([case], 2, open_gpu(rehearse), brief=True))
