"""Send the rows of each splitting node to its children."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numpy.cart.category_lookup import CategoryLookup
from gputree.backends.numpy.pieces import Piece, cut_ranges
from gputree.backends.numpy.state import Level, Training
from gputree.engine.candidates import Candidates
from gputree.engine.protocols.core import MISSING_BIN
from gputree.ranges import counts_within, offsets, spread
from gputree.tree import CategoryRoutes


class Partition(NamedTuple):
    rows: np.ndarray
    start: np.ndarray  # per child
    n_rows: np.ndarray
    high: np.ndarray  # per split: the lowest value on the right, infinite if all are missing
    has_missing: np.ndarray


class Sides(NamedTuple):
    goes_right: np.ndarray
    high: np.ndarray
    has_missing: np.ndarray


def sides_by_value(
    training: Training, splits: Candidates, values: np.ndarray, count: np.ndarray
) -> Sides:
    goes_right = values > spread(splits.low, count)
    right = goes_right.nonzero()[0]
    n_right = counts_within(right, count)
    high, filled = np.full(len(count), np.inf, values.dtype), n_right.nonzero()[0]
    high[filled] = np.minimum.reduceat(values.take(right), offsets(n_right)[filled])
    has_missing = np.zeros(len(count), bool)
    if training.bins.has_missing:
        is_missing = np.isnan(values)
        has_missing = counts_within(is_missing.nonzero()[0], count) > 0
        goes_right |= is_missing & splits.missing_right.repeat(count)
    return Sides(goes_right, high, has_missing)


def _sides_by_bin(
    training: Training, splits: Candidates, rows: np.ndarray, count: np.ndarray, codes: np.ndarray
) -> Sides:
    """Codes stay in cache and values do not, so read values only in the bins beside the cut."""
    bins, starts = training.bins, offsets(count)
    cut_bin = bins.bin_of(splits.feature, splits.low)
    cut_codes = spread(cut_bin, count)
    goes_right = codes > cut_codes
    # Codes up to the cut wrap round, above those beyond it.
    gap = np.minimum.reduceat(codes - (cut_codes + 1), starts)
    next_bin = np.minimum(gap + 1 + cut_bin.astype(np.intp), MISSING_BIN).astype(np.uint8)
    next_value = bins.only_value[splits.feature, next_bin]

    is_unsure = np.zeros(len(rows), bool)
    for unsure_bin, has_several in (
        (cut_codes, np.isnan(bins.only_value[splits.feature, cut_bin])),
        (spread(next_bin, count), np.isnan(next_value) & (next_bin < MISSING_BIN)),
    ):
        if has_several.all():  # `&` is several times slower with an operand to broadcast
            is_unsure |= codes == unsure_bin
        elif has_several.any():
            is_unsure |= (codes == unsure_bin) & spread(has_several, count)
    unsure = is_unsure.nonzero()[0]
    n_unsure = counts_within(unsure, count)
    values = training.table.cells(rows.take(unsure), spread(splits.feature, n_unsure))
    read = sides_by_value(training, splits, values, n_unsure)
    goes_right[unsure] = read.goes_right

    has_missing = np.zeros(len(count), bool)
    if bins.has_missing:
        has_missing = np.maximum.reduceat(codes, starts) == MISSING_BIN
        goes_right &= (codes != MISSING_BIN) | splits.missing_right.repeat(count)
    return Sides(goes_right, np.fmin(read.high, next_value), has_missing)


class Splitter:
    """Applies splits to their nodes' rows. `routes` knows split i as `numbers[i]`."""

    def __init__(
        self,
        training: Training,
        level: Level,
        splits: Candidates,
        routes: CategoryRoutes,
        numbers: np.ndarray,
        n_numbers: int,
    ) -> None:
        self._training, self._rows, self._splits, self._numbers = (
            training,
            level.rows,
            splits,
            numbers,
        )
        self._is_unordered = training.features.n_levels[splits.feature] > 0
        if len(routes.keys):
            missing_right = np.zeros(n_numbers, bool)
            missing_right[numbers] = splits.missing_right
            self._categories = CategoryLookup(routes, missing_right)

    def sides(self, piece: Piece, rows: np.ndarray) -> Sides:
        training, is_unordered = self._training, self._is_unordered[piece.ranges]
        own = Candidates(*(each[piece.ranges] for each in self._splits))
        if training.bins.exist and piece.has_long_ranges and not is_unordered.any():
            codes = training.bins.codes_of(self._rows, piece, own.feature)
            return _sides_by_bin(training, own, rows, piece.length, codes)
        values = training.table.cells(rows, spread(own.feature, piece.length))
        sides = sides_by_value(training, own, values, piece.length)
        if is_unordered.any():
            at = is_unordered.repeat(piece.length).nonzero()[0]
            numbers = spread(self._numbers[piece.ranges], piece.length * is_unordered)
            sides.goes_right[at] = self._categories.children(numbers, values.take(at))
            sides.high[is_unordered] = 0
        return sides


def partition(
    training: Training, level: Level, splits: Candidates, routes: CategoryRoutes
) -> Partition:
    count = level.nodes.count[splits.node]
    n_splits = len(count)
    splitter = Splitter(training, level, splits, routes, splits.node, len(level.start))

    def divide(piece: Piece) -> tuple[np.ndarray, ...]:
        rows = piece.of(level.rows)
        sides = splitter.sides(piece, rows)
        right = sides.goes_right.nonzero()[0]
        n_right = counts_within(right, piece.length)
        return rows.take((~sides.goes_right).nonzero()[0]), rows.take(right), n_right, *sides[1:]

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
