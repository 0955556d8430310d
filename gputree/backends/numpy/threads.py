"""Running pieces of work on threads, and cutting ranges of rows into such pieces."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from joblib import cpu_count

LONG_RANGE = 400  # rows; from here a Python step per range costs less than an index per row

Task = TypeVar("Task")
Result = TypeVar("Result")


class Threads:
    def __init__(self, pool: ThreadPoolExecutor | None) -> None:
        self._pool = pool

    def map(self, work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        def quietly(task: Task) -> Result:
            # Lanes that are masked afterwards may overflow or divide by zero.
            with np.errstate(all="ignore"):
                return work(task)

        if self._pool is None or len(tasks) < 2:
            return [quietly(task) for task in tasks]
        return list(self._pool.map(quietly, tasks))


@contextmanager
def threads(n_jobs: int) -> Iterator[Threads]:
    """-1 means every core that this process may use, -2 all but one, and so on."""
    count = n_jobs if n_jobs > 0 else cpu_count() + 1 + n_jobs
    pool = ThreadPoolExecutor(count, "gputree") if count > 1 else None
    try:
        yield Threads(pool)
    finally:
        if pool is not None:
            pool.shutdown(cancel_futures=True)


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
        if len(self.start) == 1:
            return values[self.start[0] : self.start[0] + self.length[0]]
        if self.has_long_ranges:
            bounds = zip(self.start.tolist(), (self.start + self.length).tolist(), strict=True)
            return np.concatenate([values[start:stop] for start, stop in bounds])
        positions = np.repeat(self.start - offsets(self.length), self.length)
        positions += np.arange(len(positions))
        return values.take(positions)

    def spread(self, per_range: np.ndarray) -> np.ndarray:
        return spread(per_range[self.ranges], self.length)


def spread(per_range: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Something that broadcasts to one value per row, along the last axis."""
    return per_range if len(count) == 1 else per_range.repeat(count, axis=-1)


def counts_within(positions: np.ndarray, count: np.ndarray) -> np.ndarray:
    """How many of the sorted positions fall in each consecutive range."""
    through = positions.searchsorted(count.cumsum())
    through[1:] -= through[:-1].copy()
    return through


def offsets(count: np.ndarray) -> np.ndarray:
    return count.cumsum() - count


def slices(length: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(first, min(first + size, length)) for first in range(0, length, size)]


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


def group_ranges(count: np.ndarray, size: int) -> list[slice]:
    """Group whole ranges so that each group begins its last range within `size` rows."""
    if not len(count):
        return []
    group = offsets(count) // max(size, 1)
    edges = np.flatnonzero(group[1:] != group[:-1]) + 1
    return [slice(*pair) for pair in pairwise([0, *edges.tolist(), len(count)])]
