"""CART: binary splits on one feature, by the largest drop in impurity."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gputree.algorithms.best_first import BestFirst
from gputree.algorithms.categories import propose_subsets
from gputree.algorithms.constraints import Constraints
from gputree.backends.draws import drawn_features
from gputree.backends.problem import Problem
from gputree.backends.protocol import Grown, Level, Workspace, node_targets
from gputree.backends.scoring import NodeTable
from gputree.grower import NextLevel
from gputree.ranges import group_ranges, offsets, places, slices
from gputree.tree import CategoryRoutes, Tree

GROUP_SUMS_AT_ONCE = 1 << 20


class CartPolicy:
    """Only what a parameter asks for is done on the host; plain CART passes straight through."""

    def __init__(self, workspace: Workspace, problem: Problem) -> None:
        self._workspace, self._problem = workspace, problem
        features, max_leaves = problem.features, problem.limits.max_leaves
        self.searches_thresholds = not features.random_cuts
        self.draws, n_features = [range(features.n_drawn)], len(features.n_levels)
        while (end := self.draws[-1].stop) < n_features:
            self.draws.append(range(end, min(2 * end, n_features)))
        self._constraints = Constraints(problem) if problem.is_constrained else None
        self._best_first = BestFirst(max_leaves) if max_leaves else None
        self._first_node, self._routes = 0, [CategoryRoutes()]

    def open_level(self, level: Level) -> None:
        self._proposed = [CategoryRoutes()]
        if self._constraints:
            bounds = self._constraints.bounds(self._workspace.describe(level))
            self._workspace.constrain(level, bounds)

    def propose(self, level: Level, draw: range) -> None:
        features = self._problem.features
        if features.random_cuts:
            self._workspace.random_cuts(level, draw)
        if not features.has_unordered:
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
        """Every pair of a node comes in one call, so a node has one proposal in the end."""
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
        """The least gain that splits a node, and where the proposed splits send categories."""
        min_gain, features = self._problem.limits.min_gain, self._problem.features
        if not (self._constraints or self._best_first or features.has_unordered):
            return min_gain, self._routes[0]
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
        routes = CategoryRoutes.join(self._proposed).renumbered(nodes)
        self._routes.append(routes.renumbered(nodes + self._first_node))
        self._first_node += len(splits)
        return min_gain, routes

    def trees(self, nodes: Grown, n_trees: int) -> list[Tree]:
        criterion, features = self._problem.criterion, self._problem.features
        clipped = None
        if self._constraints and features.has_directions:
            clipped = np.concatenate(self._constraints.clipped)
        trees = [
            Tree(
                n_features=len(features.n_levels),
                n_children=(own.feature >= 0).view(np.uint8) * np.uint8(2),
                feature=own.feature,
                low=own.low,
                high=own.high,
                missing_seen=own.missing_seen,
                n_node_samples=own.n_rows,
                targets=node_targets(criterion, own.statistics, clipped),
                categories=routes,
                cuts_at_low=features.random_cuts,
            )
            for own, routes in _each_tree(nodes, CategoryRoutes.join(self._routes), n_trees)
        ]
        return list(map(self._best_first.trim, trees)) if self._best_first else trees


def grows_alone(problem: Problem) -> bool:
    """Whether a split depends on the rest of its tree, which a shared level does not tell."""
    return bool(problem.is_constrained or problem.limits.max_leaves or problem.limits.min_gain)


def _each_tree(
    nodes: Grown, routes: CategoryRoutes, n_trees: int
) -> Iterator[tuple[Grown, CategoryRoutes]]:
    if n_trees == 1:
        yield nodes, routes
        return
    # Where each tree's nodes begin, in each level: after the children of all earlier nodes.
    children_before = np.append(0, 2 * np.cumsum(nodes.feature >= 0)) + n_trees
    levels = [np.arange(n_trees + 1)]
    while levels[-1][0] < levels[-1][-1]:
        levels.append(children_before.take(levels[-1]))
    edges = np.array(levels).T
    route_edges = routes.keys.searchsorted(edges << 32)
    for tree in range(n_trees):
        start, end = edges[tree], edges[tree + 1]
        spans = list(map(slice, start.tolist(), end.tolist()))
        own = Grown(
            *(np.concatenate([each[span] for span in spans]) for each in vars(nodes).values())
        )
        n_keys = route_edges[tree + 1] - route_edges[tree]
        at = route_edges[tree].repeat(n_keys) + places(n_keys)
        moved = (offsets(end - start) - start).repeat(n_keys) << 32
        yield own, CategoryRoutes(routes.keys.take(at) + moved, routes.child.take(at))
