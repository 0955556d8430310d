"""ID3 (Quinlan 1986): a branch for each value of the feature that gains the most information."""

import numpy as np

from gputree.algorithms.multiway.information import entropy, information_gain
from gputree.algorithms.multiway.policy import MultiwayPolicy, first_best
from gputree.algorithms.multiway.tables import Splits, contingency_tables
from gputree.engine.protocols.core import Level
from gputree.engine.scoring import NodeTable
from gputree.tree import LEAF

ROUNDING = 1e-12  # of a gain, per row; with weights, as a share of the node's entropy


class Id3Policy(MultiwayPolicy):
    def choose(self, level: Level, table: NodeTable, nodes: np.ndarray) -> list[Splits]:
        found = list(contingency_tables(self._workspace, level, table, nodes, self._n_levels))
        gain = np.zeros((len(nodes), len(self._n_levels)))
        for tables in found:
            by_class = tables.sums[: table.criterion.n_classes]
            gain[tables.slot, tables.feature] = information_gain(by_class)
        scale = table.weight.take(nodes)
        if table.criterion.weighted:  # one heavy row must not hide the others
            scale = entropy(table.sums[nodes, : table.criterion.n_classes].T)
        tolerance = ROUNDING * scale
        best = np.where(gain.max(axis=1) > 2 * tolerance, first_best(gain, tolerance), LEAF)
        chosen = [tables.at(tables.winners(best)) for tables in found]
        return [tables.splits(table, nodes, tables.own_leaders()) for tables in chosen]
