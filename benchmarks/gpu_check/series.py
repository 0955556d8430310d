"""Runs cases of rising size, and leaves out a contender once it would take too long."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from benchmarks.cases import Case
from benchmarks.gpu import Gpu
from benchmarks.results import CaseResult
from benchmarks.runner import run_cases


def run_within(
    cases: Iterable[Case], fit_seconds: float, threads: int, gpu: Gpu | None
) -> Iterator[CaseResult]:
    """A case that is in no series always runs in full."""
    pace: dict[tuple[str | None, str], float] = {}  # seconds for each row of each tree
    for case in cases:
        size = case.rows * case.trees
        slow = [n for n in case.contenders if pace.get((case.series, n), 0) * size > fit_seconds]
        others = tuple(name for name in case.contenders if name not in slow)
        if slow and len(others) < 2:  # nothing is left to compare
            continue
        (result,) = run_cases([replace(case, contenders=others)], threads, gpu, brief=True)
        result.skipped |= dict.fromkeys(slow, f"it would take over {fit_seconds:g} s")
        if case.series:
            pace |= {(case.series, n): m.fit_seconds / size for n, m in result.measured.items()}
        yield result
