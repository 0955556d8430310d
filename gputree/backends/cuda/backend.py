"""The CUDA backend: taking in device arrays, encoding a problem, predicting."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda import columns, predict
from gputree.backends.cuda.boosting.scores import CudaScores
from gputree.backends.cuda.device import Device
from gputree.backends.cuda.encode import encode
from gputree.backends.cuda.hoeffding.stream_histogram import stream_histogram
from gputree.backends.cuda.levels import bootstrap
from gputree.backends.cuda.runtime import Runtime
from gputree.backends.cuda.shard import CudaShard, CudaSubtrees
from gputree.backends.cuda.source import Variant
from gputree.backends.cuda.state import Training
from gputree.backends.cuda.table import upload_table
from gputree.backends.cuda.workspace import CudaWorkspace
from gputree.engine.draws import Sampling
from gputree.engine.problem import Problem
from gputree.engine.protocols.backend import Binned, Column, WholeTrees
from gputree.engine.protocols.boosting import ScoredRows
from gputree.engine.protocols.core import Roots
from gputree.engine.protocols.hoeffding import Additions, BinCuts, DueLeaves, RoutedRows
from gputree.engine.protocols.shards import SharedBins, SubtreeRoots
from gputree.engine.stream_cuts import stream_cuts
from gputree.threads import Threads
from gputree.tree import Tree
from gputree.tree.boosted import Boosted
from gputree.tree.forest import Forest
from gputree.tree.linear import LinearTree
from gputree.tree.multiway import MultiwayTree
from gputree.tuning import Tuning


class CudaBackend:
    name = "cuda"

    def __init__(self, device: Device) -> None:
        self.device = device

    def borrow(self, array: Any) -> DeviceArray:
        borrowed = self.device.borrow(array)
        if borrowed.dtype.kind not in "biuf":
            raise TypeError(f"A device array must hold real numbers, not {borrowed.dtype}.")
        return borrowed

    def upload(self, table: np.ndarray) -> DeviceArray:
        return Runtime(self.device, Variant(table.dtype)).upload(table)

    def to_host(self, array: DeviceArray) -> np.ndarray:
        """Copy the memory that the array spans, and view it with the array's own strides."""
        if array.strides is None:
            host = np.empty(array.shape, array.dtype)
            self.device.copy_out(host, array.address)
            return host
        size = array.dtype.itemsize
        reach = [(n - 1) * step for n, step in zip(array.shape, array.strides, strict=True)]
        before = -sum(min(each, 0) for each in reach)
        span = np.empty(sum(map(abs, reach)) + 1, array.dtype)
        self.device.copy_out(span, array.address - before * size)
        strides = [step * size for step in array.strides]
        return np.ndarray(array.shape, array.dtype, span, before * size, strides)

    def read_column(self, column: DeviceArray) -> Column:
        return columns.read_column(self.device, column)

    def read_classes(self, column: DeviceArray) -> tuple[np.ndarray, DeviceArray]:
        return columns.read_classes(self.device, column)

    @contextmanager
    def encode(self, problem: Problem, binned: Binned | None = None) -> Iterator["CudaEncoded"]:
        yield CudaEncoded(encode(self.device, problem))

    def whole_trees(self, problem: Problem) -> AbstractContextManager[WholeTrees] | None:
        return None

    def shard(self, problem: Problem, bins: SharedBins, threads: Threads) -> CudaShard:
        return CudaShard(problem, bins, self.device)

    def predict(self, tree: Tree, table: Any, outputs: np.ndarray | None) -> Any:
        entries = None if outputs is None else predict.outputs_on(self.device, tree, outputs)
        return predict.predict(self.device, partial(predict.leaves, tree), table, entries)

    def stream_histogram(self, rows: RoutedRows) -> Additions:
        return stream_histogram(self.device, rows)

    def stream_cuts(self, leaves: DueLeaves) -> BinCuts:
        return stream_cuts(leaves)

    def blend(self, tree: MultiwayTree, table: Any, labels: np.ndarray | None) -> Any:
        shares: predict.Prediction = partial(predict.blend, tree)
        prediction = shares if labels is None else predict.decided(shares, tree.costs)
        return predict.predict(self.device, prediction, table, labels, tree.max_n_classes + 2)

    def evaluate(self, tree: LinearTree, table: Any) -> Any:
        return predict.predict(self.device, partial(predict.evaluate, tree), table, None, 2)

    def forest_leaves(self, forest: Forest, table: Any) -> Any:
        prediction = partial(predict.forest_leaves, forest)
        return predict.predict(self.device, prediction, table, None, len(forest.trees))

    def average(self, forest: Forest, table: Any, labels: np.ndarray | None) -> Any:
        means: predict.Prediction = partial(predict.average, forest)
        prediction = means if labels is None else predict.decided(means, forest.costs)
        return predict.predict(self.device, prediction, table, labels, forest.width + 2)

    def boost(self, model: Boosted, table: Any, loss: int | None, labels: np.ndarray | None) -> Any:
        found: predict.Prediction = partial(predict.boost, model, loss)
        prediction = found if labels is None else predict.decided(found, model.costs)
        return predict.predict(self.device, prediction, table, labels, 2 * model.n_columns + 2)


@dataclass(frozen=True)
class CudaEncoded:
    training: Training
    bins = None

    @property
    def tuning(self) -> Tuning:
        return self.training.tuning

    def workspace(self, roots: Roots | None = None) -> CudaWorkspace:
        return CudaWorkspace(self.training, roots or Roots.of(self.training.features))

    def subtrees(self, roots: SubtreeRoots, weights: np.ndarray | None) -> CudaSubtrees:
        return CudaSubtrees(self.training, weights, roots)

    def bootstrap(self, sampling: Sampling, seeds: np.ndarray) -> DeviceArray:
        return bootstrap(self.training, sampling, seeds)

    def leaves(self, tree: Tree, rows: np.ndarray) -> np.ndarray:
        runtime = self.training.runtime
        return runtime.download(predict.leaves(tree, runtime, self.training.table))[rows]

    def scores(self, rows: ScoredRows) -> CudaScores:
        runtime, table = self.training.runtime, self.training.table
        if rows.table is not None:
            runtime = predict.runtime_for(runtime.device, rows.table)
            table = upload_table(runtime, rows.table, {})
        return CudaScores(runtime.device, rows, lambda tree: predict.leaves(tree, runtime, table))

    def map[Item, Result](
        self,
        work: Callable[["CudaEncoded", Item], Result],
        items: Sequence[Item],
        trees_per_item: int = 1,
    ) -> list[Result]:
        return [work(self, item) for item in items]
