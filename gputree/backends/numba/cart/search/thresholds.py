"""The best threshold of one feature in a node: by sorting, by counting, or by bounding bins."""

from gputree.backends.numba.cart.local_rows import item_value
from gputree.backends.numba.cart.search.cuts import best_cut
from gputree.backends.numba.cart.search.live_bins import bound_bins, free_histogram
from gputree.backends.numba.cart.search.node_codes import (
    count_codes,
    find_code_range,
    has_no_cut,
    note_constant,
    offer_item,
    read_codes,
    sort_codes,
)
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
    rows_of,
)
from gputree.backends.numba.columns import MAX_CODE, NOT_EXACT
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.records import Longs
from gputree.backends.numba.runtime.scalars import bit_length
from gputree.backends.numba.sorting import LOWEST_KEY, key_of, sort
from gputree.engine.elementwise import larger, smaller

WORDS_PER_ROW = 4  # a histogram with a bin for every code beats sorting, up to this size
MAX_COUNTED_WORDS = 1 << 13  # so that it stays in the cache
FEW_ROWS = 12  # are sorted whatever their range of codes
ROWS_PER_BIN = 8  # of a histogram whose bins need bounds


@loop
def search_thresholds(growth: Growth, feature: int) -> None:
    read_codes(growth, feature)
    is_exact, lowest, n_codes = growth.columns.first_value[feature] != NOT_EXACT, 0, MAX_CODE
    if growth.count > smaller(FEW_ROWS, growth.max_sorted_rows):
        find_code_range(growth)
        if has_no_cut(growth, feature):
            return
        lowest, n_codes = growth.lowest_code, growth.highest_code - growth.lowest_code + 1
    size = n_codes * n_words(growth)
    if is_exact and size <= smaller(WORDS_PER_ROW * growth.count, MAX_COUNTED_WORDS):
        histogram = growth.histograms[free_histogram(growth) :]
        count_codes(growth, histogram, n_codes + 1, 0, False)
        search_edges(growth, feature, histogram, n_codes + 1, lowest)
    elif 2 * growth.count <= growth.max_sorted_rows * n_words(growth):
        _search_sorted(growth, feature, is_exact)
    else:
        most_bins = larger(growth.count // (ROWS_PER_BIN * n_words(growth) // 2), 2)
        shift = bit_length((n_codes - 1) // smaller(most_bins, growth.max_bins))
        n_bins, first = (n_codes - 1 >> shift) + 2, free_histogram(growth)
        count_codes(growth, growth.histograms[first:], n_bins, shift, True)
        bound_bins(growth, feature, first, n_bins, lowest, shift)


@loop
def search_edges(growth: Growth, feature: int, histogram: Longs, n_bins: int, lowest: int) -> None:
    """For a histogram whose bins each hold one value."""
    left, width = growth.left, n_words(growth)
    for missing_left in range(1 + (rows_of(growth, histogram) > 0)):
        clear(left, width)
        if missing_left:
            add_sums(growth, left, histogram)
        growth.run_score, best, has_cut = NO_SCORE, 0, False
        for at in range(1, n_bins):
            sums = histogram[at * width :]
            add_sums(growth, left, sums)
            is_cut = (rows_of(growth, sums) > 0) & (rows_of(growth, left) < growth.count)
            has_cut |= is_cut
            if may_win(growth, left, is_cut) and improves_run(growth, left):
                best = at
        if not (has_cut or missing_left):
            note_constant(growth, feature)
        if best:
            code = lowest + best - 1
            low = growth.columns.values[growth.columns.first_value[feature] + code]
            offer(growth, feature, low, code, not missing_left)


@inlined
def _search_sorted(growth: Growth, feature: int, is_exact: bool) -> None:
    sort_codes(growth)
    keys, items, left, n_missing = growth.sorter.keys, growth.sorter.items, growth.left, 0
    if keys[0] == keys[growth.count - 1] and (is_exact or keys[0] == LOWEST_KEY):
        note_constant(growth, feature)
        return
    while keys[n_missing] == LOWEST_KEY:
        n_missing += 1
    if not is_exact:
        _part_equal_codes(growth, feature, n_missing)
    for missing_left in range(1 + (n_missing > 0)):
        clear(left, n_words(growth))
        for at in range(n_missing * missing_left):
            add_item(growth, left, items[at])
        best = best_cut(growth, left, n_missing, growth.count)
        if best >= 0:
            offer_item(growth, feature, items[best], not missing_left)


@inlined
def _part_equal_codes(growth: Growth, feature: int, first: int) -> None:
    """Sort each run of one code by its cells, whose keys no code's key can equal."""
    keys, items = growth.sorter.keys, growth.sorter.items
    keys[growth.count] = LOWEST_KEY
    while first < growth.count:
        end = first + 1
        while keys[end] == keys[first]:
            end += 1
        if end - first > 1:
            for at in range(first, end):
                keys[at] = key_of(item_value(growth, items[at], feature))
            sort(growth.sorter, first, end)
        first = end
