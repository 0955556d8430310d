"""Sending a node's rows to its children."""

import numpy as np

from gputree.backends.numba.cart.local_rows import column_of, table_row
from gputree.backends.numba.cart.search.node_codes import (
    CODE_MASK,
)
from gputree.backends.numba.cart.search.sparse import mark_best_sparse_split
from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.columns import NOT_EXACT, cell, code_up_to
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.engine.elementwise import smaller


@loop
def part_rows(growth: Growth) -> int:
    """Apply the best split, and note its `high` and `has_missing`. Returns how many went left.

    Both sides keep their rows in ascending order.
    """
    columns, feature = growth.columns, growth.feature
    if growth.is_sparse:
        mark_best_sparse_split(growth)
        n_left = _part_by_sides(growth)
    elif columns.n_levels[feature]:
        n_left = _part_by_set(growth)
    else:
        if growth.has_random_cuts:
            growth.low_code = code_up_to(columns, feature, growth.low, 1, columns.n_codes[feature])
        is_exact = columns.first_value[feature] != NOT_EXACT
        n_left = _part_by_code(growth) if is_exact else _part_by_value(growth)
    rows = growth.rows[growth.start + n_left :]
    for at in range(growth.count - n_left):
        rows[at] = growth.spare_rows[at]
    return n_left


# Each of these moves the left rows to the front, and the others to `spare_rows`, without a branch.


@inlined
def _part_by_code(growth: Growth) -> int:
    columns, feature = growth.columns, growth.feature
    column, rows, spare = column_of(growth, feature), growth.rows[growth.start :], growth.spare_rows
    low_code, missing_right = growth.low_code, growth.missing_right
    n_left, gap, has_missing = 0, CODE_MASK, False
    for item in range(growth.count):
        row = rows[n_left] = spare[item - n_left] = rows[item]
        code = column[row]
        # One less, a missing value's code wraps round to the top.
        n_left += code - missing_right & CODE_MASK <= low_code - missing_right
        gap, has_missing = smaller(gap, code - low_code - 1 & CODE_MASK), has_missing | (code == 0)
    growth.has_missing, growth.high, high_code = has_missing, np.inf, low_code + 1 + gap
    if high_code <= columns.n_codes[feature]:
        growth.high = columns.values[columns.first_value[feature] + high_code]
    return n_left


@inlined
def _part_by_value(growth: Growth) -> int:
    """A cell is read only if its code lies between the cut's and the lowest yet on the right."""
    column, rows, spare = (
        column_of(growth, growth.feature),
        growth.rows[growth.start :],
        growth.spare_rows,
    )
    low_code, missing_right = growth.low_code, growth.missing_right
    n_left, gap, high, has_missing = 0, CODE_MASK - low_code, np.inf, False
    for item in range(growth.count):
        row = rows[n_left] = spare[item - n_left] = rows[item]
        code = column[row]
        goes_left = code - missing_right & CODE_MASK <= low_code - missing_right
        if code - low_code & CODE_MASK <= gap:
            value = cell(growth.columns, table_row(growth, row), growth.feature)
            if value > growth.low:
                goes_left, gap, high = False, code - low_code, smaller(high, value)
        n_left, has_missing = n_left + goes_left, has_missing | (code == 0)
    growth.has_missing, growth.high = has_missing, high
    return n_left


@inlined
def _part_by_set(growth: Growth) -> int:
    """Also records the set's routes."""
    column, rows, spare = (
        column_of(growth, growth.feature),
        growth.rows[growth.start :],
        growth.spare_rows,
    )
    nodes, n_left = growth.nodes, 0
    for group in range(growth.set_size):
        route = growth.set_routes[group]
        growth.code_sides[route >> 1], nodes.routes[nodes.n_routes] = route & 1, route - 2
        nodes.n_routes += route > 1  # the missing ones, which come last, are not listed
    for item in range(growth.count):
        row = rows[n_left] = spare[item - n_left] = rows[item]
        n_left += 1 - growth.code_sides[column[row]]
    growth.has_missing, growth.high = growth.set_routes[growth.set_size - 1] <= 1, 0.0
    return n_left


@inlined
def _part_by_sides(growth: Growth) -> int:
    rows, spare, n_left = growth.rows[growth.start :], growth.spare_rows, 0
    for item in range(growth.count):
        rows[n_left] = spare[item - n_left] = rows[item]
        n_left += 1 - growth.sides[item]
    return n_left
