"""Cutting the rows of many nodes into pieces of work."""

from typing import NamedTuple

import numpy as np

from gputree.ranges import gather, offsets, slices, spread

LONG_RANGE = 400  # rows; from here a Python step per range costs less than an index per row


class Piece(NamedTuple):
    """Parts of the consecutive ranges `ranges`: where each part starts, and its length."""

    ranges: slice
    start: np.ndarray
    length: np.ndarray

    @property
    def has_long_ranges(self) -> bool:
        return self.length.sum() > LONG_RANGE * len(self.length)

    def of(self, values: np.ndarray) -> np.ndarray:
        """The entries of `values` that the piece covers."""
        ends = self.start + self.length
        if len(ends) == 1 or np.array_equal(ends[:-1], self.start[1:]):
            return values[self.start[0] : ends[-1]]
        if self.has_long_ranges:
            bounds = zip(self.start.tolist(), ends.tolist(), strict=True)
            return np.concatenate([values[start:stop] for start, stop in bounds])
        positions = np.repeat(self.start - offsets(self.length), self.length)
        positions += np.arange(len(positions))
        return gather(values, positions)

    def spread(self, per_range: np.ndarray) -> np.ndarray:
        return spread(per_range[..., self.ranges], self.length)


def cut_ranges(start: np.ndarray, count: np.ndarray, size: int) -> list[Piece]:
    """Cut non-empty ranges into pieces of `size` rows; a range may span several."""
    ends = count.cumsum()
    if len(count) and ends[-1] <= size:
        return [Piece(slice(0, len(count)), start, count)]
    pieces = []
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
