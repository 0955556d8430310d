"""The search of CART on totals from all shards, which read the rows in its place."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gputree import tuning
from gputree.backends.numpy.boosting.scores import NumpyScores, walking
from gputree.backends.numpy.cart.histogram import Histograms
from gputree.backends.numpy.cart.partition import Partition
from gputree.backends.numpy.cart.refine import refine, search_insides
from gputree.backends.numpy.cart.scan import LiveBins
from gputree.backends.numpy.encode import Bins, choose_bins
from gputree.backends.numpy.host_nodes import HostNodes
from gputree.backends.numpy.shards.shard import NOTHING, level_of
from gputree.backends.numpy.state import Level, Training
from gputree.backends.numpy.summarise import Measurer, NewNodes
from gputree.engine.candidates import Candidates
from gputree.engine.draws import drawn_features
from gputree.engine.host_table import Table
from gputree.engine.pivots import drawn_pivots
from gputree.engine.problem import UNORDERED, Problem
from gputree.engine.protocols.boosting import ScoredRows
from gputree.engine.protocols.core import Groups, Roots
from gputree.engine.protocols.shards import AllShards, BinCells
from gputree.engine.scoring import Grid, NodeTable, Scorer
from gputree.engine.thresholds import Batch, Insides
from gputree.ranges import slices
from gputree.threads import Threads
from gputree.tree import CategoryRoutes
from gputree.tuning import Tuning


@dataclass(frozen=True)
class NumpyCoordinator:
    rowless: Problem
    bins: Bins

    @classmethod
    def from_sample(cls, rowless: Problem, sample: np.ndarray) -> Self:
        return cls(rowless, choose_bins(Table(sample), tuning.current(tuning.NUMPY).max_bins))

    def with_only_values(self, only_value: np.ndarray) -> Self:
        return replace(self, bins=replace(self.bins, only_value=only_value))

    def _training(self, sizes: Tuning, threads: Threads) -> Training:
        return Training.of(self.rowless, Table(self.rowless.table), self.bins, sizes, threads)

    def workspace(self, roots: Roots, shards: AllShards, sizes: Tuning) -> "ShardedWorkspace":
        return ShardedWorkspace(self._training(sizes, Threads()), roots, shards)

    def scores(self, rows: ScoredRows) -> NumpyScores:
        return NumpyScores(rows, walking(rows.table, Threads()))

    def search_cells(
        self, nodes: NodeTable, bins: Insides, cells: BinCells, threads: Threads
    ) -> Candidates:
        training = replace(
            self._training(tuning.current(tuning.NUMPY), threads),
            table=_OneValueEach(cells.values[:, None]),
            targets=np.ascontiguousarray(cells.targets.T),
            weights=cells.weights,
        )
        level = level_of(training, nodes)
        found = Candidates.join(search_insides(level, bins, cells.order, cells.start))
        return found.at(found.winners(len(nodes.count)))


class _OneValueEach(Table):
    """Each row arrives with only its value in the feature of its bin."""

    def cells(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        return self.array.take(rows).astype(self.dtype, copy=False)


@dataclass
class _ShardMeasurer(Measurer):
    shards: AllShards
    node: np.ndarray

    def extremes(self, first_weight: np.ndarray) -> np.ndarray:
        return self.shards.extremes(self.node)

    def sums(self, grid: Grid) -> np.ndarray:
        return self.shards.sums(self.node, grid)


class ShardedWorkspace(HostNodes):
    """Its levels list no rows. A node's `start` is its own number, so batches name nodes."""

    def __init__(self, training: Training, roots: Roots, shards: AllShards) -> None:
        super().__init__(training, roots)
        self._shards = shards

    def root_nodes(self) -> tuple[NewNodes, Measurer]:
        count, zero = np.array([self._shards.start(self.roots)]), np.zeros(1, int)
        new = NewNodes(NOTHING, zero, count, zero, self.roots.seeds, zero)
        return new, _ShardMeasurer(self._shards, zero)

    def divide(
        self, level: Level, splits: Candidates, routes: CategoryRoutes
    ) -> tuple[Partition, Measurer]:
        start = np.arange(2 * len(splits.node))
        children = Partition(NOTHING, start, *self._shards.partition(splits, routes))
        return children, _ShardMeasurer(self._shards, start)

    def small_nodes(self, level: Level, draw: range) -> Iterator[Candidates]:
        """Every node counts as large, since no one worker could sort it."""
        return iter(())

    def histogram(
        self, level: Level, batch: Batch, parents: Histograms | None, draw: range
    ) -> Histograms:
        found, node = Histograms.zeros(level, batch, draw), batch.nodes["node"]
        built = np.flatnonzero(batch.build_count)
        for part in slices(len(built), self._shards.message_bytes // found.sums[0].nbytes):
            slots = built[part]
            found.sums[slots] = self._shards.histogram(node[slots], batch.build_start[slots], draw)
        found.subtract_siblings(batch, parents)
        return found

    def refine(
        self, level: Level, batch: Batch, histograms: Histograms, live: LiveBins
    ) -> Candidates:
        def search(level: Level, insides: Insides) -> list[Candidates]:
            return self._shards.search_bins(level.nodes, insides)

        return refine(level, batch, histograms.sums, live, search)

    def random_cuts(self, level: Level, draw: range) -> None:
        features, nodes = self.training.features, np.flatnonzero(level.nodes.is_open)
        node_bytes = 3 * 8 * self.training.criterion.n_channels * len(draw)
        for part in slices(len(nodes), self._shards.message_bytes // node_bytes):
            feature = drawn_features(features, level.nodes.path[nodes[part]], draw).T.ravel()
            ordered = np.flatnonzero(features.roles[feature] != UNORDERED)
            if len(ordered):
                self._cut(level, nodes[part].repeat(len(draw))[ordered], feature[ordered])

    def _cut(self, level: Level, node: np.ndarray, feature: np.ndarray) -> None:
        negated, highest = self._shards.value_ranges(node, feature).T
        pivot, missing_right = drawn_pivots(level.nodes.path[node], feature, -negated, highest)
        sides = self._shards.side_sums(node, feature, pivot)
        left = (sides[:, 0] + sides[:, 2] * ~missing_right[:, None]).T
        directions = self.training.features.directions.take(feature)
        score = Scorer(level.nodes, node).admitted_score(left, directions)
        is_cut = (score >= 0) & ~np.isnan(pivot)
        cuts = Candidates(node, score, feature, pivot + 0, missing_right)
        self.reduce(level, cuts.at(np.flatnonzero(is_cut)))

    def group_sums(self, level: Level, node: np.ndarray, feature: np.ndarray) -> Groups:
        return self._shards.group_sums(node, feature)
