"""The NumPy primitives that grow trees, bound to the backend protocol."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from gputree.backends.numpy import groups
from gputree.backends.numpy.cart import medians
from gputree.backends.numpy.cart.grown import each_tree, join_levels
from gputree.backends.numpy.cart.histogram import Histograms, histogram
from gputree.backends.numpy.cart.partition import Partition, partition
from gputree.backends.numpy.cart.random_cuts import random_cuts
from gputree.backends.numpy.cart.refine import search_own_rows
from gputree.backends.numpy.cart.scan import LiveBins, scan
from gputree.backends.numpy.cart.second_histogram import refine_in_stages
from gputree.backends.numpy.cart.small_nodes import small_nodes
from gputree.backends.numpy.cart.sparse_nodes import sparse_nodes
from gputree.backends.numpy.incremental.cache import CachedNode, IncrementalCache
from gputree.backends.numpy.linear.moments import moments, moments_along
from gputree.backends.numpy.linear.projections import (
    count_sides,
    project,
    raise_score_to_beat,
    with_projections,
)
from gputree.backends.numpy.linear.quantized_rows import quantize_rows
from gputree.backends.numpy.linear.residuals import residual_sums
from gputree.backends.numpy.multiway.best_cuts import best_cuts
from gputree.backends.numpy.multiway.descend import descend
from gputree.backends.numpy.state import Level, Training
from gputree.backends.numpy.summarise import Measurer, NewNodes, root_nodes, summarise
from gputree.engine.candidates import Candidates, Proposals
from gputree.engine.draws import child_paths
from gputree.engine.host_table import SparseTable, Table
from gputree.engine.protocols.cart import ALL_LEVELS, Grown
from gputree.engine.protocols.core import N_BINS, Groups, Roots
from gputree.engine.protocols.incremental import NodeChanges
from gputree.engine.protocols.linear import (
    CutWindows,
    MarginFilter,
    Projections,
    QuantizationPlan,
    QuantizedRows,
    ResidualBands,
    stand_in_projections,
)
from gputree.engine.protocols.multiway import BestCuts, ChildPlan, CutRules
from gputree.engine.scoring import Bounds, NodeTable
from gputree.engine.thresholds import Batch, ThresholdSearch
from gputree.tree import LEAF, NONE_MISSING, CategoryRoutes


class NumpyWorkspace(ThresholdSearch[Level, Histograms, LiveBins, Candidates]):
    def __init__(self, training: Training, roots: Roots) -> None:
        if roots.weights is not None:
            training = replace(training, weights=np.asarray(roots.weights).ravel())
        self.training, self.tuning, self._roots = training, training.tuning, roots
        self.histogram_bytes = training.criterion.n_channels * N_BINS * 8
        self._uses_medians = training.criterion.name == "absolute_error"
        self._levels: list[Grown] = []
        self._projected: Table | None = None
        self._first_feature = 0
        self.keeps_histograms = not training.features.are_drawn
        self._cache: IncrementalCache | None = None

    def root(self) -> Level:
        root = self._summarise(root_nodes(self.training, self._roots), None)
        self._root_weight = float(root.nodes.weight[0])
        self._root_shift = root.nodes.grid.weight_shift[0]
        return root

    def _summarise(
        self, new: NewNodes, parents: Level | None, measurer: Measurer | None = None
    ) -> Level:
        level = summarise(self.training, new, parents, measurer=measurer)
        if self._uses_medians:
            medians.use_medians(self.training, level)
        return level

    def histogram(
        self, level: Level, batch: Batch, parents: Histograms | None, draw: range
    ) -> Histograms:
        build = self._cache.histogram if self._cache else histogram
        return build(self.training, level, batch, parents, draw)

    def scan(self, level: Level, batch: Batch, histograms: Histograms) -> LiveBins:
        return scan(self.training, level, batch, histograms)

    def refine(
        self, level: Level, batch: Batch, histograms: Histograms, live: LiveBins
    ) -> Candidates:
        search = self._cache.search if self._cache else search_own_rows
        return refine_in_stages(self.training, level, batch, histograms, live, search)

    def small_nodes(self, level: Level, draw: range) -> Iterator[Candidates]:
        if isinstance(self.training.table, SparseTable) and not self._uses_medians:
            return sparse_nodes(self.training, level, draw)
        return small_nodes(self.training, level, draw)

    def random_cuts(self, level: Level, draw: range) -> None:
        found = random_cuts(self.training, level, draw)
        if self._uses_medians:
            self.offer(level, found)
        else:
            self.reduce(level, found.splits)

    def search_sets(self, level: Level, draw: range) -> bool:
        return False

    def reduce(self, level: Level, candidates: Candidates) -> None:
        table = level.nodes
        if self._first_feature:
            candidates = candidates._replace(feature=candidates.feature + self._first_feature)
        candidates = Candidates.join([*level.splits, candidates])
        best = candidates.at(candidates.winners(len(table.count)))
        level.splits[:], grid = [best], table.grid.take(best.node)
        table.feature[best.node] = best.feature
        table.gain[best.node] = np.ldexp(
            (best.score + 1) / table.score_scale[best.node] / self._root_weight,
            self._root_shift
            - grid.weight_shift
            - table.criterion.target_power * grid.target_shift.min(axis=0),
        )

    def unresolved(self, level: Level) -> Level:
        is_open = level.nodes.is_open = level.nodes.is_open & (level.nodes.gain < 0)
        large = level.large[is_open[level.large["node"]]]
        return replace(level, small=level.small[is_open[level.small]], large=large)

    def partition(self, level: Level, min_gain: float, routes: CategoryRoutes) -> Level | None:
        table = level.nodes
        feature = np.where(table.gain >= min_gain, table.feature, LEAF)
        low, high = np.zeros((2, len(feature)), self.training.table.dtype)
        missing_seen = np.full(len(feature), NONE_MISSING, np.int8)
        n_rows = table.count.astype(np.int32)
        self._levels.append(
            Grown(feature, low, high, missing_seen, n_rows, table.statistics, routes)
        )
        if feature.max() == LEAF:
            return None

        splits = level.splits[0].at(np.flatnonzero(feature[level.splits[0].node] != LEAF))
        training = self.training
        if self._projected and splits.feature.max() >= training.table.n_features:
            training = with_projections(training, self._projected)
        children, measurer = self._divide(training, level, splits, routes)
        node = splits.node
        low[node], high[node] = splits.low, children.high
        missing_seen[node] = np.where(children.has_missing, splits.missing_right, NONE_MISSING)
        path = child_paths(table.path[node])
        new = NewNodes(children.rows, children.start, children.n_rows, node.repeat(2), path)
        return self._summarise(new, level, measurer)

    def _divide(
        self, training: Training, level: Level, splits: Candidates, routes: CategoryRoutes
    ) -> tuple[Partition, Measurer | None]:
        if self._cache:
            return self._cache.partition(training, level, splits, routes)
        return partition(training, level, splits, routes), None

    def grown(self, levels: slice = ALL_LEVELS) -> Grown:
        return join_levels(self._levels[levels])

    def grown_trees(self) -> list[Grown]:
        return list(each_tree(self.grown(), len(self._roots.seeds)))

    def close_nodes(self, level: Level, node: np.ndarray) -> Level:
        level.nodes.is_open[node] = False
        return self.unresolved(level)

    def reuse_cache(self, changes: dict[int, NodeChanges]) -> dict[int, CachedNode]:
        self._cache = self._cache or IncrementalCache(self.tuning.memory_budget // 2)
        self._cache.changes, self._cache.kept = changes, {}
        return self._cache.kept

    def describe(self, level: Level) -> NodeTable:
        nodes = level.nodes
        return replace(
            nodes,
            is_open=nodes.is_open.copy(),
            feature=nodes.feature.copy(),
            gain=nodes.gain.copy(),
        )

    def constrain(self, level: Level, bounds: Bounds) -> None:
        level.nodes.bounds = bounds

    def group_sums(self, level: Level, node: np.ndarray, feature: np.ndarray) -> Groups:
        return groups.group_sums(level, node, feature)

    def offer(self, level: Level, proposals: Proposals) -> np.ndarray:
        splits = proposals.splits
        splits = splits._replace(low=splits.low.astype(self.training.table.dtype))
        proposals = proposals._replace(splits=splits)
        if self._uses_medians:
            proposals = medians.rescore(self.training, level, proposals)
        proposals = proposals.charged()
        best = proposals.winners(len(level.start))
        self.reduce(level, proposals.splits.at(best))
        return best

    def tabulate(
        self, level: Level, node: np.ndarray, feature: np.ndarray, width: int
    ) -> np.ndarray:
        return groups.tabulate(level, node, feature, width)

    def best_cuts(
        self, level: Level, node: np.ndarray, feature: np.ndarray, rules: CutRules
    ) -> BestCuts:
        return best_cuts(level, node, feature, rules)

    def descend(self, level: Level, plan: ChildPlan) -> Level:
        return summarise(*descend(level, plan), level, are_pairs=False)

    def quantize_rows(
        self, level: Level, node: np.ndarray, share: np.ndarray, plan: QuantizationPlan
    ) -> QuantizedRows:
        return quantize_rows(level, node, share, plan)

    def moments(
        self, quantized: QuantizedRows, slot: np.ndarray, margins: MarginFilter | None
    ) -> np.ndarray:
        return moments(self.training, quantized, slot, margins)

    def moments_along(
        self, quantized: QuantizedRows, windows: CutWindows, n_groups: int
    ) -> tuple[np.ndarray, np.ndarray]:
        return moments_along(self.training, quantized, windows, n_groups)

    def residual_sums(self, quantized: QuantizedRows, bands: ResidualBands) -> np.ndarray:
        data = quantized.data
        return residual_sums(self.training, data.codes, data.weights, quantized.n_rows, bands)

    def count_sides(
        self, level: Level, node: np.ndarray, feature: np.ndarray, pivot: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        return count_sides(level, node, feature, pivot)

    def raise_score_to_beat(
        self, level: Level, node: np.ndarray, factor: float, extra: np.ndarray
    ) -> None:
        raise_score_to_beat(level, node, factor, extra)

    def project(self, level: Level, projections: Projections) -> tuple[Self, Level]:
        if self._projected is None:
            shape = self.training.table.n_rows, projections.centre.shape[1]
            self._projected = Table(stand_in_projections(*shape, self.training.table.dtype))
        side = copy(self)
        side.keeps_histograms = False
        side.training, own = project(level, projections, self._projected)
        side._first_feature = len(self.training.features.n_levels)
        return side, own
