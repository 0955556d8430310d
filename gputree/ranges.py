"""Arrays that hold consecutive ranges of different lengths."""

from itertools import pairwise

import numpy as np


def spread(per_range: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Repeat each range's value for its entries. A single range is left to broadcast."""
    return per_range if len(count) == 1 else per_range.repeat(count, axis=-1)


def gather(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    """A faster `take` for valid flat indices: "wrap" has the shortest loop, so reads overlap."""
    return values.take(index, mode="wrap")


def offsets(count: np.ndarray) -> np.ndarray:
    """Where each range starts."""
    return count.cumsum() - count


def places(count: np.ndarray) -> np.ndarray:
    """Each entry's place in its own range."""
    return np.arange(count.sum()) - offsets(count).repeat(count)


def spans(start: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The `count` numbers from each `start`, one range after another."""
    shifts = (start + count - count.cumsum(dtype=np.intp)).repeat(count)
    return shifts + np.arange(len(shifts))


def counts_within(positions: np.ndarray, count: np.ndarray) -> np.ndarray:
    """How many of the sorted positions fall in each range."""
    through = positions.searchsorted(count.cumsum())
    through[1:] -= through[:-1].copy()
    return through


def running_sums(values: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Integer sums along the last axis that start again in each range; none may be empty."""
    # One flat pass lets other threads run; wrapping round does no harm.
    sums, starts = values.ravel().cumsum().reshape(values.shape), offsets(count)
    sums -= (sums[..., starts] - values[..., starts]).repeat(count, axis=-1)
    return sums


def first_maxima(values: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The position of each range's first maximum; none may be empty."""
    starts = offsets(count)
    maxima = np.flatnonzero(values == np.maximum.reduceat(values, starts).repeat(count))
    return maxima[maxima.searchsorted(starts)]


def slices(length: int, size: int) -> list[slice]:
    """Cut a length into consecutive slices of at most `size`."""
    size = max(size, 1)
    return [slice(first, min(first + size, length)) for first in range(0, length, size)]


def group_ranges(count: np.ndarray, size: int) -> list[slice]:
    """Group consecutive ranges, about `size` entries at a time. A group's last may overrun."""
    if not len(count):
        return []
    group = offsets(count) // max(size, 1)
    edges = np.flatnonzero(group[1:] != group[:-1]) + 1
    return [slice(*pair) for pair in pairwise([0, *edges.tolist(), len(count)])]
