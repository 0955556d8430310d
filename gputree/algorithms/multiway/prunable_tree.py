"""A C4.5 tree that pruning can rearrange, and sending training rows down it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree.algorithms.multiway.nodes import Nodes
from gputree.engine.host_table import Table
from gputree.engine.problem import Criterion
from gputree.ranges import group_ranges, offsets, places
from gputree.tree import LEAF, NO_CHILD, CategoryRoutes
from gputree.tree.multiway import MultiwayTree
from gputree.tree.targets import ClassWeights


class RowsAtNodes(NamedTuple):
    """Rows, or fractions of rows, with the node that each has reached.

    A node that appears here appears with all of its rows.
    """

    node: np.ndarray
    row: np.ndarray
    weight: np.ndarray

    def where(self, is_kept: np.ndarray) -> "RowsAtNodes":
        kept = is_kept.nonzero()[0]
        return (
            self if len(kept) == len(is_kept) else RowsAtNodes(*(each.take(kept) for each in self))
        )


class PrunableTree:
    """Each node applies the `test` of some node of the original tree, with that test's children.

    Raising a subtree sends it rows that it never saw. A category that is new to a test gets a new
    leaf, whose `rank` places it among its siblings.
    """

    def __init__(
        self,
        tree: MultiwayTree,
        table: Table,
        labels: np.ndarray,
        weights: np.ndarray | None,
        has_missing: bool,
        max_rows: int,
    ) -> None:
        assert isinstance(tree.targets, ClassWeights)
        self._original, self._table, self._labels, self._weights = tree, table, labels, weights
        self.has_missing, self.max_rows, self._size = has_missing, max_rows, tree.node_count
        routes, numbers = tree.categories, np.arange(tree.node_count)
        self._routes = CategoryRoutes(routes.keys, tree.first_child[routes.node] + routes.child)
        self.by_class = tree.targets.by_class.astype(np.float64)
        self.nodes = {
            "test": numbers.copy(),
            "feature": tree.feature.astype(np.intp),
            "parent": tree.parent.copy(),
            "rank": numbers.copy(),
            "n_rows": tree.n_node_samples.copy(),
            "errors": np.zeros(tree.node_count),
            "owner": np.zeros_like(numbers),  # which trial of raising sent rows here
            "slot": np.full_like(numbers, -1),  # scratch space for `slots`
        }
        self.nodes["rank"][self._routes.child] = routes.category

    def all_rows(self) -> RowsAtNodes:
        rows = np.arange(self._table.n_rows, dtype=np.int32)
        weights = np.ones(len(rows), np.uint8) if self._weights is None else self._weights
        return RowsAtNodes(np.zeros_like(rows), rows, weights)

    def is_test(self, nodes: np.ndarray) -> np.ndarray:
        return self.nodes["feature"].take(nodes) != LEAF

    def slots(self, listed: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """The place of each node among the listed ones, or -1."""
        slot = self.nodes["slot"]
        slot[listed] = np.arange(len(listed))
        found = slot.take(nodes)
        slot[listed] = -1
        return found

    def _distinct(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `np.unique` with `return_index` and `return_inverse`, but without sorting."""
        last = self.slots(nodes, nodes)
        once = np.flatnonzero(last == np.arange(len(nodes)))
        return once, self.slots(nodes.take(once), nodes)

    def count(self, rows: RowsAtNodes) -> tuple[np.ndarray, np.ndarray]:
        """Return the nodes that the rows are in, and those nodes' weights by class."""
        (once, slot), n_classes = self._distinct(rows.node), self.by_class.shape[1]
        index = slot * n_classes + self._labels.take(rows.row)
        by_class = np.bincount(index, rows.weight, len(once) * n_classes)
        return rows.node.take(once).astype(np.intp), by_class.reshape(-1, n_classes)

    def recount(self, rows: RowsAtNodes) -> np.ndarray:
        nodes, by_class = self.count(rows)
        self.by_class[nodes] = by_class
        self.nodes["n_rows"][nodes] = np.bincount(self.slots(nodes, rows.node))
        return nodes

    def detach(self, nodes: np.ndarray) -> None:
        self.nodes["parent"][nodes] = NO_CHILD

    def copy_tests(self, sources: np.ndarray, nodes: np.ndarray) -> None:
        for name in ("test", "feature"):
            self.nodes[name][nodes] = self.nodes[name][sources]

    def children_of(self, rows: RowsAtNodes) -> np.ndarray:
        """Return the child that each row goes to, or NO_CHILD if its value is missing."""
        tree, test = self._original, self.nodes["test"].take(rows.node)
        values = self._table.cells(rows.row.astype(np.intp), tree.feature.take(test))
        child = tree.first_child.take(test) + (values > tree.threshold.take(test))
        is_known = values == values
        if len(self._routes.keys):
            at = np.flatnonzero(tree.is_categorical.take(test) & is_known)
            child[at] = self._by_category(test.take(at), values.take(at))
        return np.where(is_known, child, NO_CHILD) if self.has_missing else child

    def _by_category(self, test: np.ndarray, category: np.ndarray) -> np.ndarray:
        child = self._routes.children(test, category, NO_CHILD)
        if len(unmet := np.flatnonzero(child == NO_CHILD)):
            keys, which = np.unique(
                CategoryRoutes.key_of(test[unmet], category[unmet]), return_inverse=True
            )
            new = CategoryRoutes(keys, self._add_leaves(len(keys)))
            self.nodes["rank"][new.child], child[unmet] = new.category, new.child.take(which)
            at = self._routes.keys.searchsorted(keys)
            self._routes = CategoryRoutes(
                np.insert(self._routes.keys, at, keys), np.insert(self._routes.child, at, new.child)
            )
        return child

    def _add_leaves(self, count: int) -> np.ndarray:
        self._size += count
        if self._size > len(self.by_class):
            room = 2 * self._size - len(self.by_class)
            self.by_class = np.pad(self.by_class, ((0, room), (0, 0)))
            fills = {"feature": LEAF, "parent": NO_CHILD, "slot": -1}
            for name, values in self.nodes.items():
                self.nodes[name] = np.pad(values, (0, room), constant_values=fills.get(name, 0))
        return np.arange(self._size - count, self._size)

    def step(self, rows: RowsAtNodes) -> Iterator[RowsAtNodes]:
        """Send the rows one level down, in parts if copying those with missing values needs it."""
        child = self.children_of(rows)
        is_known = child != NO_CHILD
        parent, known = rows.node.compress(is_known), RowsAtNodes(child, *rows[1:]).where(is_known)
        self.nodes["parent"][known.node] = parent
        self.nodes["owner"][known.node] = self.nodes["owner"].take(parent)
        if len(known.node) == len(child):
            return iter([known._replace(node=child.astype(np.int32))])
        return self._shared(known, parent, rows.where(~is_known))

    def _shared(
        self, known: RowsAtNodes, parent: np.ndarray, missing: RowsAtNodes
    ) -> Iterator[RowsAtNodes]:
        once, slot = self._distinct(known.node)
        children, weight = known.node.take(once), np.bincount(slot, known.weight)
        first_sibling, family = self._distinct(parent.take(once))
        share = weight / np.bincount(family, weight).take(family)

        missing_family = self.slots(parent.take(once.take(first_sibling)), missing.node)
        by_family = missing_family.argsort(stable=True)
        count = np.bincount(missing_family, minlength=len(first_sibling))
        start, count = offsets(count).take(family), count.take(family)
        for part in group_ranges(np.bincount(slot) + count, self.max_rows):
            own, copies = known.where((slot >= part.start) & (slot < part.stop)), count[part]
            source = by_family.take(start[part].repeat(copies) + places(copies))
            shared = missing.weight.take(source) * share[part].repeat(copies)
            yield RowsAtNodes(
                np.append(own.node, children[part].repeat(copies)).astype(np.int32),
                np.append(own.row, missing.row.take(source)),
                np.append(own.weight, shared),
            )

    def finished(self, criterion: Criterion) -> MultiwayTree:
        tree, own = self._original, self.nodes
        # A trial of raising may have added leaves that no row reaches in the end.
        parent = np.where(own["n_rows"] > 0, own["parent"], NO_CHILD)
        test = np.where(own["feature"] == LEAF, 0, own["test"])
        by_class = self.by_class.astype(np.int32 if criterion.counts_only else np.float64)
        nodes = Nodes(
            *(parent, own["feature"].astype(np.int32), tree.low[test], tree.high[test]),
            *(own["n_rows"], by_class, CategoryRoutes()),
        )
        order = nodes.level_order(own["rank"])
        pruned = nodes.tree(order, criterion, tree.n_features)
        child = 1 + np.flatnonzero(tree.is_categorical[test[order][pruned.parent[1:]]])
        node = pruned.parent[child]
        routes = CategoryRoutes(
            CategoryRoutes.key_of(node, own["rank"][order[child]]),
            (child - pruned.first_child[node]).astype(np.int32),
        )
        return replace(pruned, categories=routes, cuts_at_low=True, shares_missing=True)
