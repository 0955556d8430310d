"""CART: binary splits on one feature, by the largest drop in impurity."""

from functools import partial

import numpy as np

from gputree.algorithms.cart.best_first import BestFirst
from gputree.algorithms.cart.categories import propose_subsets
from gputree.algorithms.cart.constraints import Constraints
from gputree.engine.draws import drawn_features
from gputree.engine.grower import NextLevel
from gputree.engine.problem import Problem
from gputree.engine.protocols.cart import CartWorkspace, Grown, node_targets
from gputree.engine.protocols.core import Level
from gputree.engine.scoring import NodeTable
from gputree.ranges import group_ranges, slices
from gputree.tree import CategoryRoutes, Tree

GROUP_SUMS_AT_ONCE = 1 << 20
TWO_CHILDREN = np.uint8(2)


class CartPolicy:
    """The backend finds the splits. Constraints, leaf limits and some categories need the host."""

    def __init__(self, workspace: CartWorkspace[Level], problem: Problem) -> None:
        self._workspace, self._problem = workspace, problem
        features, max_leaves = problem.features, problem.limits.max_leaves
        self.draws, n_features = [range(features.n_drawn)], len(features.n_levels)
        while (end := self.draws[-1].stop) < n_features:
            self.draws.append(range(end, min(2 * end, n_features)))
        self._constraints = Constraints(problem) if problem.is_constrained else None
        self._best_first = BestFirst(max_leaves) if max_leaves else None

    def open_level(self, level: Level) -> None:
        self._proposed: list[CategoryRoutes] = []
        if self._constraints:
            bounds = self._constraints.bounds(self._workspace.describe(level))
            self._workspace.constrain(level, bounds)

    def propose(self, level: Level, draw: range) -> None:
        features = self._problem.features
        if features.random_cuts:
            self._workspace.random_cuts(level, draw)
        else:
            self._workspace.search_thresholds(level, draw)
        if not features.has_unordered or self._workspace.search_sets(level, draw):
            return
        table = self._workspace.describe(level)
        nodes = np.flatnonzero(table.is_open)
        at_once = GROUP_SUMS_AT_ONCE // table.criterion.n_channels
        for chunk in slices(len(nodes), at_once // len(draw)):
            drawn = drawn_features(features, table.path[nodes[chunk]], draw).T
            n_groups = np.minimum(features.n_levels[drawn], table.count[nodes[chunk], None])
            for part in group_ranges(n_groups.sum(axis=1), at_once):
                node = nodes[chunk][part].repeat(len(draw))
                self._propose_for(level, table, node, drawn[part].ravel())

    def _propose_for(
        self, level: Level, table: NodeTable, node: np.ndarray, feature: np.ndarray
    ) -> None:
        """Offer sets of categories. A call has all of a node's features, so one set wins there."""
        workspace, features = self._workspace, self._problem.features
        is_unordered = features.n_levels[feature] > 0
        if not is_unordered.any():
            return
        pairs = node[is_unordered], feature[is_unordered]
        proposals = propose_subsets(table, features, *pairs, workspace.group_sums(level, *pairs))
        best = workspace.offer(level, proposals)
        node_of = np.full(len(proposals.left_rows), -1)
        node_of[best] = proposals.splits.node[best]
        self._proposed.append(proposals.routes.renumbered(node_of))

    def close_level(self, level: Level) -> list[NextLevel]:
        return [partial(self._workspace.partition, level, *self._choose_splits(level))]

    def _choose_splits(self, level: Level) -> tuple[float, CategoryRoutes]:
        """Return the least gain that splits a node, and the routes of the winning sets."""
        min_gain, features = self._problem.limits.min_gain, self._problem.features
        if not (self._constraints or self._best_first or self._proposed):
            return min_gain, CategoryRoutes()
        table = self._workspace.describe(level)
        if self._best_first:
            min_gain = self._best_first.least_gain(table.gain, min_gain)
            if level.depth == self._problem.limits.max_leaves:
                min_gain = np.inf
        splits = table.gain >= min_gain
        if self._constraints:
            self._constraints.descend(table, splits)
        by_category = splits & np.isin(table.feature, np.flatnonzero(features.n_levels))
        nodes = np.where(by_category, np.arange(len(splits)), -1)
        return min_gain, CategoryRoutes.join([CategoryRoutes(), *self._proposed]).renumbered(nodes)

    def make_tree(self, nodes: Grown) -> Tree:
        clipped = None
        if self._constraints and self._problem.features.has_directions:
            clipped = np.concatenate(self._constraints.clipped)
        tree = cart_tree(self._problem, nodes, clipped)
        return self._best_first.trim(tree) if self._best_first else tree


def cart_tree(problem: Problem, nodes: Grown, clipped: np.ndarray | None = None) -> Tree:
    features = problem.features
    return Tree(
        n_features=len(features.n_levels),
        n_children=(nodes.feature >= 0) * TWO_CHILDREN,
        feature=nodes.feature,
        low=nodes.low,
        high=nodes.high,
        missing_seen=nodes.missing_seen,
        n_node_samples=nodes.n_rows,
        targets=node_targets(problem.criterion, nodes.statistics, clipped),
        categories=nodes.categories,
        cuts_at_low=features.random_cuts,
        level_weight=features.level_weight,
    )


def grows_alone(problem: Problem) -> bool:
    """Whether a split depends on the rest of its tree, so that trees cannot share levels."""
    return bool(problem.is_constrained or problem.limits.max_leaves or problem.limits.min_gain)
