"""Searching a sparse table through its stored entries alone.

The zeros are never read, since their sums are what the entries leave of the node's.
"""

import numpy as np

from gputree.backends.numba.cart.search.cuts import best_cut
from gputree.backends.numba.cart.search.node_codes import is_known_constant, note_constant
from gputree.backends.numba.cart.search.random_cuts import draw_pivot
from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.cart.sums import (
    NO_SCORE,
    add_item,
    add_sums,
    clear,
    improves_run,
    may_win,
    n_words,
    offer,
)
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.sorting import LOWEST_KEY, key_of, sort, value_of
from gputree.engine.elementwise import larger, smaller

SORTING_COST = 6  # of an entry that was found by its row, in entries read from a column


@loop
def number_items(growth: Growth) -> None:
    rows, row_start = growth.rows[growth.start :], growth.columns.row_start
    growth.n_entries = 0
    for item in range(growth.count):
        growth.item_of_row[rows[item]] = item
        growth.n_entries += row_start[rows[item] + 1] - row_start[rows[item]]


@inlined
def _list_by_column(growth: Growth, feature: int) -> int:
    """Put the feature's entries in the node in the sorter, and return how many there are."""
    columns, sorter, rows, n_listed = growth.columns, growth.sorter, growth.rows[growth.start :], 0
    for entry in range(columns.column_start[feature], columns.column_start[feature + 1]):
        row = columns.entry_rows[entry]
        item = smaller(growth.item_of_row[row], growth.count - 1)  # stale, for another node's row
        sorter.keys[n_listed], sorter.items[n_listed] = columns.entry_keys[entry], item
        n_listed += rows[item] == row
    return n_listed


@loop
def _list_by_row(growth: Growth, takes_all: bool) -> int:
    """The same for all features or the stamped ones, with the entries' numbers as their keys."""
    columns, sorter, rows, n_listed = growth.columns, growth.sorter, growth.rows[growth.start :], 0
    for item in range(growth.count):
        for at in range(columns.row_start[rows[item]], columns.row_start[rows[item] + 1]):
            sorter.keys[n_listed], sorter.items[n_listed] = columns.row_entries[at], item
            n_listed += takes_all or growth.stamps[columns.row_features[at]] == growth.stamp
    sort(sorter, 0, n_listed)
    return n_listed


@loop
def search_sparse(growth: Growth, n_drawn: int) -> None:
    columns, keys = growth.columns, growth.sorter.keys
    by_row = growth.n_entries * (1 + SORTING_COST * n_drawn / columns.n_features)
    if by_row >= n_drawn * (len(columns.entry_rows) / columns.n_features + 1):
        for at in range(n_drawn):
            feature = growth.drawn[at]
            if is_known_constant(growth, feature):
                continue
            n_listed = _list_by_column(growth, feature)
            if n_listed:
                _search_entries(growth, feature, 0, n_listed)
            else:
                note_constant(growth, feature)
        return
    if n_drawn < columns.n_features:
        growth.stamp += 1
        for at in range(n_drawn):
            growth.stamps[growth.drawn[at]] = growth.stamp
    start, n_listed = 0, _list_by_row(growth, n_drawn == columns.n_features)
    while start < n_listed:
        feature, end = columns.entry_features[keys[start]], start
        while end < n_listed and keys[end] < columns.column_start[feature + 1]:
            keys[end] = columns.entry_keys[keys[end]]
            end += 1
        _search_entries(growth, feature, start, end)
        start = end


@loop
def _search_entries(growth: Growth, feature: int, start: int, end: int) -> None:
    """This range of the sorter holds missing values, then negative ones, then positive ones."""
    keys, items, left, zeros = (
        growth.sorter.keys,
        growth.sorter.items,
        growth.left,
        growth.other_sums,
    )
    width, has_zeros, known, positive = n_words(growth), end - start < growth.count, start, start
    clear(zeros, width)
    for at in range(start, end):
        add_item(growth, zeros, items[at])
        known, positive = known + (keys[at] == LOWEST_KEY), positive + (keys[at] < 0)
    for word in range(width):
        zeros[word] = growth.total[word] - zeros[word]
    if growth.has_random_cuts:
        _try_random_cut(growth, feature, start, known, end)
        return
    for missing_left in range(1 + (known > start)):
        clear(left, width)
        for at in range(start, known if missing_left else start):
            add_item(growth, left, items[at])
        _search_run(growth, feature, known, positive, not missing_left)
        add_sums(growth, left, zeros)
        growth.run_score = NO_SCORE
        if may_win(growth, left, has_zeros) and improves_run(growth, left):
            offer(growth, feature, 0.0, 0, not missing_left)
        _search_run(growth, feature, positive, end, not missing_left)


@inlined
def _search_run(growth: Growth, feature: int, start: int, end: int, missing_right: bool) -> None:
    best = best_cut(growth, growth.left, start, end) if end > start else -1
    if best >= 0:
        offer(growth, feature, value_of(growth.sorter.keys[best]), 0, missing_right)


@loop
def _try_random_cut(growth: Growth, feature: int, start: int, known: int, end: int) -> None:
    keys, left = growth.sorter.keys, growth.left
    lowest, highest = (0.0, 0.0) if end - start < growth.count else (np.inf, -np.inf)
    if known < end:
        lowest = smaller(lowest, value_of(keys[known]))
        highest = larger(highest, value_of(keys[end - 1]))
    if lowest > highest:
        return
    pivot, missing_right = draw_pivot(growth, feature, lowest, highest)
    clear(left, n_words(growth))
    for at in range(known if missing_right else start, end):
        if keys[at] <= key_of(pivot):
            add_item(growth, left, growth.sorter.items[at])
    if pivot >= 0:
        add_sums(growth, left, growth.other_sums)
    growth.run_score = NO_SCORE
    if improves_run(growth, left):
        offer(growth, feature, pivot, 0, missing_right)


@loop
def mark_best_sparse_split(growth: Growth) -> None:
    columns, feature, keys = growth.columns, growth.feature, growth.sorter.keys
    if columns.column_start[feature + 1] - columns.column_start[feature] <= growth.n_entries:
        n_listed = _list_by_column(growth, feature)
    else:
        growth.stamp += 1
        growth.stamps[feature] = growth.stamp
        n_listed = _list_by_row(growth, False)
        for at in range(n_listed):
            keys[at] = columns.entry_keys[keys[at]]
    for item in range(growth.count):
        growth.sides[item] = growth.low < 0
    growth.high = 0.0 if growth.low < 0 and n_listed < growth.count else np.inf
    growth.has_missing = n_listed > 0 and keys[0] == LOWEST_KEY
    for at in range(n_listed):
        goes_right = keys[at] > key_of(growth.low)
        if goes_right:
            growth.high = smaller(growth.high, value_of(keys[at]))
        is_missing = keys[at] == LOWEST_KEY
        growth.sides[growth.sorter.items[at]] = growth.missing_right if is_missing else goes_right
