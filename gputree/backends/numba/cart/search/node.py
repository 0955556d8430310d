"""Searching a node: drawing its features, and choosing a way to search each."""

import numpy as np

from gputree.backends.numba.cart.draws import draw_features
from gputree.backends.numba.cart.search.category_sets import search_sets
from gputree.backends.numba.cart.search.live_bins import (
    N_FIELDS,
    bound_bins,
    free_histogram,
    search_live_bins,
)
from gputree.backends.numba.cart.search.node_codes import count_column, is_known_constant
from gputree.backends.numba.cart.search.random_cuts import try_random_cut
from gputree.backends.numba.cart.search.row_histograms import (
    first_word,
)
from gputree.backends.numba.cart.search.sparse import (
    number_items,
    search_sparse,
)
from gputree.backends.numba.cart.search.thresholds import (
    MAX_COUNTED_WORDS,
    search_edges,
    search_thresholds,
)
from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.cart.summarise import (
    drop_absent_classes,
)
from gputree.backends.numba.cart.sums import (
    NO_SCORE,
    add_item,
    clear,
    divisor,
    gain_terms,
    n_words,
    weight_of,
)
from gputree.backends.numba.columns import NOT_EXACT, bin_of
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.scalars import bit_length
from gputree.engine import formulas
from gputree.engine.elementwise import larger, smaller
from gputree.tree import LEAF

SPARE_WORDS = 8  # of a histogram, which cost less than reading a node's range of codes first
MAX_ENUMERATED_ROWS = 8


@inlined
def search_node(growth: Growth, histogram: int) -> None:
    """`histogram` is the node's histogram of whole rows, or negative.

    Each further draw doubles the features searched, until one of them has a split.
    """
    growth.floor, growth.score, growth.feature = formulas.NO_GAIN, NO_SCORE, LEAF
    if growth.min_weight_fraction:
        least, shift = growth.root_weight * growth.min_weight_fraction, growth.weight_shift
        growth.min_weight = formulas.least_weight(least, shift - growth.root_shift)
    if growth.has_classes and not growth.is_binary and histogram < 0:
        drop_absent_classes(growth)
    if growth.is_sparse:
        number_items(growth)
    start, end = 0, growth.n_drawn
    while start < end and growth.score < 0:
        draw_features(growth, start, end)
        if growth.is_sparse:
            search_sparse(growth, end - start)
        else:
            search_dense(growth, end - start, histogram)
        start, end = end, smaller(2 * end, growth.columns.n_features)


@loop
def search_dense(growth: Growth, n_drawn: int, histogram: int) -> None:
    is_tiny = growth.count <= MAX_ENUMERATED_ROWS and 1 << growth.count - 1 <= n_drawn
    unbeatable = _highest_score(growth) if is_tiny else np.inf
    for at in range(n_drawn):
        feature = growth.drawn[at]
        is_beaten = growth.score >= unbeatable and growth.feature < feature
        if is_beaten or is_known_constant(growth, feature) or growth.columns.is_abandoned:
            continue
        _search_feature(growth, feature, histogram)
        if not growth.has_random_cuts and growth.n_bounded * N_FIELDS == len(growth.bounded):
            search_live_bins(growth)
    if not growth.has_random_cuts and growth.n_bounded:
        search_live_bins(growth)


@inlined
def _search_feature(growth: Growth, feature: int, histogram: int) -> None:
    columns, first, growth.direction = growth.columns, -1, growth.directions[feature]
    is_unordered, n_bins = columns.n_levels[feature] > 0, columns.n_codes[feature] + 1
    if growth.has_random_cuts and not is_unordered:
        try_random_cut(growth, feature)
        return
    if (
        not growth.has_random_cuts
        and histogram >= 0
        and growth.count >= columns.least_rows[feature]
    ):
        first = first_word(growth, histogram, feature)
        shift = columns.row_shifts[feature]
        if shift or columns.first_value[feature] == NOT_EXACT:
            bound_bins(growth, feature, first, bin_of(n_bins - 1, 1, shift) + 1, 1, shift)
            return
    elif columns.first_value[feature] != NOT_EXACT:
        most_words = (4 if is_unordered else 1) * growth.count + SPARE_WORDS
        if n_bins * n_words(growth) <= smaller(most_words, MAX_COUNTED_WORDS):
            first = free_histogram(growth)
            count_column(growth, growth.histograms[first:], feature)
    if is_unordered:
        search_sets(growth, feature, first)
    elif not growth.has_random_cuts and first >= 0:
        search_edges(growth, feature, growth.histograms[first:], n_bins, 1)
    elif not growth.has_random_cuts:
        search_thresholds(growth, feature)


@inlined
def _highest_score(growth: Growth) -> float:
    """Of all the ways to part the rows. Once a feature reaches it, later ones can only tie."""
    if growth.count == 2:
        return 0.0  # there is only one way
    subsets, width, highest = growth.histograms, n_words(growth), 0.0
    clear(subsets, width)
    for subset in range(1, 1 << growth.count - 1):
        left, last = subsets[subset * width :], bit_length(subset) - 1
        for word in range(width):
            left[word] = subsets[(subset ^ 1 << last) * width + word]
        add_item(growth, left, last)
        left_weight = weight_of(growth, left)
        gain = gain_terms(growth, left, left_weight, True) / divisor(growth, left_weight)
        highest = larger(highest, gain)
    return formulas.score_of(highest, growth.score_scale)
