"""What the growth loop and every algorithm ask of a backend."""

from typing import NamedTuple, Protocol

import numpy as np

from gputree.arrays import Array
from gputree.engine.problem import Features
from gputree.engine.scoring import NodeTable
from gputree.tuning import Tuning
from gputree.type_names import HeldColumn

N_BINS = 256
MISSING_BIN = N_BINS - 1
# Where too many rows lie in live bins, a second histogram has this many times more bins.
SECOND_HISTOGRAM_FACTOR = 16

# An open node that needs a histogram. Its rows are [start, start + count) of its level's list.
LARGE_NODE = np.dtype(
    [
        (name, np.int32)
        for name in (
            "node",
            "start",
            "count",
            "parent",
            "keeps_grid",
            "sibling_start",
            "sibling_count",
        )
    ]
)


class Roots(NamedTuple):
    """Trees that grow together. Every level lists the nodes of one tree after another."""

    seeds: np.ndarray
    weights: Array | None = None  # (trees, rows), in place of the problem's
    included: HeldColumn | None = None  # a mask of the rows
    # For one tree of a boosted model: its targets, in place of the problem's, and an array in which
    # to write the number of each included row's leaf.
    targets: HeldColumn | None = None
    leaves: HeldColumn | None = None

    @classmethod
    def of(cls, features: Features, included: np.ndarray | None = None) -> "Roots":
        return cls(np.array([features.seed], np.uint64), None, included)


class Groups(NamedTuple):
    """The sums of each category (a group) that has rows, sorted by pair and then by group."""

    pair: np.ndarray
    group: np.ndarray
    sums: np.ndarray  # (groups, channels)


class Level(Protocol):
    """The nodes of one depth. Binary siblings are 2k and 2k + 1. Only this much is public."""

    @property
    def depth(self) -> int: ...

    @property
    def open_rows(self) -> int:
        """How many rows lie in nodes that may still split."""

    @property
    def large(self) -> np.ndarray:
        """The open nodes that need a histogram, as LARGE_NODE records."""


class Workspace[AnyLevel: Level](Protocol):
    """A backend's state while trees grow. Each family of algorithms adds its own primitives.

    A backend has its own type of level, which callers only hand back to it.
    """

    tuning: Tuning

    def root(self) -> AnyLevel:
        """The first level: one node for each tree, with every included row of positive weight."""

    def describe(self, level: AnyLevel) -> NodeTable:
        """Return a snapshot of the level's nodes on the host."""

    def unresolved(self, level: AnyLevel) -> AnyLevel:
        """The same level, in which only the nodes that have found no split yet stay open."""

    def group_sums(self, level: AnyLevel, node: np.ndarray, feature: np.ndarray) -> Groups:
        """Sum each category for each pair of a node and a feature. Missing is the last one."""
