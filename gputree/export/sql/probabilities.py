"""The SQL for a boosted classifier's probabilities. Twin: engine/losses.py."""

from gputree.engine import losses
from gputree.export.sql.dialects import Dialect
from gputree.export.sql.stages import Stages

_ROUNDER = 1.5 * 2**52  # adding it rounds a small number to a whole one, with ties to even


def boosted_probabilities(kind: int, scores: list[str], stages: Stages) -> list[str]:
    dialect = stages.dialect
    if kind != losses.MULTINOMIAL:  # the log-odds of the second class, or half of them
        [score] = scores
        scores = [dialect.real(0.0), f"({score}) * 2" if kind == losses.EXPONENTIAL else score]
    scores = stages.named("score", scores)
    *scores, highest = stages.named("score", [*scores, dialect.greatest(scores)])
    lowest = dialect.real(-losses.MAX_EXPONENT)
    exponents = [dialect.greatest([f"{score} - {highest}", lowest]) for score in scores]
    powers = _exp(stages.named("exponent", exponents), stages)
    *powers, total = stages.named("power", [*powers, " + ".join(powers)])
    return [f"{power} / {total}" for power in powers]


def _exp(exponents: list[str], stages: Stages) -> list[str]:
    """`portable_exp` of numbers from -MAX_EXPONENT to 0. EXP differs in the last bit."""
    dialect, n_classes = stages.dialect, len(exponents)
    per_doubling, rounder, high, low = (
        f"({dialect.real(constant)})"
        for constant in (1 / losses.LN_2, _ROUNDER, losses.LN_2_HIGH, losses.LN_2_LOW)
    )
    doublings = [f"({x} * {per_doubling} + {rounder} - {rounder})" for x in exponents]
    rests = [f"{x} - {n} * {high} - {n} * {low}" for x, n in zip(exponents, doublings, strict=True)]
    parts = stages.named("part", rests + doublings)
    powers = [
        f"{_series(rest, dialect)} * POWER({dialect.real(2.0)}, {n})"
        for rest, n in zip(parts[:n_classes], parts[n_classes:], strict=True)
    ]
    return stages.named("power", powers)


def _series(rest: str, dialect: Dialect) -> str:
    series = "1"
    for power in range(losses.EXP_SERIES_DEGREE, 0, -1):
        series = f"({series} * ({rest} * ({dialect.real(1 / power)})) + 1)"
    return series
