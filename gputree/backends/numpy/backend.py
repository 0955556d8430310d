"""The NumPy primitives, bound to the backend protocol."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gputree import tuning
from gputree.backends.numpy.encode import encode
from gputree.backends.numpy.histogram import histogram
from gputree.backends.numpy.partition import partition
from gputree.backends.numpy.predict import BLOCK_ROWS, predict
from gputree.backends.numpy.reduce import reduce
from gputree.backends.numpy.refine import refine
from gputree.backends.numpy.scan import LiveBins, scan
from gputree.backends.numpy.small_nodes import small_nodes
from gputree.backends.numpy.state import Candidates, Level, Training
from gputree.backends.numpy.summarise import summarise
from gputree.backends.numpy.table import Table
from gputree.backends.numpy.threads import threads
from gputree.backends.protocol import N_BINS, Batch, Column, Grown, Problem, label_type
from gputree.tree import LEAF, NONE_MISSING, Tree

MAX_COUNTED_RANGE = 1 << 16  # integer labels within this range are counted rather than sorted


class NumpyBackend:
    name = "numpy"

    def __init__(self, n_jobs: int | None = None) -> None:
        self._n_jobs = n_jobs or -1

    def read_column(self, column: np.ndarray) -> Column:
        values = np.ascontiguousarray(column, np.float64)
        return Column(values, values.min(), values.max())

    def read_classes(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if column.dtype.kind in "bi" and int(column.max()) - int(column.min()) < MAX_COUNTED_RANGE:
            lowest = int(column.min())
            index = np.subtract(column, lowest, dtype=np.intp)
            is_present = np.bincount(index) > 0
            classes = (np.flatnonzero(is_present) + lowest).astype(column.dtype)
            return classes, (is_present.cumsum() - 1).astype(label_type(len(classes))).take(index)
        if column.dtype.kind == "O":
            classes = np.array(sorted(set(column)), object)
            number = {label: at for at, label in enumerate(classes)}
            return classes, np.fromiter(map(number.get, column), label_type(len(classes)))
        classes = np.unique(column)
        return classes, classes.searchsorted(column).astype(label_type(len(classes)))

    @contextmanager
    def encode(self, problem: Problem) -> Iterator["NumpyWorkspace"]:
        sizes, table = tuning.current(tuning.NUMPY), Table(problem.table)
        with threads(self._n_jobs) as pool, np.errstate(over="ignore", under="ignore"):
            yield NumpyWorkspace(
                Training(
                    table,
                    encode(table, sizes, pool),
                    problem.targets,
                    problem.weights,
                    problem.criterion,
                    problem.limits,
                    sizes,
                    pool,
                )
            )

    def predict(self, tree: Tree, table: np.ndarray, outputs: np.ndarray | None) -> np.ndarray:
        with threads(self._n_jobs if len(table) > BLOCK_ROWS else 1) as pool:
            return predict(tree, table, outputs, pool)


class NumpyWorkspace:
    def __init__(self, training: Training) -> None:
        self.training, self.tuning = training, training.tuning
        self.histogram_bytes = (
            training.table.n_features * training.criterion.n_channels * N_BINS * 8
        )
        self._levels: list[tuple[np.ndarray, ...]] = []

    def root(self) -> Level:
        weights = self.training.weights
        rows = np.arange(self.training.table.n_rows) if weights is None else np.flatnonzero(weights)
        zero = np.zeros(1, np.intp)
        root = summarise(self.training, 0, rows, zero, zero + len(rows), zero, None)
        self._root_weight, self._root_shift = float(root.weight[0]), root.grid.weight_shift[0]
        return root

    def histogram(self, level: Level, batch: Batch, parents: np.ndarray | None) -> np.ndarray:
        return histogram(self.training, level, batch, parents)

    def scan(self, level: Level, batch: Batch, histograms: np.ndarray) -> LiveBins:
        return scan(self.training, level, batch, histograms)

    def refine(
        self, level: Level, batch: Batch, histograms: np.ndarray, live: LiveBins
    ) -> Candidates:
        return refine(self.training, level, batch, histograms, live)

    def small_nodes(self, level: Level) -> Iterator[Candidates]:
        return small_nodes(self.training, level)

    def reduce(self, level: Level, candidates: Candidates) -> None:
        best = reduce(candidates, len(level.count))
        grid, node = level.grid, best.node
        gain = np.ldexp(
            (best.score + 1) / level.score_scale[node] / self._root_weight,
            self._root_shift - grid.weight_shift[node] - 2 * grid.target_shift[node],
        )
        level.splits.append(best.at(np.flatnonzero(gain >= self.training.limits.min_gain)))

    def partition(self, level: Level) -> Level | None:
        n_nodes = len(level.count)
        feature = np.full(n_nodes, LEAF, np.int32)
        low, high = np.zeros((2, n_nodes), self.training.table.dtype)
        missing_seen = np.full(n_nodes, NONE_MISSING, np.int8)
        n_rows = level.count.astype(np.int32)
        self._levels.append((feature, low, high, missing_seen, n_rows, level.statistics))
        if not any(len(part.node) for part in level.splits):
            return None

        splits = Candidates.join(level.splits)
        splits = splits.at(splits.node.argsort(kind="stable"))
        children, node = partition(self.training, level, splits), splits.node
        feature[node], low[node], high[node] = splits.feature, splits.low, children.high
        missing_seen[node] = np.where(children.has_missing, splits.missing_right, NONE_MISSING)
        return summarise(
            self.training,
            level.depth + 1,
            children.rows,
            children.start,
            children.n_rows,
            node.repeat(2),
            level.grid,
        )

    def grown(self) -> Grown:
        return Grown(*map(np.concatenate, zip(*self._levels, strict=True)))
