"""Boosting on shards. Each worker keeps its own rows' scores, and only sums come back."""

from typing import Any

import numpy as np

from gputree.distributed.table import ShardedTable
from gputree.distributed.worker import WorkerState
from gputree.engine.losses import Loss
from gputree.engine.protocols.boosting import ScoredRows
from gputree.engine.protocols.core import Roots
from gputree.tree import Tree

type Call = tuple[str, tuple[object, ...]]  # a method of `Scores`, and its arguments


class ShardedScores:
    """The `Scores` of a sharded table. A call with no answer waits to go with the next message."""

    def __init__(self, table: ShardedTable, rows: ScoredRows) -> None:
        self._table, self._waiting = table, list[Call]()

        def part(rank: int) -> ScoredRows:
            held_out = None if rows.held_out is None else table.own_part(rank, rows.held_out)
            start = rows.start if len(rows.start) == 1 else table.own_part(rank, rows.start)
            return rows._replace(held_out=held_out, start=start)

        table.team.ask(_keep_scores, {rank: (part(rank),) for rank in table.holders})

    def _ask(self, method: str, *arguments: object) -> list[Any]:
        calls, self._waiting = [*self._waiting, (method, arguments)], []
        return self._table.ask(_run, calls)

    def draw_bag(self, seed: int, share: float) -> np.ndarray:
        return np.sum(self._ask("draw_bag", seed, share), axis=0)

    def update_gradients(self, loss: Loss, scale: float) -> tuple[np.ndarray, float]:
        sums, highest = zip(*self._ask("update_gradients", loss, scale), strict=True)
        return np.sum(sums, axis=0), max(highest)

    def roots(self, column: int, seed: np.ndarray) -> Roots:
        """Its `targets` are the column's number. No waiting call changes a gradient or the bag."""
        return Roots(seed, targets=column)

    def find_leaves(self, tree: Tree, leaf_of_node: np.ndarray | None) -> None:
        self._waiting.append(("find_leaves", (tree, None)))

    def leaf_sums(
        self, column: int, loss: Loss, centre: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        return np.sum(self._ask("leaf_sums", column, loss, centre, scale), axis=0)

    def add(self, column: int, steps: np.ndarray) -> None:
        self._waiting.append(("add", (column, steps)))

    def leaf_quantiles(self, share: float, n_nodes: int) -> np.ndarray:
        raise TypeError("The quantiles of shards do not add up to that of the table.")

    def error_quantile(self, share: float) -> float:
        return self.leaf_quantiles(share, 1).item()


def _keep_scores(worker: WorkerState, rows: ScoredRows) -> None:
    ranges = worker.row_numbers
    numbers = np.concatenate([np.arange(own.start, own.stop, dtype=np.int32) for own in ranges])
    _, targets, weights = worker.rows
    own = rows._replace(n_rows=len(numbers), targets=targets, weights=weights, row_numbers=numbers)
    worker.scores = worker.shard.scores(own)


def _run(worker: WorkerState, calls: list[Call]) -> Any:
    """Returns the last call's answer."""
    return [getattr(worker.scores, method)(*arguments) for method, arguments in calls][-1]
