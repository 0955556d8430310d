"""The NumPy primitives that grow trees, bound to the backend protocol."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from gputree.backends.numpy import groups
from gputree.backends.numpy.cart.histogram import Histograms, histogram
from gputree.backends.numpy.cart.partition import Partition, partition
from gputree.backends.numpy.cart.random_cuts import random_cuts
from gputree.backends.numpy.cart.refine import refine, search_own_rows
from gputree.backends.numpy.cart.scan import LiveBins
from gputree.backends.numpy.cart.small_nodes import small_nodes
from gputree.backends.numpy.cart.sparse_nodes import sparse_nodes
from gputree.backends.numpy.host_nodes import HostNodes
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
from gputree.engine.candidates import Candidates
from gputree.engine.host_table import SparseTable, Table
from gputree.engine.protocols.core import Groups, Roots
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
from gputree.engine.thresholds import Batch
from gputree.tree import CategoryRoutes


class NumpyWorkspace(HostNodes):
    def __init__(self, training: Training, roots: Roots) -> None:
        if roots.weights is not None:
            training = replace(training, weights=np.asarray(roots.weights).ravel())
        if roots.targets is not None:
            training = replace(training, targets=np.asarray(roots.targets).T)
        super().__init__(training, roots)
        self._projected: Table | None = None
        self._cache: IncrementalCache | None = None

    def root_nodes(self) -> tuple[NewNodes, Measurer | None]:
        return root_nodes(self.training, self.roots), None

    def histogram(
        self, level: Level, batch: Batch, parents: Histograms | None, draw: range
    ) -> Histograms:
        build = self._cache.histogram if self._cache else histogram
        return build(level, batch, parents, draw)

    def refine(
        self, level: Level, batch: Batch, histograms: Histograms, live: LiveBins
    ) -> Candidates:
        search = self._cache.search if self._cache else search_own_rows
        return refine(level, batch, histograms.sums, live, search)

    def small_nodes(self, level: Level, draw: range) -> Iterator[Candidates]:
        if isinstance(self.training.table, SparseTable) and not self.uses_medians:
            return sparse_nodes(level, draw)
        return small_nodes(level, draw)

    def random_cuts(self, level: Level, draw: range) -> None:
        found = random_cuts(level, draw)
        if self.uses_medians:
            self.offer(level, found)
        else:
            self.reduce(level, found.splits)

    def partition(self, level: Level, min_gain: float, routes: CategoryRoutes) -> Level | None:
        if self.roots.leaves is not None:
            node = np.flatnonzero(level.nodes.gain < min_gain)
            numbers = (self.n_recorded + node).repeat(level.nodes.count[node])
            np.asarray(self.roots.leaves)[level.rows_of(node)] = numbers
        return super().partition(level, min_gain, routes)

    def divide(
        self, level: Level, splits: Candidates, routes: CategoryRoutes
    ) -> tuple[Partition, Measurer | None]:
        if self._projected and splits.feature.max() >= self.training.table.n_features:
            level = replace(level, training=with_projections(self.training, self._projected))
        if self._cache:
            return self._cache.partition(level, splits, routes)
        return partition(level, splits, routes), None

    def reuse_cache(self, changes: dict[int, NodeChanges]) -> dict[int, CachedNode]:
        self._cache = self._cache or IncrementalCache(self.tuning.memory_budget // 2)
        self._cache.changes, self._cache.kept = changes, {}
        return self._cache.kept

    def group_sums(self, level: Level, node: np.ndarray, feature: np.ndarray) -> Groups:
        return groups.group_sums(level, node, feature)

    def tabulate(
        self, level: Level, node: np.ndarray, feature: np.ndarray, width: int
    ) -> np.ndarray:
        return groups.tabulate(level, node, feature, width)

    def best_cuts(
        self, level: Level, node: np.ndarray, feature: np.ndarray, rules: CutRules
    ) -> BestCuts:
        return best_cuts(level, node, feature, rules)

    def descend(self, level: Level, plan: ChildPlan) -> Level:
        return summarise(*descend(level, plan), level)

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
        return residual_sums(self.training, quantized, bands)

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
        own_level, own = project(level, projections, self._projected), copy(self)
        own.training, own.keeps_histograms = own_level.training, False
        own.first_feature = self.training.table.n_features
        return own, own_level
