"""Send the rows of each splitting node to its children."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numpy.state import Candidates, Level, Training
from gputree.backends.numpy.threads import Piece, cut_ranges, offsets


class Partition(NamedTuple):
    rows: np.ndarray
    start: np.ndarray  # per child
    count: np.ndarray
    high: np.ndarray  # per split: the lowest value on the right, infinite if all are missing
    has_missing: np.ndarray


def partition(training: Training, level: Level, splits: Candidates) -> Partition:
    count = level.count[splits.node]
    n_splits = len(count)

    def divide(piece: Piece) -> tuple[np.ndarray, ...]:
        rows, starts = piece.of(level.rows), offsets(piece.count)
        values = training.table.cells(rows, piece.spread(splits.feature))
        goes_right = values > piece.spread(splits.low)
        has_missing = np.zeros(len(starts), bool)
        if training.bins.has_missing:
            is_missing = np.isnan(values)
            has_missing = np.logical_or.reduceat(is_missing, starts)
            goes_right |= is_missing & piece.spread(splits.missing_right)
        right = np.flatnonzero(goes_right)
        right_starts = right.searchsorted(starts)
        n_right = np.append(right_starts[1:], len(right)) - right_starts
        high = np.full(len(starts), np.inf, values.dtype)
        filled = np.flatnonzero(n_right)
        high[filled] = np.fmin.reduceat(values.take(right), right_starts[filled])
        return rows.compress(~goes_right), rows.take(right), n_right, high, has_missing

    pieces = cut_ranges(level.start[splits.node], count, training.tuning.block_cells // 2)
    lefts, rights, *per_piece = zip(*training.threads.map(divide, pieces), strict=True)
    child_count = np.zeros((n_splits, 2), np.intp)
    high = np.full(n_splits, np.inf, training.table.dtype)
    has_missing = np.zeros(n_splits, bool)
    for piece, n_right, piece_high, piece_missing in zip(pieces, *per_piece, strict=True):
        child_count[piece.ranges, 1] += n_right
        high[piece.ranges] = np.fmin(high[piece.ranges], piece_high)
        has_missing[piece.ranges] |= piece_missing
    child_count[:, 0] = count - child_count[:, 1]

    # All left children come first, then all right ones: no row has to be scattered.
    start = offsets(child_count.T.ravel()).reshape(2, n_splits).T
    rows = np.concatenate(lefts + rights)
    return Partition(rows, start.ravel(), child_count.ravel(), high + 0, has_missing)
