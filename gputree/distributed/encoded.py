"""A problem that is binned alike on every shard."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gputree import tuning
from gputree.backends import switch
from gputree.distributed import answers
from gputree.distributed.live_bins import LiveBinSearch
from gputree.distributed.scores import ShardedScores
from gputree.distributed.table import ShardedTable
from gputree.distributed.totals import ShardTotals
from gputree.distributed.weights import OwnDraws
from gputree.distributed.worker import WorkerState
from gputree.engine.draws import Sampling
from gputree.engine.problem import Problem
from gputree.engine.protocols.boosting import ScoredRows, Scores
from gputree.engine.protocols.core import Roots
from gputree.engine.protocols.shards import CoordinatingWorkspace, Coordinator
from gputree.tree import Tree

SAMPLE_ROWS = 8192  # from which the bins are chosen


class ShardedEncoded:
    bins = None

    def __init__(self, problem: Problem) -> None:
        self._table = table = problem.table
        self._sizes, self._sampling = tuning.current(tuning.NUMPY), None
        # Every node gets a histogram, and a tree has the workers to itself.
        self.tuning = replace(self._sizes, small_node_rows=0, forest_rows=1)
        sample = np.concatenate(table.ask(answers.sample, min(SAMPLE_ROWS / table.shape[0], 1)))
        self._rowless = rowless = replace(
            problem,
            table=sample[:0].copy(),
            targets=np.empty((0, problem.criterion.n_outputs)),
            weights=None if problem.weights is None else np.empty(0),
        )
        coordinator = switch.create_coordinator(rowless, sample)
        # NaN, from any shard that found a second value in a bin, is the maximum.
        only_value = np.max(table.ask(answers.encode, rowless, coordinator.bins), axis=0)
        table.team.ask_all(_keep_problem, rowless, coordinator)
        self._coordinator = coordinator.with_only_values(only_value)

    def workspace(self, roots: Roots | None = None) -> CoordinatingWorkspace:
        table, coordinator = self._table, self._coordinator
        search = LiveBinSearch(table.team, table.holders, coordinator, self._sizes.small_node_rows)
        totals = ShardTotals(table, self._rowless.criterion.needs_grid, search)
        return coordinator.workspace(roots or Roots.of(self._rowless.features), totals, self.tuning)

    def bootstrap(self, sampling: Sampling, seeds: np.ndarray) -> Any:
        """The workers draw their own rows when the tree starts."""
        table: ShardedTable = self._table
        if sampling is not self._sampling:
            draws = {r: (OwnDraws.of(sampling, table.row_numbers[r]),) for r in table.holders}
            table.team.ask(answers.keep_draws, draws)
            self._sampling = sampling  # type: ignore[assignment]
        return sampling

    def leaves(self, tree: Tree, rows: np.ndarray) -> np.ndarray:
        return self._table.in_order(self._table.ask(_leaves, tree))[rows]

    def scores(self, rows: ScoredRows) -> Scores:
        """A validation table is scored here, on the client."""
        if rows.table is not None:
            return self._coordinator.scores(rows)
        return ShardedScores(self._table, rows)

    def map[Item, Result](
        self,
        work: Callable[["ShardedEncoded", Item], Result],
        items: Sequence[Item],
        trees_per_item: int = 1,
    ) -> list[Result]:
        return [work(self, item) for item in items]


def _keep_problem(worker: WorkerState, rowless: Problem, coordinator: Coordinator) -> None:
    """A worker with no rows of its own can still search bins and finish subtrees."""
    worker.problem, worker.coordinator = rowless, coordinator


def _leaves(worker: WorkerState, tree: Tree) -> np.ndarray:
    return worker.backend().predict(tree, worker.rows.table, None)
