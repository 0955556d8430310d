"""The CUDA primitives that grow trees, bound to the backend protocol."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda import groups, levels
from gputree.backends.cuda.cart import records, search
from gputree.backends.cuda.cart.category_sets import SetSearch
from gputree.backends.cuda.cart.histogram import Histograms, histogram
from gputree.backends.cuda.cart.second_histogram import refine_in_stages
from gputree.backends.cuda.encode import histogram_bytes
from gputree.backends.cuda.linear.projections import count_sides, project, raise_score_to_beat
from gputree.backends.cuda.linear.quantized_rows import (
    moments,
    moments_along,
    quantize_rows,
    residual_sums,
)
from gputree.backends.cuda.multiway.best_cuts import best_cuts
from gputree.backends.cuda.multiway.descend import descend
from gputree.backends.cuda.state import Candidates, Level, Training
from gputree.backends.cuda.table import DeviceRoutes
from gputree.engine.candidates import Proposals
from gputree.engine.protocols.cart import ALL_LEVELS, Grown
from gputree.engine.protocols.core import Groups, Roots
from gputree.engine.protocols.incremental import NodeCache, NodeChanges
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
from gputree.tree import CategoryRoutes


class CudaWorkspace(ThresholdSearch[Level, Histograms, search.LiveBins, list[Candidates]]):
    def __init__(self, training: Training, roots: Roots) -> None:
        if roots.weights is not None:
            training = replace(training, weights=training.runtime.upload(roots.weights))
        if roots.targets is not None:
            training = replace(training, targets=training.runtime.upload(roots.targets))
        self.training, self.tuning, self._roots = training, training.tuning, roots
        self.histogram_bytes = histogram_bytes(training.runtime, 1, training.criterion.n_channels)
        self._levels: list[records.RecordedLevel] = []
        self._projected: DeviceArray | None = None
        self._first_feature = 0
        self.keeps_histograms = not training.features.are_drawn

    def root(self) -> Level:
        nodes = levels.root_nodes(self.training, self._roots)
        self._root = nodes.records
        return levels.summarise(self.training, nodes, None)

    def histogram(
        self, level: Level, batch: Batch, parents: Histograms | None, draw: range
    ) -> Histograms:
        return histogram(self.training, level, batch, parents, draw)

    def scan(self, level: Level, batch: Batch, histograms: Histograms) -> search.LiveBins:
        return search.scan(self.training, level, histograms)

    def refine(
        self, level: Level, batch: Batch, histograms: Histograms, live: search.LiveBins
    ) -> list[Candidates]:
        return refine_in_stages(self.training, level, batch, histograms, live)

    def small_nodes(self, level: Level, draw: range) -> Iterator[list[Candidates]]:
        return search.small_nodes(self.training, level, draw)

    def random_cuts(self, level: Level, draw: range) -> None:
        self.reduce(level, search.random_cuts(self.training, level, draw))

    @cached_property
    def _sets(self) -> SetSearch:
        return SetSearch(self.training)

    def search_sets(self, level: Level, draw: range) -> bool:
        self.reduce(level, self._sets.candidates(level, draw))
        return True

    def reduce(self, level: Level, candidates: Iterable[Candidates]) -> None:
        for part in candidates:
            search.reduce(self.training, level, self._root, part, self._first_feature)

    def unresolved(self, level: Level) -> Level:
        return levels.open_nodes(self.training, level, len(level.large), again=True)

    def partition(self, level: Level, min_gain: float, routes: CategoryRoutes) -> Level | None:
        """`routes` is empty, as the host chooses no sets."""
        if isinstance(leaves := self._roots.leaves, DeviceArray):
            n_recorded = sum(each.records.shape[0] for each in self._levels)
            levels.mark_leaves(level, min_gain, n_recorded, leaves)
        children, n_routes = levels.make_children(self.training, level, min_gain)
        own_routes = self._sets.routes(level, n_routes) if n_routes else DeviceRoutes()
        if children:
            levels.partition(self.training, level, children, own_routes, self._projected)
        n_children, n_trees = children.size if children else 0, len(self._roots.seeds)
        self._levels.append(records.record(level, n_children, own_routes, n_trees, self._levels))
        return levels.summarise(self.training, children, level) if children else None

    def grown(self, levels: slice = ALL_LEVELS) -> Grown:
        return records.gather(self.training, self._levels[levels], 1)[0]

    def grown_trees(self) -> list[Grown]:
        return records.gather(self.training, self._levels, len(self._roots.seeds))

    def close_nodes(self, level: Level, node: np.ndarray) -> Level:
        with groups.edited_records(level) as nodes:
            nodes["is_open"][node] = 0
        return self.unresolved(level)

    def reuse_cache(self, changes: dict[int, NodeChanges]) -> dict[int, NodeCache]:
        return {}

    def describe(self, level: Level) -> NodeTable:
        return groups.describe(self.training, level)

    def constrain(self, level: Level, bounds: Bounds) -> None:
        groups.constrain(level, bounds)

    def group_sums(self, level: Level, node: np.ndarray, feature: np.ndarray) -> Groups:
        return groups.group_sums(level, node, feature)

    def offer(self, level: Level, proposals: Proposals) -> np.ndarray:
        proposals = proposals.charged()
        best = proposals.winners(level.nodes.size)
        if len(best):
            self.reduce(level, [groups.as_candidates(self.training, proposals, best)])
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
        return levels.summarise(*descend(level, plan), level)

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
            self._projected = self.training.runtime.upload(
                stand_in_projections(*shape, self.training.runtime.types["Real"])
            )
        side = copy(self)
        side.keeps_histograms = False
        side.training, own = project(level, projections, self._projected)
        side._first_feature = len(self.training.features.n_levels)
        return side, own
