"""The primitives of CART over all the shards: workers read the rows, and the client adds up."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gputree.backends.numpy.cart.histogram import Histograms, subtract_siblings
from gputree.backends.numpy.cart.partition import Partition
from gputree.backends.numpy.cart.refine import refine
from gputree.backends.numpy.cart.scan import LiveBins
from gputree.backends.numpy.shard import NOTHING
from gputree.backends.numpy.state import Level, Training
from gputree.backends.numpy.summarise import Measurer, NewNodes, Ranges
from gputree.backends.numpy.workspace import NumpyWorkspace
from gputree.distributed import answers
from gputree.distributed.answers import Answer
from gputree.distributed.live_bins import SMALL_NODES_PER_SEARCHER, LiveBinSearch
from gputree.distributed.table import ShardedTable
from gputree.engine.candidates import Candidates
from gputree.engine.draws import drawn_features
from gputree.engine.pivots import drawn_pivots
from gputree.engine.problem import UNORDERED
from gputree.engine.protocols.core import N_BINS, Groups, Roots
from gputree.engine.protocols.shards import RootWeight
from gputree.engine.scoring import Grid, Scorer
from gputree.engine.thresholds import Batch
from gputree.ranges import slices
from gputree.tree import CategoryRoutes


def _total(found: Iterable[Answer], size: int, combine: Any = np.add, blank: float = 0) -> Any:
    total = None
    for own, lines in found:
        if lines is not None:
            if total is None:
                dtype = np.int64 if lines.dtype.kind == "i" else lines.dtype
                total = np.full((size, *lines.shape[1:]), blank, dtype)
            at = slice(None) if len(own) == size else own
            total[at] = combine(total[at], lines)
    return total


class ShardMeasurer(Measurer):
    """The shards may have sent their first answers along with the partition."""

    def __init__(
        self, training: Training, table: ShardedTable, sent: list[Answer] | None = None
    ) -> None:
        super().__init__(training)
        self._table, self._sent = table, sent

    def _ask(self, function: Callable[..., Answer], *arguments: Any) -> list[Answer]:
        sent, self._sent = self._sent, None
        return sent or self._table.ask(function, *arguments)

    def extremes(self, ranges: Ranges, first_weight: np.ndarray) -> np.ndarray:
        found = self._ask(answers.extremes, ranges.node)
        return _total(found, len(ranges.node), np.maximum, -np.inf)

    def sums(self, ranges: Ranges, grid: Grid) -> np.ndarray:
        needed = grid if self.training.criterion.needs_grid else None
        return _total(self._ask(answers.sums, ranges.node, needed), len(ranges.node))


class ShardedWorkspace(NumpyWorkspace):
    """Its levels list no rows. A node's `start` is its own number, so batches name nodes."""

    def __init__(
        self, training: Training, roots: Roots, table: ShardedTable, small_node_rows: int
    ) -> None:
        super().__init__(training, roots._replace(weights=None))
        self.table, self.small_node_rows, self._given = table, small_node_rows, roots
        least_cells = SMALL_NODES_PER_SEARCHER * small_node_rows
        self._search = LiveBinSearch(table.team, table.holders, least_cells)

    def root(self) -> Level:
        table, (seeds, weights, included) = self.table, self._given
        is_listed = isinstance(weights, np.ndarray)
        arguments = {}
        for rank in table.holders:
            own = Roots(
                seeds,
                table.own_part(rank, weights[0])[None] if is_listed else None,  # type: ignore[index]
                None if included is None else table.own_part(rank, included),
            )
            arguments[rank] = own, weights is not None and not is_listed
        count, zero = np.array([sum(table.team.ask(answers.start, arguments))]), np.zeros(1, int)
        new = NewNodes(NOTHING, zero, count, zero, seeds, zero)
        root = self._summarise(new, None, ShardMeasurer(self.training, table))
        self.root_weight = RootWeight.of(root.nodes)
        self._root_weight, self._root_shift = float(self.root_weight.weight), self.root_weight.shift
        return root

    def histogram(
        self, level: Level, batch: Batch, parents: Histograms | None, draw: range
    ) -> Histograms:
        training, node, team = self.training, batch.nodes["node"], self.table.team
        feature = drawn_features(training.features, level.nodes.path[node], draw).T
        sums = np.zeros((*feature.shape, training.criterion.n_channels, N_BINS), np.int64)
        built = np.flatnonzero(batch.build_count)
        dtype = np.int64 if training.criterion.needs_grid else np.int32
        for part in slices(len(built), team.budget // len(team) // sums[0].nbytes):
            slots = built[part]
            question = node[slots], batch.build_start[slots], draw, dtype
            sums[slots] = _total(self.table.ask(answers.histogram, *question), len(slots))
        subtract_siblings(training, batch, parents, sums)
        return Histograms(sums, feature)

    def refine(
        self, level: Level, batch: Batch, histograms: Histograms, live: LiveBins
    ) -> Candidates:
        return refine(self.training, level, batch, histograms.sums, live, self._search)

    def random_cuts(self, level: Level, draw: range) -> None:
        features, nodes = self.training.features, np.flatnonzero(level.nodes.is_open)
        pair_bytes = 3 * 8 * self.training.criterion.n_channels * len(self.table.team)
        for part in slices(len(nodes), self.table.team.budget // pair_bytes // len(draw)):
            feature = drawn_features(features, level.nodes.path[nodes[part]], draw).T.ravel()
            ordered = np.flatnonzero(features.roles[feature] != UNORDERED)
            if len(ordered):
                self._cut(level, nodes[part].repeat(len(draw))[ordered], feature[ordered])

    def _cut(self, level: Level, node: np.ndarray, feature: np.ndarray) -> None:
        found = self.table.ask(answers.value_ranges, node, feature)
        negated, highest = _total(found, len(node), np.fmax, np.nan).T
        pivot, missing_right = drawn_pivots(level.nodes.path[node], feature, -negated, highest)
        sides = _total(self.table.ask(answers.side_sums, node, feature, pivot), len(node))
        left = (sides[:, 0] + sides[:, 2] * ~missing_right[:, None]).T
        directions = self.training.features.directions.take(feature)
        score = Scorer(level.nodes, node).admitted_score(left, directions)
        is_cut = (score >= 0) & ~np.isnan(pivot)
        cuts = Candidates(node, score, feature, pivot + 0, missing_right)
        self.reduce(level, cuts.at(np.flatnonzero(is_cut)))

    def group_sums(self, level: Level, node: np.ndarray, feature: np.ndarray) -> Groups:
        found = filter(None, self.table.ask(answers.group_sums, node, feature))
        pair, group, sums = map(np.concatenate, zip(*found, strict=True))
        keys, place = np.unique(pair << 32 | group, return_inverse=True)
        total = np.zeros((len(keys), sums.shape[1]), np.int64)
        np.add.at(total, place, sums)
        return Groups(keys >> 32, keys & 0xFFFFFFFF, total)

    def _divide(
        self, training: Training, level: Level, splits: Candidates, routes: CategoryRoutes
    ) -> tuple[Partition, Measurer]:
        summed = None if training.criterion.needs_grid else slice(None, None, 2)
        found = self.table.ask(answers.partition, splits, routes, summed)
        n_rows, high, has_missing, measured = zip(*found, strict=True)
        children = Partition(
            NOTHING,
            np.arange(2 * len(splits.node)),
            np.sum(n_rows, axis=0),
            np.min(high, axis=0),
            np.any(has_missing, axis=0),
        )
        return children, ShardMeasurer(training, self.table, list(measured))
