"""Walk blocks of rows down the tree together, a level at a time."""

from typing import Any, NamedTuple

import numpy as np

from gputree.backends.numpy.table import check_block
from gputree.backends.numpy.threads import Threads, slices
from gputree.cells import float_type
from gputree.tree import Tree

BLOCK_ROWS = 1 << 14
MAX_BLOCK_CELLS = 1 << 22
LEVELS_BETWEEN_CHECKS = 4  # dropping finished rows costs about as much as a level


class Routes(NamedTuple):
    """A leaf leads to itself, so that finished rows can stay in their block."""

    feature: np.ndarray
    threshold: np.ndarray
    first_child: np.ndarray
    missing_right: np.ndarray


def _routes(tree: Tree, dtype: np.dtype[Any]) -> Routes:
    key = ("numpy", dtype)
    if key not in tree.routes:
        tree.routes[key] = Routes(
            np.maximum(tree.feature, 0).astype(np.intp),
            np.where(tree.is_leaf, np.inf, tree.thresholds_as(dtype)),
            np.where(tree.is_leaf, np.arange(tree.node_count), tree.first_child),
            tree.missing_child == 1,
        )
    return tree.routes[key]


def predict(
    tree: Tree, table: np.ndarray, outputs: np.ndarray | None, threads: Threads
) -> np.ndarray:
    routes = _routes(tree, float_type(table.dtype))
    n_rows, n_features = table.shape
    if outputs is None:
        result = np.empty(n_rows, np.intp)
    else:
        result = np.empty((n_rows, *outputs.shape[1:]), outputs.dtype)

    def predict_block(rows: slice) -> None:
        leaves = _walk(tree, routes, table[rows])
        result[rows] = leaves if outputs is None else outputs.take(leaves, axis=0)

    threads.map(predict_block, slices(n_rows, min(BLOCK_ROWS, MAX_BLOCK_CELLS // n_features)))
    return result


def _walk(tree: Tree, routes: Routes, block: np.ndarray) -> np.ndarray:
    if not block.flags.forc:
        block = block.copy(order="K")
    has_missing = check_block(block)
    cells, (n_rows, n_features) = block.ravel(order="K"), block.shape
    row_step, feature_step = (n_features, 1) if block.flags.c_contiguous else (1, n_rows)

    row_start = np.arange(0, n_rows * row_step, row_step)
    node, leaves = np.zeros(n_rows, np.intp), np.empty(n_rows, np.intp)
    for depth in range(1, tree.max_depth + 1):
        index = routes.feature.take(node)
        if feature_step != 1:
            index *= feature_step
        index += row_start
        values = cells.take(index)
        goes_right = values > routes.threshold.take(node)
        if has_missing:
            goes_right |= np.isnan(values) & routes.missing_right.take(node)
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
