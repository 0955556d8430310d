"""The weight of each class on the left of cuts in sorted cells, and the cuts' rough entropy.

Cells run through one pair after another. An *end* is the number of cells before a cut.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gputree.ranges import offsets

ROUNDING = 1e-13  # of a rough gain, per unit of weight and per term that is added up
XLogX = Callable[[np.ndarray], np.ndarray]


def x_log_x(weight: np.ndarray) -> np.ndarray:
    terms = np.maximum(weight, 1, dtype=np.float64)
    return np.multiply(terms, np.log(terms), out=terms)


@lru_cache(maxsize=1)
def x_log_x_table(n_bits: int) -> np.ndarray:
    return x_log_x(np.arange(1 << n_bits))


class Cells(NamedTuple):
    labels: np.ndarray  # places among the classes that are present
    n_classes: int
    weight: np.ndarray | None
    running: np.ndarray  # the weight before each end; wrapping round does no harm
    n_cells: np.ndarray  # per pair
    n_known: np.ndarray


class FewClasses:
    """A running sum for each class but the last."""

    def __init__(self, cells: Cells) -> None:
        self._cells, self._start = cells, offsets(cells.n_cells)
        self._running = np.zeros((cells.n_classes - 1, len(cells.running)), np.int64)
        for label, sums in enumerate(self._running):
            is_own = cells.labels == label
            sums[1:] = is_own if cells.weight is None else cells.weight * is_own
        np.cumsum(self._running, axis=1, out=self._running)
        self.n_terms: int | np.ndarray = cells.n_classes

    def left(self, pair: np.ndarray, end: np.ndarray) -> np.ndarray:
        start = self._start.take(pair)
        sums = self._running.take(end, axis=1) - self._running.take(start, axis=1)
        whole = self._cells.running.take(end) - self._cells.running.take(start)
        return np.vstack([sums, whole - sums.sum(axis=0)])

    def terms(
        self, end: np.ndarray, n_cuts: np.ndarray, sides: list[np.ndarray], term: XLogX
    ) -> np.ndarray:
        """Summed over both sides and all classes, to within a constant for each pair."""
        found, (side, other_side) = np.zeros(len(end)), sides
        for sums in self._running:
            reached = sums.take(end)
            left = reached - sums.take(self._start).repeat(n_cuts)
            right = sums.take(self._start + self._cells.n_known).repeat(n_cuts) - reached
            found += term(left) + term(right)
            side, other_side = side - left, other_side - right
        return found + term(side) + term(other_side)


class ManyClasses:
    """Cells sorted by class: moving one to the left changes only its own class's terms."""

    def __init__(self, cells: Cells) -> None:
        self._n_classes, size = cells.n_classes, len(cells.labels)
        self._bits, position = size.bit_length(), np.arange(size)
        first_group = np.arange(len(cells.n_cells)).repeat(cells.n_cells) * cells.n_classes
        self._keys = (first_group + cells.labels) << self._bits | position
        self._keys.sort()
        self._position = self._keys & (1 << self._bits) - 1
        is_known = position < (offsets(cells.n_cells) + cells.n_known).repeat(cells.n_cells)
        self._moved = (is_known if cells.weight is None else cells.weight * is_known).take(
            self._position
        )
        self._earlier = np.append(0, self._moved.cumsum())
        self.n_terms: int | np.ndarray = cells.n_cells

    def left(self, pair: np.ndarray, end: np.ndarray) -> np.ndarray:
        group = (pair[:, None] * self._n_classes + np.arange(self._n_classes)) << self._bits
        through, before = (self._keys.searchsorted(keys) for keys in (group | end[:, None], group))
        return (self._earlier.take(through) - self._earlier.take(before)).T

    def terms(
        self, end: np.ndarray, n_cuts: np.ndarray, sides: list[np.ndarray], term: XLogX
    ) -> np.ndarray:
        edges = np.flatnonzero(np.diff(self._keys >> self._bits, prepend=-1, append=-1))
        size, bounds, moved = np.diff(edges), self._earlier.take(edges), self._moved
        left = self._earlier[:-1] - bounds[:-1].repeat(size)
        right = bounds[1:].repeat(size) - self._earlier[:-1]
        changes = np.empty(len(moved))
        changes[self._position] = (term(left + moved) - term(left)) + (
            term(right - moved) - term(right)
        )
        # Each pair's changes add up to nothing, so the sum carries little into the next.
        return changes.cumsum().take(end - 1)
