"""The best set of categories of one feature. Twin: algorithms/cart/categories.py.

A *group* is a category that the node has rows of. Missing values are the last one.
"""

from gputree.backends.numba.cart.search.node_codes import note_constant, read_codes, sort_codes
from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.cart.sums import (
    NO_SCORE,
    add_item,
    add_sums,
    clear,
    has_one_term,
    improves_run,
    may_win,
    n_terms,
    n_words,
    offer,
    rows_of,
    term_sum,
    weight_of,
)
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.sorting import LOWEST_KEY, key_of, sort
from gputree.engine import formulas
from gputree.engine.draws import random_bits, uniform
from gputree.engine.elementwise import larger, real, smaller, whole
from gputree.engine.problem import MAX_EXHAUSTIVE_LEVELS, MAX_ORDERINGS
from gputree.tree.chance import FREE_LEVELS, fewest_on_a_side


@loop
def search_sets(growth: Growth, feature: int, histogram: int) -> None:
    """`histogram` is where the feature's whole column has been counted already, or negative."""
    n_groups, floor = _list_groups(growth, feature, histogram), growth.floor
    if n_groups < 2:
        note_constant(growth, feature)
        return
    growth.run_score = NO_SCORE
    is_free = growth.min_leaf_rows == 1 and not growth.is_constrained
    is_poisson = growth.is_logarithmic and not growth.has_classes
    if growth.has_random_cuts:
        _try_random_set(growth, feature, n_groups)
    elif n_groups <= MAX_EXHAUSTIVE_LEVELS and not (
        has_one_term(growth) and is_free and not is_poisson
    ):
        _try_every_set(growth, n_groups)
    else:
        _try_orderings(growth, n_groups)

    charge = _charge(growth, n_groups) if n_groups > FREE_LEVELS and growth.level_weight else 0.0
    if charge:
        growth.run_score = formulas.less_charge(growth.run_score, charge)
        growth.floor = larger(floor, growth.run_score / growth.score_scale - growth.slack)
        if growth.run_score < 0:
            growth.floor = floor
        # A cut in the levels' own order is free, as a number's threshold is.
        for group in range(n_groups):
            growth.sorter.items[group] = group
        fewest = fewest_on_a_side(n_groups)
        _try_cuts(growth, n_groups, fewest - 1, n_groups - fewest)

    # The first category goes left, however the set was found.
    sides, flip = growth.group_sides, growth.group_sides[0]
    if growth.run_score >= 0 and offer(growth, feature, 0.0, 0, sides[n_groups - 1] != flip):
        growth.set_size = n_groups
        for group in range(n_groups):
            growth.set_routes[group] = 2 * growth.group_codes[group] + (sides[group] ^ flip)


@inlined
def _list_groups(growth: Growth, feature: int, histogram: int) -> int:
    """Fill in `group_sums` and `group_codes`, and return how many there are."""
    sums, codes, width = growth.group_sums, growth.group_codes, n_words(growth)
    n_groups, missing = 0, growth.other_sums
    clear(missing, width)
    if histogram >= 0:
        counted = growth.histograms[histogram:]
        add_sums(growth, missing, counted)
        for code in range(1, growth.columns.n_codes[feature] + 1):
            for word in range(width):
                sums[n_groups * width + word] = counted[code * width + word]
            codes[n_groups] = code
            n_groups += rows_of(growth, counted[code * width :]) > 0
    else:
        read_codes(growth, feature)
        sort_codes(growth)
        before = 0
        for at in range(growth.count):
            code = growth.sorter.keys[at] - LOWEST_KEY
            clear(sums[n_groups * width :], width)
            codes[n_groups], n_groups, before = code, n_groups + (code != before), code
            own = sums[(n_groups - 1) * width :] if code else missing
            add_item(growth, own, growth.sorter.items[at])
    for word in range(width):
        sums[n_groups * width + word] = missing[word]
    codes[n_groups] = 0
    return n_groups + (rows_of(growth, missing) > 0)


@loop
def _try_cuts(growth: Growth, n_groups: int, first: int, end: int) -> None:
    """The cuts after these places, in the order in which the sorter lists the groups."""
    order, left, best = growth.sorter.items, growth.left, -1
    clear(left, n_words(growth))
    for at in range(end):
        add_sums(growth, left, growth.group_sums[order[at] * n_words(growth) :])
        if may_win(growth, left, at >= first) and improves_run(growth, left):
            best = at
    if best >= 0:
        for at in range(n_groups):
            growth.group_sides[order[at]] = at > best


@loop
def _try_random_set(growth: Growth, feature: int, n_groups: int) -> None:
    sorter, bits = growth.sorter, random_bits(growth.path, feature)
    for group in range(n_groups):
        code = growth.group_codes[group]
        level = code - 1 if code else growth.columns.n_levels[feature]
        sorter.keys[group], sorter.items[group] = key_of(uniform(random_bits(bits, level))), group
    sort(sorter, 0, n_groups)
    cut = whole(uniform(bits) * (n_groups - 1))
    _try_cuts(growth, n_groups, cut, cut + 1)


@loop
def _try_every_set(growth: Growth, n_groups: int) -> None:
    """Group 0 is on the left, and so is group i + 1 if the set's number has bit i."""
    left, sums, width, best = growth.left, growth.group_sums, n_words(growth), -1
    clear(left, width)
    add_sums(growth, left, sums)
    for number in range((1 << n_groups - 1) - 1):
        if may_win(growth, left, True) and improves_run(growth, left):
            best = number
        group = 1
        while number >> group - 1 & 1:  # the next number clears these bits, and sets one
            for word in range(width):
                left[word] -= sums[group * width + word]
            group += 1
        add_sums(growth, left, sums[group * width :])
    for group in range(n_groups):
        growth.group_sides[group] = (best << 1 | 1) >> group & 1 == 0


@loop
def _try_orderings(growth: Growth, n_groups: int) -> None:
    """Order the groups by their share of each of the weightiest terms in turn."""
    sorter, term = growth.sorter, -1
    n_all = growth.n_classes if growth.has_classes and not growth.is_binary else n_terms(growth)
    # A class that the node lacks leaves the groups in their own order.
    for turn in range(smaller(smaller(n_all, n_terms(growth) + 1), MAX_ORDERINGS)):
        term = _next_term(growth, term)
        for group in range(n_groups):
            sums = growth.group_sums[group * n_words(growth) :]
            own = term_sum(growth, sums, term) if turn < n_terms(growth) else 0
            sorter.keys[group] = key_of(real(own) / real(weight_of(growth, sums)))
            sorter.items[group] = group
        sort(sorter, 0, n_groups)
        _try_cuts(growth, n_groups, 0, n_groups - 1)


@inlined
def _next_term(growth: Growth, last: int) -> int:
    """In falling order of importance, and among equals in their own order."""
    best = -1
    for term in range(n_terms(growth)):
        is_later = last < 0 or (_importance(growth, term), -term) < (
            _importance(growth, last),
            -last,
        )
        if is_later and (best < 0 or _importance(growth, term) > _importance(growth, best)):
            best = term
    return best


@inlined
def _importance(growth: Growth, term: int) -> int:
    if growth.has_classes:
        return term_sum(growth, growth.total, term)
    return key_of(growth.factors[term])


@inlined
def _charge(growth: Growth, n_groups: int) -> float:
    weight, whole_score = real(growth.weight), formulas.SCORE_STEPS
    if growth.has_classes:
        variance = 0.0
        for label in range(2 if growth.is_binary else growth.n_terms):
            share = real(term_sum(growth, growth.total, label - growth.is_binary)) / weight
            variance = larger(variance, share * (1 - share))
        whole_score = formulas.class_impurity_score(
            variance, weight, growth.score_scale, growth.gain_unit, growth.is_logarithmic
        )
    return formulas.set_charge(
        growth.level_weight, n_groups, weight, growth.weight_shift, whole_score
    )
