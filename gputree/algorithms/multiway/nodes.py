"""Nodes in any order, each knowing its parent, and the tree that they make."""

from typing import NamedTuple, Self

import numpy as np

from gputree.engine.problem import Criterion
from gputree.engine.protocols.cart import node_targets
from gputree.ranges import offsets, places
from gputree.tree import LEAF, NO_CHILD, NONE_MISSING, CategoryRoutes
from gputree.tree.multiway import MultiwayTree


class Nodes(NamedTuple):
    """The root is first. A route's child is its place among the children, in `level_order`."""

    parent: np.ndarray
    feature: np.ndarray
    low: np.ndarray
    high: np.ndarray
    n_rows: np.ndarray
    statistics: np.ndarray
    routes: CategoryRoutes

    @classmethod
    def join(cls, parts: list[Self]) -> "Nodes":
        columns = map(np.concatenate, zip(*(part[:-1] for part in parts), strict=True))
        return cls._make([*columns, CategoryRoutes.join([part.routes for part in parts])])

    def level_order(self, rank: np.ndarray | None = None) -> np.ndarray:
        """The nodes that the root leads to, level by level; siblings by rank, or as they stand."""
        has_parent = np.flatnonzero(self.parent != NO_CHILD)
        parent = self.parent.take(has_parent)
        by_parent = (
            parent.argsort(stable=True) if rank is None else np.lexsort((rank[has_parent], parent))
        )
        children, count = (
            has_parent.take(by_parent),
            np.bincount(parent, minlength=len(self.parent)),
        )
        first, levels = offsets(count), [np.zeros(1, np.intp)]
        while len(level := levels[-1]):
            own = count.take(level)
            levels.append(children.take(first.take(level).repeat(own) + places(own)))
        return np.concatenate(levels)

    def tree(self, order: np.ndarray, criterion: Criterion, n_features: int) -> MultiwayTree:
        number = np.full(len(self.parent), -1)
        number[order] = np.arange(len(order))
        n_children = np.bincount(number[self.parent[order[1:]]], minlength=len(order))
        is_test, routes = n_children > 0, self.routes.renumbered(number)
        return MultiwayTree(
            n_features=n_features,
            n_children=n_children.astype(np.int32),
            feature=np.where(is_test, self.feature[order], np.int32(LEAF)),
            low=np.where(is_test, self.low[order], 0),
            high=np.where(is_test, self.high[order], 0),
            missing_seen=np.full(len(order), NONE_MISSING, np.int32),
            n_node_samples=self.n_rows[order],
            targets=node_targets(criterion, self.statistics[order]),
            categories=CategoryRoutes.join([routes]),
            upper_low=np.full(len(order), np.inf),
            upper_high=np.full(len(order), np.inf),
        )
