"""Growing a model tree: each split is the one whose two sides linear models fit best."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.algorithms.cart import CartPolicy
from gputree.algorithms.fitted.least_squares import Scatter, select_terms
from gputree.algorithms.fitted.linear_models import (
    NEGLIGIBLE,
    LeafMoments,
    expected_error,
    split_charge,
)
from gputree.algorithms.fitted.sampling import Fitting, sampled_panels, sampled_share
from gputree.backends.candidates import Candidates, Proposals
from gputree.backends.panels import CODE_STEPS, MAX_CODED_TOTAL, Panel, Windows
from gputree.backends.problem import Problem
from gputree.backends.protocol import Level, Workspace
from gputree.grower import NextLevel
from gputree.ranges import first_maxima, slices
from gputree.tree import CategoryRoutes, Tree

N_GROUPS, SCREENED_GROUPS = 16, 96  # along a finalist; and along all the columns together
N_FINALISTS, N_ZOOMS = 3, 3
PATIENCE = 2  # splits in a row that may gain too little, in case those below them gain more
NUMBERS_AT_ONCE = 1 << 20


class Cuts(NamedTuple):
    """The best so far of some pairs of a node and a column."""

    cost: np.ndarray  # infinite for none
    slot: np.ndarray
    feature: np.ndarray
    pivot: np.ndarray
    missing_right: np.ndarray
    position: np.ndarray  # the known weight on the left

    def at(self, index: np.ndarray) -> "Cuts":
        return Cuts(*(each[index] for each in self))


class LinearPolicy(CartPolicy):
    def __init__(
        self,
        workspace: Workspace,
        problem: Problem,
        fitting: Fitting,
        is_regressor: np.ndarray,
        min_leaf: float,
        prunes: bool,
    ) -> None:
        super().__init__(workspace, problem)
        self.searches_thresholds = False
        self._fitting, self._is_regressor, self._min_leaf = fitting, is_regressor, min_leaf
        self._patience = PATIENCE if prunes else np.inf
        self._failures, self._n_nodes = np.zeros(1, np.intp), 0
        self.leaves: list[LeafMoments] = []

    def open_level(self, level: Level) -> None:
        self._table = table = self._workspace.describe(level)
        self._splits = np.zeros(len(table.count), bool)
        if not level.depth:
            self._root_variance = table.statistics[0, -1]

    def propose(self, level: Level, draw: range) -> None:
        table = self._table
        nodes = np.flatnonzero(table.is_open & (self._fitting.rows_of(table) >= 2 * self._min_leaf))
        found = [
            self._choose(own, panel)
            for own, panel in sampled_panels(self._workspace, level, table, nodes, self._fitting, 4)
        ]
        if not sum(len(each.slot) for each in found):
            return
        cuts = Cuts(*map(np.concatenate, zip(*found, strict=True)))
        node, self._splits[cuts.slot] = cuts.slot, True
        low, left_rows, missing_rows = self._workspace.sides(level, node, cuts.feature, cuts.pivot)
        splits = Candidates(node, np.zeros(len(node)), cuts.feature, low, cuts.missing_right)
        left_rows = left_rows + missing_rows * ~cuts.missing_right
        self._workspace.offer(
            level, Proposals(splits, left_rows, missing_rows > 0, CategoryRoutes())
        )

    def close_level(self, level: Level) -> list[NextLevel]:
        leaves, workspace = np.flatnonzero(~self._splits), self._workspace
        for own, panel in sampled_panels(
            workspace, level, self._table, leaves, self._fitting, 1, is_whole=True
        ):
            moments = workspace.moments(panel, np.arange(len(own)), None)
            scatter = Scatter.of_moments(moments, self._fitting.row_weight)
            self.leaves.append(LeafMoments(own + self._n_nodes, scatter, panel._replace(data=None)))
        self._n_nodes += len(self._splits)
        self._failures = self._failures[self._splits].repeat(2)
        return [partial(workspace.partition, level, 0.0, CategoryRoutes())]

    def tree(self) -> Tree:
        return self.trees(self._workspace.grown(), 1)[0]

    def _choose(self, nodes: np.ndarray, panel: Panel) -> Cuts:
        """The splits to make, with nodes in place of slots."""
        # A squared error too small to matter, per row, in each slot's codes.
        target_scale = np.minimum(panel.scale[:, -1] / 2 * np.sqrt(self._root_variance), 1e100)
        self._floor = np.maximum(NEGLIGIBLE * target_scale**2, (CODE_STEPS * 2.0**-14) ** 2)
        moments = self._workspace.moments(panel, np.arange(len(nodes)), None)
        whole, n_rows = (
            self._costs(moments, np.arange(len(nodes))),
            moments[:, 0, 0] / self._fitting.row_weight,
        )
        is_unexplained = whole > 2 * self._floor * n_rows
        is_sampled = sampled_share(self._table.count[nodes]) < 1

        varies = (panel.scale[:, :-1] > 0) | panel.has_missing[:, :-1]
        slot, column = np.nonzero(varies & (is_unexplained | is_sampled)[:, None])
        cuts = self._search(panel, slot, self._fitting.plan.columns[column], moments[:, 0, 0])
        charge = split_charge(n_rows, len(self._is_regressor))[cuts.slot]
        gain = n_rows[cuts.slot] * np.log(whole[cuts.slot] / cuts.cost)
        node = nodes[cuts.slot]
        # A sample cannot show that a split is worthless; the pruning will, from all the rows.
        passes = (gain > charge / 2) | is_sampled[cuts.slot]
        self._failures[node] = np.where(passes, 0, self._failures[node] + 1)
        return cuts._replace(slot=node).at(np.flatnonzero(self._failures[node] <= self._patience))

    def _search(
        self, panel: Panel, slot: np.ndarray, feature: np.ndarray, total: np.ndarray
    ) -> Cuts:
        """Coarsely along every column, then along the best few, then ever closer to the best."""
        n_groups = int(np.clip(SCREENED_GROUPS // len(self._is_regressor), 4, N_GROUPS))
        cuts = self._cuts(panel, self._everywhere(slot, feature), n_groups)
        if n_groups < N_GROUPS:
            order = np.lexsort((cuts.cost, cuts.slot))
            rank = np.arange(len(order)) - cuts.slot.searchsorted(cuts.slot)
            cuts = cuts.at(np.sort(order[rank < N_FINALISTS]))
            cuts = _better(
                cuts, self._cuts(panel, self._everywhere(cuts.slot, cuts.feature), N_GROUPS)
            )
        cuts = cuts.at(np.flatnonzero(cuts.cost < np.inf))
        if not len(cuts.slot):
            return cuts
        cuts = cuts.at(first_maxima(-cuts.cost, np.unique(cuts.slot, return_counts=True)[1]))
        reach = total[cuts.slot] / N_GROUPS
        for _ in range(N_ZOOMS):
            if not len(open_ := np.flatnonzero(reach > self._fitting.row_weight / 2)):
                break
            own, half = cuts.at(open_), np.ceil(reach[open_]).astype(np.int64)
            windows = Windows(
                own.slot, own.feature, np.maximum(own.position - half, 0), own.position + half
            )
            for column, values in zip(
                cuts, _better(own, self._cuts(panel, windows, N_GROUPS)), strict=True
            ):
                column[open_] = values
            reach = reach * 2 / N_GROUPS
        return cuts

    def _everywhere(self, slot: np.ndarray, feature: np.ndarray) -> Windows:
        return Windows(slot, feature, np.zeros_like(slot), np.full(len(slot), MAX_CODED_TOTAL))

    def _cuts(self, panel: Panel, windows: Windows, n_groups: int) -> Cuts:
        size = (n_groups + 1) * (len(self._is_regressor) + 2) ** 2
        parts = [
            self._best_edges(panel, Windows(*(each[some] for each in windows)), n_groups)
            for some in slices(len(windows.slot), NUMBERS_AT_ONCE // size) or [slice(0)]
        ]
        return Cuts(*map(np.concatenate, zip(*parts, strict=True)))

    def _best_edges(self, panel: Panel, windows: Windows, n_groups: int) -> Cuts:
        moments, highest = self._workspace.moments_along(panel, windows, n_groups)
        is_filled = moments[:, :-1, 0, 0] > 0
        for at in range(1, n_groups):
            moments[:, at] += moments[:, at - 1]
        known, missing = moments[:, :-1, 0, 0], moments[:, -1, 0, 0]
        total, least = (
            known[:, -1] + missing,
            self._min_leaf * self._fitting.row_weight * (1 - 1e-9),
        )
        cost = np.full((len(total), n_groups, 2), np.inf)
        for missing_right in (0, 1):
            left = known + (0 if missing_right else missing[:, None])
            counts = is_filled & (left >= least) & (total[:, None] - left >= least)
            pair, group = np.nonzero(counts & ((missing > 0) | bool(missing_right))[:, None])
            on_left, on_right = moments[pair, group], moments[pair, -2]
            on_right -= on_left
            if missing.any():
                with_missing = on_right if missing_right else on_left
                with_missing += moments[pair, -1]
            slot = windows.slot[pair]
            cost[pair, group, missing_right] = self._costs(on_left, slot) + self._costs(
                on_right, slot
            )
        pair, best = np.arange(len(total)), cost.reshape(len(total), 2 * n_groups).argmin(axis=1)
        group, side = np.divmod(best, 2)
        return Cuts(
            cost[pair, group, side],
            windows.slot,
            windows.feature,
            highest[pair, group],
            side > 0,
            known[pair, group],
        )

    def _costs(self, moments: np.ndarray, slot: np.ndarray) -> np.ndarray:
        scatter = Scatter.of_moments(moments, self._fitting.row_weight)
        scatter.products[:, -1, -1] += self._floor[slot] * scatter.weight
        return select_terms(
            scatter, self._is_regressor, expected_error, len(self._is_regressor)
        ).cost


def _better(first: Cuts, second: Cuts) -> Cuts:
    improves = second.cost < first.cost
    return Cuts(*(np.where(improves, *pair) for pair in zip(second, first, strict=True)))
