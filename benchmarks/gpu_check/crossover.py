"""The size from which the GPU beats each CPU contender, read off the ladder."""

from collections.abc import Mapping, Sequence

from benchmarks.report import format_table
from benchmarks.results import CaseResult

GPU = "gputree-cuda"


def gpu_wins_from(
    ladder: Sequence[CaseResult], start_seconds: Mapping[str, float]
) -> dict[str, dict[str, int | None]]:
    """For each series and rival, the fewest rows from which the GPU won at every size tried.

    `start_seconds` is added to the fits of the contenders that it names.
    """
    fewest: dict[str, dict[str, int | None]] = {}
    for result in sorted(ladder, key=lambda result: result.rows):
        seconds = {n: m.fit_seconds + start_seconds.get(n, 0) for n, m in result.measured.items()}
        if (own := seconds.pop(GPU, None)) is None:
            continue
        rivals = fewest.setdefault(str(result.series), {})
        for rival, theirs in seconds.items():
            rivals[rival] = (rivals.get(rival) or result.rows) if own < theirs else None
    return fewest


def format_ladder(ladder: Sequence[CaseResult]) -> str:
    def cell(result: CaseResult, name: str) -> str:
        figures = result.measured.get(name)
        return f"{1000 * figures.fit_seconds:.1f}" if figures else "-"

    names = list(dict.fromkeys(name for result in ladder for name in result.measured))
    rows = [(result.case, *(cell(result, name) for name in names)) for result in ladder]
    return format_table([("fit ms", *names), *rows])
