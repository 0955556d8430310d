"""A boosted model's tests, all in one form: a row goes right if `code & mask > limit`.

Each cell that a test reads gets a 16-bit code, so that one vector instruction tests many rows.

A number's code is how many of its column's thresholds lie below it. A gap's is MISSING, a bit above
all of those, which the mask drops where gaps go left.

Tests on sets of categories come in *groups* that read one feature. A group's lookup table gives
each category a code with a bit for each test, and the mask picks out that bit.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.backends.numba.runtime.records import Doubles, Longs, Record
from gputree.ranges import offsets
from gputree.tree import CategoryRoutes
from gputree.tree.boosted import Boosted

Codes = NDArray[np.int16]  # signed, as older processors compare only those

CODE_BITS = GROUP_TESTS = 15
MAX_CODE = (1 << CODE_BITS) - 1
MISSING = 1 << CODE_BITS - 1
FIRST_PARTS = 8  # a search of a column's thresholds starts by choosing among this many parts
GROUP_COLUMNS = 2  # a feature's groups take turns in these, as tests of two may run together
NO_LOOKUP = -1
MAX_LOOKUP_ENTRIES = 1 << 24

# Rough processor cycles for one row, here and in descent.py.
TEST_CYCLES, COLUMN_CYCLES, SEARCH_STEP_CYCLES = 0.1, 2, 1.5
WALKED_TREE_CYCLES, WALKED_LEVEL_CYCLES = 6, 3


class CodedTests(Record):
    # For each feature that tests read. Those of numbers are first, and then those of categories.
    features: Longs
    threshold_starts: Longs  # for those of numbers, and then the end
    thresholds: Doubles  # each column's ascend, padded with infinity to 1 below a power of two
    n_levels: (
        Longs  # for those of categories. This code is for an unseen one, and the next for gaps
    )

    # For each test, in the order of the nodes.
    columns: Longs  # of codes: one for each feature of numbers, then GROUP_COLUMNS for the others
    masks: Codes
    limits: Codes
    nodes: Codes  # counted from the root of its own tree
    first_children: Codes
    lookup_starts: Longs  # of its group's table, if it is the group's first test
    lookups: Codes

    first_tests: Longs  # for each tree, and then the end
    roots: Longs
    steps: Doubles  # for each node
    start: Doubles


class _Nodes(NamedTuple):
    """Those of all the trees."""

    feature: np.ndarray
    threshold: np.ndarray
    first_child: np.ndarray
    missing_child: np.ndarray
    unseen_child: np.ndarray


def coded_tests(model: Boosted) -> CodedTests | None:
    """None if walking down the trees would be faster, or if 16 bits are too few."""
    n_nodes = np.array([tree.node_count for tree in model.trees])
    walk_cycles = sum(
        WALKED_TREE_CYCLES + WALKED_LEVEL_CYCLES * tree.max_depth for tree in model.trees
    )
    spare_cycles = walk_cycles - TEST_CYCLES * (n_nodes // 2).sum()
    if spare_cycles < 0 or n_nodes.max() > MAX_CODE:
        return None
    per_tree = [[getattr(tree, name) for name in _Nodes._fields] for tree, _ in model.each_tree()]
    nodes, routes = _Nodes(*map(np.concatenate, zip(*per_tree, strict=True))), model.categories()
    test_nodes = np.flatnonzero(nodes.feature >= 0)
    tests = _Nodes(*(each.take(test_nodes) for each in nodes))
    is_set = np.isin(test_nodes, routes.node)

    coded = CodedTests(roots=model.roots, steps=model.all_steps(), start=model.start)
    coded.n_levels = np.empty(0, np.int64)
    coded.first_tests = np.append(test_nodes.searchsorted(model.roots), len(test_nodes))
    coded.nodes = (test_nodes - model.roots.repeat(n_nodes // 2)).astype(np.int16)
    coded.first_children = tests.first_child.astype(np.int16)
    coded.columns = np.empty(len(test_nodes), np.int64)
    coded.masks, coded.limits = np.zeros((2, len(test_nodes)), np.int16)
    coded.lookup_starts = np.full(len(test_nodes), NO_LOOKUP)
    _add_thresholds(coded, tests, np.flatnonzero(~is_set))
    widths = np.diff(coded.threshold_starts)
    coding_cycles = (COLUMN_CYCLES + SEARCH_STEP_CYCLES * np.log2(widths + 1)).sum()
    if coding_cycles > spare_cycles or widths.max(initial=0) >= MISSING:
        return None
    fits = not is_set.any() or _add_sets(coded, tests, np.flatnonzero(is_set), routes)
    return coded if fits else None


def _add_thresholds(coded: CodedTests, tests: _Nodes, chosen: np.ndarray) -> None:
    coded.features, column = np.unique(tests.feature[chosen].astype(np.int64), return_inverse=True)
    values, value_number = np.unique(tests.threshold[chosen], return_inverse=True)
    # The distinct pairs of column and threshold, in order.
    pairs, pair_number = np.unique(column << 32 | value_number, return_inverse=True)
    counts = np.bincount(pairs >> 32)
    rank = np.arange(len(pairs)) - offsets(counts).repeat(counts)
    widths = np.maximum(1 << np.frexp(counts)[1].astype(np.int64), FIRST_PARTS) - 1
    coded.threshold_starts = starts = np.append(0, widths.cumsum())
    coded.thresholds = np.full(starts[-1], np.inf)
    coded.thresholds[starts[pairs >> 32] + rank] = values[pairs & 0xFFFFFFFF]
    coded.columns[chosen], coded.limits[chosen] = column, rank[pair_number]
    coded.masks[chosen] = np.where(tests.missing_child[chosen] == 1, MAX_CODE, MISSING - 1)


def _add_sets(coded: CodedTests, tests: _Nodes, chosen: np.ndarray, routes: CategoryRoutes) -> bool:
    """Return whether the lookup tables are small enough."""
    features, column, counts = np.unique(
        tests.feature[chosen], return_inverse=True, return_counts=True
    )
    route_test = np.unique(routes.node, return_inverse=True)[1]  # its place in `chosen`
    n_levels = np.zeros(len(features), np.int64)
    np.maximum.at(n_levels, column[route_test], routes.category + 1)

    place = np.empty(len(chosen), np.int64)  # among the tests of its column
    place[column.argsort(kind="stable")] = np.arange(len(chosen)) - offsets(counts).repeat(counts)
    n_groups = -(-counts // GROUP_TESTS)
    group, bit = offsets(n_groups)[column] + place // GROUP_TESTS, place % GROUP_TESTS
    sizes = (n_levels + 2).repeat(n_groups)
    if n_levels.max() >= MAX_CODE or sizes.sum() > MAX_LOOKUP_ENTRIES:
        return False

    # Start from every category going the way of an unseen one, and flip those that do not.
    masks, starts = (1 << bit).astype(np.int16), offsets(sizes)[group]
    unseen_child = tests.unseen_child[chosen]
    unseen_codes = np.bincount(group, masks * (unseen_child == 1)).astype(np.int16)
    coded.lookups = lookups = unseen_codes.repeat(sizes)
    flips = masks[route_test] * (routes.child != unseen_child[route_test])
    np.bitwise_xor.at(lookups, starts[route_test] + routes.category, flips)
    flips = masks * (tests.missing_child[chosen] != unseen_child)
    np.bitwise_xor.at(lookups, starts + n_levels[column] + 1, flips)

    coded.columns[chosen] = len(coded.features) + column * GROUP_COLUMNS + group % GROUP_COLUMNS
    coded.masks[chosen] = masks
    coded.lookup_starts[chosen[bit == 0]] = starts[bit == 0]
    coded.features, coded.n_levels = np.append(coded.features, features), n_levels
    return True
