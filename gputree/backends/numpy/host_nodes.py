"""Keeping track of growing nodes in the host's memory, wherever their rows are."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from gputree.backends.numpy.cart import medians
from gputree.backends.numpy.cart.grown import each_tree, join_levels
from gputree.backends.numpy.cart.histogram import Histograms
from gputree.backends.numpy.cart.partition import Partition
from gputree.backends.numpy.cart.scan import LiveBins, scan
from gputree.backends.numpy.state import Level, Training
from gputree.backends.numpy.summarise import Measurer, NewNodes, summarise
from gputree.engine.candidates import Candidates, Proposals
from gputree.engine.draws import child_paths
from gputree.engine.formulas import gain_per_root_weight
from gputree.engine.protocols.cart import ALL_LEVELS, Grown
from gputree.engine.protocols.core import N_BINS, Roots
from gputree.engine.protocols.shards import RootWeight
from gputree.engine.scoring import Bounds, NodeTable
from gputree.engine.thresholds import Batch, ThresholdSearch
from gputree.tree import LEAF, NONE_MISSING, CategoryRoutes


class HostNodes(ThresholdSearch[Level, Histograms, LiveBins, Candidates]):
    """The primitives of CART that need only sums. A subclass adds those that read rows."""

    def __init__(self, training: Training, roots: Roots) -> None:
        self.training, self.tuning, self.roots = training, training.tuning, roots
        self.histogram_bytes = training.criterion.n_channels * N_BINS * 8
        self.keeps_histograms = not training.features.are_drawn
        self.uses_medians = training.criterion.name == "absolute_error"
        self.first_feature = 0  # projections are recorded as features after the table's own
        self._levels: list[Grown] = []

    @abstractmethod
    def root_nodes(self) -> tuple[NewNodes, Measurer | None]: ...

    @abstractmethod
    def divide(
        self, level: Level, splits: Candidates, routes: CategoryRoutes
    ) -> tuple[Partition, Measurer | None]:
        """Send these splits' rows to their children. A measurer of None means: read the rows."""

    def root(self) -> Level:
        root = self._summarise(*self.root_nodes(), None)
        self.root_weight = RootWeight.of(root.nodes)
        return root

    def _summarise(self, new: NewNodes, measurer: Measurer | None, parents: Level | None) -> Level:
        level = summarise(self.training, new, parents, measurer)
        if self.uses_medians:
            medians.use_medians(level)
        return level

    def scan(self, level: Level, batch: Batch, histograms: Histograms) -> LiveBins:
        return scan(level, batch, histograms)

    def search_sets(self, level: Level, draw: range) -> bool:
        return False

    def reduce(self, level: Level, candidates: Candidates) -> None:
        table = level.nodes
        if self.first_feature:
            candidates = candidates._replace(feature=candidates.feature + self.first_feature)
        candidates = Candidates.join([*level.splits, candidates])
        best = candidates.at(candidates.winners(len(table.count)))
        level.splits[:], grid = [best], table.grid.take(best.node)
        table.feature[best.node] = best.feature
        root, scale = self.root_weight, table.score_scale[best.node]
        target_shift = table.criterion.target_power * grid.target_shift.min(axis=0)
        shift = root.shift - grid.weight_shift - target_shift
        table.gain[best.node] = gain_per_root_weight(best.score, scale, float(root.weight), shift)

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
        children, measurer = self.divide(level, splits, routes)
        node = splits.node
        low[node], high[node] = splits.low, children.high
        missing_seen[node] = np.where(children.has_missing, splits.missing_right, NONE_MISSING)
        path = child_paths(table.path[node])
        new = NewNodes(children.rows, children.start, children.n_rows, node.repeat(2), path)
        return self._summarise(new, measurer, level)

    @property
    def n_recorded(self) -> int:
        """How many nodes the levels so far have."""
        return sum(len(level.feature) for level in self._levels)

    def grown(self, levels: slice = ALL_LEVELS) -> Grown:
        return join_levels(self._levels[levels])

    def grown_trees(self) -> list[Grown]:
        return list(each_tree(self.grown(), len(self.roots.seeds)))

    def close_nodes(self, level: Level, node: np.ndarray) -> Level:
        level.nodes.is_open[node] = False
        return self.unresolved(level)

    def describe(self, level: Level) -> NodeTable:
        nodes = level.nodes
        is_open, feature, gain = nodes.is_open.copy(), nodes.feature.copy(), nodes.gain.copy()
        return replace(nodes, is_open=is_open, feature=feature, gain=gain)

    def constrain(self, level: Level, bounds: Bounds) -> None:
        level.nodes.bounds = bounds

    def offer(self, level: Level, proposals: Proposals) -> np.ndarray:
        splits = proposals.splits
        splits = splits._replace(low=splits.low.astype(self.training.table.dtype))
        proposals = proposals._replace(splits=splits)
        if self.uses_medians:
            proposals = medians.rescore(level, proposals)
        proposals = proposals.charged()
        best = proposals.winners(len(level.start))
        self.reduce(level, proposals.splits.at(best))
        return best
