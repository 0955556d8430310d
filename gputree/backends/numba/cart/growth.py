"""The compiled loop: take a node from the stack, search it, and put its children there."""

from gputree.backends.numba.cart.draws import draw_features
from gputree.backends.numba.cart.local_rows import choose_table
from gputree.backends.numba.cart.partition import mark_best_split, move_rows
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
    fill_row_histogram,
    first_word,
    subtract_row_histogram,
)
from gputree.backends.numba.cart.search.sparse import (
    mark_best_sparse_split,
    number_items,
    search_sparse,
)
from gputree.backends.numba.cart.search.thresholds import (
    MAX_COUNTED_WORDS,
    search_edges,
    search_thresholds,
)
from gputree.backends.numba.cart.state import WHOLE_TREE, Growth
from gputree.backends.numba.cart.summarise import (
    choose_grid,
    coarsest_shift,
    drop_absent_classes,
    load_items,
    row_weight,
    summarise,
    target_power,
)
from gputree.backends.numba.cart.sums import NO_SCORE, n_outputs, n_words
from gputree.backends.numba.columns import NOT_EXACT, bin_of
from gputree.backends.numba.runtime.compiling import Entry, inlined, loop
from gputree.engine import formulas
from gputree.engine.draws import mix
from gputree.engine.elementwise import larger, real, smaller
from gputree.tree import LEAF, NO_CHILD, NONE_MISSING

GROW, SPLIT, MEASURE, FILL = range(4)  # the tasks; all but the first are for one node
DONE, PAUSED, NEEDS_ROOM = range(3)
SPARE_WORDS = 8


@Entry
def run(growth: Growth) -> int:
    waiting, nodes, budget = growth.waiting, growth.nodes, growth.budget
    while waiting.height:
        if nodes.size == len(nodes.feature) or nodes.n_routes + growth.most_routes > len(
            nodes.routes
        ):
            return NEEDS_ROOM
        if budget <= 0:
            return PAUSED
        waiting.height -= 1
        _visit(growth, waiting.height)
        if growth.task != GROW:
            break
        budget -= growth.count * growth.n_drawn
    return DONE


@inlined
def _visit(growth: Growth, top: int) -> None:
    waiting, nodes, outputs = growth.waiting, growth.nodes, n_outputs(growth)
    link, depth, histogram = waiting.link[top], waiting.depth[top], waiting.histogram[top]
    is_new_tree = waiting.count[top] == WHOLE_TREE
    if link < 0:
        _begin_root(growth, top)
    growth.start, growth.count = waiting.start[top], waiting.count[top]
    if not growth.is_sparse and growth.task == GROW:
        choose_table(growth, top, depth)
    growth.path, growth.weight_shift = waiting.path[top], waiting.weight_shift[top]
    for output in range(0 if growth.has_classes else outputs):
        growth.centre[output] = waiting.centre[top * outputs + output]
        growth.target_shift[output] = waiting.target_shift[top * outputs + output]
    keeps_grid = growth.task == FILL or choose_grid(growth, waiting.has_grid[top] != 0)
    load_items(growth, growth.start, growth.count)
    if growth.task == FILL:
        fill_row_histogram(growth, histogram, growth.start, growth.count)
        return

    node, nodes.size = nodes.size, nodes.size + 1
    if link < 0:
        nodes.roots[-1 - link] = node
    else:
        nodes.children[link] = node
    nodes.children[2 * node] = nodes.children[2 * node + 1] = NO_CHILD
    nodes.feature[node], nodes.low[node], nodes.high[node] = LEAF, 0.0, 0.0
    nodes.missing_seen[node], nodes.n_rows[node] = NONE_MISSING, growth.count
    nodes.gain[node], nodes.first_route[node] = formulas.NO_GAIN, nodes.n_routes
    is_pure = summarise(growth, node)
    if is_new_tree:
        growth.root_weight, growth.root_shift = real(growth.weight), growth.weight_shift

    is_open = growth.count >= growth.min_split_rows and depth < growth.max_depth
    if is_open and not is_pure and growth.task != MEASURE:
        has_histogram = growth.count >= growth.min_row_histogram_rows
        if has_histogram and not (keeps_grid and waiting.has_histogram[top]):
            fill_row_histogram(growth, histogram, growth.start, growth.count)
        _search(growth, histogram if has_histogram else -1)
        if growth.score >= 0 and _gains_enough(growth, node, top):
            _split(growth, node, top, has_histogram)
            return
    growth.rows_done += growth.count


@loop
def _begin_root(growth: Growth, top: int) -> None:
    waiting, n_rows = growth.waiting, growth.columns.n_rows
    growth.table, growth.local_from = growth.whole_table, -1
    for at in range(len(growth.constant_ranges)):
        growth.constant_ranges[at] = 0
    for at in range(len(growth.best_gains)):
        growth.best_gains[at] = formulas.NO_GAIN
    if waiting.count[top] != WHOLE_TREE:
        return
    has_own = larger(len(growth.table.draws), len(growth.table.weights)) > n_rows
    growth.table.first_weight, count = (-1 - waiting.link[top]) * n_rows * has_own, 0
    for row in range(n_rows):
        growth.rows[count] = row
        is_included = not len(growth.included) or growth.included[row] != 0
        count += (row_weight(growth, row) > 0) & is_included
    waiting.count[top] = count


@inlined
def _search(growth: Growth, histogram: int) -> None:
    """Each further draw doubles the features searched, until one of them has a split."""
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
            _search_dense(growth, end - start, histogram)
        start, end = end, smaller(2 * end, growth.columns.n_features)


@loop
def _search_dense(growth: Growth, n_drawn: int, histogram: int) -> None:
    for at in range(n_drawn):
        feature = growth.drawn[at]
        # Two rows can part in only one way, so the first feature that parts them wins.
        is_beaten = growth.count == 2 and 0 <= growth.feature < feature
        if is_beaten or is_known_constant(growth, feature):
            continue
        _search_feature(growth, feature, histogram)
        if not growth.has_random_cuts and growth.n_bounded * N_FIELDS == len(growth.bounded):
            search_live_bins(growth)
    if not growth.has_random_cuts and growth.n_bounded:
        search_live_bins(growth)


@inlined
def _search_feature(growth: Growth, feature: int, histogram: int) -> None:
    columns, first = growth.columns, -1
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
def _gains_enough(growth: Growth, node: int, top: int) -> bool:
    """Under a limit on leaves, this admits a few more splits than best-first order will keep."""
    if not (growth.min_gain or len(growth.best_gains)):
        return True
    shift = growth.root_shift - growth.weight_shift - target_power(growth) * coarsest_shift(growth)
    gain = formulas.gain_per_root_weight(
        growth.score, growth.score_scale, growth.root_weight, shift
    )
    heap, weakest = growth.best_gains, smaller(gain, growth.waiting.weakest_gain[top])
    growth.nodes.gain[node], growth.waiting.weakest_gain[top] = gain, weakest
    if gain < growth.min_gain or not len(heap):
        return gain >= growth.min_gain
    if weakest > heap[0]:  # it replaces the lowest, and sinks to its place
        at, child = 0, 1
        while child < len(heap):
            child += child + 1 < len(heap) and heap[child + 1] < heap[child]
            if heap[child] >= weakest:
                break
            heap[at], at, child = heap[child], child, 2 * child + 1
        heap[at] = weakest
    return weakest >= heap[0] * formulas.TIED_GAINS and growth.waiting.depth[top] < len(heap)


@inlined
def _split(growth: Growth, node: int, top: int, has_histogram: bool) -> None:
    """The smaller child goes on top, so that the stack stays short."""
    waiting, nodes, outputs = growth.waiting, growth.nodes, n_outputs(growth)
    if growth.is_sparse:
        mark_best_sparse_split(growth)
    else:
        mark_best_split(growth)
    nodes.feature[node], nodes.low[node], nodes.high[node] = (
        growth.feature,
        growth.low,
        growth.high + 0.0,
    )
    nodes.missing_seen[node] = growth.missing_right if growth.has_missing else NONE_MISSING
    n_left = move_rows(growth)
    depth, histogram, weakest = (
        waiting.depth[top] + 1,
        waiting.histogram[top],
        waiting.weakest_gain[top],
    )
    for side in range(2):
        at = top + (side == (2 * n_left > growth.count))
        waiting.link[at], waiting.depth[at], waiting.weakest_gain[at] = (
            2 * node + side,
            depth,
            weakest,
        )
        waiting.start[at] = growth.start + side * n_left
        waiting.count[at] = growth.count - n_left if side else n_left
        waiting.path[at], waiting.histogram[at] = mix(growth.path + side), histogram + at - top
        waiting.has_grid[at], waiting.weight_shift[at] = True, growth.weight_shift
        waiting.has_histogram[at] = False
        for output in range(0 if growth.has_classes else outputs):
            waiting.centre[at * outputs + output] = growth.centre[output]
            waiting.target_shift[at * outputs + output] = growth.target_shift[output]
    waiting.height = top + 2

    is_needed = waiting.count[top] >= growth.min_row_histogram_rows and depth < growth.max_depth
    if has_histogram and is_needed and growth.task == GROW:
        load_items(growth, waiting.start[top + 1], waiting.count[top + 1])
        fill_row_histogram(growth, histogram + 1, waiting.start[top + 1], waiting.count[top + 1])
        subtract_row_histogram(growth, histogram)
        waiting.has_histogram[top] = waiting.has_histogram[top + 1] = True
