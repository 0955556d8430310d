"""The losses of boosting. NumPy runs these on arrays, and Numba on single numbers.

kernels/boosting/losses.cuh does the same operations in the same order. A *gradient* here is always
the negative one: the direction in which a row's score should move.
"""

from typing import NamedTuple

import numpy as np

from gputree.engine.elementwise import Numbers, larger, power_of_two, real, smaller, where, whole
from gputree.engine.formulas import LN_2, SUM_BITS
from gputree.tree.decision import predicted_class

SQUARED, ABSOLUTE, HUBER, QUANTILE, BINOMIAL, EXPONENTIAL, MULTINOMIAL = range(7)

MAX_EXPONENT = 700.0  # e to this power, and its reciprocal, are normal float64s
MAX_EXPONENTIAL_MARGIN = 300.0  # so that the square of a gradient stays finite
# ln 2 in two parts. The first has so few bits that its multiples are exact.
LN_2_HIGH, LN_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
EXP_SERIES_DEGREE, LOG1P_SERIES_DEGREE = 13, 25


class Loss(NamedTuple):
    kind: int
    parameter: float = 0.0  # QUANTILE's quantile, or the residual at which HUBER turns linear


def portable_exp(x: Numbers) -> Numbers:
    """An exponential from + - * alone, since libraries differ in the last bit."""
    x = clipped(x, MAX_EXPONENT)
    doublings = np.rint(x * (1 / LN_2))
    rest = x - doublings * LN_2_HIGH - doublings * LN_2_LOW
    series = 1.0
    for power in range(EXP_SERIES_DEGREE, 0, -1):
        series = series * (rest * (1 / power)) + 1
    return series * power_of_two(doublings)


def portable_log1p(x: Numbers) -> Numbers:
    """log(1 + x) for x from 0 to 1, to 13 digits."""
    ratio = x / (2 + x)
    square, series = ratio * ratio, 1 / LOG1P_SERIES_DEGREE
    for odd in range(LOG1P_SERIES_DEGREE - 2, 0, -2):
        series = series * square + 1 / odd
    return 2 * ratio * series


def clipped(x: Numbers, limit: float) -> Numbers:
    return smaller(larger(x, -limit), limit)


def gradient_and_loss(
    kind: int, parameter: float, target: Numbers, score: Numbers
) -> tuple[Numbers, Numbers]:
    """For every loss but MULTINOMIAL, whose gradient depends on all of a row's scores."""
    if kind == BINOMIAL or kind == EXPONENTIAL:  # noqa: SIM109 (Numba compiles `in` slowly)
        sign = 2.0 * target - 1
        margin = sign * score
        if kind == EXPONENTIAL:
            loss = portable_exp(-clipped(margin, MAX_EXPONENTIAL_MARGIN))
            return sign * loss, loss
        odds = portable_exp(-np.abs(margin))
        gradient = sign * where(margin > 0, odds, 1.0) / (1 + odds)
        return gradient, 2 * (portable_log1p(odds) + larger(-margin, 0.0))
    residual = target - score
    if kind == SQUARED:
        return residual, residual * residual
    if kind == HUBER:
        gradient = clipped(residual, parameter)
        return gradient, gradient * (residual - gradient / 2)
    if kind == ABSOLUTE:
        gradient = where(residual >= 0, 1.0, -1.0)
    else:
        gradient = where(residual >= 0, parameter, parameter - 1)
    return gradient, gradient * residual


def curvature(kind: int, gradient: Numbers) -> Numbers:
    """The second derivative of a classifier's loss. It never exceeds the gradient's size."""
    size = np.abs(gradient)
    return size if kind == EXPONENTIAL else size * (1 - size)


def in_steps(amount: Numbers) -> Numbers:
    """An amount that has been scaled, as the integer that is summed."""
    return whole(np.rint(clipped(amount, 2.0**SUM_BITS)))


def quantile_weight(share: float, total: Numbers) -> Numbers:
    """The weight on the grid that must lie at or below a quantile."""
    return smaller(larger(whole(np.ceil(share * real(total))), 1), total)


def probabilities(kind: int, scores: np.ndarray) -> np.ndarray:
    """From a classifier's scores, both shaped (rows, columns). Two classes have one score."""
    if kind != MULTINOMIAL:
        log_odds = scores[:, 0] * (2 if kind == EXPONENTIAL else 1)
        odds = portable_exp(-np.abs(log_odds))
        lower, higher = odds / (1 + odds), 1 / (1 + odds)
        is_lower = np.column_stack([log_odds > 0, log_odds < 0])
        return np.where(is_lower, lower[:, None], higher[:, None])
    powers = portable_exp(scores.T - scores.max(axis=1))
    return np.ascontiguousarray((powers / sum(powers)).T)  # `sum` adds them in a fixed order


def outcomes(
    scores: np.ndarray, kind: int | None, labels: np.ndarray | None, costs: np.ndarray | None = None
) -> np.ndarray:
    """What `Backend.boost` returns, from scores shaped (rows, columns)."""
    if kind is None:
        return scores[:, 0] if scores.shape[1] == 1 else scores
    shares = probabilities(kind, scores)
    return shares if labels is None else labels.take(predicted_class(shares, costs))
