"""The exact search for thresholds, as the steps that a backend supplies for a whole level.

Small nodes are sorted. Large ones get histograms, in batches that fit the memory budget.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gputree.engine.protocols.core import Level
from gputree.tuning import Tuning

# Three batches of histograms exist at once (the parents', this level's first, the current one),
# and the rest of the budget holds the cells of live bins.
BATCHES_PER_BUDGET = 5
BUDGET_PER_LIVE_CELL = 64  # a cell takes 16 bytes, of a quarter of the budget
NO_NODES = np.empty(0, np.int32)


@dataclass(frozen=True)
class Batch:
    """Large nodes searched together, one histogram slot each.

    A slot first sums the rows [build_start, build_start + build_count). Then, if it has a
    `parent_slot`, it becomes that earlier histogram less the one in `sibling_slot`.
    """

    nodes: np.ndarray  # of LARGE_NODE
    build_start: np.ndarray
    build_count: np.ndarray
    parent_slot: np.ndarray  # -1 for none
    sibling_slot: np.ndarray

    @classmethod
    def built_whole(cls, nodes: np.ndarray) -> "Batch":
        none = np.full(len(nodes), -1)
        return cls(nodes, nodes["start"], nodes["count"], none, none)


class Insides(NamedTuple):
    """Live bins that hold several values, and so have cuts inside. Sorted by pair and bin."""

    node: np.ndarray
    pair: np.ndarray  # a number for each pair of a node and a feature
    feature: np.ndarray
    bin: np.ndarray
    missing_right: np.ndarray
    n_rows: np.ndarray
    before: np.ndarray  # (channels, bins): the sums to the left

    def at(self, index: np.ndarray | slice) -> "Insides":
        return Insides(*(column[..., index] for column in self))


class ThresholdSearch[AnyLevel: Level, Histograms, LiveBins, Candidates](ABC):
    tuning: Tuning
    histogram_bytes: int  # for one feature of one node, with what `scan` adds
    # Children that search the same features as their parent can subtract from its histograms.
    keeps_histograms: bool
    _parents: tuple[np.ndarray, Histograms | None] = NO_NODES, None

    @abstractmethod
    def histogram(
        self, level: AnyLevel, batch: Batch, parents: Histograms | None, draw: range
    ) -> Histograms:
        """Running sums over the bins, shaped (slots, drawn features, channels, bins)."""

    @abstractmethod
    def scan(self, level: AnyLevel, batch: Batch, histograms: Histograms) -> LiveBins:
        """Score the bins' edges, bound their insides, and return the bins that could win."""

    @abstractmethod
    def refine(
        self, level: AnyLevel, batch: Batch, histograms: Histograms, live: LiveBins
    ) -> Candidates:
        """Try every cut in the live bins."""

    @abstractmethod
    def small_nodes(self, level: AnyLevel, draw: range) -> Iterator[Candidates]:
        """Try every cut in the open nodes that are not large."""

    @abstractmethod
    def reduce(self, level: AnyLevel, candidates: Candidates) -> None:
        """Let each node keep the best of its candidates so far."""

    def search_thresholds(self, level: AnyLevel, draw: range) -> None:
        parent_nodes, parents = self._parents if self.keeps_histograms else (NO_NODES, None)
        self._parents = NO_NODES, None
        for candidates in self.small_nodes(level, draw):
            self.reduce(level, candidates)
        batch_bytes = self.tuning.memory_budget // BATCHES_PER_BUDGET
        capacity = max(2, batch_bytes // len(draw) // self.histogram_bytes)
        biggest_first = level.large.take(np.argsort(-level.large["count"]))
        for first in range(0, len(biggest_first), capacity):
            nodes = biggest_first[first : first + capacity]
            batch = plan_batch(nodes, parent_nodes, self.tuning.subtract_rows)
            histograms = self.histogram(level, batch, parents, draw)
            live = self.scan(level, batch, histograms)
            self.reduce(level, self.refine(level, batch, histograms, live))
            if first == 0 and self.keeps_histograms:
                self._parents = nodes["node"], histograms
            del histograms, live  # before the next batch allocates its own


def plan_batch(nodes: np.ndarray, kept_nodes: np.ndarray, subtract_rows: int) -> Batch:
    """Let the larger of two siblings be its parent's histogram less the smaller one's."""
    count, sibling_count = nodes["count"], nodes["sibling_count"]
    keeps_grid = nodes["keeps_grid"] != 0
    parent_slot = _positions(kept_nodes, nodes["parent"])
    is_larger = count + (nodes["node"] & 1) > sibling_count
    subtracts = is_larger & keeps_grid & (parent_slot >= 0) & (count >= subtract_rows)

    # A sibling that is elsewhere, or on another grid, is first summed in the node's own slot.
    sibling_slot = _positions(nodes["node"], nodes["node"] ^ 1)
    sibling_serves = (sibling_slot >= 0) & keeps_grid[sibling_slot]
    return Batch(
        nodes,
        build_start=np.where(subtracts, nodes["sibling_start"], nodes["start"]),
        build_count=np.where(subtracts, sibling_count * ~sibling_serves, count),
        parent_slot=np.where(subtracts, parent_slot, -1),
        sibling_slot=np.where(sibling_serves, sibling_slot, np.arange(len(nodes))),
    )


def _positions(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted value stands in `values`, or -1."""
    position = np.full(max(values.max(initial=0), wanted.max()) + 1, -1, np.int32)
    position[values] = np.arange(len(values))
    return position[wanted]
