"""The size from which the GPU beats NumPy, read off the ladder of small tables."""

from collections.abc import Sequence

from benchmarks.cases import BACKENDS
from benchmarks.report import format_table
from benchmarks.results import CaseResult


def gpu_wins_from(ladder: Sequence[CaseResult]) -> dict[str, int | None]:
    """For each depth, the fewest rows from which the GPU won at every size tried."""
    fewest: dict[str, int | None] = {}
    for result in sorted(_complete(ladder), key=lambda result: result.rows):
        numpy_seconds, cuda_seconds = _seconds(result)
        depth = str(result.max_depth or "full")
        fewest[depth] = (fewest.get(depth) or result.rows) if cuda_seconds < numpy_seconds else None
    return fewest


def format_ladder(ladder: Sequence[CaseResult]) -> str:
    rows = [
        (result.case, *(f"{1000 * seconds:.1f}" for seconds in _seconds(result)))
        for result in _complete(ladder)
    ]
    table = format_table([("case", "numpy ms", "cuda ms"), *rows])
    return f"{table}\nrows from which the GPU wins, by depth: {gpu_wins_from(ladder)}"


def _complete(ladder: Sequence[CaseResult]) -> list[CaseResult]:
    return [result for result in ladder if set(BACKENDS) <= set(result.measured)]


def _seconds(result: CaseResult) -> list[float]:
    return [result.measured[name].fit_seconds for name in BACKENDS]
