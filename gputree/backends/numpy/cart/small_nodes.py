"""Small nodes skip the histogram: every feature is sorted and every cut tried."""

from collections.abc import Iterator

import numpy as np

from gputree.backends.numpy.cart.cuts import Segments
from gputree.backends.numpy.cart.segments import make_segments
from gputree.backends.numpy.pieces import Piece
from gputree.backends.numpy.state import Level, Training
from gputree.engine.candidates import Candidates
from gputree.engine.draws import drawn_in_groups
from gputree.engine.problem import UNORDERED
from gputree.ranges import group_ranges, slices, spread

MAX_ROWS_AT_ONCE = 1 << 14  # so that node, float32 key and position pack into 64 bits


def small_nodes(training: Training, level: Level, draw: range) -> Iterator[Candidates]:
    nodes, block_cells = level.small, training.tuning.block_cells
    if not len(nodes):
        return
    if training.criterion.n_classes > 2:
        # The cost follows the most classes in any node searched together.
        nodes = nodes[np.argsort(np.count_nonzero(level.nodes.sums[nodes], axis=1))]
    start, count = level.start[nodes], level.nodes.count[nodes]
    features_of = drawn_in_groups(training.features, level.nodes.path[nodes], draw)
    width = min(training.table.group_width, len(draw))

    def search(group: slice) -> Candidates:
        piece = Piece(group, start[group], count[group])
        rows, own = piece.of(level.rows), nodes[group]
        nothing = np.zeros((training.criterion.n_channels, len(own)), np.int64)
        segments = make_segments(training, level, own, piece.length, rows, nothing)
        drawn = features_of(group)
        found = Candidates.join(
            [
                _search_lines(
                    training, segments, *_lines(training, rows, piece.length, drawn[some])
                )
                for some in slices(len(draw), min(width, 2 * block_cells // len(rows)))
            ]
        )
        best = found.at(found.winners(len(own)))
        return best._replace(node=own.take(best.node))

    rows_at_once = min(block_cells // width, MAX_ROWS_AT_ONCE)
    yield Candidates.join(training.threads.map(search, group_ranges(count, rows_at_once)))


def _lines(
    training: Training, rows: np.ndarray, count: np.ndarray, feature: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The values to sort, as (lines, rows), and the feature of each line and node."""
    values, features = training.lines(rows, feature, count), training.features
    if features.has_unordered:
        is_ordered = features.roles[feature] != UNORDERED
        kept = is_ordered.any(axis=1)
        kept[0] |= not kept.any()
        values, feature = values[kept], feature[kept]
        np.copyto(values, 0, where=~spread(is_ordered[kept], count))  # a constant has no cut
    return values, feature


def _search_lines(
    training: Training, segments: Segments, values: np.ndarray, feature: np.ndarray
) -> Candidates:
    n_missing_right = len(feature)
    if training.bins.has_missing:
        # Missing values sort last, and in a second line for their feature, first.
        with_gaps = np.flatnonzero(np.isnan(values).any(axis=1))
        values = np.concatenate([np.fmin(values, np.inf), np.fmax(values[with_gaps], -np.inf)])
        feature = np.concatenate([feature, feature[with_gaps]])
    cuts = segments.best_cuts(values, training.features.directions.take(feature))
    return Candidates(
        cuts.segment,
        cuts.score,
        feature[cuts.line, cuts.segment],
        cuts.low,
        cuts.line < n_missing_right,
    )
