"""Cutting the rows of many nodes into pieces of work, which bounds the size of temporary arrays."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gputree.ranges import gather, slices, spans, spread
from gputree.threads import Threads


class Piece(NamedTuple):
    """Parts of the consecutive ranges `ranges`: where each part starts, and its length."""

    ranges: slice
    start: np.ndarray
    length: np.ndarray

    def of(self, values: np.ndarray) -> np.ndarray:
        """The entries of `values` that the piece covers."""
        if len(self.start) == 1:
            return values[self.start[0] :][: self.length[0]]
        return gather(values, spans(self.start, self.length))

    def spread(self, per_range: np.ndarray) -> np.ndarray:
        return spread(per_range[..., self.ranges], self.length)


def cut_ranges(start: np.ndarray, count: np.ndarray, size: int) -> list[Piece]:
    """Cut ranges into pieces of `size` rows. A range may span several."""
    ends, pieces = count.cumsum(), []
    for rows in slices(int(count.sum()), size):
        first, last = ends.searchsorted((rows.start + 1, rows.stop))
        ranges = slice(first, last + 1)
        piece = Piece(ranges, start[ranges].copy(), count[ranges].copy())
        skipped = rows.start - (ends[first] - count[first])
        piece.start[0] += skipped
        piece.length[0] -= skipped
        piece.length[-1] -= ends[last] - rows.stop
        pieces.append(piece)
    return pieces


def combined(
    threads: Threads,
    measure: Callable[[Piece], np.ndarray],
    pieces: list[Piece],
    combine: np.ufunc,
    per_range: np.ndarray,
) -> np.ndarray:
    """Measure each piece's parts of ranges, and combine the results into `per_range`."""
    for piece, found in zip(pieces, threads.map(measure, pieces), strict=True):
        per_range[piece.ranges] = combine(per_range[piece.ranges], found)
    return per_range
