"""Sending a node's rows to its children."""

import numpy as np

from gputree.backends.numba.cart.local_rows import column_of
from gputree.backends.numba.cart.search.node_codes import (
    CODE_MASK,
    extreme_value,
    find_code_range,
    mark_sides,
    read_codes,
)
from gputree.backends.numba.cart.search.sparse import mark_best_sparse_split
from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.columns import NOT_EXACT, code_up_to
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.scalars import LANES, lowest_lane
from gputree.engine.elementwise import smaller


@loop
def part_rows(growth: Growth) -> int:
    """Apply the best split, and note its `high` and `has_missing`. Returns how many went left.

    Both sides keep their rows in ascending order.
    """
    columns, feature = growth.columns, growth.feature
    if growth.is_sparse:
        mark_best_sparse_split(growth)
        return _move_rows(growth)
    if not columns.n_levels[feature] and growth.has_random_cuts:
        growth.low_code = code_up_to(columns, feature, growth.low, 1, columns.n_codes[feature])
    if columns.n_levels[feature] or columns.first_value[feature] == NOT_EXACT:
        _mark_best_split(growth)
        return _move_rows(growth)

    # The commonest case, in one pass.
    column, rows, spare = column_of(growth, feature), growth.rows[growth.start :], growth.spare_rows
    low_code, missing_right = growth.low_code, growth.missing_right
    n_left, gap, has_missing = 0, CODE_MASK, False
    for item in range(growth.count):
        row = rows[n_left] = spare[item - n_left] = rows[item]
        code = column[row]
        n_left += code - missing_right & CODE_MASK <= low_code - missing_right
        gap, has_missing = smaller(gap, code - low_code - 1 & CODE_MASK), has_missing | (code == 0)
    for at in range(growth.count - n_left):
        rows[n_left + at] = spare[at]
    growth.has_missing, growth.high, high_code = has_missing, np.inf, low_code + 1 + gap
    if high_code <= columns.n_codes[feature]:
        growth.high = columns.values[columns.first_value[feature] + high_code]
    return n_left


@inlined
def _mark_best_split(growth: Growth) -> None:
    """Fill in `sides`, and record the routes of a set."""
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
    mark_sides(growth, feature, low, low_code, growth.missing_right)
    for first in range(0, growth.count, LANES):
        gap = smaller(gap, lowest_lane(codes[first:], low_code + 1, 0))
    growth.high = extreme_value(growth, feature, low_code, 1.0, low)
    if growth.high == np.inf and low_code + 1 + gap < CODE_MASK:
        growth.high = extreme_value(growth, feature, low_code + 1 + gap, 1.0, low)


@inlined
def _move_rows(growth: Growth) -> int:
    rows, spare, n_left, n_right = growth.rows[growth.start :], growth.spare_rows, 0, 0
    for item in range(growth.count):
        rows[n_left] = spare[n_right] = rows[item]
        n_left, n_right = n_left + 1 - growth.sides[item], n_right + growth.sides[item]
    for at in range(n_right):
        rows[n_left + at] = spare[at]
    return n_left
