"""Walk blocks of rows down the tree together, a level at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gputree.backends.numpy.category_lookup import CategoryLookup
from gputree.backends.numpy.predict_multiway import Walker
from gputree.backends.numpy.table import SparseTable, check_block
from gputree.backends.numpy.threads import Threads
from gputree.cells import float_type
from gputree.multiway_tree import MultiwayTree
from gputree.ranges import slices
from gputree.tree import Tree, thresholds_as

BLOCK_ROWS = 1 << 15
MAX_BLOCK_CELLS = 1 << 22
FEW_ROWS = 8  # up to here, walking each row in Python beats a NumPy call per level
LEVELS_BETWEEN_CHECKS = 4  # dropping finished rows costs about as much as a level


class Routes(NamedTuple):
    """A leaf leads to itself, so that finished rows can stay in their block."""

    feature: np.ndarray
    threshold: np.ndarray
    first_child: np.ndarray
    missing_right: np.ndarray
    categories: CategoryLookup | None


def _routes(tree: Tree, dtype: np.dtype[Any]) -> Routes:
    key = ("numpy", dtype)
    if key not in tree.routes:
        tree.routes[key] = Routes(
            np.maximum(tree.feature, 0).astype(np.intp),
            np.where(tree.is_leaf, np.inf, thresholds_as(tree.threshold, float_type(dtype))),
            np.where(tree.is_leaf, np.arange(tree.node_count), tree.first_child),
            tree.missing_child == 1,
            CategoryLookup(tree.categories, tree.unseen_child)
            if len(tree.categories.keys)
            else None,
        )
    return tree.routes[key]


def predict(tree: Tree, table: Any, outputs: np.ndarray | None, threads: Threads) -> np.ndarray:
    walk = _walker(tree, table)
    if outputs is None:
        return in_blocks(walk, table, threads)
    return in_blocks(lambda block: outputs.take(walk(block), axis=0), table, threads)


def blend(
    tree: MultiwayTree, table: Any, labels: np.ndarray | None, threads: Threads
) -> np.ndarray:
    shares = Walker.of(tree, table.dtype).blend
    if labels is None:
        return in_blocks(shares, table, threads)
    return in_blocks(lambda block: labels.take(shares(block).argmax(axis=1)), table, threads)


def in_blocks(work: Callable[[Any], np.ndarray], table: Any, threads: Threads) -> np.ndarray:
    (n_rows, n_features), is_dense = table.shape, isinstance(table, np.ndarray)
    block_rows = min(BLOCK_ROWS, MAX_BLOCK_CELLS // n_features) if is_dense else BLOCK_ROWS
    if n_rows <= block_rows:
        return work(table)
    like = work(table[:1])
    result = np.empty((n_rows, *like.shape[1:]), like.dtype)

    def fill(rows: slice) -> None:
        result[rows] = work(table[rows])

    threads.map(fill, slices(n_rows, block_rows))
    return result


def _walker(tree: Tree, table: Any) -> Callable[[Any], np.ndarray]:
    if isinstance(tree, MultiwayTree):
        return Walker.of(tree, table.dtype).stops
    routes = _routes(tree, table.dtype)
    if not isinstance(table, np.ndarray):
        return partial(_walk_sparse, tree, routes)
    if len(table) <= FEW_ROWS and routes.categories is None:
        return partial(_walk_few, routes)
    return partial(_walk_dense, tree, routes)


def _walk_few(routes: Routes, block: np.ndarray) -> np.ndarray:
    check_block(block)
    return np.array([_walk_one(routes, row) for row in block])


def _walk_one(routes: Routes, row: np.ndarray) -> int:
    node = 0
    while (child := routes.first_child.item(node)) != node:
        value = row.item(routes.feature.item(node))
        is_known = value == value
        node = child + (
            value > routes.threshold.item(node) if is_known else routes.missing_right.item(node)
        )
    return node


def _walk_dense(tree: Tree, routes: Routes, block: np.ndarray) -> np.ndarray:
    if not block.flags.forc:
        block = block.copy(order="K")
    cells, (n_rows, n_features) = block.ravel(order="K"), block.shape
    row_step, feature_step = (n_features, 1) if block.flags.c_contiguous else (1, n_rows)

    def read(row_start: np.ndarray, index: np.ndarray) -> np.ndarray:
        if feature_step != 1:
            index *= feature_step
        index += row_start
        return cells.take(index)

    return _walk(tree, routes, read, n_rows, row_step, check_block(block))


def _walk_sparse(tree: Tree, routes: Routes, block: Any) -> np.ndarray:
    return _walk(tree, routes, SparseTable(block).cells, block.shape[0], 1, has_missing=True)


def _walk(
    tree: Tree,
    routes: Routes,
    read: Callable[[np.ndarray, np.ndarray], np.ndarray],
    n_rows: int,
    row_step: int,
    has_missing: bool,
) -> np.ndarray:
    """`read` takes row numbers times `row_step`, and features."""
    row_start = np.arange(0, n_rows * row_step, row_step)
    node, leaves = np.zeros(n_rows, np.intp), np.empty(n_rows, np.intp)
    for depth in range(1, tree.max_depth + 1):
        values = read(row_start, routes.feature.take(node))
        goes_right = values > routes.threshold.take(node)
        if routes.categories is not None:
            by_category = tree.is_categorical.take(node).nonzero()[0]
            goes_right[by_category] = routes.categories.children(
                node.take(by_category), values.take(by_category)
            )
        if has_missing:
            missing = np.isnan(values).nonzero()[0]
            goes_right[missing] = routes.missing_right.take(node.take(missing))
        node = routes.first_child.take(node)
        node += goes_right
        if (
            depth % LEVELS_BETWEEN_CHECKS == 0
            and 2 * LEVELS_BETWEEN_CHECKS < depth < tree.max_depth
        ):
            is_done = tree.is_leaf.take(node)
            if 4 * np.count_nonzero(is_done) >= len(node):
                leaves[row_start // row_step] = node
                walking = np.flatnonzero(~is_done)
                node, row_start = node.take(walking), row_start.take(walking)
                if not len(node):
                    break
    if len(node) == n_rows:
        return node
    leaves[row_start // row_step] = node
    return leaves
