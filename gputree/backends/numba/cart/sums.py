"""The sums of some of a node's rows, and the gain of the cut that has them on its left.

Sums are a few int64 words. For classes there is one for each class. For regression there is one
for each output, then a mass, and then a spread. A *mass* is a weight on the node's grid, and a
last word counts the rows. But where weights are numbers of draws, a mass holds those in its upper
half and the rows in its lower half, which saves that word.

Each item has its `mass`, and in `amounts` its class, or its weighted target on the grid.
"""

from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.records import Longs
from gputree.engine import formulas
from gputree.engine.elementwise import larger, real, smaller

HALF = 32
NO_SCORE = -1.0


@inlined
def n_outputs(growth: Growth) -> int:
    return growth.n_outputs if growth.has_several_outputs else 1


@inlined
def has_one_term(growth: Growth) -> bool:
    return growth.is_binary or not (growth.has_classes or growth.has_several_outputs)


@inlined
def n_terms(growth: Growth) -> int:
    return 1 if has_one_term(growth) else growth.n_terms


@inlined
def n_words(growth: Growth) -> int:
    own = n_terms(growth) + (growth.is_binary if growth.has_classes else 2)
    return own + (not growth.counts_rows)


@inlined
def clear(sums: Longs, length: int) -> None:
    for word in range(length):
        sums[word] = 0


@inlined
def add_sums(growth: Growth, sums: Longs, more: Longs) -> None:
    for word in range(n_words(growth)):
        sums[word] += more[word]


@inlined
def add_item(growth: Growth, sums: Longs, item: int) -> None:
    """All but its spread, which only the bounds of bins need."""
    outputs, mass = n_outputs(growth), growth.mass[item]
    for output in range(outputs):
        amount = growth.amounts[item * outputs + output]
        if growth.has_classes:
            sums[amount] += mass
        else:
            sums[output] += amount
    if not growth.has_classes:
        sums[outputs] += mass
    if not growth.counts_rows:
        sums[n_words(growth) - 1] += 1


@inlined
def move_left(growth: Growth, left: Longs, item: int) -> None:
    """As `add_item`. Its words are known beforehand, so they can stay in registers."""
    if not growth.is_binary:
        add_item(growth, left, item)
        return
    second = growth.mass[item] & -growth.amounts[item]
    left[0], left[1] = left[0] + growth.mass[item] - second, left[1] + second
    if not growth.counts_rows:
        left[2] += 1


@inlined
def mass_of(growth: Growth, sums: Longs) -> int:
    if not growth.has_classes:
        return sums[n_outputs(growth)]
    mass = 0
    for word in range(2 if growth.is_binary else growth.n_first_terms):
        mass += sums[word]
    return mass


@inlined
def weight_of(growth: Growth, sums: Longs) -> int:
    mass = mass_of(growth, sums)
    if not growth.counts_rows:
        return mass
    return mass >> HALF if growth.has_classes else mass >> HALF << growth.weight_shift


@inlined
def rows_of(growth: Growth, sums: Longs) -> int:
    if growth.counts_rows:
        return mass_of(growth, sums) & (1 << HALF) - 1
    return sums[n_words(growth) - 1]


@inlined
def term_sum(growth: Growth, sums: Longs, term: int) -> int:
    """Of two classes, the second is the one term."""
    word = sums[term + growth.is_binary]
    return word >> HALF if growth.has_classes and growth.counts_rows else word


@inlined
def gain_term(growth: Growth, term: int, left: int, left_weight: int, is_exact: bool) -> float:
    """Still to be divided by `divisor`."""
    total, weight = term_sum(growth, growth.total, term), growth.weight
    if not growth.is_logarithmic:
        value = formulas.squared_term(left, total, left_weight, weight)
    else:
        value = _information(left, total, left_weight, weight, is_exact)
        if growth.is_binary:
            value += _information(left_weight - left, weight - total, left_weight, weight, is_exact)
    is_scaled = growth.has_several_outputs and not growth.has_classes
    return value * growth.factors[term] if is_scaled else value


@loop
def _information(left: int, total: int, left_weight: int, weight: int, is_exact: bool) -> float:
    return formulas.information_term(left, total, left_weight, weight, is_exact)


@inlined
def divisor(growth: Growth, left_weight: int) -> float:
    return 1.0 if growth.is_logarithmic else formulas.squared_divisor(left_weight, growth.weight)


@inlined
def gain_terms(growth: Growth, left: Longs, left_weight: int, is_exact: bool) -> float:
    terms = gain_term(growth, 0, term_sum(growth, left, 0), left_weight, is_exact)
    for term in range(1, n_terms(growth)):
        terms += gain_term(growth, term, term_sum(growth, left, term), left_weight, is_exact)
    return terms


@inlined
def may_win(growth: Growth, left: Longs, is_cut: bool) -> bool:
    """A quick test that most cuts fail."""
    if not is_cut and (growth.is_logarithmic or not has_one_term(growth)):
        return False  # otherwise the arithmetic costs less than a branch that is hard to predict
    left_weight = weight_of(growth, left)
    if growth.is_logarithmic and _chi_square(growth, left, left_weight) < growth.floor:
        return False
    least = growth.floor * divisor(growth, left_weight)
    return (gain_terms(growth, left, left_weight, False) >= least) & is_cut


@inlined
def _chi_square(growth: Growth, left: Longs, left_weight: int) -> float:
    """No less than a logarithmic gain, and far quicker."""
    weight, terms = growth.weight, 0.0
    for term in range(n_terms(growth)):
        total = term_sum(growth, growth.total, term)
        factor = weight / larger(total, 1) + growth.is_binary * weight / larger(weight - total, 1)
        terms += (
            formulas.squared_term(term_sum(growth, left, term), total, left_weight, weight) * factor
        )
    return terms / formulas.squared_divisor(left_weight, weight)


@inlined
def is_admissible(growth: Growth, left: Longs, left_weight: int) -> bool:
    rows = rows_of(growth, left)
    admitted = smaller(rows, growth.count - rows) >= growth.min_leaf_rows
    admitted &= smaller(left_weight, growth.weight - left_weight) >= growth.min_weight
    if growth.is_logarithmic and not growth.has_classes:  # a mean of 0 has infinite Poisson loss
        for term in range(n_terms(growth)):
            admitted &= 0 < left[term] < growth.total[term]
    if not growth.has_classes and growth.direction:
        first = real(left[0]) / real(left_weight)
        second = real(growth.total[0] - left[0]) / real(growth.weight - left_weight)
        admitted &= (first - second) * growth.direction <= 0
        admitted &= (smaller(first, second) >= growth.lower) & (
            larger(first, second) <= growth.upper
        )
    return admitted


@loop
def improves_run(growth: Growth, left: Longs) -> bool:
    """Whether this cut beats `run_score`, the best of the cuts before it, which it then becomes."""
    left_weight = weight_of(growth, left)
    if not is_admissible(growth, left, left_weight):
        return False
    gain = gain_terms(growth, left, left_weight, True) / divisor(growth, left_weight)
    growth.floor = larger(growth.floor, gain - growth.slack)
    score = formulas.score_of(gain, growth.score_scale)
    improves = score > growth.run_score
    growth.run_score = larger(score, growth.run_score)
    return improves


@inlined
def offer(growth: Growth, feature: int, low: float, low_code: int, missing_right: bool) -> bool:
    """Enter a split of `run_score`, in the order of engine/candidates.py. Return if it leads."""
    if growth.run_score != growth.score:
        leads = growth.run_score > growth.score
    elif feature != growth.feature:
        leads = feature < growth.feature
    else:
        leads = low < growth.low or (low == growth.low and not missing_right)
    if leads:
        growth.score, growth.feature, growth.missing_right = (
            growth.run_score,
            feature,
            missing_right,
        )
        growth.low, growth.low_code = real(low) + 0.0, low_code
    return leads
