"""A model's nodes, packed for the compiled loop: two 64-bit words each, four to a cache line.

The second word is the *link*: the first child's number above bit 32, then the feature, then the
flags below. The first word is the threshold, unless a flag says otherwise. A leaf is its own first
child and its threshold is NaN, so a row that has arrived stays there at any further step.
"""

import numpy as np

from gputree.backends.numba.runtime.records import Doubles, Ints, Longs, Record
from gputree.tree import NO_CHILD, CategoryRoutes, Tree
from gputree.tree.boosted import Boosted
from gputree.tree.forest import Forest
from gputree.tree.multiway import MultiwayTree

MISSING_GOES_RIGHT = 1
IS_MASK = 2  # the first word has a bit for each category, which is set if that goes right
IS_LISTED = 4  # the first word holds the range of this test's categories in `routes`
IS_SUM = 8
FLAG_BITS = 4
MAX_NODES = 1 << 31
LOW_HALF = 0xFFFFFFFF
MASK_BITS = 64  # the last is for every category from there up, and for an unseen one, coded -1
LEAF_WORD = np.float64("nan").view(np.int64)  # still NaN with the place of a value in its low half
TERMS_AT_ONCE = 6  # sums are padded to a multiple of this, the default `max_terms`
MAX_NARROW_WIDTH = 4  # up to here, adding a pure leaf's zeros is faster than telling it apart


class PackedNodes(Record):
    words: Longs
    thresholds: Doubles  # the same memory
    roots: Longs
    max_depth: int
    has_masks: bool
    has_lists: bool
    routes: Longs  # the category above bit 32, and the branch that it takes below
    unseen_branch: Ints  # per node

    n_terms: int  # of every weighted sum; 0 unless the tree is oblique
    term_features: Ints  # (nodes, terms)
    term_coefficients: Doubles

    is_multiway: bool
    missing_branch: Ints  # per node
    upper_thresholds: Doubles  # per node


def can_pack(forest: Forest) -> bool:
    return forest.roots.item(-1) + forest.trees[-1].node_count < MAX_NODES


def packed_nodes(forest: Forest, column_of: np.ndarray | None) -> PackedNodes:
    """`column_of` says where each feature's cells lie, if not in the column of its own number."""
    first = forest.trees[0]
    words = np.empty((forest.roots[-1] + forest.trees[-1].node_count, 2), np.int64)
    nodes = PackedNodes(words=words, thresholds=words.view(np.float64), roots=forest.roots)
    routes, unseen_branches = forest.categories(), []
    for tree, root in forest.each_tree():
        _pack_tree(tree, root, column_of, words[root : root + tree.node_count])
        if len(routes.keys):
            unseen_branches.append(tree.unseen_child)
        nodes.max_depth = max(nodes.max_depth, tree.max_depth)
    if len(routes.keys):
        _add_categories(nodes, routes, np.concatenate(unseen_branches), first.is_multiway)
    if first.terms is not None:
        _add_sums(nodes, first, column_of)
    if isinstance(first, MultiwayTree):
        nodes.is_multiway, nodes.upper_thresholds = True, first.upper_threshold
        nodes.missing_branch = np.where(first.is_leaf, NO_CHILD, first.missing_child).astype("i4")
    return nodes


def _pack_tree(tree: Tree, root: int, column_of: np.ndarray | None, words: np.ndarray) -> None:
    is_leaf, feature = tree.is_leaf, np.maximum(tree.feature, 0, dtype=np.int64)
    first_child = np.where(is_leaf, np.arange(tree.node_count), tree.first_child) + root
    column = feature if column_of is None else column_of.take(feature).astype(np.int64)
    flags = ((tree.missing_child == 1) & ~is_leaf) * MISSING_GOES_RIGHT
    words[:, 0] = np.where(is_leaf, LEAF_WORD, tree.threshold.view(np.int64))
    words[:, 1] = first_child << 32 | column << FLAG_BITS | flags


def _add_categories(
    nodes: PackedNodes, routes: CategoryRoutes, unseen_branch: np.ndarray, is_multiway: bool
) -> None:
    tests, start, count = np.unique(routes.node, return_index=True, return_counts=True)
    category, words = routes.category, nodes.words
    is_mask = (category[start + count - 1] < MASK_BITS - 1) & (not is_multiway)
    # Start from every bit going the way of an unseen category, and flip those that do not.
    flips = (routes.child != unseen_branch[routes.node]).astype(np.int64) << category % MASK_BITS
    masks = np.bitwise_or.reduceat(flips, start) ^ -unseen_branch[tests].astype(np.int64)
    words[tests, 0] = np.where(is_mask, masks, start << 32 | count)
    words[tests, 1] |= np.where(is_mask, IS_MASK, IS_LISTED)
    nodes.has_masks, nodes.has_lists = bool(is_mask.any()), not is_mask.all()
    if nodes.has_lists:
        nodes.routes = category << 32 | routes.child
        nodes.unseen_branch = unseen_branch.astype(np.int32)


def _add_sums(nodes: PackedNodes, tree: Tree, column_of: np.ndarray | None) -> None:
    assert tree.terms is not None
    coefficients = tree.terms.coefficient * tree.is_oblique[:, None]
    n_used = int(np.count_nonzero(coefficients.any(axis=0)))
    nodes.n_terms = n_used + -n_used % TERMS_AT_ONCE
    is_used = np.arange(nodes.n_terms) < n_used
    term = np.arange(nodes.n_terms) * is_used  # padding is the first feature again, times 0
    features = tree.terms.feature.take(term, axis=1)
    columns = features if column_of is None else column_of.take(features)
    nodes.term_features = np.ascontiguousarray(columns, np.int32)
    nodes.term_coefficients = np.ascontiguousarray(coefficients.take(term, axis=1) * is_used)
    nodes.words[tree.is_oblique, 1] |= IS_SUM


class LeafValues(Record):
    """What a forest's leaves predict. A leaf's first word holds the number of its values.

    Most leaves of a classifier are pure, so the numbers below `width` stand for a 1 in that class.
    """

    width: int
    first_listed: int  # the number of the first row of `values`
    values: Doubles

    # A boosted model has these in place of `values`.
    start: Doubles
    steps: Doubles  # per node


def leaf_values(forest: Forest, nodes: PackedNodes) -> LeafValues:
    if isinstance(forest, Boosted):
        return LeafValues(width=forest.n_columns, start=forest.start, steps=forest.all_steps())
    width = n_numbers = forest.width
    first_listed = 0 if width <= MAX_NARROW_WIDTH else width
    parts = [np.eye(width - first_listed, width)]
    for tree, root in forest.each_tree():
        leaves = np.flatnonzero(tree.is_leaf)
        values = tree.targets.value_of(leaves)
        number = values.argmax(axis=1)
        is_pure = (np.count_nonzero(values, axis=1) == 1) & (values.sum(axis=1) == 1)
        parts.append(values[~is_pure])
        number[~is_pure] = n_numbers + np.arange(len(parts[-1]))
        nodes.words[root + leaves, 0] = LEAF_WORD | number
        n_numbers += len(parts[-1])
    return LeafValues(width=width, first_listed=first_listed, values=np.concatenate(parts))
