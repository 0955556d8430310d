"""Gains and scores from integer sums. kernels/gain.cuh does the same operations in order.

A gain is a sum of terms: one per class, or a single one for two classes or for regression.
Arrays of sums have the terms or channels on their first axis.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gputree.backends.protocol import Criterion

Logarithm = Callable[[np.ndarray], np.ndarray]

TARGET, SQUARES, WEIGHT, ROWS = 0, 1, 2, -1  # the channels of regression


def portable_log(x: np.ndarray) -> np.ndarray:
    """A logarithm from + - * / alone, since libraries differ in the last bit."""
    fraction, exponent = np.frexp(x)
    is_low = fraction < 0.7071067811865476
    fraction = np.where(is_low, fraction * 2, fraction)
    ratio = (fraction - 1) / (fraction + 1)
    square = ratio * ratio
    series = 1 / 21
    for odd in range(19, 0, -2):
        series = series * square + 1 / odd
    return (exponent - is_low) * 0.6931471805599453 + 2 * ratio * series


def terms_of(criterion: Criterion, sums: np.ndarray) -> np.ndarray:
    if criterion.n_classes == 2:
        return sums[1:2]
    return sums[: criterion.n_classes or 1]


def rows_of(criterion: Criterion, sums: np.ndarray) -> np.ndarray:
    return sums.sum(axis=0) if criterion.counts_only else sums[ROWS]


def weight_of(criterion: Criterion, sums: np.ndarray, weight_shift: np.ndarray) -> np.ndarray:
    if criterion.n_classes:
        return sums[: criterion.n_classes].sum(axis=0)
    return sums[WEIGHT] if criterion.weighted else sums[ROWS] << weight_shift


def _real(sums: np.ndarray) -> np.ndarray:
    return sums.astype(np.float64)


def _divergence(part: Any, total: Any, side: Any, weight: Any, log: Logarithm) -> np.ndarray:
    return part * log(np.maximum(part * weight, 1) / np.maximum(side * total, 1))


def gain_terms(
    criterion: Criterion,
    left: np.ndarray,
    total: np.ndarray,
    left_weight: np.ndarray,
    weight: np.ndarray,
    log: Logarithm = np.log,
) -> tuple[np.ndarray, np.ndarray | float]:
    """The terms of a gain, and the divisor they share. An empty side gives 0."""
    left_side, right_side, whole = _real(left_weight), _real(weight - left_weight), _real(weight)
    if criterion.name != "entropy":
        contrast = _real(left) * right_side
        contrast -= _real(total - left) * left_side
        contrast *= contrast
        return contrast, np.maximum(left_side * right_side * whole, 1)

    def information(left: np.ndarray, total: np.ndarray) -> np.ndarray:
        return _divergence(_real(left), _real(total), left_side, whole, log) + _divergence(
            _real(total - left), _real(total), right_side, whole, log
        )

    terms = information(left, total)
    if criterion.n_classes == 2:
        terms += information(left_weight - left, weight - total)
    return terms, 1.0


def add_terms(terms: np.ndarray) -> np.ndarray:
    return terms[0] if len(terms) == 1 else terms.sum(axis=0)


def _add_in_order(terms: np.ndarray) -> np.ndarray:
    return terms[0] if len(terms) == 1 else np.add.accumulate(terms)[-1]


def rough_gain(criterion: Criterion, *sums: np.ndarray) -> np.ndarray:
    """The gain to within `slack`, for ruling cuts out. The sums are those of `gain_terms`."""
    terms, divisor = gain_terms(criterion, *sums)  # type: ignore[arg-type]
    return add_terms(terms) / divisor


def slack(weight: np.ndarray, score_scale: np.ndarray) -> np.ndarray:
    """A gain this far below another cannot reach its score, whatever the rounding."""
    return 2 / score_scale + 1e-14 * weight


def score(criterion: Criterion, score_scale: np.ndarray, *sums: np.ndarray) -> np.ndarray:
    """The whole number that ranks a split; bit for bit the same on every backend."""
    terms, divisor = gain_terms(criterion, *sums, log=portable_log)  # type: ignore[arg-type, misc]
    return np.rint(np.maximum(_add_in_order(terms) / divisor, 0) * score_scale)


def class_risk(criterion: Criterion, total: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weight x impurity, in the units of the gain."""
    whole, rest = _real(weight), _real(weight - total)
    if criterion.name == "gini":
        return _add_in_order(_real(total) * rest) / whole
    terms = _real(total) * portable_log(whole / np.maximum(_real(total), 1))
    if criterion.n_classes == 2:
        terms += rest * portable_log(whole / np.maximum(rest, 1))
    return _add_in_order(terms)
