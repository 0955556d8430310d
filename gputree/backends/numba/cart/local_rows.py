"""Copying a subtree's rows into a table of their own, small enough to stay in the cache.

In a large table, the rows of a deep node lie so far apart that each code is a separate fetch.
"""

from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.cart.sums import n_outputs
from gputree.backends.numba.columns import cell
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.records import Shorts

MIN_LOCAL_ROWS, MIN_LOCAL_LEVELS = 24, 3  # a smaller subtree would not repay the copy


@inlined
def column_of(growth: Growth, feature: int) -> Shorts:
    """The feature's codes, by the numbers in `growth.rows`."""
    return growth.table.codes[feature * growth.table.code_step :]


@inlined
def table_row(growth: Growth, row: int) -> int:
    """The number in the whole table of a row that `growth.rows` lists."""
    return growth.origins[row] if growth.local_from >= 0 else row


@inlined
def item_value(growth: Growth, item: int, feature: int) -> float:
    return cell(growth.columns, table_row(growth, growth.rows[growth.start + item]), feature)


@inlined
def choose_table(growth: Growth, top: int, depth: int) -> None:
    """For the node at this height of the stack. Its descendants lie at that height or above."""
    if top < growth.local_from:
        growth.table, growth.local_from = growth.whole_table, -1
    is_worth = growth.count >= MIN_LOCAL_ROWS and depth + MIN_LOCAL_LEVELS <= growth.max_depth
    if growth.local_from < 0 and growth.count <= len(growth.origins) and is_worth:
        _copy_rows(growth)
        growth.table, growth.local_from = growth.local_table, top


@loop
def _copy_rows(growth: Growth) -> None:
    whole, local, outputs = growth.whole_table, growth.local_table, n_outputs(growth)
    rows, count = growth.rows[growth.start :], growth.count
    local.code_step = count | 32
    for feature in range(growth.columns.n_features):
        source, codes = column_of(growth, feature), local.codes[feature * local.code_step :]
        for item in range(count):
            codes[item] = source[rows[item]]
    for item in range(count):
        row = rows[item]
        for output in range(outputs):
            if growth.has_classes:
                local.labels[item * outputs + output] = whole.labels[row * outputs + output]
            else:
                local.targets[item * outputs + output] = whole.targets[row * outputs + output]
        if not growth.counts_rows:
            local.weights[item] = whole.weights[whole.first_weight + row]
        else:
            local.draws[item] = whole.draws[whole.first_weight + row] if len(whole.draws) else 1
        growth.origins[item], rows[item] = row, item
