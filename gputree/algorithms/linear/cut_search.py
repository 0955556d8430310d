"""Searching a sample of each node for the cut whose two sides linear models fit best."""

from typing import NamedTuple

import numpy as np

from gputree.algorithms.linear.column_roles import ColumnRoles
from gputree.algorithms.linear.expected_error import best_fits
from gputree.algorithms.linear.least_squares import Scatter
from gputree.algorithms.linear.sampling import RegressionSetup
from gputree.algorithms.linear.screening import OWN_TREND, trend_scores
from gputree.engine.protocols.core import Level
from gputree.engine.protocols.linear import (
    CODE_STEPS,
    MAX_CODED_TOTAL,
    CutWindows,
    LinearWorkspace,
    QuantizedRows,
    codes_of,
)
from gputree.ranges import first_maxima, slices

N_FINALISTS, N_GROUPS = 4, 8
LEAST_VARIANCE = (CODE_STEPS * 2.0**-14) ** 2  # of a target's codes; less could be mere rounding
NUMBERS_AT_ONCE = 1 << 19


class Cuts(NamedTuple):
    """The best cut found so far for each of some pairs of a slot and a feature."""

    cost: np.ndarray  # infinite for none
    slot: np.ndarray
    feature: np.ndarray
    pivot: np.ndarray
    missing_right: np.ndarray
    position: np.ndarray  # the weight on the left, not counting missing values

    def at(self, index: np.ndarray) -> "Cuts":
        return Cuts(*(each[index] for each in self))

    def put(self, index: np.ndarray, others: "Cuts") -> None:
        for own, values in zip(self, others, strict=True):
            own[index] = values


class CutSearch:
    def __init__(
        self,
        workspace: LinearWorkspace[Level],
        quantized: QuantizedRows,
        setup: RegressionSetup,
        roles: ColumnRoles,
        min_leaf: float,
        chance_shares: np.ndarray,
    ) -> None:
        """`chance_shares` is `roles.chance_shares` for each slot and column."""
        self._workspace, self.quantized, self._setup = workspace, quantized, setup
        self._roles, self._is_regressor, self._min_leaf = roles, roles.is_regressor, min_leaf
        self._rounding, slots = quantized.rounding, np.arange(len(quantized.n_rows))
        self._zero = codes_of(np.zeros(1), quantized.lowest, quantized.scale)
        moments = workspace.moments(quantized, slots, None)
        self.coded_weight, self.scatter = moments[:, 0, 0], self._scatter(moments, slots)
        self.unsplit = best_fits(self.scatter, roles.is_regressor)
        self._chance = chance_shares

    def coarse_cuts(self, is_wanted: np.ndarray) -> Cuts:
        """Try a few cuts along the most promising columns; return each wanted slot's best."""
        quantized, plan = self.quantized, self._setup.plan
        varies = (quantized.lowest < quantized.highest) | quantized.has_missing
        is_tried = varies[:, :-1] & ~self._roles.is_effect & is_wanted[:, None]
        if self._roles.n_splittable > N_FINALISTS:
            score = trend_scores(
                self._workspace,
                quantized,
                self.scatter,
                self.unsplit,
                plan.fill,
                self._is_regressor,
            )
            score -= OWN_TREND * self._chance * self.scatter.weight[:, None]
            order = np.where(is_tried, -score, np.inf).argsort(axis=1, kind="stable")
            np.put_along_axis(is_tried, order[:, N_FINALISTS:], False, axis=1)
        slot, column = np.nonzero(is_tried)
        everywhere = np.zeros_like(slot), np.full(len(slot), MAX_CODED_TOTAL)
        cuts = self._cuts(CutWindows(slot, plan.columns[column], *everywhere), N_GROUPS)
        cuts = cuts.at(np.flatnonzero(cuts.cost < np.inf))
        if not len(cuts.slot):
            return cuts
        return cuts.at(first_maxima(-cuts.cost, np.unique(cuts.slot, return_counts=True)[1]))

    def refine(self, cuts: Cuts, is_wanted: np.ndarray, n_groups: int) -> None:
        """Improve the wanted cuts in place, in ever narrower windows down to single rows."""
        reach = self.coded_weight[cuts.slot] / N_GROUPS * is_wanted
        while len(open_ := np.flatnonzero(reach > self._setup.row_weight / 2)):
            own, half = cuts.at(open_), np.ceil(reach[open_]).astype(np.int64)
            near = np.maximum(own.position - half, 0), own.position + half
            found = self._cuts(CutWindows(own.slot, own.feature, *near), n_groups)
            better = np.flatnonzero(found.cost < own.cost)
            cuts.put(open_[better], found.at(better))
            reach *= 2 / n_groups

    def _cuts(self, windows: CutWindows, n_groups: int) -> Cuts:
        size = (n_groups + 1) * (len(self._is_regressor) + 2) ** 2
        parts = [
            self._best_edges(CutWindows(*(each[some] for each in windows)), n_groups)
            for some in slices(len(windows.slot), NUMBERS_AT_ONCE // size) or [slice(0)]
        ]
        return Cuts(*map(np.concatenate, zip(*parts, strict=True)))

    def _best_edges(self, windows: CutWindows, n_groups: int) -> Cuts:
        """Return each window's best cut between two groups, with missing values on either side."""
        moments, highest = self._workspace.moments_along(self.quantized, windows, n_groups)
        is_filled = moments[:, :-1, 0, 0] > 0
        for at in range(1, n_groups):
            moments[:, at] += moments[:, at - 1]
        known, missing = moments[:, :-1, 0, 0], moments[:, -1, 0, 0]
        total = known[:, -1] + missing
        least = self._min_leaf * self._setup.row_weight * (1 - 1e-9)
        cost = np.full((len(total), n_groups, 2), np.inf)
        for missing_right in (0, 1):
            left = known + (0 if missing_right else missing[:, None])
            counts = is_filled & (left >= least) & (total[:, None] - left >= least)
            pair, group = np.nonzero(counts & ((missing > 0) | bool(missing_right))[:, None])
            if not len(pair):
                continue
            sides = moments[pair, np.stack([group, np.full_like(group, n_groups - 1)])]
            sides[1] -= sides[0]
            if missing.any():
                sides[missing_right] += moments[pair, -1]
            slots = np.tile(windows.slot[pair], 2)
            scatter = self._scatter(sides.reshape(-1, *sides.shape[2:]), slots)
            fits = best_fits(scatter, self._is_regressor)
            cost[pair, group, missing_right] = fits.cost.reshape(2, -1).sum(axis=0)
        pair, best = np.arange(len(total)), cost.reshape(len(total), 2 * n_groups).argmin(axis=1)
        group, side = np.divmod(best, 2)
        where = windows.slot, windows.feature, highest[pair, group]
        column = self._setup.plan.columns.searchsorted(windows.feature)
        charge = self._chance[windows.slot, column] * self.unsplit.cost[windows.slot]
        return Cuts(cost[pair, group, side] + charge, *where, side > 0, known[pair, group])

    def _scatter(self, moments: np.ndarray, slots: np.ndarray) -> Scatter:
        scatter = Scatter.of_moments(moments, self._setup.row_weight, self._rounding[slots])
        scatter.products[:, -1, -1] += LEAST_VARIANCE * scatter.weight
        return self._roles.guarded(scatter, self._zero[slots])
