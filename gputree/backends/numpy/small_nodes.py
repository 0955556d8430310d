"""Small nodes skip the histogram: every feature is sorted and every cut tried."""

from collections.abc import Iterator

import numpy as np

from gputree.backends.numpy.cuts import Segments
from gputree.backends.numpy.reduce import reduce
from gputree.backends.numpy.state import Candidates, Level, Training
from gputree.backends.numpy.threads import Piece, group_ranges

MAX_ROWS_AT_ONCE = 1 << 14  # so that node, float32 key and position pack into 64 bits


def small_nodes(training: Training, level: Level) -> Iterator[Candidates]:
    table, nodes = training.table, level.small
    if not len(nodes):
        return
    if training.criterion.n_classes > 2:
        # The cost follows the most classes in any node searched together.
        nodes = nodes[np.argsort(np.count_nonzero(level.sums[nodes], axis=1))]
    start, count = level.start[nodes], level.count[nodes]

    def search(group: slice) -> Candidates:
        rows = Piece(group, start[group], count[group]).of(level.rows)
        n_nodes = group.stop - group.start
        nothing = np.zeros((training.criterion.n_channels, n_nodes), np.int64)
        segments = Segments(training, level, nodes[group], count[group], rows, nothing)
        found = [_search_features(training, segments, rows, features) for features in table.groups]
        best = reduce(Candidates.join(found), n_nodes)
        return best._replace(node=nodes[group].take(best.node))

    rows_at_once = min(training.tuning.block_cells // table.group_width, MAX_ROWS_AT_ONCE)
    yield Candidates.join(training.threads.map(search, group_ranges(count, rows_at_once)))


def _search_features(
    training: Training, segments: Segments, rows: np.ndarray, features: slice
) -> Candidates:
    values = training.table.lines(rows, features)
    feature = np.arange(features.start, features.stop)
    n_missing_right = len(feature)
    if training.bins.has_missing:
        # Missing values sort last, and in a second line for their feature, first.
        with_gaps = np.flatnonzero(np.isnan(values).any(axis=1))
        values = np.concatenate([np.fmin(values, np.inf), np.fmax(values[with_gaps], -np.inf)])
        feature = np.concatenate([feature, feature[with_gaps]])
    cuts = segments.best_cuts(values)
    found = Candidates(
        cuts.segment, cuts.score, feature.take(cuts.line), cuts.low, cuts.line < n_missing_right
    )
    # Missing rows alone on the left mirror a cut that is also there.
    return found.at(np.flatnonzero(cuts.low > -np.inf)) if training.bins.has_missing else found
