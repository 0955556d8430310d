"""One random threshold of one feature, as in extremely randomised trees."""

import numpy as np

from gputree.backends.numba.cart.search.node_codes import (
    extreme_value,
    find_code_range,
    has_no_cut,
    mark_sides,
    read_codes,
)
from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.cart.sums import (
    NO_SCORE,
    add_item,
    clear,
    has_one_term,
    improves_run,
    may_win,
    n_words,
    offer,
)
from gputree.backends.numba.columns import NOT_EXACT, code_up_to
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.engine.elementwise import real, single
from gputree.engine.pivots import drawn_pivots

FEW_ROWS = 16  # whose values are compared with the pivot sooner than its code is found


@inlined
def draw_pivot(growth: Growth, feature: int, lowest: float, highest: float) -> tuple[float, bool]:
    if not growth.columns.is_single:
        return drawn_pivots(growth.path, feature, lowest, highest)
    pivot, missing_right = drawn_pivots(growth.path, feature, single(lowest), single(highest))
    return real(pivot), missing_right


@loop
def try_random_cut(growth: Growth, feature: int) -> None:
    read_codes(growth, feature)
    find_code_range(growth)
    if has_no_cut(growth, feature):
        return
    lowest = extreme_value(growth, feature, growth.lowest_code, 1.0, -np.inf)
    highest = extreme_value(growth, feature, growth.highest_code, -1.0, -np.inf)
    pivot, missing_right = draw_pivot(growth, feature, lowest, highest)
    columns, first_value = growth.columns, growth.columns.first_value[feature]
    if growth.count <= FEW_ROWS and first_value != NOT_EXACT:
        values = columns.values[first_value:]  # the missing code's is NaN
        for item in range(growth.count):
            value = values[growth.codes[item]]
            growth.sides[item] = (value > pivot) | (value != value) & missing_right
    else:
        code = code_up_to(columns, feature, pivot, growth.lowest_code, growth.highest_code)
        mark_sides(growth, feature, pivot, code, missing_right)
    _sum_left_side(growth)
    growth.run_score = NO_SCORE
    if may_win(growth, growth.left, True) and improves_run(growth, growth.left):
        offer(growth, feature, pivot, 0, missing_right)


@inlined
def _sum_left_side(growth: Growth) -> None:
    left, width = growth.left, n_words(growth)
    if not has_one_term(growth):
        clear(left, 2 * width)
        for item in range(growth.count):
            add_item(growth, left[growth.sides[item] * width :], item)
        return
    # In registers, so that several rows are added at once.
    mass = term = n_rows = 0
    for item in range(growth.count):
        is_left, amount = growth.sides[item] - 1, growth.amounts[item]  # all ones, or none
        mass += growth.mass[item] & is_left
        term += (growth.mass[item] & -amount if growth.is_binary else amount) & is_left
        n_rows -= is_left
    left[0], left[1] = (mass - term, term) if growth.is_binary else (term, mass)
    if not growth.counts_rows:
        left[width - 1] = n_rows
