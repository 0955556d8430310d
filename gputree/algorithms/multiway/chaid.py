"""CHAID (Kass 1980): merge each feature's categories, and split on the most significant."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gputree.algorithms.multiway.association import Association, ChiSquare, Outcome, Variance
from gputree.algorithms.multiway.merging import Merger, Pools
from gputree.algorithms.multiway.policy import MultiwayPolicy, first_best
from gputree.algorithms.multiway.significance import log_group_counts, log_groupings
from gputree.algorithms.multiway.tables import MAX_DENSE_GROUPS, Splits, Tables, contingency_tables
from gputree.engine.problem import Problem
from gputree.engine.protocols.core import Level
from gputree.engine.protocols.multiway import MultiwayWorkspace
from gputree.engine.scoring import NodeTable
from gputree.ranges import slices
from gputree.tree import LEAF
from gputree.tree.parts import Significance

ROUNDING = 1e-10  # logarithms of p that are this close, relative to their size, are tied
SUMS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class ChaidRules:
    alpha_merge: float
    alpha_split: float
    bonferroni: bool
    exhaustive: bool
    is_strict: bool = False  # correct p for more choices than Kass does, and for small groups
    design_effect: float | None = None  # rows per effective row, unless weights are frequencies
    min_leaf_weight: float | None = None  # in place of the problem's limit in rows


class Grouping(NamedTuple):
    tables: Tables
    leader: np.ndarray  # (width, pairs)
    outcome: np.ndarray  # the fields of an Outcome, by pair; `log_p` is infinite for no split


class ChaidPolicy(MultiwayPolicy):
    def __init__(
        self,
        workspace: MultiwayWorkspace[Level],
        problem: Problem,
        rules: ChaidRules,
        is_ordinal: np.ndarray,
    ) -> None:
        super().__init__(workspace, problem)
        self._rules, self._is_ordinal, n_classes = rules, is_ordinal, problem.criterion.n_classes
        self._association: Association = ChiSquare(n_classes) if n_classes else Variance()
        self._outcomes: list[np.ndarray] = []

    def open_level(self, level: Level) -> None:
        super().open_level(level)
        self._outcomes.append(np.full((len(Outcome._fields), len(self._table.count)), np.nan))

    def significance(self) -> Significance:
        """Return each node's test, in the order of `nodes()`."""
        return Significance(*np.concatenate(self._outcomes, axis=1))

    def choose(self, level: Level, table: NodeTable, nodes: np.ndarray) -> list[Splits]:
        found, n_candidates = [], np.zeros(len(nodes))
        for tables in contingency_tables(self._workspace, level, table, nodes, self._n_levels):
            can_split = np.count_nonzero(tables.rows, axis=0) > 1
            n_candidates += np.bincount(tables.slot, can_split, len(nodes))
            for is_ordinal in (False, True):
                pairs = np.flatnonzero(can_split & (self._is_ordinal[tables.feature] == is_ordinal))
                for some in slices(len(pairs), SUMS_AT_ONCE // len(tables.rows)):
                    found.append(self._group(table, nodes, tables.at(pairs[some]), is_ordinal))

        outcomes = np.full((len(Outcome._fields), len(nodes), len(self._n_levels)), np.inf)
        for tables, _, outcome in found:
            outcomes[:, tables.slot, tables.feature] = outcome
        # Paying for the choice of feature once keeps a table of noise to one leaf. Paying again
        # in every node loses true splits, and lowered held-out scores.
        if self._rules.is_strict and not level.depth:
            outcomes[-1] += np.log(np.maximum(n_candidates, 1))[:, None]
        least = outcomes[-1].min(axis=1)
        best = first_best(-outcomes[-1], ROUNDING * (1 + np.abs(least)))
        tried = np.flatnonzero(least < np.inf)
        outcome = outcomes[:, tried, best[tried]]
        outcome[-1] = np.minimum(outcome[-1], 0)
        self._outcomes[-1][:, nodes[tried]] = outcome
        best[(least == np.inf) | (np.minimum(least, 0) > np.log(self._rules.alpha_split))] = LEAF

        splits = []
        for tables, leader, _ in found:
            if len(pairs := tables.winners(best)):
                splits.append(tables.at(pairs).splits(table, nodes, leader[:, pairs]))
        return splits

    def _test(self, sums: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the fields of an `Outcome`, before any Bonferroni multiplier."""
        association, design_effect = self._association, self._rules.design_effect
        outcome = np.stack(association.test(sums))
        if self._rules.is_strict:
            if design_effect is not None:  # a group counts for no more than its number of rows
                sums = sums * (np.fmin(rows / association.weight(sums), 1) / design_effect)
            outcome[-1] = association.cautious_log_p(sums)
        return outcome

    def _group(
        self, table: NodeTable, nodes: np.ndarray, tables: Tables, is_ordinal: bool
    ) -> Grouping:
        """Merge the categories of each table, and return its best grouping with its p-value."""
        rules = self._rules
        min_rows: float = self._problem.limits.min_leaf_rows
        is_missing = (tables.group == self._n_levels.take(tables.feature)) & (tables.rows > 0)
        floats = is_missing.any(axis=0)
        floating = np.where(floats, is_missing.argmax(axis=0), -1) if is_ordinal else None
        sums = self._association.sums(table, nodes, tables)
        pools, rows = None, tables.rows
        if rules.min_leaf_weight is not None:
            rows, min_rows = self._association.weight(sums), rules.min_leaf_weight
        merges_equals = rules.alpha_merge < 1 and not (is_ordinal or rules.exhaustive)
        if merges_equals and table.criterion.n_classes and len(rows) > MAX_DENSE_GROUPS:
            pools = Pools.of(sums, rows)
            sums, rows = pools.sums, pools.rows
        merger = Merger(self._association, sums, rows, floating)
        n_levels, everything = np.count_nonzero(tables.rows, axis=0), np.arange(len(floats))
        best = Grouping(tables, np.zeros(rows.shape, np.intp), np.full((4, len(floats)), np.inf))

        def has_small_group(pair: np.ndarray) -> np.ndarray:
            rows = merger.rows[pair]
            return ((rows > 0) & (rows < min_rows)).any(axis=1)

        def consider(pair: np.ndarray) -> None:
            pair = pair.compress(~has_small_group(pair) & (merger.n_groups.take(pair) > 1))
            outcome = self._test(merger.sums[:, pair].transpose(0, 2, 1), merger.rows[pair].T)
            if rules.bonferroni and len(pair):
                levels, groups = n_levels.take(pair), merger.n_groups.take(pair)
                outcome[-1] += log_groupings(levels, groups, is_ordinal, floats.take(pair))
                if rules.is_strict:
                    outcome[-1] += log_group_counts(levels, groups)
                elif rules.exhaustive:  # it also chooses among the numbers of groups
                    outcome[-1] += np.log(levels - 1)
            improves = outcome[-1] <= best.outcome[-1, pair]
            pair = pair.compress(improves)
            best.outcome[:, pair], best.leader[:, pair] = (
                outcome[:, improves],
                merger.leaders(pair).T,
            )

        def can_merge(pair: np.ndarray) -> np.ndarray:
            return pair.compress(merger.n_groups.take(pair) > 2)

        least = -np.inf if rules.exhaustive else self._association.similarity_at(rules.alpha_merge)
        pair = everything
        while len(pair := can_merge(pair)):
            if rules.exhaustive:
                consider(pair)
            group, similarity = merger.most_alike(pair)
            if len(pair := pair.compress(similarity > least)):
                merger.merge(pair, group.compress(similarity > least))
        pair = everything
        while min_rows > 1 and len(pair := can_merge(pair.compress(has_small_group(pair)))):
            merger.merge(pair, merger.smallest(pair))
        consider(everything)
        return best._replace(leader=pools.leaders(best.leader)) if pools else best
