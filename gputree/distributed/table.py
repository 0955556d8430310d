"""A table whose rows lie on the workers, coded alike on all of them."""

import os
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import dask
import numpy as np

from gputree.backends import switch
from gputree.cells import check_shape
from gputree.distributed.columns import SchemaOutline, distinct_values
from gputree.distributed.partitions import MisalignedError, paired, require_table
from gputree.distributed.ranks import Ranks
from gputree.distributed.rows import EncodedPartition, ShardRows
from gputree.distributed.team import Team
from gputree.distributed.worker import WorkerState
from gputree.ranges import offsets
from gputree.schema import CategoryColumn, RankedColumn, Schema, TableLike
from gputree.schema.exact import MAX_EXACT_FLOAT32
from gputree.type_names import ColumnLike, DaskCollection

ReadPartition = Callable[
    [TableLike, ColumnLike, ColumnLike], EncodedPartition | None
]  # None if no rows


class WorkerSummary(NamedTuple):
    """What one worker found in its partitions."""

    outline: SchemaOutline | None
    n_rows: list[int]  # of each partition
    dtypes: list[np.dtype]
    classes: list[list[np.ndarray] | None]  # of each partition that has rows
    n_outputs: int


class ShardedTable:
    def __init__(
        self,
        team: Team,
        read: ReadPartition,
        data: tuple[DaskCollection, ...],
        n_jobs: int | None,
        backend: str,
    ) -> None:
        """Read and place X, y and the weights. They can be used after `assemble`."""
        self.team = team
        require_table(data[0])
        try:
            taken = self._load(read, data, n_jobs, backend, by_counting=False)
        except MisalignedError:
            taken = self._load(read, data, n_jobs, backend, by_counting=True)
        self.summaries: list[WorkerSummary] = team.ask_all(_summarise)
        self.holders = [rank for rank, own in enumerate(self.summaries) if own.outline]
        n_rows = np.zeros(sum(map(len, taken)), np.intp)
        for own, summary in zip(taken, self.summaries, strict=True):
            n_rows[own] = summary.n_rows
        self.shape = int(n_rows.sum()), data[0].shape[1]
        check_shape(self.shape)
        first = offsets(n_rows)
        self.row_numbers = [
            [range(first[at], first[at] + n_rows[at]) for at in own if n_rows[at]] for own in taken
        ]
        outlines = [summary.outline for summary in self.summaries if summary.outline]
        self.schema = reduce(SchemaOutline.joined, outlines).schema
        self.ranks = Ranks(team, self.schema)
        dtypes = {dtype for summary in self.summaries for dtype in summary.dtypes}
        if not self.schema.is_numeric:
            dtypes.add(
                np.dtype(np.float32 if self.ranks.max_distinct <= MAX_EXACT_FLOAT32 else np.float64)
            )
        self.dtype = np.result_type(*dtypes)

    def _load(
        self,
        read: ReadPartition,
        data: tuple[DaskCollection, ...],
        n_jobs: int | None,
        backend: str,
        by_counting: bool,
    ) -> list[list[int]]:
        team, (X, y, weights) = self.team, data
        unread = paired(team.client, X, {"y": y, "sample_weight": weights}, by_counting)
        partitions = team.client.compute([dask.delayed(read)(*each) for each in unread])
        try:
            team.wait_for(partitions)
            taken = team.place(partitions)
            if backend == "auto":
                backend = os.environ.get("GPUTREE_BACKEND") or backend
            team.start([[partitions[at] for at in own] for own in taken], n_jobs, backend)
            return taken
        finally:
            for partition in partitions:  # so that each is freed once its worker has copied it
                partition.release()

    def assemble(self, class_numbers: list[list[np.ndarray]] | None) -> tuple[str, int]:
        """Join each worker's partitions into its shard, coded by the common schema.

        `class_numbers` maps each partition's own classes to those of the whole table. Returns the
        fastest backend that any worker uses, and the least free memory of a GPU.
        """
        common = self.schema, self.dtype, self.shape[0] * self.shape[1] // len(self.team)
        arguments = {
            rank: (*common, own, class_numbers and class_numbers[rank])
            for rank, own in enumerate(self.row_numbers)
        }
        backends, free_bytes = zip(*self.team.ask(_assemble, arguments), strict=True)
        free_on_gpus = [each for each in free_bytes if each is not None]
        fastest = min(backends, key=switch.BACKENDS.index)
        return fastest, min(free_on_gpus, default=self.team.memory_limit)

    def ask[Reply](self, function: Callable[..., Reply], *arguments: object) -> list[Reply]:
        """Call a function on the `holders`: the workers that have rows."""
        return self.team.ask(function, dict.fromkeys(self.holders, arguments))

    def own_part(self, rank: int, column: np.ndarray) -> np.ndarray:
        """The entries of a whole column that belong to this worker's rows."""
        return np.concatenate([column[own.start : own.stop] for own in self.row_numbers[rank]])

    def in_order(self, parts: list[np.ndarray]) -> np.ndarray:
        """The whole column, from each holder's part."""
        return in_order(parts, [self.row_numbers[rank] for rank in self.holders])

    def column(self, name: str) -> np.ndarray:
        """Fetch the whole column "targets" or "weights" from the workers."""
        return self.in_order(self.ask(_column, name))


def in_order(parts: list[np.ndarray], row_numbers: list[list[range]]) -> np.ndarray:
    whole = np.empty((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
    for part, numbers in zip(parts, row_numbers, strict=True):
        first = 0
        for own in numbers:
            whole[own.start : own.stop] = part[first : first + len(own)]
            first += len(own)
    return whole


def _column(worker: WorkerState, name: str) -> np.ndarray:
    return getattr(worker.rows, name)


def _summarise(worker: WorkerState) -> WorkerSummary:
    n_rows = [len(partition.rows.table) if partition else 0 for partition in worker.partitions]
    partitions = worker.partitions = list(filter(None, worker.partitions))
    outline = (
        reduce(SchemaOutline.joined, map(SchemaOutline.of, partitions)) if partitions else None
    )
    dtypes = list({partition.rows.table.dtype for partition in partitions})
    n_outputs = partitions[0].rows.targets.shape[1] if partitions else 0
    return WorkerSummary(
        outline, n_rows, dtypes, [partition.classes for partition in partitions], n_outputs
    )


def _assemble(
    worker: WorkerState,
    schema: Schema,
    dtype: np.dtype,
    n_cells: int,
    row_numbers: list[range],
    class_numbers: list[np.ndarray] | None,
) -> tuple[str, int | None]:
    backend = switch.resolve_backend(worker.settings.backend, n_cells)
    worker.settings = worker.settings._replace(backend=backend)
    worker.row_numbers, partitions = row_numbers, worker.partitions
    if partitions:
        targets = [partition.rows.targets for partition in partitions]
        if class_numbers:
            targets = [new.take(own) for new, own in zip(class_numbers, targets, strict=True)]
        weights = _joined_weights([partition.rows for partition in partitions])
        table = _joined_table(worker, schema, dtype, sum(map(len, row_numbers)))
        worker.rows = ShardRows(table, np.concatenate(targets), weights)
    for at in range(schema.n_features):
        worker.kept.pop(("ranks", at), None)
    return backend, switch.cuda_backend().device.free_bytes() if backend == "cuda" else None


def _joined_weights(parts: list[ShardRows]) -> np.ndarray | None:
    if all(part.weights is None for part in parts):
        return None
    return np.concatenate(
        [np.ones((len(part.table), 1)) if part.weights is None else part.weights for part in parts]
    )


def _joined_table(worker: WorkerState, schema: Schema, dtype: np.dtype, n_rows: int) -> np.ndarray:
    partitions = worker.partitions
    if len(partitions) == 1 and schema.is_numeric:
        return np.ascontiguousarray(partitions.pop().rows.table, dtype)
    # The table takes up memory only as it is filled, and each partition goes once it is copied.
    table, first = np.empty((n_rows, schema.n_features), dtype), 0
    while partitions:
        partition = partitions.pop(0)
        block = table[first : first + len(partition.rows.table)]
        block[:], first = partition.rows.table, first + len(block)
        for at, (own, common) in enumerate(
            zip(partition.schema.columns, schema.columns, strict=True)
        ):
            if isinstance(common, RankedColumn):
                values, codes = distinct_values(partition, at, common.cuts.dtype)
                all_values, ranks = worker.kept["ranks", at]
                block[:, at] = _recoded(codes, ranks.take(all_values.searchsorted(values)))
            elif isinstance(own, CategoryColumn) and isinstance(common, CategoryColumn):
                block[:, at] = _recoded(block[:, at], common.encode(own.levels))
    return table


def _recoded(codes: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.append(places, np.float64("nan")).take(
        np.fmin(codes, float(len(places))).astype(np.intp)
    )
