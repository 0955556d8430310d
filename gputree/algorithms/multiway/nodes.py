"""Nodes in any order, each knowing its parent, and the tree that they make."""

from typing import NamedTuple, Self

import numpy as np

from gputree.engine.problem import Criterion
from gputree.engine.protocols.cart import node_targets
from gputree.tree import NONE_MISSING, CategoryRoutes
from gputree.tree.level_order import level_order_from_parents
from gputree.tree.multiway import MultiwayTree


class Nodes(NamedTuple):
    """The root comes first. `routes` number each node's children as `level_order` lists them."""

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
        """List the root's descendants level by level. `rank`, if given, orders siblings."""
        return level_order_from_parents(self.parent, rank)

    def tree(self, order: np.ndarray, criterion: Criterion, n_features: int) -> MultiwayTree:
        n_nodes = len(self.parent)
        tree = MultiwayTree(
            n_features=n_features,
            n_children=np.bincount(self.parent[order[1:]], minlength=n_nodes).astype(np.int32),
            feature=self.feature,
            low=self.low,
            high=self.high,
            missing_seen=np.full(n_nodes, NONE_MISSING, np.int32),
            n_node_samples=self.n_rows,
            targets=node_targets(criterion, self.statistics),
            categories=self.routes,
            upper_low=np.full(n_nodes, np.inf),
            upper_high=np.full(n_nodes, np.inf),
        ).take(order)
        return tree.with_leaves_at(tree.is_leaf)
