"""Per node, feature and channel: running sums over the bins, the missing bin last."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numpy.groups import add_by_code
from gputree.backends.numpy.pieces import cut_ranges
from gputree.backends.numpy.state import Level
from gputree.engine.draws import drawn_features
from gputree.engine.protocols.core import N_BINS
from gputree.engine.thresholds import Batch


class Histograms(NamedTuple):
    """A slot is a node of the batch, and a place is one of the features that it drew."""

    sums: np.ndarray  # (slots, places, channels, bins)
    feature: np.ndarray  # (slots, places)

    @classmethod
    def zeros(cls, level: Level, batch: Batch, draw: range) -> "Histograms":
        training, path = level.training, level.nodes.path[batch.nodes["node"]]
        feature = drawn_features(training.features, path, draw).T
        shape = (*feature.shape, training.criterion.n_channels, N_BINS)
        return cls(np.zeros(shape, np.int64), feature)

    def subtract_siblings(self, batch: Batch, parents: "Histograms | None") -> None:
        for slot in np.flatnonzero(batch.parent_slot >= 0):
            assert parents is not None
            sibling = self.sums[batch.sibling_slot[slot]]
            np.subtract(parents.sums[batch.parent_slot[slot]], sibling, out=self.sums[slot])


def histogram(level: Level, batch: Batch, parents: Histograms | None, draw: range) -> Histograms:
    training, found = level.training, Histograms.zeros(level, batch, draw)
    pieces = cut_ranges(batch.build_start, batch.build_count, training.tuning.block_cells // 4)
    feature = found.feature if training.features.are_drawn else found.feature[:1]
    add_by_code(level, batch.nodes["node"], pieces, training.bins.codes, feature.T, found.sums)
    for slot in np.flatnonzero(batch.build_count):
        np.cumsum(found.sums[slot], axis=-1, out=found.sums[slot])
    found.subtract_siblings(batch, parents)
    return found
