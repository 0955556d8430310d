"""Results as text."""

from collections.abc import Sequence
from typing import Any

from benchmarks.results import CaseResult
from benchmarks.targets import Verdict

CASE_HEADINGS = (
    *("fit ms", "relative", "predict ms", "proba ms", "host MB", "GPU MB", "model MB", "file MB"),
    *("impurity", "score", "leaves"),
)


def format_environment(environment: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in environment["versions"].items())
    device = environment["device"] or "no GPU"
    return f"{environment['cpu']}, {environment['threads']} threads, {device}\n{versions}"


def format_case(result: CaseResult) -> str:
    notes = [f"  {name} skipped: {reason}" for name, reason in result.skipped.items()]
    notes += [f"  {name} FAILED: {error}" for name, error in result.failed.items()]
    if result.identical_trees is not None:
        notes.append(f"  the backends' trees {'are equal' if result.identical_trees else 'DIFFER'}")
    if not result.measured:
        return "\n".join([result.case, *notes])
    first = next(iter(result.measured.values()))
    rows = [
        (
            f"  {name}",
            _number(figures.fit_seconds, ".1f", 1e3),
            _number(figures.fit_seconds / first.fit_seconds, ".2f"),
            _number(figures.predict_seconds, ".3f", 1e3),
            _number(figures.predict_proba_seconds, ".3f", 1e3),
            _number(figures.host_bytes, ".0f", 1e-6),
            _number(figures.device_bytes, ".0f", 1e-6),
            _number(figures.model_bytes, ".1f", 1e-6),
            _number(figures.file_bytes, ".1f", 1e-6),
            _number(figures.impurity, ".7f"),
            _number(figures.held_out_score, ".4f"),
            _number(figures.leaves, "d"),
        )
        for name, figures in result.measured.items()
    ]
    title = f"{result.case}, {result.rows:,} x {result.columns}"
    return "\n".join([format_table([(title, *CASE_HEADINGS), *rows]), *notes])


def format_verdicts(verdicts: Sequence[Verdict]) -> str:
    rows = [
        (v.case, v.contender, v.target, f"{_number(v.measured, '.2f')} {v.unit}", v.outcome)
        for v in verdicts
    ]
    heading = ("case", "contender", "target", "measured", "outcome")
    return format_table([heading, *rows], left_aligned=3) if rows else ""


def format_table(rows: Sequence[Sequence[str]], left_aligned: int = 1) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < left_aligned else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )


def _number(value: float | None, style: str, factor: float = 1) -> str:
    return "-" if value is None else format(value * factor, style)
