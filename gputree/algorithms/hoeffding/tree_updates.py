"""A binary tree that gains rows, leaves, categories and classes. Each change gives a new tree."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from gputree.algorithms.hoeffding.edges import recoded_edges
from gputree.algorithms.hoeffding.splits import Splits
from gputree.tree import LEAF, NONE_MISSING, CategoryRoutes, Tree
from gputree.tree.targets import ClassWeights


def lone_leaf(n_features: int, n_classes: int, criterion: str) -> Tree:
    return Tree(
        n_features,
        n_children=np.zeros(1, np.uint8),
        feature=np.full(1, LEAF, np.int32),
        low=np.zeros(1),
        high=np.zeros(1),
        missing_seen=np.full(1, NONE_MISSING, np.int8),
        n_node_samples=np.zeros(1, np.int64),
        targets=ClassWeights(np.zeros((1, n_classes)), (n_classes,), criterion),
    )


def class_weights(tree: Tree) -> np.ndarray:
    assert isinstance(tree.targets, ClassWeights)
    return tree.targets.by_class


def _with_sums(tree: Tree, by_class: np.ndarray, n_rows: np.ndarray) -> Tree:
    targets = ClassWeights(by_class, (by_class.shape[1],), tree.targets.criterion)
    return replace(tree, targets=targets, n_node_samples=n_rows)


def with_rows(
    tree: Tree, leaf: np.ndarray, count: np.ndarray, label: np.ndarray, weight: np.ndarray
) -> Tree:
    """Add `count` rows to each leaf in turn. `with_tests_summed` updates the nodes above."""
    by_class, n_rows = class_weights(tree).copy(), tree.n_node_samples.copy()
    np.add.at(by_class.reshape(-1), (leaf * by_class.shape[1]).repeat(count) + label, weight)
    n_rows[leaf] += count
    return _with_sums(tree, by_class, n_rows)


def with_tests_summed(tree: Tree) -> Tree:
    by_class, n_rows = class_weights(tree).copy(), tree.n_node_samples.copy()
    tests = np.flatnonzero(~tree.is_leaf)
    for start, end in reversed([*pairwise(tests.searchsorted(tree.level_starts).tolist())]):
        for sums in (by_class, n_rows):  # the children of test k are 2k + 1 and 2k + 2
            children = sums[2 * start + 1 : 2 * end + 1]
            sums[tests[start:end]] = children[::2] + children[1::2]
    return _with_sums(tree, by_class, n_rows)


def above(threshold: np.ndarray) -> np.ndarray:
    """Return the `high` that makes `low` itself the threshold: the next float."""
    return np.nextafter(threshold, np.inf)


def with_splits(
    tree: Tree, leaf: np.ndarray, splits: Splits, is_weighted: bool
) -> tuple[Tree, np.ndarray, np.ndarray]:
    """Split these leaves, which are in ascending order.

    Returns the new tree, the old number of each of its nodes (for a new leaf, its parent's), and
    the numbers of the new leaves.
    """
    source = np.insert(np.arange(tree.node_count), tree.first_child[leaf].repeat(2), leaf.repeat(2))
    children = tree.first_child[leaf].repeat(2) + np.arange(2 * len(leaf))
    number = np.delete(np.arange(len(source)), children)
    tests, is_cut = number[leaf], np.isfinite(splits.threshold)

    grown = tree.take(source)  # in which each new leaf starts as a copy of its parent
    grown.n_children[tests], grown.feature[tests] = 2, splits.feature
    grown.low[tests] = np.where(is_cut, splits.threshold, 0)
    grown.high[tests] = np.nan_to_num(above(splits.threshold), posinf=np.inf)
    grown.missing_seen[tests] = splits.missing_seen
    grown.categories = CategoryRoutes.join([grown.categories, splits.routes.renumbered(tests)])
    by_class, n_rows = class_weights(grown), grown.n_node_samples
    by_class[children], n_rows[children] = _shared_out(tree, leaf, splits.sides, is_weighted)
    return grown, source, children


def _shared_out(
    tree: Tree, leaf: np.ndarray, sides: np.ndarray, is_weighted: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the children's class weights and numbers of rows.

    A histogram counted only some of its leaf's rows. All of them are divided in its proportions.
    """
    overall = sides.sum(axis=2, keepdims=True) / sides.sum(axis=(1, 2), keepdims=True)
    counted = sides.sum(axis=1, keepdims=True)
    whole, n_rows = class_weights(tree)[leaf], tree.n_node_samples[leaf]
    by_class = whole[:, None] * np.where(counted > 0, sides / counted, overall)
    if is_weighted:
        by_class += (by_class == 0) * (sides > 0) * np.finfo(float).smallest_subnormal
        n_left = np.clip(np.rint(n_rows * overall[:, 0, 0]), 1, n_rows - 1)
    else:
        by_class[:, 0] = np.rint(by_class[:, 0])
        by_class[:, 1] = whole - by_class[:, 0]
        n_left = by_class[:, 0].sum(axis=1)
    return by_class.reshape(2 * len(leaf), -1), np.column_stack([n_left, n_rows - n_left]).ravel()


def widened(
    tree: Tree, level_places: dict[int, np.ndarray], n_classes: int, class_places: np.ndarray
) -> Tree:
    """Return the tree with its categories and classes moved to these places."""
    node, category = tree.categories.node, tree.categories.category
    low, high = tree.low.copy(), tree.high.copy()
    for at, places in level_places.items():
        is_own = tree.feature[node] == at
        category[is_own] = places.take(category[is_own])
        cuts = (tree.feature == at) & np.isfinite(tree.threshold)
        low[cuts] = recoded_edges(low[cuts], places)
        high[cuts] = above(low[cuts])
    by_class = np.zeros((tree.node_count, n_classes))
    by_class[:, class_places] = class_weights(tree)
    routes = CategoryRoutes(CategoryRoutes.key_of(node, category), tree.categories.child)
    recoded = replace(tree, low=low, high=high, categories=routes)
    return _with_sums(recoded, by_class, tree.n_node_samples)
