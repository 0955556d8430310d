"""Bounding the gain inside each bin, and then trying every cut in the bins that could win.

Bins are searched only after many features have been bounded, when the floor is at its highest.
"""

from gputree.backends.numba.cart.local_rows import column_of, item_value
from gputree.backends.numba.cart.search.cuts import best_cut
from gputree.backends.numba.cart.search.node_codes import offer_item
from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.cart.sums import (
    add_sums,
    clear,
    divisor,
    gain_term,
    is_admissible,
    n_outputs,
    n_terms,
    n_words,
    rows_of,
    term_sum,
    weight_of,
)
from gputree.backends.numba.columns import NOT_EXACT, bin_of
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.records import Longs
from gputree.backends.numba.sorting import key_of, sort
from gputree.engine import formulas
from gputree.engine.elementwise import larger, real
from gputree.engine.protocols.core import N_BINS

MAX_BOUNDED = 32
FEATURE, HISTOGRAM, BINS, LOWEST, SHIFT, N_FIELDS = range(6)  # of an entry of `Growth.bounded`
NO_BOUND = -2.0  # below every floor


@inlined
def free_histogram(growth: Growth) -> int:
    """Where in `histograms` the next feature may be counted."""
    return growth.n_bounded * N_BINS * n_words(growth)


@loop
def bound_bins(
    growth: Growth, feature: int, first: int, n_bins: int, lowest: int, shift: int
) -> None:
    """The edges raise the floor. A bin's bound covers its upper edge, so that is not offered."""
    histogram, left, width = growth.histograms[first:], growth.left, n_words(growth)
    bounds, highest = growth.bounds[growth.n_bounded * 2 * N_BINS :], NO_BOUND
    for missing_left in range(1 + (rows_of(growth, histogram) > 0)):
        clear(left, width)
        if missing_left:
            add_sums(growth, left, histogram)
        before = weight_of(growth, left)
        edge = _note_edge(growth, left, before)
        for at in range(1, n_bins):
            sums, bound = histogram[at * width :], NO_BOUND
            if rows_of(growth, sums):
                add_sums(growth, left, sums)
                through = weight_of(growth, left)
                if growth.has_classes or growth.is_logarithmic:
                    edge, bound = _corner_bound(growth, left, sums, before, through)
                else:
                    lower_edge, edge = edge, _note_edge(growth, left, through)
                    bound = _spread_bound(growth, larger(lower_edge, edge), sums, before, through)
                if edge - growth.slack > growth.floor and is_admissible(growth, left, through):
                    growth.floor = edge - growth.slack
                before, highest = through, larger(highest, bound)
            bounds[missing_left * N_BINS + at] = bound
    if highest >= growth.floor:
        entry = growth.bounded[growth.n_bounded * N_FIELDS :]
        entry[FEATURE], entry[HISTOGRAM], entry[BINS] = feature, first, n_bins
        entry[LOWEST], entry[SHIFT], bounds[0] = lowest, shift, highest
        growth.n_bounded += 1


@inlined
def _term(growth: Growth, term: int, left: int, left_weight: int) -> float:
    # Rounding can leave a logarithmic term just below zero.
    return abs(gain_term(growth, term, left, left_weight, False)) / divisor(growth, left_weight)


@inlined
def _note_edge(growth: Growth, left: Longs, left_weight: int) -> float:
    gain = 0.0
    for term in range(n_terms(growth)):
        growth.edge_terms[term] = _term(growth, term, term_sum(growth, left, term), left_weight)
        gain += growth.edge_terms[term]
    return gain


@inlined
def _corner_bound(
    growth: Growth, left: Longs, sums: Longs, before: int, through: int
) -> tuple[float, float]:
    """The upper edge's gain, and the bound. A term peaks where all or none of its class is left."""
    gain = bound = 0.0
    for term in range(n_terms(growth)):
        own, in_bin = term_sum(growth, left, term), term_sum(growth, sums, term)
        edge = _term(growth, term, own, through)
        only_own = _term(growth, term, own, before + in_bin)
        only_others = _term(growth, term, own - in_bin, through - in_bin)
        bound += larger(larger(edge, growth.edge_terms[term]), larger(only_own, only_others))
        growth.edge_terms[term] = edge
        gain += edge
    return gain, bound


@inlined
def _spread_bound(growth: Growth, edge: float, sums: Longs, before: int, through: int) -> float:
    outputs, pooled = n_outputs(growth), 0.0
    for output in range(outputs):
        pooled += real(sums[output]) * real(sums[output]) * growth.factors[output]
    squares = sums[outputs + 1] + rows_of(growth, sums)  # each row's was rounded down
    return formulas.spread_bound(edge, squares, pooled, before, through, growth.weight, outputs)


@loop
def search_live_bins(growth: Growth) -> None:
    for at in range(growth.n_bounded):
        if growth.bounds[at * 2 * N_BINS] >= growth.floor and not growth.columns.is_abandoned:
            _search_feature(growth, at)
    growth.n_bounded = 0


@inlined
def _search_feature(growth: Growth, number: int) -> None:
    entry, bounds = growth.bounded[number * N_FIELDS :], growth.bounds[number * 2 * N_BINS :]
    feature, histogram, width = (
        entry[FEATURE],
        growth.histograms[entry[HISTOGRAM] :],
        n_words(growth),
    )
    has_missing, is_live, left = rows_of(growth, histogram) > 0, growth.is_live, growth.left
    is_live[0], growth.direction = False, growth.directions[feature]
    for at in range(1, entry[BINS]):
        bound = larger(bounds[at], bounds[N_BINS + at]) if has_missing else bounds[at]
        is_live[at] = bound >= growth.floor
    _sort_live_items(growth, feature, entry[LOWEST], entry[SHIFT])

    for missing_left in range(1 + has_missing):
        clear(left, width)
        if missing_left:
            add_sums(growth, left, histogram)
        start = 0
        for at in range(1, entry[BINS]):
            sums = histogram[at * width :]
            end = start + rows_of(growth, sums) * is_live[at]
            if is_live[at] and bounds[missing_left * N_BINS + at] >= growth.floor:
                best = best_cut(growth, left, start, end)
                if best >= 0:
                    offer_item(growth, feature, growth.sorter.items[best], not missing_left)
            else:
                add_sums(growth, left, sums)
            start = end


@inlined
def _sort_live_items(growth: Growth, feature: int, lowest: int, shift: int) -> None:
    columns, rows, sorter = growth.columns, growth.rows[growth.start :], growth.sorter
    codes, keys, items, n_live = column_of(growth, feature), sorter.keys, sorter.items, 0
    for item in range(growth.count):
        items[n_live] = item
        n_live += growth.is_live[bin_of(codes[rows[item]], lowest, shift)]
    for at in range(n_live):
        if columns.first_value[feature] == NOT_EXACT:
            keys[at] = key_of(item_value(growth, items[at], feature))
        else:
            keys[at] = codes[rows[items[at]]]
    sort(sorter, 0, n_live)
