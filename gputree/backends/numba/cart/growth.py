"""The compiled loop: take a node from the stack, search it, and put its children there."""

from gputree.backends.numba.cart.local_rows import choose_table
from gputree.backends.numba.cart.partition import part_rows
from gputree.backends.numba.cart.search.node import search_node
from gputree.backends.numba.cart.search.row_histograms import (
    fill_row_histogram,
    subtract_row_histogram,
)
from gputree.backends.numba.cart.state import WHOLE_TREE, Growth
from gputree.backends.numba.cart.summarise import (
    choose_grid,
    coarsest_shift,
    load_items,
    row_weight,
    summarise,
    summarise_one_row,
    target_power,
)
from gputree.backends.numba.cart.sums import n_outputs
from gputree.backends.numba.runtime.compiling import Entry, inlined, loop
from gputree.engine import formulas
from gputree.engine.draws import mix
from gputree.engine.elementwise import larger, real, smaller
from gputree.tree import LEAF, NO_CHILD, NONE_MISSING

GROW, SPLIT, MEASURE, FILL = range(4)  # the tasks; all but the first are for one node
DONE, PAUSED, NEEDS_ROOM = range(3)


@Entry
def run(growth: Growth) -> int:
    waiting, nodes, budget = growth.waiting, growth.nodes, growth.budget
    while waiting.height:
        if nodes.size == len(nodes.feature) or nodes.n_routes + growth.most_routes > len(
            nodes.routes
        ):
            return NEEDS_ROOM
        if budget <= 0 or growth.columns.is_abandoned:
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
    # Half of a regression tree's nodes are single rows, whose statistics need no grid.
    is_lone_target = growth.count == 1 and growth.counts_rows and not growth.has_classes
    is_lone_target &= growth.task == GROW
    keeps_grid = True
    if not is_lone_target:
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
    is_pure = summarise_one_row(growth, node) if is_lone_target else summarise(growth, node)
    if is_new_tree:
        growth.root_weight, growth.root_shift = real(growth.weight), growth.weight_shift

    is_open = growth.count >= growth.min_split_rows and depth < growth.max_depth
    if is_open and not is_pure and growth.task != MEASURE:
        has_histogram = growth.count >= growth.min_row_histogram_rows
        if has_histogram and not (keeps_grid and waiting.has_histogram[top]):
            fill_row_histogram(growth, histogram, growth.start, growth.count)
        search_node(growth, histogram if has_histogram else -1)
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
    n_left = part_rows(growth)
    nodes.feature[node], nodes.low[node], nodes.high[node] = (
        growth.feature,
        growth.low,
        growth.high + 0.0,
    )
    nodes.missing_seen[node] = growth.missing_right if growth.has_missing else NONE_MISSING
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
