"""Ranking the distinct values of a date column across workers.

No process holds them all: each worker keeps one stretch, a range of the sorted values.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from gputree.distributed.columns import distinct_values
from gputree.distributed.team import Team
from gputree.distributed.worker import WorkerState
from gputree.ranges import offsets
from gputree.schema import RankedColumn, Schema
from gputree.tree import Tree


class Ranks:
    def __init__(self, team: Team, schema: Schema) -> None:
        """Leaves each worker its own distinct values and their ranks, as `kept["ranks", at]`."""
        self._team, self._schema, everyone = team, schema, range(len(team))
        self._first_rank: dict[int, np.ndarray] = {}
        self.max_distinct = 0
        for at, column in enumerate(schema.columns):
            if not isinstance(column, RankedColumn):
                continue
            sample = column.cuts
            edges = sample[np.arange(1, len(team) * bool(len(sample))) * len(sample) // len(team)]
            packing, unpacking = (
                dict.fromkeys(everyone, (at, edges)),
                dict.fromkeys(everyone, (at,)),
            )
            counts = np.array(team.exchange(_send_values, packing, _keep_stretch, unpacking))
            self._first_rank[at], self.max_distinct = (
                offsets(counts),
                max(self.max_distinct, counts.sum()),
            )
            packing = {worker: (at, first) for worker, first in enumerate(offsets(counts))}
            team.exchange(_send_ranks, packing, _keep_ranks, unpacking)

    def schema_with_all_values(self) -> Schema:
        """The schema that one process would have learnt, with every worker's stretch in it."""
        columns = list(self._schema.columns)
        for at, column in enumerate(columns):
            if isinstance(column, RankedColumn):
                values = np.concatenate(self._team.ask_all(_stretch, at))
                columns[at] = column.with_training_values(values)
        return replace(self._schema, columns=tuple(columns))

    def finish_all(self, trees: list[Tree]) -> tuple[Schema, list[Tree]]:
        """As `Schema.finish_all`, having fetched only the values beside the trees' cuts."""
        columns = list(self._schema.columns)
        cuts = [(feature, low.copy(), high.copy()) for feature, low, high in map(Tree.cuts, trees)]
        for at, first_rank in self._first_rank.items():
            tests = [
                np.flatnonzero((feature == at) & np.isfinite(high)) for feature, _, high in cuts
            ]
            beside = [
                (np.floor(low[own]), np.ceil(high[own]))
                for (_, low, high), own in zip(cuts, tests, strict=True)
            ]
            used = np.unique(np.concatenate([[], *map(np.ravel, beside)])).astype(np.intp)
            for (_, low, high), own, ranks in zip(cuts, tests, beside, strict=True):
                low[own], high[own] = used.searchsorted(ranks)
            wanted = {worker: (at, used - first) for worker, first in enumerate(first_rank)}
            column = columns[at]
            assert isinstance(column, RankedColumn)
            columns[at] = column.with_training_values(
                np.concatenate(self._team.ask(_values_at, wanted))
            )
        trees = [tree.with_cuts(*own[1:]) for tree, own in zip(trees, cuts, strict=True)]
        return replace(self._schema, columns=tuple(columns)).finish_all(trees)


def _send_values(worker: WorkerState, at: int, edges: np.ndarray) -> dict[int, Any]:
    found = [distinct_values(partition, at, edges.dtype)[0] for partition in worker.partitions]
    values = worker.kept["values", at] = np.unique(np.concatenate([edges[:0], *found]))
    return dict(enumerate(np.split(values, values.searchsorted(edges))))


def _keep_stretch(worker: WorkerState, parcels: dict[int, np.ndarray], at: int) -> int:
    none = worker.kept["values", at][:0]
    stretch = worker.kept["stretch", at] = np.unique(np.concatenate([none, *parcels.values()]))
    worker.kept["asked"] = parcels
    return len(stretch)


def _send_ranks(worker: WorkerState, at: int, first_rank: int) -> dict[int, Any]:
    stretch, asked = worker.kept["stretch", at], worker.kept.pop("asked")
    return {sender: first_rank + stretch.searchsorted(own) for sender, own in asked.items()}


def _keep_ranks(worker: WorkerState, parcels: dict[int, np.ndarray], at: int) -> None:
    values = worker.kept.pop(("values", at))
    worker.kept["ranks", at] = values, np.concatenate(list(parcels.values()))


def _stretch(worker: WorkerState, at: int) -> np.ndarray:
    return worker.kept["stretch", at]


def _values_at(worker: WorkerState, at: int, places: np.ndarray) -> np.ndarray:
    stretch = worker.kept["stretch", at]
    return stretch[places[(places >= 0) & (places < len(stretch))]]
