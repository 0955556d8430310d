"""Reading X, y and the weights of a fit on Dask, without bringing the table to any one process."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, is_classifier

from gputree.algorithms.cart.policy import CartPolicy
from gputree.arrays import Array
from gputree.backends import payback, switch
from gputree.distributed.cluster import current_client  # first, for its message without Dask
from gputree.engine.problem import MAX_CLASSES, Problem, label_type, too_many_classes
from gputree.engine.protocols.backend import Prepared
from gputree.engine.trainer import MakePolicy, Trainer
from gputree.training.progress import FollowTree
from gputree.type_names import CategoricalFeatures, ColumnLike, DaskCollection, FittedAttributes

# isort: split
from gputree.distributed.encoded import ShardedEncoded
from gputree.distributed.partitions import MisalignedError
from gputree.distributed.rows import EncodedPartition, ShardRows
from gputree.distributed.subtrees import ShardedPolicy
from gputree.distributed.table import ShardedTable, in_order
from gputree.distributed.team import team_of
from gputree.distributed.weights import (
    class_counts,
    reweigh,
    set_weights,
    settle_weights,
    target_range,
    weight_range,
)
from gputree.distributed.worker import WorkerState
from gputree.ranges import offsets
from gputree.schema import Schema
from gputree.selfcheck.check import checked_backend, failure_of
from gputree.selfcheck.trials import Trial
from gputree.training import inputs
from gputree.training.data import GrowTrees, TargetPart, TrainingData, without_rows
from gputree.tree import Tree

# The memory that a worker needs to grow trees from the whole table: this many copies of it (as
# received, joined and binned), and this many bytes a row for the lists of rows.
COPIES_TO_HOLD = 6
ROW_BYTES_TO_HOLD = 256


class ShardedData(TrainingData):
    """`table` is a `ShardedTable`, and `targets` and `weights` are the names of its columns."""

    free_bytes: int

    def checked(self, requested: str, problem: Problem, trial: Trial) -> TrainingData:
        if self.backend != "cuda":
            return self
        answers = self.table.team.ask_all(_check_gpu, without_rows(problem), trial)
        for failure in filter(None, (failure for _, failure in answers)):
            switch.give_up_gpu(requested, failure)  # the user does not see a worker's warning
        if any(backend == "cuda" for backend, _ in answers):
            return self
        data = self._replace(backend="numpy")
        data.free_bytes = self.table.team.memory_limit
        return data

    def with_cpu_backend(self, requested: str, job: payback.Job | None) -> TrainingData:
        """Each worker without a GPU chooses for itself, by its share of the job."""
        if job is None:
            return self
        team = self.table.team
        share = job._replace(expected_seconds=job.expected_seconds / len(team), least_seconds=None)
        backends = team.ask_all(_choose_cpu_backend, share)
        data = self._replace(backend=min(backends, key=switch.BACKENDS.index))
        data.free_bytes = self.free_bytes
        return data

    def encode(
        self, problem: Problem, n_jobs: int | None, make_policy: MakePolicy = CartPolicy
    ) -> AbstractContextManager[Any]:
        return nullcontext(ShardedEncoded(problem))

    def trainer(
        self,
        problem: Problem,
        encoded: Prepared,
        follow_tree: FollowTree,
        make_policy: MakePolicy = CartPolicy,
    ) -> Trainer:
        return super().trainer(problem, encoded, follow_tree, ShardedPolicy)

    def to_host(self, column: str) -> np.ndarray:
        return self.table.column(column)

    def read_parts[Result](
        self, read: Callable[[TargetPart], Result], held_out: np.ndarray | None
    ) -> list[Result]:
        table = self.table
        arguments = {
            rank: (read, None if held_out is None else table.own_part(rank, held_out))
            for rank in table.holders
        }
        return table.team.ask(_read_part, arguments)

    def schema_with_all_values(self) -> Schema:
        return self.table.ranks.schema_with_all_values()

    def finish(self, trees: list[Tree]) -> tuple[Schema, list[Tree]]:
        return self.table.ranks.finish_all(trees)

    def grow_trees(self, grow: GrowTrees, seeds: list[int]) -> list[Tree]:
        """Give each worker the whole table and some of the trees, if the table fits on one."""
        table, team = self.table, self.table.team
        row_bytes = COPIES_TO_HOLD * table.shape[1] * table.dtype.itemsize + ROW_BYTES_TO_HOLD
        if not seeds or table.shape[0] * row_bytes > min(team.memory_limit, self.free_bytes):
            return grow(self, seeds, None)
        shares = [own.tolist() for own in np.array_split(seeds, min(len(team), len(seeds)))]
        packing = dict.fromkeys(table.holders, (len(shares),))
        common = table.row_numbers, self.schema, self.classes_per_output, grow
        unpacking = {rank: (*common, own) for rank, own in enumerate(shares)}
        grown = team.exchange(_send_rows, packing, _grow_share, unpacking)
        return [tree for trees in grown for tree in trees]


class _WorkerData(TrainingData):
    """The whole table on one worker. `source` is its `WorkerState`."""

    def trainer(
        self,
        problem: Problem,
        encoded: Prepared,
        follow_tree: FollowTree,
        make_policy: MakePolicy = CartPolicy,
    ) -> Trainer:
        return super().trainer(problem, encoded, lambda: self.source.check_wanted, make_policy)


def _check_gpu(worker: WorkerState, problem: Problem, trial: Trial) -> tuple[str, str | None]:
    """The backend that this worker goes on with, and why it gave up its GPU, if it did."""
    before = worker.settings.backend
    backend = checked_backend(before, worker.requested_backend, problem, trial)
    worker.settings = worker.settings._replace(backend=backend)
    return backend, None if backend == before else failure_of(problem, trial)


def _choose_cpu_backend(worker: WorkerState, job: payback.Job) -> str:
    if worker.settings.backend == "numpy":
        backend = switch.cpu_backend_for(worker.requested_backend, job)
        worker.settings = worker.settings._replace(backend=backend)
    return worker.settings.backend


def _read_part[Result](
    worker: WorkerState, read: Callable[[TargetPart], Result], held_out: np.ndarray | None
) -> Result:
    return read(TargetPart.of(worker.rows.targets, worker.rows.weights, held_out))


def _send_rows(worker: WorkerState, n_receivers: int) -> dict[int, ShardRows]:
    return dict.fromkeys(range(n_receivers), worker.rows)


def _grow_share(
    worker: WorkerState,
    parcels: dict[int, ShardRows],
    row_numbers: list[list[range]],
    schema: Schema,
    classes: tuple[int, ...],
    grow: GrowTrees,
    seeds: list[int],
) -> list[Tree]:
    numbers, columns = [row_numbers[rank] for rank in parcels], zip(*parcels.values(), strict=True)
    table, targets, weights = (
        None if own[0] is None else in_order(list(own), numbers) for own in columns
    )
    parcels.clear()
    data = _WorkerData(worker.settings.backend, schema, table, targets, weights, classes, worker)
    return grow(data, seeds, worker.threads.count)


@contextmanager
def read_shards(
    model: BaseEstimator,
    X: DaskCollection,
    y: ColumnLike,
    sample_weight: ColumnLike,
    fitted: FittedAttributes,
) -> Iterator[TrainingData]:
    """The workers hold the table until this context ends."""
    if model.criterion == "absolute_error":
        raise ValueError(
            'criterion="absolute_error" cannot fit on a Dask collection, as medians need all of a '
            "node's rows in one place. Use another criterion, or pass X.compute()."
        )
    if y is None:
        inputs.read_labels(y, 0)  # for its message
    read = partial(_read_partition, model.categorical_features, is_classifier(model))
    with current_client() as client, team_of(client) as team:
        table = ShardedTable(team, read, (X, y, sample_weight), model.n_jobs, model.backend)
        classes, numbers = _unite_classes(table) if is_classifier(model) else (None, None)
        backend, free_bytes = table.assemble(numbers)
        are_weighted = _are_weighted(table, inputs.read_weights)
        if classes is None:
            inputs.read_targets(*_extremes(table, target_range), model.criterion)
            counts = (0,) * table.summaries[table.holders[0]].n_outputs
        else:
            counts = model._keep_classes(classes, table.shape[0], fitted)
            if model.class_weight is not None:
                are_weighted = _weigh_classes(model, table, classes, are_weighted)
        weights = "weights" if are_weighted else None
        data = ShardedData(
            backend, table.schema, table, "targets", weights, counts, X, sample_weight
        )
        data.free_bytes = free_bytes
        yield data


def _read_partition(
    categorical_features: CategoricalFeatures, has_classes: bool, X: Any, y: Any, sample_weight: Any
) -> EncodedPartition | None:
    if issparse(X):
        raise TypeError("The partitions of X are sparse, but training on Dask needs dense ones.")
    n_rows = X.shape[0]
    if any(len(each) != n_rows for each in (y, sample_weight) if hasattr(each, "__len__")):
        raise MisalignedError("X, y and sample_weight must have the same number of rows.")
    if not n_rows:
        return None
    schema, table = inputs.learn_table(inputs.on_host(X), categorical_features)
    y, classes = inputs.on_host(y), None
    if has_classes:
        classes, targets = inputs.read_labels(y, n_rows)
    else:
        targets = inputs.read_targets(y, n_rows, "squared_error")
    weights = inputs.read_weights(inputs.on_host(sample_weight), n_rows, may_all_be_zero=True)
    return EncodedPartition(schema, ShardRows(table, targets, weights), classes)


def _unite_classes(table: ShardedTable) -> tuple[list[np.ndarray], list[list[np.ndarray]]]:
    """Return each output's classes, and each partition's own classes as indices into those."""
    partitions = [own for summary in table.summaries for own in summary.classes if own]
    classes, places = [], []
    for output in zip(*partitions, strict=True):
        found = inputs.read_labels(np.concatenate(output), sum(map(len, output)))
        classes += found.classes
        places.append(np.split(found.numbers.ravel(), np.cumsum(list(map(len, output)))[:-1]))
    counts = np.array(list(map(len, classes)))
    if counts.sum() > MAX_CLASSES:
        raise too_many_classes()
    numbers = (
        np.concatenate([*map(np.add, own, offsets(counts))]).astype(label_type(counts.sum()))
        for own in zip(*places, strict=True)
    )
    return classes, [[next(numbers) for _ in summary.classes] for summary in table.summaries]


def _extremes(table: ShardedTable, find: Callable[..., ArrayLike]) -> tuple[np.ndarray, int]:
    """Return each worker's lowest and highest value, as a column to check, and its length.

    It passes or fails the checks of range just as the whole column would.
    """
    column = np.ravel(table.ask(find))
    return column, len(column)


def _are_weighted(table: ShardedTable, read: Callable[[np.ndarray, int], Array | None]) -> bool:
    are_weighted = read(*_extremes(table, weight_range)) is not None
    table.ask(settle_weights, are_weighted)
    return are_weighted


def _weigh_classes(
    model: BaseEstimator, table: ShardedTable, classes: list[np.ndarray], are_weighted: bool
) -> bool:
    if model._evens_out_weights():  # from sums of floats, which must be taken in the rows' order
        labels = inputs.Labels(classes, table.column("targets"))
        weights = model._with_class_weights(
            table.column("weights") if are_weighted else None, labels
        )
        if weights is not None:
            parts = {rank: (table.own_part(rank, weights),) for rank in table.holders}
            table.team.ask(set_weights, parts)
        table.ask(settle_weights, weights is not None)
        return weights is not None
    counts = np.sum(table.ask(class_counts, sum(map(len, classes))), axis=0)
    factors = inputs.class_factors(model.class_weight, classes, counts)
    table.ask(reweigh, partial(inputs.times_class_factors, factors))
    return _are_weighted(table, inputs.read_class_weighted)
