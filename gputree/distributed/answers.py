"""What a worker answers while a tree grows. It leaves out nodes of which it has no rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gputree.backends.switch import on_host
from gputree.distributed.weights import OwnDraws
from gputree.distributed.worker import WorkerState
from gputree.engine.candidates import Candidates
from gputree.engine.problem import Problem
from gputree.engine.protocols.core import Groups, Roots
from gputree.engine.protocols.shards import SharedBins
from gputree.engine.scoring import Grid
from gputree.tree import CategoryRoutes

# Which of the nodes asked about have rows on this worker, by position, and a result for each.
Answer = tuple[np.ndarray, Any]


def sample(worker: WorkerState, share: float) -> np.ndarray:
    table = worker.rows.table
    return table[np.random.default_rng(0).integers(len(table), size=int(share * len(table)) + 1)]


def encode(worker: WorkerState, problem: Problem, chosen: SharedBins) -> np.ndarray:
    table, targets, weights = worker.rows
    if problem.n_scores:
        targets = problem.targets
    has_own = problem.weights is not None
    own = replace(problem, table=table, targets=targets, weights=weights if has_own else None)
    worker.shard = worker.backend().shard(own, chosen, worker.threads)
    return worker.shard.only_value


def keep_draws(worker: WorkerState, draws: OwnDraws) -> None:
    worker.kept["draws"] = draws


def start(worker: WorkerState, roots: Roots, is_drawn: bool) -> int:
    if is_drawn:
        roots = roots._replace(weights=worker.kept["draws"].counts(roots.seeds[0])[None])
    worker.tree_targets = worker.rows.targets
    if roots.targets is not None:  # the number of a column of scores
        roots = worker.scores.roots(roots.targets, roots.seeds)
        worker.tree_targets = on_host(roots.targets)  # live bins are searched there
    own = roots.weights
    worker.tree_weights = worker.rows.weights if own is None else np.asarray(own).T
    worker.shard.start(roots)
    return int(worker.shard.n_rows[0])


def _answer(worker: WorkerState, find: Callable[..., Any], *columns: np.ndarray) -> Answer:
    """Run `find` on just the nodes that have rows here. The first column lists the nodes."""
    own = np.flatnonzero(worker.shard.n_rows[columns[0]])
    return own, find(*(column[own] for column in columns)) if len(own) else None


def extremes(worker: WorkerState, node: np.ndarray) -> Answer:
    return _answer(worker, worker.shard.extremes, node)


def sums(worker: WorkerState, node: np.ndarray, grid: Grid | None) -> Answer:
    if grid:
        worker.shard.use_grid(grid)
    return _answer(worker, worker.shard.sums, node)


def histogram(
    worker: WorkerState, node: np.ndarray, summed: np.ndarray, draw: range, dtype: type
) -> Answer:
    def find(summed: np.ndarray, node: np.ndarray) -> np.ndarray:
        return worker.shard.histogram(node, summed, draw).astype(dtype, copy=False)

    return _answer(worker, find, summed, node)


def group_sums(worker: WorkerState, node: np.ndarray, feature: np.ndarray) -> Groups | None:
    own, found = _answer(worker, worker.shard.group_sums, node, feature)
    return found and found._replace(pair=own.take(found.pair))


def value_ranges(worker: WorkerState, node: np.ndarray, feature: np.ndarray) -> Answer:
    return _answer(worker, worker.shard.value_ranges, node, feature)


def side_sums(
    worker: WorkerState, node: np.ndarray, feature: np.ndarray, pivot: np.ndarray
) -> Answer:
    return _answer(worker, worker.shard.side_sums, node, feature, pivot)


def rows_in_bins(worker: WorkerState, *bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    own, found = _answer(worker, worker.shard.rows_in_bins, *bins)
    rows, n_rows = np.empty(0, np.intp), np.zeros(len(bins[0]), np.intp)
    if found:
        rows, n_rows[own] = found
    return rows, n_rows


def partition(
    worker: WorkerState, splits: Candidates, routes: CategoryRoutes, needs_grid: bool
) -> tuple[Any, ...]:
    """Split this worker's rows, and save a message by answering the next question too.

    That answer is the children's `extremes` if they need a grid, and otherwise their `sums`.
    """
    high, has_missing = worker.shard.partition(splits, routes)
    node = np.arange(2 * len(high))
    measured = extremes(worker, node) if needs_grid else sums(worker, node, None)
    return worker.shard.n_rows, high, has_missing, measured
