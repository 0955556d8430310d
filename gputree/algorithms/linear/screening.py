"""Which columns a model tree's node should search: those along which its residuals have a trend.

It is a score test. If one model fits the whole node, its residuals are unrelated to every
regressor within any band of any column. That costs far less than fitting the sides of each cut.
"""

import numpy as np

from gputree.algorithms.linear.least_squares import Fits, Scatter, solve
from gputree.engine.protocols.core import Level
from gputree.engine.protocols.linear import (
    CODE_OFFSET,
    RESIDUAL_SHIFT,
    LinearWorkspace,
    QuantizedRows,
    ResidualBands,
    codes_of,
)

RESIDUAL_STEPS = 256  # per standard deviation
BAND_EDGES = np.array([-0.8, 0, 0.8])  # in standard deviations from a column's mean
OWN_TREND = 2.5  # boosts a column's trend along itself, much of which the node's model absorbed
CHANCE = 2  # a squared score up to this is no evidence


def trend_scores(
    workspace: LinearWorkspace[Level],
    quantized: QuantizedRows,
    scatter: Scatter,
    fits: Fits,
    fill: np.ndarray,
    is_regressor: np.ndarray,
) -> np.ndarray:
    """Return the evidence of a trend along each column, shaped (slots, columns).

    Weights scale all the scores by one factor, which leaves their order alone.
    """
    mean = scatter.mean[:, :-1]
    variance = (scatter.squares + scatter.noise)[:, :-1] / scatter.weight[:, None]
    bands = ResidualBands(
        _residual_normal(scatter, fits), *_bands(quantized, mean, np.sqrt(variance), fill)
    )
    sums = workspace.residual_sums(quantized, bands).astype(np.float64)
    weight, level = sums[..., -1], sums[..., 0]
    trend = (sums[..., 1:-1] - level[..., None] * mean[:, None, None]) * is_regressor

    # The first band holds every row.
    share = weight[:, 1:] / weight[:, :1]
    level = level[:, 1:] - share * level[:, :1]
    trend = trend[:, 1:] - share[..., None] * trend[:, :1]
    by_chance = share * (1 - share) * weight[:, :1] ** 2 / scatter.weight[:, None, None]
    unit = np.where(by_chance > 0, 1 / (by_chance * RESIDUAL_STEPS**2), 0)
    trend *= trend * unit[..., None] / variance[:, None, None]
    own = np.arange(len(is_regressor))
    trend[:, :, own, own] *= OWN_TREND
    evidence = np.maximum(trend - CHANCE, 0).sum(axis=-1) + OWN_TREND * level**2 * unit
    return evidence.max(axis=1)


def _residual_normal(scatter: Scatter, fits: Fits) -> np.ndarray:
    """Return the integer coefficients that turn a row's codes into its scaled residual."""
    coefficient = solve(scatter, fits)
    intercept = scatter.mean[:, -1] - (coefficient * scatter.mean[:, :-1]).sum(axis=1)
    steps = np.ldexp(RESIDUAL_STEPS / np.sqrt(fits.error / scatter.weight), RESIDUAL_SHIFT)
    normal = np.column_stack([-intercept, -coefficient, np.ones(len(steps))]) * steps[:, None]
    normal[:, 1:] = normal[:, 1:].clip(-(2.0**30), 2.0**30)
    return np.rint(np.nan_to_num(normal).clip(-(2.0**50), 2.0**50)).astype(np.int64)


def _bands(
    quantized: QuantizedRows, mean: np.ndarray, deviation: np.ndarray, fill: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the bands' lowest and highest codes.

    The bands are all the rows, the rows up to each edge, and the rows filled in for missing values.
    """
    # In a skewed column, an edge stays within the half of the range that is nearer the mean.
    edges = (mean + BAND_EDGES[:, None, None] * deviation).clip(
        (mean - CODE_OFFSET) / 2, (mean + CODE_OFFSET) / 2
    )
    high = [np.full_like(mean, CODE_OFFSET), *np.floor(edges)]
    low = [np.full_like(mean, -CODE_OFFSET)] * len(high)
    if (has_missing := quantized.has_missing[:, :-1]).any():
        code = codes_of(fill, quantized.lowest[:, :-1], quantized.scale[:, :-1])
        low.append(np.where(has_missing, code, 1))
        high.append(np.where(has_missing, code, 0))
    return np.stack(low, axis=1).astype(np.int16), np.stack(high, axis=1).astype(np.int16)
