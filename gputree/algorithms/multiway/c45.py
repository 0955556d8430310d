"""C4.5 release 8, as Weka's J48 grows it. Weights count as rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree.algorithms.multiway.information import entropy, information_gain
from gputree.algorithms.multiway.policy import MultiwayPolicy, first_best
from gputree.algorithms.multiway.tables import Splits, Tables, contingency_tables
from gputree.engine.problem import Problem
from gputree.engine.protocols.core import Level
from gputree.engine.protocols.multiway import BestCuts, CutRules, MultiwayWorkspace
from gputree.engine.scoring import NodeTable
from gputree.tree import LEAF, NO_CHILD, CategoryRoutes
from gputree.tree.multiway import MultiwayTree

TOLERANCE = 1e-6  # within which J48 takes weights, gains and ratios to be equal
BELOW_AVERAGE = 1e-3  # a gain this far below the average still passes
SIDE_SHARE, MAX_SIDE = 0.1, 25  # each side needs a tenth of the weight per class, at most 25
MANY_LEVELS = 0.3  # a feature with this many levels per training row is left out of the average
LN2 = np.log(2)


class Merits(NamedTuple):
    """Shaped (nodes, features), in bits per unit of the node's weight."""

    is_valid: np.ndarray
    gain: np.ndarray
    split_information: np.ndarray


class C45Policy(MultiwayPolicy):
    def __init__(
        self,
        workspace: MultiwayWorkspace[Level],
        problem: Problem,
        shares_rows: bool,
        min_leaf_weight: float,
        levels_present: np.ndarray,
    ) -> None:
        super().__init__(workspace, problem, shares_rows)
        self._min_leaf_weight, self._levels_present = min_leaf_weight, levels_present
        self._ordered = np.flatnonzero(self._n_levels == 0)

    def open_level(self, level: Level) -> None:
        super().open_level(level)
        if not level.depth:
            by_class = self._table.statistics[0]
            self._side_share = SIDE_SHARE / np.count_nonzero(by_class)
            has_few = self._levels_present < MANY_LEVELS * by_class.sum() - TOLERANCE
            self._is_averaged = has_few | (self._n_levels == 0)
            self._is_averaged |= not self._is_averaged.any()

    def choose(self, level: Level, table: NodeTable, nodes: np.ndarray) -> list[Splits]:
        by_class = table.statistics[nodes]
        weight = by_class.sum(axis=1, dtype=np.float64)
        may_split = weight >= 2 * self._min_leaf_weight - TOLERANCE
        may_split &= weight - by_class.max(axis=1) >= TOLERANCE
        nodes, weight = nodes[may_split], weight[may_split]
        if not len(nodes):
            return []
        shape = (len(nodes), len(self._n_levels))
        merits = Merits(np.zeros(shape, bool), np.zeros(shape), np.zeros(shape))
        found = list(contingency_tables(self._workspace, level, table, nodes, self._n_levels))
        for tables in found:
            for column, values in zip(merits, self._of_tables(table, nodes, tables), strict=True):
                column[tables.slot, tables.feature] = values
        if len(self._ordered):
            cuts = self._workspace.best_cuts(level, nodes, self._ordered, self._rules(table, nodes))
            for column, values in zip(merits, _of_cuts(table, nodes, weight, cuts), strict=True):
                column[:, self._ordered] = values.T

        best, splits = self._best_features(merits), []
        for tables in found:
            chosen = tables.at(tables.winners(best))
            leader = np.where(self._is_missing(chosen), NO_CHILD, chosen.own_leaders())
            splits.append(chosen.splits(table, nodes, leader))
        if len(self._ordered):
            splits.append(self._cut_splits(table, nodes, best, cuts))
        return splits

    def _is_missing(self, tables: Tables) -> np.ndarray:
        return tables.group == self._n_levels.take(tables.feature)

    def _of_tables(self, table: NodeTable, nodes: np.ndarray, tables: Tables) -> Merits:
        by_class, is_known = tables.weights(table, nodes), ~self._is_missing(tables)
        by_group = by_class.sum(axis=0)
        is_heavy = is_known & (by_group >= self._min_leaf_weight - TOLERANCE)
        unit = by_group.sum(axis=0) * LN2
        gain = information_gain(by_class * is_known)
        gain *= gain >= TOLERANCE * LN2
        return Merits(is_heavy.sum(axis=0) >= 2, gain / unit, entropy(by_group) / unit)

    def _rules(self, table: NodeTable, nodes: np.ndarray) -> CutRules:
        unit = np.ldexp(1.0, table.grid.weight_shift.take(nodes))
        return CutRules(
            side_share=np.full(len(nodes), self._side_share),
            weight_slack=TOLERANCE * unit,
            most=(MAX_SIDE - TOLERANCE) * unit,
            least=(self._min_leaf_weight - TOLERANCE) * unit,
            gain_slack=TOLERANCE * LN2 * table.weight.take(nodes),
        )

    def _best_features(self, merits: Merits) -> np.ndarray:
        """Choose by gain ratio, among the features whose gain is at least about the average."""
        is_valid, gain, split_information = merits
        is_averaged = is_valid & self._is_averaged
        # With nothing to average this is NaN, and no feature passes.
        average = (gain * is_averaged).sum(axis=1) / is_averaged.sum(axis=1)
        passes = is_valid & (gain >= average[:, None] - BELOW_AVERAGE) & (split_information > 0)
        ratio = np.where(passes, gain / split_information, 0)
        return np.where(ratio.max(axis=1) > TOLERANCE, first_best(ratio, TOLERANCE), LEAF)

    def _cut_splits(
        self, table: NodeTable, nodes: np.ndarray, best: np.ndarray, cuts: BestCuts
    ) -> Splits:
        slot = np.flatnonzero(np.isin(best, self._ordered))
        own = BestCuts(*(each[self._ordered.searchsorted(best[slot]), slot] for each in cuts))
        return Splits(
            *(nodes[slot], best[slot], own.low, own.high),
            shared_rows=table.count[nodes[slot]] - own.known_rows,
            n_children=np.full(len(slot), 2),
            child_rows=np.column_stack([own.left_rows, own.known_rows - own.left_rows]).ravel(),
            child_weight=np.column_stack(
                [own.left_weight, own.known_weight - own.left_weight]
            ).ravel(),
            routes=CategoryRoutes(),
        )


def _of_cuts(table: NodeTable, nodes: np.ndarray, weight: np.ndarray, cuts: BestCuts) -> Merits:
    """Return the merits of cuts, less C4.5's charge of log2(n) bits for choosing among n."""
    on_grid, known = table.weight.take(nodes), cuts.known_weight
    gain = cuts.gain / on_grid / LN2 - np.log2(np.maximum(cuts.n_cuts, 1)) / weight
    parts = np.stack([cuts.left_weight, known - cuts.left_weight, on_grid - known]) / on_grid
    return Merits((cuts.n_cuts > 0) & (gain >= TOLERANCE), gain, entropy(parts) / LN2)


def cut_at_training_values(
    tree: MultiwayTree, table: np.ndarray, ranked: dict[int, np.ndarray]
) -> MultiwayTree:
    """Move each threshold down to the nearest value in the training table, as C4.5 does.

    The cells of a `ranked` column are indices into its array of integers.
    """
    low, high = tree.low.copy(), tree.high.copy()
    is_cut = ~tree.is_leaf & ~tree.is_categorical
    for feature in np.unique(tree.feature[is_cut]).tolist():
        tests = np.flatnonzero(is_cut & (tree.feature == feature))
        values, middle = np.sort(table[:, feature]).astype(np.float64), tree.threshold[tests]
        if feature in ranked:
            lower, upper = (ranked[feature][each[tests].astype(np.intp)] for each in (low, high))
            half_gap = ((upper - lower).view("u8") >> 1).view(lower.dtype)  # the gap may wrap round
            middle = ranked[feature].searchsorted(lower + half_gap, "right") - 1
        else:
            # A midpoint that should equal a training value often falls just below it by rounding.
            reach = np.minimum(TOLERANCE, high[tests] * TOLERANCE - low[tests] * TOLERANCE)
            middle = np.where(middle + reach < high[tests], middle + reach, middle)
        above = values.searchsorted(middle, "right")
        low[tests], high[tests] = values[above - 1] + 0, values[above] + 0
    return replace(tree, low=low, high=high, cuts_at_low=True, shares_missing=True)
