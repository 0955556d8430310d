"""What ID3, C4.5 and CHAID share: growing from splits that the host chooses."""

from abc import ABC, abstractmethod
from functools import partial

import numpy as np

from gputree.algorithms.multiway.nodes import Nodes
from gputree.algorithms.multiway.tables import Splits, table_sizes
from gputree.engine.elementwise import real
from gputree.engine.grower import NextLevel
from gputree.engine.problem import Problem
from gputree.engine.protocols.core import Level
from gputree.engine.protocols.multiway import ChildPlan, MultiwayWorkspace
from gputree.engine.scoring import NodeTable
from gputree.ranges import group_ranges, offsets
from gputree.tree import LEAF, NO_CHILD, CategoryRoutes

BUDGET_PER_SHARED_ROW = 1024  # a row takes 24 bytes in each of the levels that wait above it
BUDGET_PER_SUM = 128


class MultiwayPolicy(ABC):
    def __init__(
        self, workspace: MultiwayWorkspace[Level], problem: Problem, shares_rows: bool = False
    ) -> None:
        self._workspace, self._problem, self._shares_rows = workspace, problem, shares_rows
        self._n_levels, self._n_nodes = problem.features.n_levels, 0
        self._parents = np.array([NO_CHILD])  # of the level that comes next
        self.draws = [range(len(self._n_levels))]
        self._levels: list[Nodes] = []

    @abstractmethod
    def choose(self, level: Level, table: NodeTable, nodes: np.ndarray) -> list[Splits]:
        """Return the splits to make among these open nodes."""

    def open_level(self, level: Level) -> None:
        self._table, self._splits = self._workspace.describe(level), list[Splits]()

    def propose(self, level: Level, draw: range) -> None:
        table, nodes = self._table, np.flatnonzero(self._table.is_open)
        at_once = self._workspace.tuning.memory_budget // BUDGET_PER_SUM
        sizes = table_sizes(self._n_levels, table.count[nodes]) * table.criterion.n_channels
        for chunk in group_ranges(sizes, at_once):
            self._splits += self.choose(level, table, nodes[chunk])

    def close_level(self, level: Level) -> list[NextLevel]:
        table, first = self._table, self._n_nodes
        size, self._n_nodes = len(table.count), first + len(table.count)
        nodes = Nodes(
            self._parents,
            np.full(size, LEAF, np.int32),
            np.zeros(size),
            np.zeros(size),
            table.count.astype(np.int32),
            table.statistics,
            CategoryRoutes(),
        )
        if not any(len(each.node) for each in self._splits):
            self._levels.append(nodes)
            return []
        splits = Splits.join(self._splits)
        nodes.feature[splits.node] = splits.feature
        nodes.low[splits.node], nodes.high[splits.node] = splits.low, splits.high
        self._levels.append(
            nodes._replace(routes=splits.routes.renumbered(np.arange(size) + first))
        )
        return [partial(self._descend, level, each, first) for each in self._child_plans(splits)]

    def _child_plans(self, splits: Splits) -> list[ChildPlan]:
        """Divide the children among as many levels as the memory budget needs.

        A row with a missing value is copied to every child, so such rows multiply with depth.
        """
        n_children, first_child = splits.n_children, offsets(splits.n_children)
        split = np.arange(len(n_children)).repeat(n_children)
        n_rows, share = splits.child_rows + splits.shared_rows.take(split), None
        parts = [slice(0, len(split))]
        if self._shares_rows:
            known_weight = np.add.reduceat(splits.child_weight, first_child)
            share = real(splits.child_weight) / real(known_weight).take(split)
            budget = self._workspace.tuning.memory_budget // BUDGET_PER_SHARED_ROW
            parts = group_ranges(n_rows, budget)

        def plan(part: slice) -> ChildPlan:
            own = slice(split[part.start], split[part.stop - 1] + 1)
            return ChildPlan(
                *(splits.node[own], splits.feature[own], splits.low[own]),
                *(first_child[own] - part.start, n_children[own], splits.routes),
                splits.node.take(split[part]),
                n_rows[part],
                None if share is None else share[part],
            )

        return [plan(part) for part in parts]

    def _descend(self, level: Level, plan: ChildPlan, first_parent: int) -> Level:
        self._parents = plan.parent + first_parent
        return self._workspace.descend(level, plan)

    def nodes(self) -> Nodes:
        """Return all the nodes, in the order in which they were grown."""
        return Nodes.join(self._levels)


def first_best(score: np.ndarray, tolerance: np.ndarray | float) -> np.ndarray:
    """For each row of (nodes, features), the first feature that is tied with the highest."""
    return (score >= (score.max(axis=1) - tolerance)[:, None]).argmax(axis=1)
