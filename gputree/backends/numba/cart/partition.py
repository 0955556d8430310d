"""Sending a node's rows to its children."""

import numpy as np

from gputree.backends.numba.cart.local_rows import item_value
from gputree.backends.numba.cart.search.node_codes import CODE_MASK, find_code_range, read_codes
from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.columns import NOT_EXACT, code_up_to
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.scalars import LANES, lowest_lane
from gputree.engine.elementwise import smaller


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


@loop
def mark_best_split(growth: Growth) -> None:
    """Fill in `sides`, `high` and `has_missing`, and record the routes of a set."""
    feature, codes, nodes = growth.feature, growth.codes, growth.nodes
    read_codes(growth, feature)
    find_code_range(growth)
    if growth.columns.n_levels[feature]:
        for group in range(growth.set_size):
            route = growth.set_routes[group]
            growth.code_sides[route >> 1], nodes.routes[nodes.n_routes] = route & 1, route - 2
            nodes.n_routes += route > 1  # the missing ones are not listed
        for item in range(growth.count):
            growth.sides[item] = growth.code_sides[codes[item]]
        growth.high = 0.0
        return
    low, gap = growth.low, CODE_MASK
    low_code = growth.low_code
    if growth.has_random_cuts:
        low_code = code_up_to(growth.columns, feature, low, 1, growth.columns.n_codes[feature])
    mark_sides(growth, feature, low, low_code, growth.missing_right)
    for first in range(0, growth.count, LANES):
        gap = smaller(gap, lowest_lane(codes[first:], low_code + 1, 0))
    growth.high = extreme_value(growth, feature, low_code, 1.0, low)
    if growth.high == np.inf and low_code + 1 + gap < CODE_MASK:
        growth.high = extreme_value(growth, feature, low_code + 1 + gap, 1.0, low)


@inlined
def move_rows(growth: Growth) -> int:
    """Both sides keep their rows in ascending order. Returns how many went left."""
    rows, spare, n_left, n_right = growth.rows[growth.start :], growth.spare_rows, 0, 0
    for item in range(growth.count):
        rows[n_left] = spare[n_right] = rows[item]
        n_left, n_right = n_left + 1 - growth.sides[item], n_right + growth.sides[item]
    for at in range(n_right):
        rows[n_left + at] = spare[at]
    return n_left
