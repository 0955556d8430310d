"""Send the rows of each splitting node to its children."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gputree.backends.numpy.category_lookup import CategoryLookup
from gputree.backends.numpy.pieces import Piece
from gputree.backends.numpy.state import Level, Training
from gputree.engine.candidates import Candidates
from gputree.ranges import counts_within, offsets, spread
from gputree.tree import CategoryRoutes


class Partition(NamedTuple):
    rows: np.ndarray
    start: np.ndarray  # per child
    n_rows: np.ndarray
    high: np.ndarray  # per split: the lowest value on the right, infinite if all are missing
    has_missing: np.ndarray


class Sides(NamedTuple):
    goes_right: np.ndarray  # per row
    high: np.ndarray  # per split, as in `Partition`
    has_missing: np.ndarray


def splitter(
    training: Training, splits: Candidates, routes: CategoryRoutes
) -> Callable[[Piece, np.ndarray], Sides]:
    """Return a function that splits a piece's rows. `routes` takes a split's index as its node."""
    lookup = CategoryLookup(routes, splits.missing_right) if len(routes.keys) else None

    def sides(piece: Piece, rows: np.ndarray) -> Sides:
        values, count = training.table.cells(rows, piece.spread(splits.feature)), piece.length
        goes_right = values > piece.spread(splits.low)
        right = np.flatnonzero(goes_right)
        n_right, high = counts_within(right, count), np.full(len(count), np.inf, values.dtype)
        high[n_right > 0] = np.minimum.reduceat(values.take(right), offsets(n_right)[n_right > 0])
        missing = np.flatnonzero(np.isnan(values))
        n_missing = counts_within(missing, count)
        goes_right[missing] = splits.missing_right[piece.ranges].repeat(n_missing)
        if lookup:
            is_unordered = training.features.n_levels[splits.feature[piece.ranges]] > 0
            at = np.flatnonzero(is_unordered.repeat(count))
            split = spread(np.arange(len(count)) + piece.ranges.start, count * is_unordered)
            goes_right[at], high[is_unordered] = lookup.children(split, values.take(at)), 0
        return Sides(goes_right, high + 0, n_missing > 0)

    return sides


def partition(level: Level, splits: Candidates, routes: CategoryRoutes) -> Partition:
    training, pieces, n_splits = level.training, level.pieces(splits.node), len(splits.node)
    sides_of = splitter(training, splits, routes.take(splits.node))

    def divide(piece: Piece) -> tuple[np.ndarray, ...]:
        rows = piece.of(level.rows)
        goes_right, *per_split = sides_of(piece, rows)
        left, right = np.flatnonzero(~goes_right), np.flatnonzero(goes_right)
        return rows.take(left), rows.take(right), counts_within(right, piece.length), *per_split

    lefts, rights, *per_piece = zip(*training.threads.map(divide, pieces), strict=True)
    n_right, has_missing = np.zeros(n_splits, np.intp), np.zeros(n_splits, bool)
    high = np.full(n_splits, np.inf, training.table.dtype)
    for piece, own_right, own_high, own_missing in zip(pieces, *per_piece, strict=True):
        n_right[piece.ranges] += own_right
        high[piece.ranges] = np.minimum(high[piece.ranges], own_high)
        has_missing[piece.ranges] |= own_missing

    # All left children come first, then all right ones: no row has to be scattered.
    n_rows = np.stack([level.nodes.count[splits.node] - n_right, n_right])
    start = offsets(n_rows.ravel()).reshape(2, n_splits).T.ravel()
    return Partition(np.concatenate(lefts + rights), start, n_rows.T.ravel(), high, has_missing)
