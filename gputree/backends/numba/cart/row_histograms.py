"""Histograms of all features at once, for the large nodes of a tree that draws no features.

A row's bins lie together, so it is fetched once. The larger child's histogram is its parent's less
the smaller one's.
"""

from gputree.backends.numba.cart.live_bins import bound_bins
from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.cart.sums import add_item, clear, n_outputs, n_words
from gputree.backends.numba.cart.thresholds import search_edges
from gputree.backends.numba.columns import NOT_EXACT, bin_of
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.scalars import prefetch

ROWS_AHEAD = 24


@inlined
def _feature_words(growth: Growth) -> int:
    return (growth.columns.max_row_bins + 1) * n_words(growth)


@inlined
def _first_word(growth: Growth, histogram: int) -> int:
    size = growth.columns.n_features * _feature_words(growth)
    return growth.first_row_histogram + histogram * size


@loop
def fill_row_histogram(growth: Growth, histogram: int, start: int, count: int) -> None:
    """From the loaded items, which are these rows."""
    n_features, row_bins = growth.columns.n_features, growth.columns.row_bins
    sums, rows = growth.histograms[_first_word(growth, histogram) :], growth.rows[start:]
    width, step = n_words(growth), _feature_words(growth)
    clear(sums, n_features * step)
    for item in range(count):
        if item + ROWS_AHEAD < count:
            ahead = rows[item + ROWS_AHEAD] * n_features
            prefetch(row_bins, ahead)
            prefetch(row_bins, ahead + n_features - 1)
        bins = row_bins[rows[item] * n_features :]
        if growth.has_several_outputs:
            for feature in range(n_features):
                own = sums[feature * step + bins[feature] * width :]
                add_item(growth, own, item)
                if not growth.has_classes:
                    own[n_outputs(growth) + 1] += growth.spreads[item]
            continue
        # As `add_item`, but with the item's numbers read only once.
        mass, amount = growth.mass[item], growth.amounts[item]
        spread = 0 if growth.has_classes else growth.spreads[item]
        for feature in range(n_features):
            own = sums[feature * step + bins[feature] * width :]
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
    first, following = _first_word(growth, histogram), _first_word(growth, histogram + 1)
    sums, sibling = growth.histograms[first:], growth.histograms[following:]
    for word in range(following - first):
        sums[word] -= sibling[word]


@loop
def search_row_histogram(growth: Growth, histogram: int, feature: int) -> None:
    columns = growth.columns
    first = _first_word(growth, histogram) + feature * _feature_words(growth)
    shift = columns.row_shifts[feature]
    n_bins = bin_of(columns.n_codes[feature], 1, shift) + 1
    if shift or columns.first_value[feature] == NOT_EXACT:
        bound_bins(growth, feature, first, n_bins, 1, shift)
    else:
        search_edges(growth, feature, growth.histograms[first:], n_bins, 1)
