"""Histograms of all features at once, for the large nodes of a tree that draws no features.

A row's bins lie together, so it is fetched once. The larger child's histogram is its parent's less
the smaller one's.
"""

from gputree.backends.numba.cart.local_rows import table_row
from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.cart.sums import add_item, clear, n_outputs, n_words
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.records import Bytes, Shorts
from gputree.backends.numba.runtime.scalars import prefetch

ROWS_AHEAD = 24


@inlined
def first_word(growth: Growth, histogram: int, feature: int) -> int:
    """Where in `histograms` a feature's part of one begins."""
    first_bin = growth.columns.first_row_bin
    before = histogram * first_bin[growth.columns.n_features] + first_bin[feature]
    return growth.first_row_histogram + before * n_words(growth)


@loop
def fill_row_histogram(growth: Growth, histogram: int, start: int, count: int) -> None:
    """From the loaded items, which are these rows."""
    if len(growth.columns.row_bins):
        _fill(growth, growth.columns.row_bins, histogram, start, count)
    else:
        _fill(growth, growth.columns.wide_row_bins, histogram, start, count)


@inlined
def _fill(growth: Growth, row_bins: Bytes | Shorts, histogram: int, start: int, count: int) -> None:
    n_features = growth.columns.n_features
    sums, rows = growth.histograms[first_word(growth, histogram, 0) :], growth.rows[start:]
    width, first_bin = n_words(growth), growth.columns.first_row_bin
    clear(sums, first_bin[n_features] * width)
    for item in range(count):
        if item + ROWS_AHEAD < count:
            ahead = table_row(growth, rows[item + ROWS_AHEAD]) * n_features
            prefetch(row_bins, ahead)
            prefetch(row_bins, ahead + n_features - 1)
        bins = row_bins[table_row(growth, rows[item]) * n_features :]
        if growth.has_several_outputs:
            for feature in range(n_features):
                own = sums[(first_bin[feature] + bins[feature]) * width :]
                add_item(growth, own, item)
                if not growth.has_classes:
                    own[n_outputs(growth) + 1] += growth.spreads[item]
            continue
        # As `add_item`, but with the item's numbers read only once.
        mass, amount = growth.mass[item], growth.amounts[item]
        spread = 0 if growth.has_classes else growth.spreads[item]
        for feature in range(n_features):
            own = sums[(first_bin[feature] + bins[feature]) * width :]
            if growth.has_classes:
                own[amount] += mass
            else:
                own[0] += amount
                own[1] += mass
                own[2] += spread
            if not growth.counts_rows:
                own[width - 1] += 1


@loop
def subtract_row_histogram(growth: Growth, histogram: int) -> None:
    """Take the next histogram from this one."""
    first, following = first_word(growth, histogram, 0), first_word(growth, histogram + 1, 0)
    sums, sibling = growth.histograms[first:], growth.histograms[following:]
    for word in range(following - first):
        sums[word] -= sibling[word]
