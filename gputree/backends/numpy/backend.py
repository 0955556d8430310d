"""The NumPy backend: reading columns, encoding a problem, predicting."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from gputree import tuning
from gputree.backends.numpy.boosting.scores import NumpyScores, walking
from gputree.backends.numpy.encode import Bins, encode, with_rows
from gputree.backends.numpy.hoeffding.stream_histogram import stream_histogram
from gputree.backends.numpy.predict import BLOCK_ROWS, FindLeaves, blend, evaluate, predict
from gputree.backends.numpy.predict_forest import average, boosted_scores, forest_leaves
from gputree.backends.numpy.shards.shard import NumpyShard, NumpySubtrees
from gputree.backends.numpy.state import Training
from gputree.backends.numpy.walker import Walker
from gputree.backends.numpy.workspace import NumpyWorkspace
from gputree.cells import HostTable
from gputree.engine.draws import Sampling
from gputree.engine.host_table import as_table
from gputree.engine.losses import outcomes
from gputree.engine.problem import Problem, label_type
from gputree.engine.protocols.backend import Binned, Column, WholeTrees
from gputree.engine.protocols.boosting import ScoredRows
from gputree.engine.protocols.core import Roots
from gputree.engine.protocols.hoeffding import Additions, BinCuts, DueLeaves, RoutedRows
from gputree.engine.protocols.shards import SharedBins, SubtreeRoots
from gputree.engine.stream_cuts import stream_cuts
from gputree.threads import Threads, threads
from gputree.tree import Tree
from gputree.tree.boosted import Boosted
from gputree.tree.decision import predicted_class
from gputree.tree.forest import Forest
from gputree.tree.linear import LinearTree
from gputree.tree.multiway import MultiwayTree
from gputree.tuning import Tuning

ONE_THREAD = Threads()
MAX_UNBINNED_ROWS = 8192  # a table this small is sorted sooner than it is binned
MAX_COUNTED_RANGE = 1 << 16  # integer labels within this range are counted rather than sorted


def _sizes_for(problem: Problem) -> Tuning:
    # A histogram costs more with every class, and sorting does not.
    n_rows, factor = problem.table.shape[0], max(problem.criterion.n_classes // 4, 1)
    small_node_rows = tuning.NUMPY.small_node_rows * (1 if problem.criterion.needs_grid else factor)
    if n_rows <= MAX_UNBINNED_ROWS:
        small_node_rows = n_rows
    sizes = tuning.current(replace(tuning.NUMPY, small_node_rows=small_node_rows))
    uses_bins = isinstance(problem.table, np.ndarray) and not problem.features.random_cuts
    if uses_bins and problem.has_bins and problem.criterion.name != "absolute_error":
        return sizes
    return replace(sizes, small_node_rows=n_rows)


class NumpyBackend:
    name = "numpy"

    def __init__(self, n_jobs: int | None = None) -> None:
        self._n_jobs = n_jobs or -1

    def read_column(self, column: np.ndarray) -> Column:
        values = np.ascontiguousarray(column, np.float64)
        return Column(values, values.min(), values.max())

    def read_classes(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if column.dtype.kind in "biu":
            lowest = column.min()
            if int(column.max()) - int(lowest) < MAX_COUNTED_RANGE:
                # The casts may wrap around, but the difference fits, so it comes out right.
                index = np.subtract(column, lowest, dtype=np.intp, casting="unsafe")
                is_present = np.bincount(index) > 0
                classes = np.flatnonzero(is_present).astype(column.dtype) + lowest
                number_of = (is_present.cumsum() - 1).astype(label_type(len(classes)))
                return classes.astype(column.dtype), number_of.take(index)
        if column.dtype.kind == "O":
            classes = np.array(sorted(set(column)), object)
            number = {label: at for at, label in enumerate(classes)}
            return classes, np.fromiter(map(number.get, column), label_type(len(classes)))
        classes = np.unique(column)
        return classes, classes.searchsorted(column).astype(label_type(len(classes)))

    @contextmanager
    def encode(self, problem: Problem, binned: Binned | None = None) -> Iterator["NumpyEncoded"]:
        sizes, table = _sizes_for(problem), as_table(problem.table)
        with threads(self._n_jobs) as pool:
            if binned:
                bins = with_rows(cast(Bins, binned.bins), table, binned.rows)
            else:
                bins = encode(table, sizes, pool)
            yield NumpyEncoded(Training.of(problem, table, bins, sizes, pool))

    def whole_trees(self, problem: Problem) -> AbstractContextManager[WholeTrees] | None:
        return None

    def shard(self, problem: Problem, bins: SharedBins, threads: Threads) -> NumpyShard:
        return NumpyShard(problem, bins, tuning.current(tuning.NUMPY), threads)

    def predict(self, tree: Tree, table: HostTable, outputs: np.ndarray | None) -> np.ndarray:
        if table.shape[0] == 1:  # blocks and threads would add a fifth to its time
            leaf = Walker.of(tree, table).leaves(table)
            return leaf if outputs is None else outputs.take(leaf, axis=0)
        with self._threads_for(table) as pool:
            return predict(self._leaf_finder(tree, table), table, outputs, pool)

    def stream_histogram(self, rows: RoutedRows) -> Additions:
        return stream_histogram(rows)

    def stream_cuts(self, leaves: DueLeaves) -> BinCuts:
        return stream_cuts(leaves)

    def blend(self, tree: MultiwayTree, table: HostTable, labels: np.ndarray | None) -> np.ndarray:
        with self._threads_for(table) as pool:
            return blend(tree, self._leaf_finder(tree, table), table, labels, pool)

    def evaluate(self, tree: LinearTree, table: HostTable) -> np.ndarray:
        with self._threads_for(table) as pool:
            return evaluate(tree, self._leaf_finder(tree, table), table, pool)

    def forest_leaves(self, forest: Forest, table: HostTable) -> np.ndarray:
        with self._threads_for(table, len(forest.trees)) as pool:
            return forest_leaves(forest, table, pool)

    def average(self, forest: Forest, table: HostTable, labels: np.ndarray | None) -> np.ndarray:
        with self._threads_for(table, len(forest.trees)) as pool:
            means = average(forest, table, pool)
        return means if labels is None else labels.take(predicted_class(means, forest.costs))

    def boost(
        self, model: Boosted, table: HostTable, loss: int | None, labels: np.ndarray | None
    ) -> np.ndarray:
        with self._threads_for(table, len(model.trees)) as pool:
            return outcomes(boosted_scores(model, table, pool), loss, labels, model.costs)

    def _leaf_finder(self, tree: Tree, table: HostTable) -> FindLeaves:
        return Walker.of(tree, table).leaves

    def _threads_for(self, table: HostTable, n_trees: int = 1) -> AbstractContextManager[Threads]:
        is_small = table.shape[0] * n_trees <= BLOCK_ROWS
        return nullcontext(ONE_THREAD) if is_small else threads(self._n_jobs)


@dataclass(frozen=True)
class NumpyEncoded:
    training: Training

    @property
    def tuning(self) -> Tuning:
        return self.training.tuning

    @property
    def bins(self) -> Bins:
        return self.training.bins

    def workspace(self, roots: Roots | None = None) -> NumpyWorkspace:
        return NumpyWorkspace(self.training, roots or Roots.of(self.training.features))

    def subtrees(self, roots: SubtreeRoots, weights: np.ndarray | None) -> NumpySubtrees:
        return NumpySubtrees(self.training, weights, roots)

    def bootstrap(self, sampling: Sampling, seeds: np.ndarray) -> np.ndarray:
        counts = np.stack([sampling.counts(seed) for seed in seeds])
        return counts.astype(np.min_scalar_type(counts.max()))  # read at random, so best narrow

    def leaves(self, tree: Tree, rows: np.ndarray) -> np.ndarray:
        return walking(self.training.table.array, self.training.threads)(tree, rows)

    def scores(self, rows: ScoredRows) -> NumpyScores:
        table = self.training.table.array if rows.table is None else rows.table
        return NumpyScores(rows, walking(table, self.training.threads))

    def map[Item, Result](
        self,
        work: Callable[["NumpyEncoded", Item], Result],
        items: Sequence[Item],
        trees_per_item: int = 1,
    ) -> list[Result]:
        """A thread for each job scales better than all threads on one job after another."""
        pool, sizes = self.training.threads, self.training.tuning
        n_cells = self.training.table.n_rows * self.training.table.n_features
        if len(items) < 2 or n_cells * trees_per_item < sizes.block_cells:
            return [work(self, item) for item in items]
        share = replace(sizes, memory_budget=sizes.memory_budget // min(pool.count, len(items)))
        alone = NumpyEncoded(replace(self.training, threads=pool.within_a_task(), tuning=share))
        return pool.map(partial(work, alone), items)
