"""Small nodes skip the histogram: every feature is sorted and every cut tried."""

from collections.abc import Iterator

import numpy as np

from gputree.backends.numpy.cart.cuts import best_cuts
from gputree.backends.numpy.cart.segments import Segments
from gputree.backends.numpy.state import Level
from gputree.engine.candidates import Candidates
from gputree.engine.draws import drawn_in_groups
from gputree.engine.problem import UNORDERED
from gputree.ranges import group_ranges, slices, spread

MAX_ROWS_AT_ONCE = 1 << 14  # so that node, float32 key and position pack into 64 bits


def small_nodes(level: Level, draw: range) -> Iterator[Candidates]:
    training, nodes, block_cells = level.training, level.small, level.training.tuning.block_cells
    if training.criterion.n_classes > 2:
        # Nodes searched together cost as much as the one with most classes, so sort them by that.
        nodes = nodes[np.argsort(np.count_nonzero(level.nodes.sums[nodes], axis=1))]
    count = level.nodes.count[nodes]
    features_of = drawn_in_groups(training.features, level.nodes.path[nodes], draw)

    def search(group: slice) -> list[Candidates]:
        segments = Segments(level, nodes[group], count[group], level.rows_of(nodes[group]))
        drawn = features_of(group)
        drawn = drawn[(training.features.roles[drawn] != UNORDERED).any(axis=1)]
        parts = slices(len(drawn), 2 * block_cells // len(segments.rows))
        return [_search_features(segments, drawn[some]) for some in parts]

    groups = group_ranges(count, min(block_cells // min(len(draw), 32), MAX_ROWS_AT_ONCE))
    if found := [part for parts in training.threads.map(search, groups) for part in parts]:
        yield Candidates.join(found)


def _search_features(segments: Segments, feature: np.ndarray) -> Candidates:
    training, n_columns = segments.training, len(feature)
    values = training.columns(segments.rows, feature, segments.count)
    if (is_unordered := training.features.roles[feature] == UNORDERED).any():
        np.copyto(values, 0, where=spread(is_unordered, segments.count))  # a constant has no cut
    if training.bins.has_missing:
        # Missing values sort last, and then first in a second copy of their column.
        with_gaps = np.flatnonzero(np.isnan(values).any(axis=1))
        values = np.concatenate([np.fmin(values, np.inf), np.fmax(values[with_gaps], -np.inf)])
        feature = np.concatenate([feature, feature[with_gaps]])
    missing_right = np.zeros(feature.shape, bool)
    missing_right[:n_columns] = True
    return best_cuts(segments, values, feature, missing_right)
