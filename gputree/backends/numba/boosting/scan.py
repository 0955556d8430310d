"""Scanning one feature's histogram: trying the cuts at its edges, and listing its live bins.

A cut's gain is its *deviation* squared, times the node's weight over the product of the sides'
weights. The deviation is the left side's sum less what the node's mean would give it. That form
needs no division, and rules out all but a few bins before the exact formulas are needed.
"""

from gputree.backends.numba.boosting.bins import NOT_SORTED, SEVERAL_VALUES
from gputree.backends.numba.boosting.state import AMOUNT, BIN_WORDS, COUNT, MASS, SPREAD, Member
from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.cart.sums import NO_SCORE, improves_run, is_admissible, offer
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.records import Longs
from gputree.engine import formulas
from gputree.engine.elementwise import larger, real, smaller, where

# An entry of `Member.live` has the sums to the left of its bin, and then these.
FEATURE, BIN, MISSING_LEFT, LIVE_WORDS = range(BIN_WORDS, BIN_WORDS + 4)
# Inside a bin, the deviation exceeds the edges' by at most half the root of the bin's weight x
# risk. And (a + b / 2)² is at most the sum of a² and b² times these.
EDGE_FACTOR, INSIDE_FACTOR = 1.5, 0.75


@loop
def scan_feature(member: Member, feature: int, histogram: Longs) -> None:
    is_sorted = member.team.bins.first_place[feature] != NOT_SORTED
    for missing_left in range(1 + (histogram[COUNT] > 0)):
        if is_sorted:
            _scan(member, feature, histogram, missing_left, True)
        else:
            _scan(member, feature, histogram, missing_left, False)


@inlined
def _scan(
    member: Member, feature: int, histogram: Longs, missing_left: int, has_insides: bool
) -> None:
    growth, n_bins = member.growth, member.team.bins.n_bins[feature]
    weight = real(growth.weight)
    mean, least = growth.total[AMOUNT] / weight, growth.floor / weight
    amount, mass = histogram[AMOUNT] * missing_left, histogram[MASS] * missing_left
    rows, knows_best_edge = histogram[COUNT] * missing_left, False
    square, product = _edge(amount, mass, mean, weight)
    for at in range(1, n_bins):
        sums, lower_square, lower_product = histogram[at * BIN_WORDS :], square, product
        amount, mass, rows = amount + sums[AMOUNT], mass + sums[MASS], rows + sums[COUNT]
        square, product = _edge(amount, mass, mean, weight)
        if has_insides:
            squares = real(sums[SPREAD] + sums[COUNT]) * (1 + formulas.ROUNDING_SHARE)
            risk = squares * real(sums[MASS]) - real(sums[AMOUNT]) * real(sums[AMOUNT])
            reach = EDGE_FACTOR * larger(square, lower_square) + INSIDE_FACTOR * risk
            may_win = reach >= least * smaller(product, lower_product)
        else:
            may_win = (square >= least * product) & (rows < growth.count)
        if may_win & (sums[COUNT] > 0):
            # While gains rise, every edge would beat the floor. The highest one ends that.
            if not knows_best_edge and square > least * product and product > 0:
                _raise_floor(
                    growth, histogram[(at + 1) * BIN_WORDS :], n_bins - at - 1, amount, mass, rows
                )
                knows_best_edge = True
            _try_bin(member, feature, at, missing_left, sums, amount, mass, rows)
            least = growth.floor / weight


@inlined
def _edge(amount: int, mass: int, mean: float, weight: float) -> tuple[float, float]:
    """The squared deviation, and the product of the sides' weights."""
    deviation = real(amount) - mean * real(mass)
    return deviation * deviation, real(mass) * (weight - real(mass))


@loop
def _raise_floor(
    growth: Growth, later: Longs, n_later: int, amount: int, mass: int, rows: int
) -> None:
    """To the gain of the best admissible edge from this one on."""
    weight, best, left = real(growth.weight), -1.0, growth.left
    mean = growth.total[AMOUNT] / weight
    for at in range(n_later + 1):
        left[AMOUNT], left[COUNT] = amount, rows
        square = _edge(amount, mass, mean, weight)[0]
        gain = square / (real(mass) * real(growth.weight - mass))
        best = larger(where(is_admissible(growth, left, mass), gain, -1.0), best)
        if at < n_later:
            sums = later[at * BIN_WORDS :]
            amount, mass, rows = amount + sums[AMOUNT], mass + sums[MASS], rows + sums[COUNT]
    growth.floor = larger(growth.floor, best * weight * formulas.TIED_GAINS - 2 * growth.slack)


@loop
def _try_bin(
    member: Member,
    feature: int,
    at: int,
    missing_left: int,
    sums: Longs,
    amount: int,
    mass: int,
    rows: int,
) -> None:
    """The last three are the sums through this bin."""
    growth, bins, left = member.growth, member.team.bins, member.growth.left
    edge, code = _gain(growth, amount, mass), bins.code[feature * bins.step + at]
    if code != SEVERAL_VALUES:
        left[AMOUNT], left[MASS], left[COUNT], growth.run_score = amount, mass, rows, NO_SCORE
        if edge >= growth.floor and improves_run(growth, left):
            offer(growth, feature, bins.value[feature * bins.step + at], code, not missing_left)
        return
    entry = member.live[member.n_live * LIVE_WORDS :]
    entry[AMOUNT], entry[MASS] = amount - sums[AMOUNT], mass - sums[MASS]
    entry[COUNT], entry[FEATURE] = rows - sums[COUNT], feature
    entry[BIN], entry[MISSING_LEFT] = at, missing_left
    if smaller(rows, growth.count - entry[COUNT]) < growth.min_leaf_rows:
        return
    edge = larger(edge, _gain(growth, entry[AMOUNT], entry[MASS]))
    squares, pooled = sums[SPREAD] + sums[COUNT], real(sums[AMOUNT]) * real(sums[AMOUNT])
    bound = formulas.spread_bound(edge, squares, pooled, entry[MASS], mass, growth.weight, 1)
    member.live_bounds[member.n_live] = bound
    member.n_live += bound >= growth.floor


@inlined
def _gain(growth: Growth, amount: int, mass: int) -> float:
    term = formulas.squared_term(amount, growth.total[AMOUNT], mass, growth.weight)
    return term / formulas.squared_divisor(mass, growth.weight)
