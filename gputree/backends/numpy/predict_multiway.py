"""Walk rows down a tree of many branches, and blend the branches among which rows are shared."""

from typing import Any

import numpy as np

from gputree.backends.numpy.cart.category_lookup import CategoryLookup
from gputree.cells import float_type
from gputree.engine.host_table import Table, check_block
from gputree.engine.protocols.multiway import BLEND_STEPS, with_ties_made_equal
from gputree.ranges import gather, group_ranges, places
from gputree.tree import NO_CHILD, thresholds_as
from gputree.tree.multiway import MultiwayTree

SHARES_AT_ONCE = 1 << 17


class Walker:
    def __init__(self, tree: MultiwayTree, dtype: np.dtype[Any]) -> None:
        self._tree, self._feature = tree, np.maximum(tree.feature, 0).astype(np.intp)
        self._threshold = thresholds_as(tree.threshold, dtype)
        self._upper = None
        if np.isfinite(tree.upper_low).any():
            self._upper = thresholds_as(tree.upper_threshold, dtype)
        self._categories = None
        if len(tree.categories.keys):
            self._categories = CategoryLookup(tree.categories, tree.unseen_child)

    @classmethod
    def of(cls, tree: MultiwayTree, dtype: np.dtype[Any]) -> "Walker":
        key = ("numpy", float_type(dtype))
        if key not in tree.routes:
            tree.routes[key] = cls(tree, float_type(dtype))
        return tree.routes[key]

    def stops(self, block: np.ndarray) -> np.ndarray:
        """The node at which each row ends, or is first shared."""
        has_missing, rows = check_block(block), np.arange(len(block))
        table = Table(block if block.flags.forc else block.copy(order="K"))
        return self._walk(table, rows, np.zeros_like(rows), has_missing)

    def _walk(
        self, table: Table, rows: np.ndarray, node: np.ndarray, has_missing: bool
    ) -> np.ndarray:
        tree, stops = self._tree, node.copy()
        walking = np.flatnonzero(tree.n_children.take(node))
        node, rows = node.take(walking), rows.take(walking)
        while len(walking):
            values = table.cells(rows, gather(self._feature, node))
            first = gather(tree.first_child, node)
            child = first + (values > gather(self._threshold, node))
            if self._upper is not None:
                beyond = np.flatnonzero(values > self._upper.take(child))
                while len(beyond):
                    child[beyond] = moved = child.take(beyond) + 1
                    beyond = beyond.compress(values.take(beyond) > self._upper.take(moved))

            def route(at: np.ndarray, branch: np.ndarray) -> None:
                child[at] = np.where(branch == NO_CHILD, node.take(at), first.take(at) + branch)  # noqa: B023

            if self._categories is not None:
                at = np.flatnonzero(tree.is_categorical.take(node))
                route(at, self._categories.children(node.take(at), values.take(at)))
            if has_missing:
                at = np.flatnonzero(np.isnan(values))
                route(at, tree.missing_child.take(node.take(at)))
            is_done = gather(tree.is_leaf, child)
            if has_missing or self._categories is not None:
                is_done |= child == node
            node = child
            if is_done.any():
                stops[walking] = node
                going = np.flatnonzero(~is_done)
                walking, node, rows = walking.take(going), node.take(going), rows.take(going)
        return stops

    def blend(self, block: np.ndarray) -> np.ndarray:
        """Each row's probabilities."""
        tree, value = self._tree, self._tree.targets.value
        table, node = Table(block if block.flags.forc else block.copy(order="K")), self.stops(block)
        blended = value.take(node, axis=0)
        shared = np.flatnonzero(tree.n_children.take(node))
        shared = shared.compress(self._is_shared(table, shared, node.take(shared)))
        sums = np.zeros((value.shape[1], len(shared)), np.int64)

        # Depth first, so that rows with many gaps do not all spread over the tree at once.
        waiting = [(np.arange(len(shared)), node.take(shared), np.ones(len(shared)))]
        while waiting:
            slot, node, weight = waiting.pop()
            n_children = tree.n_children.take(node).astype(np.intp)
            parts = group_ranges(n_children, SHARES_AT_ONCE)
            if len(parts) != 1:
                waiting += [(slot[part], node[part], weight[part]) for part in parts]
                continue
            child = tree.first_child.take(node).repeat(n_children) + places(n_children)
            slot, weight = (
                slot.repeat(n_children),
                weight.repeat(n_children) * tree.share.take(child),
            )
            node = self._walk(table, shared.take(slot), child, has_missing=True)
            goes_on = self._is_shared(table, shared.take(slot), node)
            waiting.append(
                (slot.compress(goes_on), node.compress(goes_on), weight.compress(goes_on))
            )
            slot, node, weight = (each.compress(~goes_on) for each in (slot, node, weight))
            for own_sums, own in zip(sums, value.take(node, axis=0).T, strict=True):
                np.add.at(own_sums, slot, np.rint(own * weight * BLEND_STEPS).astype(np.int64))
        blended[shared] = with_ties_made_equal(sums.T / BLEND_STEPS)
        return blended

    def _is_shared(self, table: Table, rows: np.ndarray, node: np.ndarray) -> np.ndarray:
        return ~self._tree.is_leaf.take(node) & np.isnan(
            table.cells(rows, self._feature.take(node))
        )
