"""Trying every cut in a run of sorted items."""

from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.cart.sums import (
    HALF,
    NO_SCORE,
    improves_run,
    may_win,
    move_left,
    rows_of,
    weight_of,
)
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.records import Longs
from gputree.engine.elementwise import real
from gputree.engine.formulas import ROUNDING_SHARE, squared_divisor


@loop
def best_cut(growth: Growth, left: Longs, start: int, end: int) -> int:
    """Move this range of the sorter's items to `left`, one by one.

    Returns the place after which the first of the best cuts lies, or -1 if none can win.
    """
    keys, items, best = growth.sorter.keys, growth.sorter.items, -1
    growth.run_score, following = NO_SCORE, keys[end]
    # The last item has a cut after it only if some of the node's rows stay on the right.
    keys[end] = keys[end - 1] + (rows_of(growth, left) + end - start < growth.count)
    if (
        growth.has_classes
        and growth.counts_rows
        and not (growth.is_binary or growth.is_logarithmic or growth.has_several_outputs)
    ):
        best = _best_cut_of_many_classes(growth, left, start, end)
    else:
        for at in range(start, end):
            move_left(growth, left, items[at])
            if may_win(growth, left, keys[at] != keys[at + 1]) and improves_run(growth, left):
                best = at
    keys[end] = following
    return best if growth.run_score >= growth.score else -1


@inlined
def _best_cut_of_many_classes(growth: Growth, left: Longs, start: int, end: int) -> int:
    """Gini's terms, multiplied out, make three sums in which an item changes only its own class."""
    keys, items, total, best = growth.sorter.keys, growth.sorter.items, growth.total, -1
    left_squares = products = total_squares = 0
    for term in range(growth.n_terms):
        own, whole = left[term] >> HALF, total[term] >> HALF
        left_squares, products = left_squares + own * own, products + own * whole
        total_squares += whole * whole
    left_weight, weight = weight_of(growth, left), real(growth.weight)
    rounded_up = real(total_squares) + ROUNDING_SHARE * weight * weight
    for at in range(start, end):
        label, mass = growth.amounts[items[at]], growth.mass[items[at]]
        draws = mass >> HALF
        left_squares += draws * (2 * (left[label] >> HALF) + draws)
        products += draws * (total[label] >> HALF)
        left[label] += mass
        left_weight += draws
        side = real(left_weight)
        terms = (left_squares * weight - 2 * side * products) * weight + side * side * rounded_up
        least = growth.floor * squared_divisor(left_weight, growth.weight)
        if (terms >= least) & (keys[at] != keys[at + 1]) and improves_run(growth, left):
            best = at
    return best
