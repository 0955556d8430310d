"""Sending rows down any kind of tree, or down a forest: many rows together, a level at a time."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from gputree.backends.numpy.category_lookup import CategoryLookup
from gputree.cells import HostTable, float_type
from gputree.engine.host_table import SparseTable, check_block
from gputree.ranges import gather
from gputree.tree import NO_CHILD, Tree, thresholds_as
from gputree.tree.forest import Forest
from gputree.tree.multiway import MultiwayTree
from gputree.tree.oblique import ObliqueTree, add_terms

# Up to this many rows, walking each in Python beats a NumPy call per level.
FEW_ROWS, FEW_ROWS_WITH_CATEGORIES = 8, 2
FIRST_CHECK, LEVELS_BETWEEN_CHECKS = 12, 4  # dropping finished rows costs about as much as a level


class Block(NamedTuple):
    """Some rows of a table, which are read in whatever layout they have."""

    read: Callable[[np.ndarray, np.ndarray], np.ndarray]  # cells, from row starts and features
    row_start: np.ndarray
    has_missing: bool

    @classmethod
    def of(cls, rows: HostTable) -> Self:
        n_rows, n_features = rows.shape
        if not isinstance(rows, np.ndarray):
            return cls(SparseTable(rows).cells, np.arange(n_rows), has_missing=True)
        rows = rows if rows.flags.forc else rows.copy(order="K")
        cells = rows.ravel(order="K")
        row_step, feature_step = (n_features, 1) if rows.flags.c_contiguous else (1, n_rows)

        def read(row_start: np.ndarray, feature: np.ndarray) -> np.ndarray:
            offset = feature if feature_step == 1 else feature * np.intp(feature_step)
            return gather(cells, row_start + offset)

        return cls(read, np.arange(0, n_rows * row_step, row_step), check_block(rows))


class Walker:
    """A model's tests as flat arrays, for tables of one float type.

    A row that has ended stays where it is at every further step, so it need not be dropped at
    once: a leaf is its own first child, and has an infinite threshold.
    """

    def __init__(self, model: Tree | Forest, dtype: np.dtype) -> None:
        forest = model if isinstance(model, Forest) else Forest([model])
        node_type = np.int32 if forest.roots[-1] + forest.trees[-1].node_count < 2**31 else np.intp
        self._is_multiway, self._dtype = isinstance(model, MultiwayTree), dtype
        self._terms = self._upper_threshold = None
        if isinstance(model, ObliqueTree):  # its sums are float64, whatever the table's type
            dtype, terms = np.dtype(np.float64), model.terms
            self._terms = terms.feature.T.copy(), terms.coefficient.T * model.is_oblique
        if isinstance(model, MultiwayTree) and np.isfinite(model.upper_low).any():
            self._upper_threshold = thresholds_as(model.upper_threshold, dtype)

        def arrays_of(tree: Tree, root: int) -> tuple[np.ndarray, ...]:
            first_child = np.where(tree.is_leaf, np.arange(tree.node_count), tree.first_child)
            return (
                np.maximum(tree.feature, 0).astype(np.min_scalar_type(tree.n_features)),
                np.where(tree.is_leaf, np.inf, thresholds_as(tree.threshold, dtype)),
                (first_child + root).astype(node_type),
                tree.missing_child if self._is_multiway else tree.missing_child == 1,
                tree.is_categorical,
                tree.unseen_child,
                np.array([tree.max_depth]),
            )

        per_tree = [arrays_of(tree, root) for tree, root in forest.each_tree()]
        arrays = [np.concatenate(parts) for parts in zip(*per_tree, strict=True)]
        self.feature, self._threshold, self._first_child, self._missing_branch = arrays[:4]
        self._is_categorical, unseen_child, self.depths = arrays[4:]
        routes = forest.categories()
        self._categories = CategoryLookup(routes, unseen_child) if len(routes.keys) else None

    @staticmethod
    def of(model: Tree | Forest, table: HostTable) -> "Walker":
        dtype = float_type(table.dtype)
        return model.cache.get(Walker, model, dtype, key=dtype)

    def leaves(self, rows: HostTable) -> np.ndarray:
        """Where each row ends in a single tree: at a leaf, or at a test with no branch for it."""
        few = FEW_ROWS_WITH_CATEGORIES if self._categories else FEW_ROWS
        if isinstance(rows, np.ndarray) and len(rows) <= few and not self._terms:
            check_block(rows)
            return np.array([self._leaf_of(row) for row in rows])
        block = Block.of(rows)
        return self.walk(block, block.row_start, np.zeros_like(block.row_start), self.depths[0])

    def _leaf_of(self, row: np.ndarray) -> int:
        node, upper, categories = 0, self._upper_threshold, self._categories
        first_child, feature, threshold = self._first_child.data, self.feature.data, self._threshold
        while (child := first_child[node]) != node:  # a memoryview gives Python numbers fastest
            value = row.item(feature[node])
            if value != value:
                branch = self._missing_branch.item(node)
            elif categories and self._is_categorical.item(node):
                branch = categories.children(np.array([node]), np.array([float(value)])).item()
            else:
                branch = value > threshold.item(node)
                while upper is not None and branch and value > upper.item(child + branch):
                    branch += 1
            if branch == NO_CHILD:
                break
            node = child + branch
        return node

    def walk(
        self, block: Block, row_start: np.ndarray, node: np.ndarray, max_depth: int
    ) -> np.ndarray:
        """The node at which each of these rows ends, if it sets out from `node`."""
        ends, walking = node.copy(), np.arange(len(node))
        # When to drop finished rows. In a multiway tree, many finish at every level.
        first, every = (1, 1) if self._is_multiway else (FIRST_CHECK, LEVELS_BETWEEN_CHECKS)
        for depth in range(1, max_depth + 1):
            before, node = node, self._step(block, row_start, node)
            if depth in range(first, max_depth, every):
                goes_on = (node != before) & (gather(self._first_child, node) != node)
                ends[walking], kept = node, np.flatnonzero(goes_on)
                node, row_start, walking = node.take(kept), row_start.take(kept), walking.take(kept)
                if not len(node):
                    break
        ends[walking] = node
        return ends

    def _step(self, block: Block, row_start: np.ndarray, node: np.ndarray) -> np.ndarray:
        """Each row's node one level further down."""
        values = block.read(row_start, gather(self.feature, node))
        if self._terms:
            values = _with_sums(*self._terms, block, row_start, node, values)
        child = gather(self._first_child, node).astype(np.intp)
        branch = values > gather(self._threshold, node)
        if self._is_multiway:
            branch = self._interval(values, child, branch)
        if self._categories:
            at = self._is_categorical.take(node).nonzero()[0]
            codes = values.take(at).astype(self._dtype, copy=False)
            branch[at] = self._categories.children(node.take(at), codes)
        if block.has_missing:
            at = np.isnan(values).nonzero()[0]
            branch[at] = self._missing_branch.take(node.take(at))
        child += branch
        if self._is_multiway and (self._categories or block.has_missing):
            at = (branch == NO_CHILD).nonzero()[0]
            child[at] = node.take(at)
        return child

    def _interval(
        self, values: np.ndarray, first_child: np.ndarray, is_above_first: np.ndarray
    ) -> np.ndarray:
        """How many of its test's thresholds each value is above."""
        branch = is_above_first.astype(np.intp)
        if (upper := self._upper_threshold) is not None:
            child = first_child + branch
            at = (is_above_first & (values > gather(upper, child))).nonzero()[0]
            while len(at):
                child[at] = moved = child.take(at) + 1
                at = at.compress(values.take(at) > upper.take(moved))
            branch = child - first_child
        return branch


def _with_sums(
    feature: np.ndarray,
    coefficient: np.ndarray,
    block: Block,
    row_start: np.ndarray,
    node: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """The values, with the weighted sum in place of the cell at each oblique test."""
    values, at = values.astype(np.float64), gather(coefficient[0], node).nonzero()[0]
    if len(at):
        node, read = node.take(at), partial(block.read, row_start.take(at))
        with np.errstate(all="ignore"):
            values[at] = add_terms(read, feature, coefficient, lambda each: gather(each, node))
    return values
