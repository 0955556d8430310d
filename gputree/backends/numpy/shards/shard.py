"""The NumPy primitives on some of a table's rows, and on subtrees gathered from several shards."""

from dataclasses import replace

import numpy as np

from gputree.backends.numpy import groups
from gputree.backends.numpy.boosting.scores import NumpyScores, walking
from gputree.backends.numpy.cart.histogram import histogram
from gputree.backends.numpy.cart.partition import partition
from gputree.backends.numpy.cart.refine import collect
from gputree.backends.numpy.encode import encode
from gputree.backends.numpy.grid import row_values
from gputree.backends.numpy.pieces import Piece, combined
from gputree.backends.numpy.state import Level, Training
from gputree.backends.numpy.summarise import NewNodes, RowMeasurer, root_nodes
from gputree.backends.numpy.workspace import NumpyWorkspace
from gputree.engine.candidates import Candidates
from gputree.engine.draws import child_paths
from gputree.engine.host_table import as_table
from gputree.engine.problem import Problem
from gputree.engine.protocols.boosting import ScoredRows
from gputree.engine.protocols.core import LARGE_NODE, Groups, Roots
from gputree.engine.protocols.shards import SharedBins, SubtreeRoots
from gputree.engine.scoring import Grid, NodeTable
from gputree.engine.thresholds import Batch, Insides
from gputree.ranges import offsets, spread
from gputree.threads import Threads
from gputree.tree import CategoryRoutes
from gputree.tuning import Tuning

NOTHING = np.empty(0, np.intp)


def level_of(training: Training, nodes: NodeTable) -> Level:
    """A level that lists no rows, for scoring cuts among rows that were sent here."""
    return Level(training, 0, NOTHING, NOTHING, nodes, NOTHING, NOTHING)


class NumpyShard:
    def __init__(
        self, problem: Problem, chosen: SharedBins, sizes: Tuning, threads: Threads
    ) -> None:
        table = as_table(problem.table)
        sizes = replace(sizes, small_node_rows=table.n_rows * problem.features.random_cuts)
        bins = encode(table, sizes, threads, chosen)
        self._whole = Training.of(problem, table, bins, sizes, threads)
        self.only_value = bins.only_value

    def scores(self, rows: ScoredRows) -> NumpyScores:
        return NumpyScores(rows, walking(self._whole.table.array, self._whole.threads))

    def start(self, roots: Roots) -> None:
        self._training = self._whole
        if roots.weights is not None:
            self._training = replace(self._whole, weights=np.asarray(roots.weights).ravel())
        if roots.targets is not None:
            self._training = replace(self._training, targets=np.asarray(roots.targets).T)
        root = root_nodes(self._training, roots)
        self._enter(root.rows, root.start, root.n_rows, root.path)

    def _enter(
        self, rows: np.ndarray, start: np.ndarray, n_rows: np.ndarray, path: np.ndarray
    ) -> None:
        nodes = NodeTable.unmeasured(self._training.criterion, n_rows, path)
        self._level = replace(level_of(self._training, nodes), rows=rows, start=start)
        self.n_rows = n_rows

    def _measurer(self, node: np.ndarray) -> RowMeasurer:
        level = self._level
        return RowMeasurer(self._training, level.rows, level.start[node], self.n_rows[node])

    def extremes(self, node: np.ndarray) -> np.ndarray:
        return self._measurer(node).extremes(np.zeros_like(node))

    def use_grid(self, grid: Grid) -> None:
        self._level.nodes.grid = grid

    def sums(self, node: np.ndarray) -> np.ndarray:
        return self._measurer(node).sums(self._level.nodes.grid.take(node))

    def histogram(self, node: np.ndarray, summed: np.ndarray, draw: range) -> np.ndarray:
        slots = np.zeros(len(node), LARGE_NODE)
        slots["node"], slots["start"] = node, self._level.start[summed]
        slots["count"] = self.n_rows[summed]
        return histogram(self._level, Batch.built_whole(slots), None, draw).sums

    def rows_in_bins(
        self, node: np.ndarray, feature: np.ndarray, bins: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        pair = np.cumsum((np.diff(node, prepend=-1) | np.diff(feature, prepend=-1)) != 0)
        insides = Insides(node, pair, feature, bins, NOTHING, NOTHING, NOTHING)
        rows, start = collect(self._level, insides)
        return rows, np.diff(start, append=len(rows))

    def group_sums(self, node: np.ndarray, feature: np.ndarray) -> Groups:
        return groups.group_sums(self._level, node, feature)

    def value_ranges(self, node: np.ndarray, feature: np.ndarray) -> np.ndarray:
        level, table = self._level, self._training.table

        def measure(piece: Piece) -> np.ndarray:
            values = table.cells(piece.of(level.rows), piece.spread(feature))
            starts = offsets(piece.length)
            return np.column_stack([np.fmax.reduceat(each, starts) for each in (-values, values)])

        maxima = np.full((len(node), 2), np.nan, table.dtype)
        return combined(self._training.threads, measure, level.pieces(node), np.fmax, maxima)

    def side_sums(self, node: np.ndarray, feature: np.ndarray, pivot: np.ndarray) -> np.ndarray:
        training, level = self._training, self._level

        def add(piece: Piece) -> np.ndarray:
            rows, n_pairs = piece.of(level.rows), len(piece.length)
            values = training.table.cells(rows, piece.spread(feature))
            place = spread(np.arange(0, 3 * n_pairs, 3), piece.length) + 2 * np.isnan(values)
            place += values > piece.spread(pivot)
            on_grid = row_values(training, level.nodes.grid, rows, node[piece.ranges], piece.length)
            return on_grid.summed(place, 3 * n_pairs).T.reshape(n_pairs, 3, -1)

        sums = np.zeros((len(node), 3, training.criterion.n_channels), np.int64)
        return combined(training.threads, add, level.pieces(node), np.add, sums)

    def rows_of(self, node: np.ndarray) -> np.ndarray:
        return self._level.rows_of(node)

    def partition(self, splits: Candidates, routes: CategoryRoutes) -> tuple[np.ndarray, ...]:
        level, n_splits, rows = self._level, len(splits.node), NOTHING
        start, n_rows = np.zeros((2, n_splits, 2), np.intp)
        high = np.full(n_splits, np.inf, self._training.table.dtype)
        has_missing, own = np.zeros(n_splits, bool), np.flatnonzero(self.n_rows[splits.node])
        if len(own):
            children = partition(level, splits.at(own), routes)
            rows, high[own], has_missing[own] = children.rows, children.high, children.has_missing
            start[own], n_rows[own] = children.start.reshape(-1, 2), children.n_rows.reshape(-1, 2)
        self._enter(rows, start.ravel(), n_rows.ravel(), child_paths(level.nodes.path[splits.node]))
        return high, has_missing


class NumpySubtrees(NumpyWorkspace):
    def __init__(self, training: Training, weights: np.ndarray | None, roots: SubtreeRoots) -> None:
        super().__init__(training, Roots(roots.path, weights))
        self._subtree_roots = roots

    def root_nodes(self) -> tuple[NewNodes, None]:
        roots, rows = self._subtree_roots, np.arange(self.training.table.n_rows)
        start, parent = offsets(roots.n_rows), np.arange(len(roots.node))
        inherited = roots.path, roots.grid.first_weight, roots.grid
        return NewNodes(rows, start, roots.n_rows, parent, *inherited), None

    def root(self) -> Level:
        root = super().root()
        self.root_weight = self._subtree_roots.root
        return root
