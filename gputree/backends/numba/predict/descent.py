"""The compiled loop that sends rows down trees.

One row's way down a tree is a *lane*. All lanes of a block take a step before any takes the next,
and a plain step has no branch. So reads of many nodes overlap, and no branch is mispredicted.
"""

import math

from gputree.backends.numba.predict.nodes import (
    FLAG_BITS,
    IS_LISTED,
    IS_MASK,
    IS_SUM,
    LOW_HALF,
    MASK_BITS,
    MISSING_GOES_RIGHT,
    TERMS_AT_ONCE,
    LeafValues,
    PackedNodes,
)
from gputree.backends.numba.runtime import scalars  # noqa: F401  (compiles `where` and `whole`)
from gputree.backends.numba.runtime.compiling import Entry, inlined, loop
from gputree.backends.numba.runtime.records import Doubles, Floats, Ints, Longs, Record
from gputree.engine.elementwise import where, whole
from gputree.tree import NO_CHILD

FIRST_STEPS, LATER_STEPS = 8, 4  # before finished lanes are dropped, which costs about a step
INFINITE = 1


class Walk(Record):
    """Some rows, a model, and where the results go."""

    nodes: PackedNodes
    n_rows: int
    block_rows: int
    trees_at_once: int

    # A dense table is in one of these. Sparse rows are spread out in `doubles`, a block at a time.
    singles: Floats
    doubles: Doubles
    row_step: int
    column_step: int
    may_have_gaps: bool
    checks_cells: bool  # if so, an infinity in `doubles` makes the loop return INFINITE

    # The arrays of a sparse table, as SciPy's CSR format has them. The values are in one of two.
    row_starts: Longs
    stored_features: Ints
    feature_step: int  # 2 for the low halves of 64-bit numbers
    stored_singles: Floats
    stored_doubles: Doubles
    column_of: Ints  # each feature's column in `doubles`
    spread_cells: Ints  # the cell of each stored value in the block; all 0 between blocks

    # For each lane that is still going: its node, its row's first cell, and its place in `ends`.
    lane_nodes: Longs
    lane_starts: Longs
    lane_places: Ints
    ends: Ints  # (trees at once, block rows): the node at which each lane ended

    leaves: Longs  # (rows, trees); if this is empty, the leaves' values are added to `sums`
    leaf_values: LeafValues
    sums: Doubles  # (rows, values)


@Entry
def walk_rows(walk: Walk) -> int:
    n_trees, is_sparse, first_row = len(walk.nodes.roots), len(walk.row_starts) > 0, 0
    for at in range(len(walk.doubles) if walk.checks_cells else 0):
        if abs(walk.doubles[at]) == math.inf:
            return INFINITE
    start = walk.leaf_values.start
    for at in range(len(walk.sums)):
        walk.sums[at] = start[at % len(start)] if len(start) else 0.0
    while first_row < walk.n_rows:
        n_rows, first_tree = min(walk.block_rows, walk.n_rows - first_row), 0
        if is_sparse:
            _spread_rows(walk, first_row, n_rows)
        while first_tree < n_trees:
            end_tree = min(first_tree + walk.trees_at_once, n_trees)
            n_lanes = _start_lanes(
                walk, 0 if is_sparse else first_row, n_rows, first_tree, end_tree
            )
            if len(walk.singles):
                _descend(walk, walk.singles, n_lanes)
            else:
                _descend(walk, walk.doubles, n_lanes)
            for tree in range(first_tree, end_tree):
                ends = walk.ends[(tree - first_tree) * n_rows :]
                if len(walk.leaves):
                    _write_leaves(walk, ends, first_row, n_rows, tree)
                elif len(start):
                    _add_steps(walk, ends, first_row, n_rows, tree)
                else:
                    _add_values(walk, ends, first_row, n_rows)
            first_tree = end_tree
        if is_sparse:
            _clear_rows(walk, walk.row_starts[first_row + n_rows] - walk.row_starts[first_row])
        first_row += n_rows
    return 0


@loop
def _spread_rows(walk: Walk, first_row: int, n_rows: int) -> None:
    """Write the stored values of these rows into their cells."""
    starts, spread, row = walk.row_starts[first_row:], walk.spread_cells, 0
    first, is_single, step = starts[0], len(walk.stored_singles) > 0, walk.column_step
    cells, column_of, features = walk.doubles, walk.column_of, walk.stored_features
    # Mark where each row begins, so that one loop serves them all: the processor would mispredict
    # the end of a loop for each row.
    for later_row in range(1, n_rows):
        spread[starts[later_row] - first] += 1
    for at in range(first, starts[n_rows]):
        row += spread[at - first]
        feature = features[at * walk.feature_step]  # which SciPy does not check
        column = column_of[feature] if 0 <= feature < len(column_of) else 0
        spread[at - first] = cell = row + column * step
        cells[cell] = walk.stored_singles[at] if is_single else walk.stored_doubles[at]


@loop
def _clear_rows(walk: Walk, n_stored: int) -> None:
    cells, spread = walk.doubles, walk.spread_cells
    for at in range(n_stored):
        cells[spread[at]], spread[at] = 0.0, 0
    spread[n_stored] = 0  # which empty rows at the end have marked


@loop
def _start_lanes(walk: Walk, first_row: int, n_rows: int, first_tree: int, end_tree: int) -> int:
    lane, step = 0, walk.row_step
    lane_nodes, lane_starts, lane_places = walk.lane_nodes, walk.lane_starts, walk.lane_places
    for tree in range(first_tree, end_tree):
        root = walk.nodes.roots[tree]
        for row in range(first_row, first_row + n_rows):
            lane_nodes[lane], lane_starts[lane], lane_places[lane] = root, row * step, lane
            lane += 1
    return lane


@loop
def _descend(walk: Walk, cells: Floats | Doubles, n_lanes: int) -> None:
    """Fill in `ends`. The last of the four inner loops takes any tree; the others are faster."""
    nodes, step, depth, next_drop = walk.nodes, walk.column_step, 0, FIRST_STEPS
    lane_nodes, starts = walk.lane_nodes, walk.lane_starts
    words, thresholds = nodes.words, nodes.thresholds
    is_numeric = not (nodes.has_masks | nodes.has_lists | nodes.is_multiway)
    while n_lanes and depth < nodes.max_depth:
        if is_numeric and not (nodes.n_terms | walk.may_have_gaps):
            for lane in range(n_lanes):
                node = lane_nodes[lane]
                link = words[2 * node + 1]
                value = cells[starts[lane] + tested_column(link) * step]
                lane_nodes[lane] = (link >> 32) + (value > thresholds[2 * node])
        elif is_numeric and not nodes.n_terms:
            for lane in range(n_lanes):
                node = lane_nodes[lane]
                link = words[2 * node + 1]
                value = cells[starts[lane] + tested_column(link) * step]
                lane_nodes[lane] = (link >> 32) + _side(link, value, value > thresholds[2 * node])
        elif is_numeric and nodes.n_terms == TERMS_AT_ONCE and step == 1:
            for lane in range(n_lanes):
                node, row = lane_nodes[lane], cells[starts[lane] :]
                link = words[2 * node + 1]
                if link & IS_SUM:
                    value = _with_terms(nodes, -0.0, node * TERMS_AT_ONCE, row, 1)
                else:
                    value = row[tested_column(link)]
                lane_nodes[lane] = (link >> 32) + _side(link, value, value > thresholds[2 * node])
        else:
            for lane in range(n_lanes):
                lane_nodes[lane] = next_node(nodes, lane_nodes[lane], cells[starts[lane] :], step)
        depth += 1
        if depth == next_drop:
            n_lanes, next_drop = _drop_finished(walk, n_lanes), depth + LATER_STEPS
    ends, places = walk.ends, walk.lane_places
    for lane in range(n_lanes):
        ends[places[lane]] = lane_nodes[lane]


@inlined
def tested_column(link: int) -> int:
    return (link & LOW_HALF) >> FLAG_BITS


@inlined
def _side(link: int, value: float, goes_right: bool) -> int:
    """`goes_right` must be false for a missing value."""
    return goes_right | (value != value) & link & MISSING_GOES_RIGHT


@inlined
def _with_terms(
    nodes: PackedNodes, total: float, first: int, row: Floats | Doubles, step: int
) -> float:
    features, coefficients = nodes.term_features[first:], nodes.term_coefficients[first:]
    for term in range(TERMS_AT_ONCE):
        total += row[features[term] * step] * coefficients[term]
    return total


@inlined
def next_node(nodes: PackedNodes, node: int, row: Floats | Doubles, step: int) -> int:
    """One step, at a test of any kind."""
    link = nodes.words[2 * node + 1]
    value = row[tested_column(link) * step]
    if link & IS_SUM:
        value, term = -0.0, node * nodes.n_terms
        while term < (node + 1) * nodes.n_terms:
            value, term = _with_terms(nodes, value, term, row, step), term + TERMS_AT_ONCE
    if nodes.is_multiway | link & IS_LISTED:
        branch = _uncommon_branch(nodes, node, value)
        return node if branch == NO_CHILD else (link >> 32) + branch
    goes_right = whole(value > nodes.thresholds[2 * node])
    if nodes.has_masks:
        bit = whole(where((value >= 0) & (value < MASK_BITS), value, MASK_BITS - 1))
        in_mask, is_mask = nodes.words[2 * node] >> bit & (value == value), link // IS_MASK & 1
        goes_right ^= (goes_right ^ in_mask) & is_mask  # `in_mask if is_mask`, without a branch
    return (link >> 32) + _side(link, value, goes_right)


@loop
def _uncommon_branch(nodes: PackedNodes, node: int, value: float) -> int:
    """For a test in a multiway tree, or one with too many categories for a mask."""
    word, link = nodes.words[2 * node], nodes.words[2 * node + 1]
    if value != value:
        return nodes.missing_branch[node] if nodes.is_multiway else link & MISSING_GOES_RIGHT
    if link & IS_LISTED:
        at, count, category = word >> 32, word & LOW_HALF, whole(value)
        while count > 1:
            half = count >> 1
            at += half * (nodes.routes[at + half] >> 32 <= category)
            count -= half
        route = nodes.routes[at]
        return route & LOW_HALF if route >> 32 == category else nodes.unseen_branch[node]
    branch = whole(value > nodes.thresholds[2 * node])
    while branch and value > nodes.upper_thresholds[(link >> 32) + branch]:
        branch += 1
    return branch


@loop
def _drop_finished(walk: Walk, n_lanes: int) -> int:
    """Returns how many lanes go on. One that is stuck at a multiway test stays to the end."""
    lane_nodes, starts, places = walk.lane_nodes, walk.lane_starts, walk.lane_places
    words, ends, n_kept = walk.nodes.words, walk.ends, 0
    for lane in range(n_lanes):
        node, place = lane_nodes[lane], places[lane]
        ends[place] = node
        lane_nodes[n_kept], starts[n_kept], places[n_kept] = node, starts[lane], place
        n_kept += words[2 * node + 1] >> 32 != node
    return n_kept


@loop
def _write_leaves(walk: Walk, ends: Ints, first_row: int, n_rows: int, tree: int) -> None:
    n_trees, root = len(walk.nodes.roots), walk.nodes.roots[tree]
    leaves = walk.leaves[first_row * n_trees + tree :]
    for row in range(n_rows):
        leaves[row * n_trees] = ends[row] - root


@loop
def _add_values(walk: Walk, ends: Ints, first_row: int, n_rows: int) -> None:
    words, width, values = walk.nodes.words, walk.leaf_values.width, walk.leaf_values.values
    first_listed = walk.leaf_values.first_listed
    for row in range(n_rows):
        number, sums = words[2 * ends[row]] & LOW_HALF, walk.sums[(first_row + row) * width :]
        if number < first_listed:
            sums[number] += 1.0
        else:
            own = values[(number - first_listed) * width :]
            for at in range(width):
                sums[at] += own[at]


@loop
def _add_steps(walk: Walk, ends: Ints, first_row: int, n_rows: int, tree: int) -> None:
    width, steps = walk.leaf_values.width, walk.leaf_values.steps
    scores = walk.sums[first_row * width + tree % width :]
    for row in range(n_rows):
        scores[row * width] += steps[ends[row]]
