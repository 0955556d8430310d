"""Walk blocks of rows down a tree together, a level at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gputree.backends.numpy.cart.category_lookup import CategoryLookup
from gputree.backends.numpy.linear.terms import add_terms
from gputree.backends.numpy.predict_multiway import Walker
from gputree.cells import float_type
from gputree.engine.host_table import SparseTable, check_block
from gputree.ranges import gather, slices
from gputree.threads import Threads
from gputree.tree import Tree, thresholds_as
from gputree.tree.forest import Forest
from gputree.tree.linear import LinearTree, effects_of
from gputree.tree.multiway import MultiwayTree
from gputree.tree.oblique import ObliqueTree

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
    is_categorical: np.ndarray
    categories: CategoryLookup | None
    depths: np.ndarray  # of each tree
    terms: tuple[np.ndarray, np.ndarray] | None = None  # of an oblique tree, as (terms, nodes)


class Block(NamedTuple):
    read: Callable[[np.ndarray, np.ndarray], np.ndarray]  # from row starts and features
    row_start: np.ndarray
    has_missing: bool

    @staticmethod
    def most_rows(table: Any) -> int:
        is_dense = isinstance(table, np.ndarray)
        return min(BLOCK_ROWS, MAX_BLOCK_CELLS // table.shape[1] or 1) if is_dense else BLOCK_ROWS

    @classmethod
    def of(cls, rows: Any) -> "Block":
        n_rows, n_features = rows.shape
        if not isinstance(rows, np.ndarray):
            return cls(SparseTable(rows).cells, np.arange(n_rows), has_missing=True)
        rows = rows if rows.flags.forc else rows.copy(order="K")
        cells = rows.ravel(order="K")
        row_step, feature_step = (n_features, 1) if rows.flags.c_contiguous else (1, n_rows)

        def read(row_start: np.ndarray, feature: np.ndarray) -> np.ndarray:
            return gather(
                cells,
                row_start + (feature if feature_step == 1 else feature * np.intp(feature_step)),
            )

        return cls(read, np.arange(0, n_rows * row_step, row_step), check_block(rows))


def routes_of(model: Tree | Forest, dtype: np.dtype[Any]) -> Routes:
    key = ("numpy", float_type(dtype))
    if key not in model.routes:
        forest = model if isinstance(model, Forest) else Forest([model])
        node_type = np.int32 if forest.roots[-1] + forest.trees[-1].node_count < 2**31 else np.intp
        parts = [
            (
                np.maximum(tree.feature, 0).astype(np.min_scalar_type(tree.n_features)),
                np.where(tree.is_leaf, np.inf, thresholds_as(tree.threshold, key[1])),
                (
                    np.where(tree.is_leaf, np.arange(tree.node_count), tree.first_child) + root
                ).astype(node_type),
                tree.missing_child == 1,
                tree.is_categorical,
                tree.unseen_child,
                np.array([tree.max_depth]),
            )
            for tree, root in forest.each_tree()
        ]
        *per_node, unseen_child, depths = map(np.concatenate, zip(*parts, strict=True))
        categories = forest.categories()
        lookup = CategoryLookup(categories, unseen_child) if len(categories.keys) else None
        model.routes[key] = Routes._make([*per_node, lookup, depths, None])
    return model.routes[key]


def _oblique_routes(tree: ObliqueTree) -> Routes:
    if "oblique" not in tree.routes:
        terms = tree.terms.feature.T.copy(), tree.terms.coefficient.T * tree.is_oblique
        tree.routes["oblique"] = routes_of(tree, np.dtype(np.float64))._replace(terms=terms)
    return tree.routes["oblique"]


def predict(tree: Tree, table: Any, outputs: np.ndarray | None, threads: Threads) -> np.ndarray:
    leaves = _walker(tree, table)
    if outputs is None:
        return in_blocks(leaves, table, threads)
    return in_blocks(lambda block: outputs.take(leaves(block), axis=0), table, threads)


def evaluate(tree: LinearTree, table: np.ndarray, threads: Threads) -> np.ndarray:
    leaves, models = _walker(tree, table), tree.models

    def values(block: np.ndarray) -> np.ndarray:
        leaf, cells = leaves(block), block.T[tree.regressors].astype(np.float64, order="C")
        if (is_missing := np.isnan(cells)).any():
            np.copyto(cells, models.fill.take(leaf, axis=0).T, where=is_missing)
        total = models.intercept.take(leaf)
        with np.errstate(all="ignore"):  # the bounds hold far-off rows too
            for column, coefficient in zip(cells, models.coefficient.T, strict=True):
                total += column * coefficient.take(leaf)
            for feature, (effects, scale) in tree.effect_terms.items():
                total += effects_of(block[:, feature], effects) * scale.take(leaf)
        return np.fmin(np.fmax(total, models.lower.take(leaf)), models.upper.take(leaf))

    return in_blocks(values, table, threads)


def blend(
    tree: MultiwayTree, table: Any, labels: np.ndarray | None, threads: Threads
) -> np.ndarray:
    shares = Walker.of(tree, table.dtype).blend
    if labels is None:
        return in_blocks(shares, table, threads)
    return in_blocks(lambda block: labels.take(shares(block).argmax(axis=1)), table, threads)


def in_blocks(work: Callable[[Any], np.ndarray], table: Any, threads: Threads) -> np.ndarray:
    n_rows, block_rows = table.shape[0], Block.most_rows(table)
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
    if isinstance(tree, ObliqueTree):
        return partial(_walk_block, _oblique_routes(tree))
    routes = routes_of(tree, table.dtype)
    is_few = isinstance(table, np.ndarray) and len(table) <= FEW_ROWS
    return partial(_walk_few if is_few and routes.categories is None else _walk_block, routes)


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


def _walk_block(routes: Routes, rows: Any) -> np.ndarray:
    block = Block.of(rows)
    return walk(routes, block, block.row_start, np.zeros_like(block.row_start), routes.depths[0])


def _with_sums(
    feature: np.ndarray,
    coefficient: np.ndarray,
    block: Block,
    row_start: np.ndarray,
    node: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    values, at = values.astype(np.float64), gather(coefficient[0], node).nonzero()[0]
    if len(at):
        node, read = node.take(at), partial(block.read, row_start.take(at))
        with np.errstate(all="ignore"):
            values[at] = add_terms(
                read, feature, coefficient, lambda of_nodes: gather(of_nodes, node)
            )
    return values


def walk(
    routes: Routes, block: Block, row_start: np.ndarray, node: np.ndarray, max_depth: int
) -> np.ndarray:
    """The leaf that each row reaches from its node."""
    leaves, walking = node, None
    for depth in range(1, max_depth + 1):
        values = block.read(row_start, gather(routes.feature, node))
        if routes.terms is not None:
            values = _with_sums(*routes.terms, block, row_start, node, values)
        goes_right = values > gather(routes.threshold, node)
        if routes.categories is not None:
            by_category = routes.is_categorical.take(node).nonzero()[0]
            goes_right[by_category] = routes.categories.children(
                node.take(by_category), values.take(by_category)
            )
        if block.has_missing:
            missing = np.isnan(values).nonzero()[0]
            goes_right[missing] = routes.missing_right.take(node.take(missing))
        before, node = node, gather(routes.first_child, node).astype(np.intp)
        node += goes_right
        if depth % LEVELS_BETWEEN_CHECKS == 0 and 2 * LEVELS_BETWEEN_CHECKS < depth < max_depth:
            moves = node != before
            if 4 * np.count_nonzero(moves) <= 3 * len(node):
                going = moves.nonzero()[0]
                if walking is None:
                    leaves, walking = node, going
                else:
                    leaves[walking], walking = node, walking.take(going)
                node, row_start = node.take(going), row_start.take(going)
                if not len(node):
                    break
    if walking is None:
        return node
    leaves[walking] = node
    return leaves
