"""One feature's codes in the node: reading them, counting them and sorting them."""

import numpy as np

from gputree.backends.numba.cart.local_rows import column_of, item_value
from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.cart.sums import add_item, clear, n_outputs, n_words, offer
from gputree.backends.numba.columns import NOT_EXACT, bin_of
from gputree.backends.numba.runtime.compiling import inlined
from gputree.backends.numba.runtime.records import Longs
from gputree.backends.numba.runtime.scalars import LANES, count_below, lowest_lane
from gputree.backends.numba.sorting import LOWEST_KEY, sort
from gputree.engine.elementwise import smaller

MAX_RANKED = 3 * LANES  # rows that are sorted soonest by comparing each with every other
ITEM_BITS = 8
CODE_MASK = (1 << 16) - 1


@inlined
def read_codes(growth: Growth, feature: int) -> None:
    column, rows = column_of(growth, feature), growth.rows[growth.start :]
    for item in range(growth.count):
        growth.codes[item] = column[rows[item]]


@inlined
def find_code_range(growth: Growth) -> None:
    """Note the range of the known codes, which is empty if there is none, and if any is missing."""
    codes, below_lowest, least, below_top = growth.codes, CODE_MASK, CODE_MASK, CODE_MASK
    padding, first = codes[growth.count :], codes[0]
    for lane in range(LANES):
        padding[lane] = first
    for first in range(0, growth.count, LANES):
        below_lowest = smaller(below_lowest, lowest_lane(codes[first:], 1, 0))
        least = smaller(least, lowest_lane(codes[first:], 0, 0))
        below_top = smaller(below_top, lowest_lane(codes[first:], 0, CODE_MASK))
    growth.lowest_code, growth.highest_code = below_lowest + 1, CODE_MASK - below_top
    growth.has_missing = least == 0


@inlined
def has_no_cut(growth: Growth, feature: int) -> bool:
    """Judging by the codes just read. If so, the node's descendants will skip the feature."""
    is_exact = growth.columns.first_value[feature] != NOT_EXACT
    is_one_value = is_exact and growth.lowest_code == growth.highest_code
    if growth.highest_code and (growth.has_missing or not is_one_value):
        return False
    note_constant(growth, feature)
    return True


@inlined
def note_constant(growth: Growth, feature: int) -> None:
    growth.constant_ranges[2 * feature] = growth.start
    growth.constant_ranges[2 * feature + 1] = growth.start + growth.count


@inlined
def is_known_constant(growth: Growth, feature: int) -> bool:
    ranges = growth.constant_ranges[2 * feature :]
    return (ranges[0] <= growth.start) & (growth.start + growth.count <= ranges[1])


@inlined
def count_codes(
    growth: Growth, histogram: Longs, n_bins: int, shift: int, with_spreads: bool
) -> None:
    width, lowest = n_words(growth), growth.lowest_code
    clear(histogram, n_bins * width)
    for item in range(growth.count):
        sums = histogram[bin_of(growth.codes[item], lowest, shift) * width :]
        add_item(growth, sums, item)
        if with_spreads and not growth.has_classes:
            sums[n_outputs(growth) + 1] += growth.spreads[item]


@inlined
def count_column(growth: Growth, histogram: Longs, feature: int) -> None:
    """A bin for each code of the whole column, which takes no `read_codes`."""
    column, rows = column_of(growth, feature), growth.rows[growth.start :]
    clear(histogram, (growth.columns.n_codes[feature] + 1) * n_words(growth))
    for item in range(growth.count):
        add_item(growth, histogram[column[rows[item]] * n_words(growth) :], item)


@inlined
def sort_codes(growth: Growth) -> None:
    """List the items in the sorter. Their keys are the codes plus LOWEST_KEY."""
    keys, items, codes, count = growth.sorter.keys, growth.sorter.items, growth.codes, growth.count
    if count > MAX_RANKED:
        for item in range(count):
            keys[item], items[item] = LOWEST_KEY + codes[item], item
        sort(growth.sorter, 0, count)
        return
    unique = growth.rank_keys
    padding = unique[count:]
    for lane in range(LANES):
        padding[lane] = 1 << 30
    for item in range(count):
        unique[item] = codes[item] << ITEM_BITS | item
    for item in range(count):
        rank = count_below(unique, unique[item])
        if count > LANES:
            rank += count_below(unique[LANES:], unique[item])
        if count > 2 * LANES:
            rank += count_below(unique[2 * LANES :], unique[item])
        keys[rank], items[rank] = LOWEST_KEY + codes[item], item


@inlined
def offer_item(growth: Growth, feature: int, item: int, missing_right: bool) -> None:
    """The cut that comes just after this item's value."""
    columns, row = growth.columns, growth.rows[growth.start + item]
    code, first = column_of(growth, feature)[row], columns.first_value[feature]
    low = item_value(growth, item, feature) if first == NOT_EXACT else columns.values[first + code]
    offer(growth, feature, low, code, missing_right)


@inlined
def mark_sides(
    growth: Growth, feature: int, low: float, low_code: int, missing_right: bool
) -> None:
    """From the codes that have been read."""
    codes, sides = growth.codes, growth.sides
    # One less, a missing value's code wraps round to the top.
    for item in range(growth.count):
        sides[item] = codes[item] - missing_right & CODE_MASK > low_code - missing_right
    if growth.columns.first_value[feature] == NOT_EXACT:
        for item in range(growth.count):
            if codes[item] == low_code:
                sides[item] = item_value(growth, item, feature) > low


@inlined
def extreme_value(growth: Growth, feature: int, code: int, sign: float, beyond: float) -> float:
    """The lowest value above `beyond` that has this code; the highest if `sign` is -1."""
    if growth.columns.first_value[feature] != NOT_EXACT:
        value = sign * growth.columns.values[growth.columns.first_value[feature] + code]
        return sign * (value if value > beyond else np.inf)
    lowest = np.inf
    for item in range(growth.count):
        if growth.codes[item] == code:
            value = sign * item_value(growth, item, feature)
            lowest = value if beyond < value < lowest else lowest
    return sign * lowest
