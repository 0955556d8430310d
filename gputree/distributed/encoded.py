"""A problem that is binned alike on every shard."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gputree import tuning
from gputree.backends import switch
from gputree.backends.numpy.encode import SAMPLE_ROWS, Bins, choose_bins
from gputree.backends.numpy.state import Training
from gputree.distributed import answers
from gputree.distributed.member import Holding
from gputree.distributed.table import ShardedTable
from gputree.distributed.weights import OwnDraws
from gputree.distributed.workspace import ShardedWorkspace
from gputree.engine.draws import Sampling
from gputree.engine.host_table import Table
from gputree.engine.problem import Problem
from gputree.engine.protocols.core import N_BINS, Roots
from gputree.threads import Threads
from gputree.tree import Tree


class ShardedEncoded:
    bins = None

    def __init__(self, problem: Problem) -> None:
        self._table = table = problem.table
        self._sizes, self._sampling = tuning.current(tuning.NUMPY), None
        # Every node gets a histogram, and a tree has the workers to itself.
        self.tuning = replace(self._sizes, small_node_rows=0, forest_rows=1)
        share = min(SAMPLE_ROWS * math.isqrt(N_BINS) / table.shape[0], 1)
        sample = np.concatenate(table.ask(answers.sample, share))
        chosen = choose_bins(Table(sample), self.tuning.max_bins)
        rowless = replace(
            problem,
            table=sample[:0].copy(),
            targets=np.empty((0, problem.criterion.n_outputs)),
            weights=None if problem.weights is None else np.empty(0),
        )
        # NaN, from any shard that found a second value in a bin, is the maximum.
        only_value = np.max(table.ask(answers.encode, rowless, chosen), axis=0)
        table.team.ask_all(_keep_problem, rowless, chosen)
        self._training = _training(rowless, replace(chosen, only_value=only_value), self.tuning)

    def workspace(self, roots: Roots | None = None) -> ShardedWorkspace:
        roots = roots or Roots.of(self._training.features)
        return ShardedWorkspace(self._training, roots, self._table, self._sizes.small_node_rows)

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

    def map[Item, Result](
        self,
        work: Callable[["ShardedEncoded", Item], Result],
        items: Sequence[Item],
        trees_per_item: int = 1,
    ) -> list[Result]:
        return [work(self, item) for item in items]


def _training(rowless: Problem, bins: Bins, sizes: tuning.Tuning) -> Training:
    return Training.of(rowless, Table(rowless.table), bins, sizes, Threads())


def _keep_problem(holding: Holding, rowless: Problem, bins: Bins) -> None:
    """A worker with no rows of its own can still search bins and finish subtrees."""
    holding.kept["problem"] = rowless
    holding.kept["rowless"] = _training(rowless, bins, tuning.current(tuning.NUMPY))


def _leaves(holding: Holding, tree: Tree) -> np.ndarray:
    backend = switch.create_backend(holding.settings.backend, holding.threads.count)
    return backend.predict(tree, holding.rows.table, None)
