"""The arithmetic that decides a tree. NumPy runs it on arrays, and Numba on single numbers.

kernels/common/gain.cuh and sums.cuh do the same operations in the same order. Sums and weights
are integers on a node's grid, which docs/architecture.md explains.
"""

import numpy as np

from gputree.engine.elementwise import Numbers, frexp, larger, ldexp, real, smaller, where, whole
from gputree.tree.chance import charged_share

SUM_BITS = 62
REGRID_BITS = 8  # a child leaves its parent's grid once its own would be this much finer
MAX_SHIFT = 1000  # keeps a grid's scale a finite float64
SCORE_STEPS = 2.0**40  # a gain is scored in these parts of its node's weight x impurity
MIN_RISK = 2.0**-60  # a floor on that weight x impurity, so that a pure node has a finite scale
# A node's sum of squares keeps its fractions in a second integer, in these steps. Otherwise one
# outlier would make the grid so coarse that the other rows' squares round to nothing.
FRACTION_STEPS = 2.0**30
MIN_RISK_SHARE = 2.0**-52  # of that sum of squares; a risk below this is lost in its rounding
ROUNDING_SHARE = 1e-14  # more than float64 rounding can change one output's term, relatively
CENTRE_BITS = 4  # a grid's centre is rounded to this many bits of the range of its targets
NO_GAIN = -1.0
TIED_GAINS = 1 - 1e-9  # a gain this near another may be equal to it but for rounding
SQRT_HALF, LN_2 = 0.7071067811865476, 0.6931471805599453
LOG_SERIES_DEGREE = 21  # the last power in the series of `portable_log`


def portable_log(x: Numbers) -> Numbers:
    """A logarithm from + - * / alone, since libraries differ in the last bit."""
    fraction, exponent = frexp(x)
    is_low = fraction < SQRT_HALF
    fraction = fraction + fraction * is_low
    ratio = (fraction - 1) / (fraction + 1)
    square = ratio * ratio
    series = 1 / LOG_SERIES_DEGREE
    for odd in range(LOG_SERIES_DEGREE - 2, 0, -2):
        series = series * square + 1 / odd
    return (exponent - is_low) * LN_2 + 2 * ratio * series


# The grid


def grid_centre(lowest: Numbers, highest: Numbers) -> Numbers:
    """The middle of the targets, in so few bits that whole numbers stay exact."""
    step = frexp(highest - lowest)[1] - CENTRE_BITS
    middle = ldexp(np.rint(ldexp(lowest / 2 + highest / 2, -step)), step)
    return where(lowest == highest, lowest, middle) + 0.0


def grid_target_shift(lowest: Numbers, highest: Numbers, centre: Numbers) -> Numbers:
    """The power of two that brings every target within 1 of the centre."""
    return -frexp(larger(larger(highest - centre, centre - lowest), 2.0 ** -(MAX_SHIFT + 1)))[1]


def grid_weight_shift(count: Numbers, n_outputs: int, heaviest: Numbers) -> Numbers:
    """The power of two that lets the weights of these rows just fill a sum."""
    size_bits = frexp(real(count) * n_outputs)[1] + frexp(heaviest)[1]
    return -larger(size_bits - SUM_BITS, -MAX_SHIFT)


def weight_on_grid(weight: Numbers, scale: Numbers) -> Numbers:
    return larger(np.rint(weight * scale), 1.0)


def target_on_grid(
    target: Numbers, centre: Numbers, scale: Numbers, weight: Numbers, is_poisson: bool
) -> Numbers:
    """Times its weight. Poisson's logarithm needs a positive target to stay positive."""
    rounded = whole(np.rint((target - centre) * scale * weight))
    return larger(rounded, whole(target > 0)) if is_poisson else rounded


# A node


def spread_of(target: Numbers, weight: Numbers, is_poisson: bool) -> Numbers:
    """y², or -y log y, for a row or for rows pooled into one. Both arguments are floats.

    A node's risk is the difference between the spreads of its rows and of their pool.
    """
    if is_poisson:
        return target * portable_log(weight / larger(target, 1.0))
    return target * (target / weight)


def spread_parts(spread: Numbers) -> tuple[Numbers, Numbers]:
    """Its whole part, and the rest in FRACTION_STEPS."""
    floor = np.floor(spread)
    return whole(floor), whole(np.rint((spread - floor) * FRACTION_STEPS))


def regression_risk(spreads: Numbers, fractions: Numbers, pooled: Numbers) -> Numbers:
    total = spreads + fractions / FRACTION_STEPS
    return larger(np.abs(total - pooled), total * MIN_RISK_SHARE)


def mean_target(target: Numbers, weight: Numbers, centre: Numbers, scale: Numbers) -> Numbers:
    """Summed before dividing, so that whole-number targets get the correctly rounded mean."""
    return (centre * scale * weight + target) / weight / scale


def class_risk_term(total: Numbers, weight: Numbers, is_entropy: bool, is_binary: bool) -> Numbers:
    """One class's part in a node's risk. For Gini, the parts' sum is divided by the weight."""
    rest = real(weight - total)
    if not is_entropy:
        return real(total) * rest
    term = spread_of(real(total), real(weight), is_entropy)
    return term + spread_of(rest, real(weight), is_entropy) if is_binary else term


def score_scale(risk: Numbers) -> Numbers:
    return SCORE_STEPS / larger(risk, MIN_RISK)


def gain_slack(scale: Numbers, weight: Numbers, n_outputs: int) -> Numbers:
    """A gain this far below another cannot reach its score, whatever the rounding."""
    return 2 / scale + ROUNDING_SHARE * n_outputs * weight


def least_weight(root_share: float, shift: Numbers) -> Numbers:
    """A weight on the root's grid, on one that is `shift` bits finer."""
    return whole(np.minimum(np.ceil(ldexp(root_share, shift)), 2.0**SUM_BITS))


# A cut. `left` is a term's sum on its left, and `total` that term's sum in the node.


def squared_term(left: Numbers, total: Numbers, left_weight: Numbers, weight: Numbers) -> Numbers:
    """For Gini and squared error. The terms' sum is divided by `squared_divisor`."""
    difference = real(left) * real(weight - left_weight) - real(total - left) * real(left_weight)
    return difference * difference


def squared_divisor(left_weight: Numbers, weight: Numbers) -> Numbers:
    return larger(real(left_weight) * real(weight - left_weight) * real(weight), 1.0)


def information_term(
    left: Numbers, total: Numbers, left_weight: Numbers, weight: Numbers, is_exact: bool
) -> Numbers:
    """For entropy and Poisson. Unless `is_exact`, it takes the machine's faster logarithm."""
    return divergence(left, total, left_weight, weight, is_exact) + divergence(
        total - left, total, weight - left_weight, weight, is_exact
    )


def divergence(
    part: Numbers, total: Numbers, side: Numbers, weight: Numbers, is_exact: bool
) -> Numbers:
    ratio = larger(real(part) * real(weight), 1.0) / larger(real(side) * real(total), 1.0)
    return real(part) * (portable_log(ratio) if is_exact else np.log(ratio))


def score_of(gain: Numbers, scale: Numbers) -> Numbers:
    return np.rint(larger(gain, 0.0) * scale)


def less_charge(score: Numbers, charge: Numbers) -> Numbers:
    """A split that does not cover its charge is still a split, with a score of 0."""
    return where(score < 0, score, larger(score - charge, 0.0))


def class_impurity_score(
    variance: Numbers, weight: Numbers, scale: Numbers, gain_unit: float, is_entropy: bool
) -> Numbers:
    """`chance.class_impurity` as a score. `variance` is the highest p (1 - p) of a class."""
    if is_entropy:
        return 1.0 / gain_unit * weight * scale
    return smaller(
        2 * variance / gain_unit * weight * scale, SCORE_STEPS
    )  # outputs may average less


def set_charge(
    level_weight: float, n_levels: Numbers, weight: Numbers, shift: Numbers, impurity_score: Numbers
) -> Numbers:
    """The score that a set of this many levels would gain by chance."""
    return np.rint(charged_share(level_weight, n_levels, ldexp(weight, -shift)) * impurity_score)


def gain_per_root_weight(
    score: Numbers, scale: Numbers, root_weight: float, shift: Numbers
) -> Numbers:
    """The highest gain that has this score. `shift` undoes the node's grid, but for the root's."""
    return ldexp((score + 1) / scale / root_weight, shift)


def spread_bound(
    edge_gain: Numbers,
    squares: Numbers,
    pooled: Numbers,
    before: Numbers,
    through: Numbers,
    weight: Numbers,
    n_outputs: int,
) -> Numbers:
    """The most that squared error can gain inside a bin, by Cauchy-Schwarz.

    The bin spans the left weights from `before` to `through`, and its better edge gains
    `edge_gain`. `squares` is at least its rows' summed spread, and `pooled` its squared sum.
    """
    squares = squares * (1 + ROUNDING_SHARE * n_outputs)
    deviation = larger(squares * real(through - before) - pooled, 0.0)
    reach = np.sqrt(edge_gain) + np.sqrt(deviation * real(weight)) / (
        np.sqrt(real(through) * real(weight - before))
        + np.sqrt(real(before) * real(weight - through))
    )
    return reach * reach
