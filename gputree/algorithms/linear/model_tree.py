"""Growing a model tree: each split is the one whose two sides linear models fit best."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gputree.algorithms.cart.policy import CartPolicy
from gputree.algorithms.linear.column_roles import ColumnRoles
from gputree.algorithms.linear.cut_search import LEAST_VARIANCE, N_GROUPS, Cuts, CutSearch
from gputree.algorithms.linear.expected_error import split_charge
from gputree.algorithms.linear.least_squares import Scatter
from gputree.algorithms.linear.node_moments import LeafMoments
from gputree.algorithms.linear.sampling import RegressionSetup, quantized_samples, sampled_share
from gputree.engine.candidates import Candidates, Proposals
from gputree.engine.grower import NextLevel
from gputree.engine.problem import Problem
from gputree.engine.protocols.cart import node_targets
from gputree.engine.protocols.core import Level
from gputree.engine.protocols.linear import LinearWorkspace
from gputree.tree import CategoryRoutes, Tree

PATIENCE = 1  # successive splits that may gain too little, in case those below them gain more
ENOUGH = 0.5  # a split gains too little if it earns less than this share of its charge
SHARP = 0.5  # a cut that leaves less than this share of the error is placed again, on all rows
SHARP_GROUPS = 128
MATRICES_PER_NODE = 8


class ModelTreePolicy(CartPolicy):
    """`negligible` is an error, in the target's units, too small to be worth a split."""

    _workspace: LinearWorkspace[Level]

    def __init__(
        self,
        workspace: LinearWorkspace[Level],
        problem: Problem,
        setup: RegressionSetup,
        roles: ColumnRoles,
        min_leaf: float,
        negligible: float,
        prunes: bool,
    ) -> None:
        super().__init__(workspace, problem)
        self._setup, self._roles, self._min_leaf = setup, roles, min_leaf
        self._negligible, self._patience = negligible, PATIENCE if prunes else np.inf
        self._failures, self._n_nodes = np.zeros(1, np.intp), 0
        self.leaves: list[LeafMoments] = []

    def open_level(self, level: Level) -> None:
        self._table = self._workspace.describe(level)
        self._splits = np.zeros(len(self._table.count), bool)
        self._n_rows = self._setup.rows_of(self._table)
        self._variance = node_targets(self._table.criterion, self._table.statistics).impurity
        if not level.depth:
            self._root_variance = self._variance[0]

    def propose(self, level: Level, draw: range) -> None:
        nodes = np.flatnonzero(self._table.is_open & (self._n_rows >= 2 * self._min_leaf))
        found = [self._choose(level, *each) for each in self._searches(level, nodes)]
        if not sum(len(each.slot) for each in found):
            return
        cuts = Cuts(*map(np.concatenate, zip(*found, strict=True)))
        node, self._splits[cuts.slot] = cuts.slot, True
        low, left_rows, missing_rows = self._workspace.count_sides(
            level, node, cuts.feature, cuts.pivot
        )
        splits = Candidates(node, np.zeros(len(node)), cuts.feature, low, cuts.missing_right)
        left_rows = left_rows + missing_rows * ~cuts.missing_right
        self._workspace.offer(
            level, Proposals(splits, left_rows, missing_rows > 0, CategoryRoutes())
        )

    def close_level(self, level: Level) -> list[NextLevel]:
        leaves, workspace = np.flatnonzero(~self._splits), self._workspace
        for own, quantized in quantized_samples(
            workspace, level, self._table, leaves, self._setup, 1, is_whole=True
        ):
            moments = workspace.moments(quantized, np.arange(len(own)), None)
            scatter = Scatter.of_moments(moments, self._setup.row_weight, quantized.rounding)
            ranges = quantized.lowest, quantized.highest, quantized.has_missing
            self.leaves.append(LeafMoments(own + self._n_nodes, scatter, *ranges))
        self._n_nodes += len(self._splits)
        self._failures = self._failures[self._splits].repeat(2)
        return [partial(workspace.partition, level, 0.0, CategoryRoutes())]

    def tree(self) -> Tree:
        return self.make_tree(self._workspace.grown())

    def _searches(
        self, level: Level, nodes: np.ndarray, is_whole: bool = False
    ) -> Iterator[tuple[np.ndarray, CutSearch]]:
        workspace, setup = self._workspace, self._setup
        for own, quantized in quantized_samples(
            workspace, level, self._table, nodes, setup, MATRICES_PER_NODE, is_whole
        ):
            variance_ratio = self._variance[own] / self._root_variance
            chance = self._roles.chance_shares(self._n_rows[own], variance_ratio)
            yield own, CutSearch(workspace, quantized, setup, self._roles, self._min_leaf, chance)

    def _choose(self, level: Level, nodes: np.ndarray, search: CutSearch) -> Cuts:
        """Return the cuts to make. Their `slot` holds the node's number in the level."""
        n_rows, unsplit = search.scatter.weight, search.unsplit
        negligible = (search.quantized.scale[:, -1] / 2 * self._negligible) ** 2
        is_unexplained = unsplit.error > (2 * LEAST_VARIANCE + negligible) * n_rows
        # A sample cannot show that a split is worthless; the pruning will, from all the rows.
        is_sampled = sampled_share(self._table.count[nodes]) < 1
        cuts = search.coarse_cuts(is_unexplained | is_sampled)
        node, is_sampled, before = nodes[cuts.slot], is_sampled[cuts.slot], unsplit.cost[cuts.slot]
        charge = split_charge(n_rows, self._roles.n_splittable)[cuts.slot]
        enough = before * np.exp(-ENOUGH * charge / n_rows[cuts.slot])

        # Where a cut is only noise, refining it would shave a few rows off a large node.
        may_fail = self._failures[node] < PATIENCE
        search.refine(cuts, (cuts.cost < enough) | (~is_sampled & may_fail), N_GROUPS)
        self._failures[node] = np.where(
            (cuts.cost < enough) | is_sampled, 0, self._failures[node] + 1
        )

        sharp = np.flatnonzero(is_sampled & (cuts.cost < SHARP * before))
        for own, whole in self._searches(level, node[sharp], is_whole=True):
            at = node.searchsorted(own)
            share = cuts.position[at] / search.coded_weight[cuts.slot[at]]
            exact = cuts.at(at)._replace(
                cost=np.full(len(at), np.inf),
                slot=np.arange(len(at)),
                position=(share * whole.coded_weight).astype(np.int64),
            )
            whole.refine(exact, np.ones(len(at), bool), SHARP_GROUPS)
            cuts.put(at, exact)
        return cuts._replace(slot=node).at(np.flatnonzero(self._failures[node] <= self._patience))
