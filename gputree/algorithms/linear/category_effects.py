"""The effect of each category on a model tree's target, learned before the tree is grown.

The tree is grown on the target minus these effects, so every leaf starts with all of them. A leaf
may then fit a slope to a column's effects, as to any numeric column, which scales them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gputree.algorithms.linear.backfitting import Factor, backfit
from gputree.algorithms.linear.sampling import CountedRows, middle_range
from gputree.engine.protocols.linear import QuantizationPlan
from gputree.tree.linear import effects_of, level_codes

FENCE = 4  # clip values that lie outside the middle 90% by this many times its range
COMMON_LEVEL = 10  # a column with fewer rows per level, on average, has rare levels
# Leaves may scale a column's effects if shrinking took off at most this many levels' worth.
MOST_SHRUNK, MOST_SHRUNK_PER_ROW = 3, 0.002
GRID_BITS = 32  # effects are rounded to this many bits below the target's standard deviation


class ColumnEffects(NamedTuple):
    feature: int
    effects: np.ndarray  # of each level, and last of a missing value
    is_scalable: bool  # False for noisy effects, whose shrinking a leaf's slope would undo

    def of_rows(self, table: np.ndarray) -> np.ndarray:
        return effects_of(table[:, self.feature], self.effects)


# Fits a small model tree, given some effects and the standard deviation of their residuals.
# Returns what it adds to the effects in each row of the table, or None if it finds no split.
Pilot = Callable[[list[ColumnEffects], float], np.ndarray | None]


def learn_effects(
    table: np.ndarray,
    target: np.ndarray,
    n_levels: np.ndarray,
    rows: CountedRows,
    numbers: QuantizationPlan,
    pilot: Pilot,
) -> list[ColumnEffects]:
    """Return the effects of each categorical column that has any.

    `numbers` names the numeric columns whose slopes are fitted alongside.
    """
    order, weight, _ = rows
    standard, unit = _standardised(target[order], weight)
    if not unit:
        return []
    factors = {
        at: Factor(level_codes(table[order, at], n_levels[at]), n_levels[at] + 1, rows)
        for at in np.flatnonzero(n_levels).tolist()
    }
    regressors = np.zeros((len(numbers.columns) + 1, len(order)))  # the last is the pilot's
    for regressor, at, fill in zip(regressors, numbers.columns, numbers.fill, strict=False):
        regressor[:], _ = _standardised(
            np.nan_to_num(table[order, at].astype(float), nan=fill), weight
        )

    def found() -> list[ColumnEffects]:
        every = (_in_target_units(at, each, unit, weight.sum()) for at, each in factors.items())
        return [each for each in every if each.effects.any()]

    # What an additive model misses, such as a curve, would leak into the effects. So they are
    # fitted again with a pilot tree's predictions as a regressor. Columns of rare levels join
    # only then, or they would absorb the pattern that the pilot has to find.
    common = [each for each in factors.values() if COMMON_LEVEL * len(each.trust) <= weight.sum()]
    deviation = backfit(standard, regressors[:-1], common, rows)
    if (missed := pilot(found(), unit * deviation)) is not None:
        regressors[-1], _ = _standardised(missed[order], weight)
    if missed is not None or len(common) < len(factors):
        backfit(standard, regressors, [*factors.values()], rows)
    return found()


def _in_target_units(feature: int, factor: Factor, unit: float, n_rows: float) -> ColumnEffects:
    """Scale a factor's effects back to the target's units.

    They are rounded to a binary grid, so that a target that they explain exactly is predicted
    exactly.
    """
    shift = GRID_BITS - np.frexp(unit)[1]
    effects = np.ldexp(np.rint(np.ldexp(unit, shift) * factor.effects), -shift) + 0
    is_scalable = (1 - factor.trust).sum() <= max(MOST_SHRUNK_PER_ROW * n_rows, MOST_SHRUNK)
    return ColumnEffects(feature, effects, bool(is_scalable))


def _standardised(values: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the values clipped and scaled to mean 0 and variance 1, and their deviation.

    A constant gives zeros.
    """
    low, high = middle_range(values, weight) / 2  # the differences of halves cannot overflow
    centred = values / 2 - low
    if high > low:
        centred = centred.clip(-FENCE * (high - low), (FENCE + 1) * (high - low))
    if not (size := np.abs(centred).max()):
        return centred, 0.0
    centred /= size
    centred -= np.average(centred, weights=weight)
    deviation = np.sqrt(np.average(centred**2, weights=weight))
    return centred / max(deviation, 1e-150), float(2 * deviation * size)
