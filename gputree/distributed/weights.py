"""Row weights on the workers: the table's own, and those that a forest draws for one tree."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gputree.distributed.worker import WorkerState
from gputree.engine.draws import DRAWS_AT_ONCE, Sampling
from gputree.ranges import offsets, slices


class OwnDraws(NamedTuple):
    """A bootstrap sample, of which a worker counts only its own rows."""

    sampling: Sampling
    row_numbers: list[range]

    @classmethod
    def of(cls, sampling: Sampling, row_numbers: list[range]) -> "OwnDraws":
        """Keep only the cumulative chances of this worker's rows.

        A stand-in row before each partition takes the draws that fall on other workers.
        """
        if sampling.chances is None:
            return cls(sampling, row_numbers)
        parts = [
            np.append(sampling.chances[own.start - 1] if own.start else 0, sampling.chances[own])
            for own in row_numbers
        ]
        first = offsets(np.array(list(map(len, parts)))).tolist()
        numbers = [range(at + 1, at + len(part)) for at, part in zip(first, parts, strict=True)]
        return cls(sampling._replace(chances=np.concatenate(parts)), numbers)

    def counts(self, seed: np.uint64) -> np.ndarray:
        start, stop = np.array([(own.start, own.stop) for own in self.row_numbers]).T
        counts, moved = np.zeros((stop - start).sum(), np.int32), offsets(stop - start) - start
        for draws in slices(self.sampling.n_draws, DRAWS_AT_ONCE):
            rows = self.sampling.rows(seed, draws)
            partition = start.searchsorted(rows, "right") - 1
            own = np.flatnonzero((partition >= 0) & (rows < stop.take(partition)))
            np.add.at(counts, rows.take(own) + moved.take(partition.take(own)), np.int32(1))
        return counts


def class_counts(worker: WorkerState, n_classes: int) -> np.ndarray:
    return np.bincount(worker.rows.targets.ravel(), minlength=n_classes)


def target_range(worker: WorkerState) -> tuple[float, float]:
    return worker.rows.targets.min(), worker.rows.targets.max()


def weight_range(worker: WorkerState) -> tuple[float, float]:
    weights = worker.rows.weights
    return (1.0, 1.0) if weights is None else (weights.min(), weights.max())


def reweigh(
    worker: WorkerState, weigh: Callable[[np.ndarray | None, np.ndarray], np.ndarray]
) -> None:
    """`weigh` takes the weights and the targets."""
    set_weights(worker, weigh(worker.rows.weights, worker.rows.targets))


def set_weights(worker: WorkerState, weights: np.ndarray | None) -> None:
    weights = None if weights is None else weights.reshape(-1, 1)
    worker.rows = worker.rows._replace(weights=weights)


def settle_weights(worker: WorkerState, are_weighted: bool) -> None:
    """Let all the workers have weights, or none of them."""
    if not are_weighted or worker.rows.weights is None:
        set_weights(worker, np.ones(len(worker.rows.table)) if are_weighted else None)
