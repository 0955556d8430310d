"""Rough gains of all cuts in sorted rows, at a cost that does not grow with the number of classes.

Moving a row to the left changes only its own class's term, by an amount that follows from how much
of that class is there already. Running sums of these changes give each side's sum of terms.
"""

import numpy as np

from gputree.backends.numpy.cart.segments import Segments
from gputree.engine.elementwise import real, whole
from gputree.ranges import offsets

ROUNDING = 1e-12  # more than a rough gain's error, per class and per unit of the node's weight
UNITS_PER_WEIGHT = 2.0**56  # x log x is below 64 times a node's weight, so this fills 62 bits


def _x_log_x(weight: np.ndarray) -> np.ndarray:
    weight = np.maximum(weight, 1, dtype=np.float64)
    return weight * np.log(weight)


class ClassSums:
    """For one output of classes. `weight` is shaped like `order`, or is None if each row counts 1.

    A *group* is one class of one segment. Sorted by group and position, every column has the same
    groups in the same places.
    """

    def __init__(self, segments: Segments, order: np.ndarray, weight: np.ndarray | None) -> None:
        self._segments, self.n_classes = segments, max(len(segments.terms_before), 2)
        self.error = ROUNDING * self.n_classes * segments.scorer.weight  # for each segment
        length, column = order.shape[1], np.arange(len(order))[:, None]
        group = segments.segment * self.n_classes + segments.labels[0]
        self._bits = length.bit_length()
        self._size = np.bincount(group, minlength=len(segments.count) * self.n_classes)
        keys = (group << self._bits).take(order) | np.arange(length)
        keys = keys.astype(
            np.min_scalar_type(-len(self._size) << self._bits)
        )  # narrow sorts sooner
        keys.sort(axis=1)
        self._cell = (keys & (1 << self._bits) - 1) + column * length
        self._keys = (keys + (column * len(self._size) << self._bits)).ravel()
        moved = np.ones((1, length), np.int64) if weight is None else weight.take(self._cell)
        self._earlier = np.cumulative_sum(moved, axis=1, include_initial=True)  # may wrap round
        self._at_start = self._earlier.take(offsets(self._size), axis=1)
        self.totals = self._earlier.take(self._size.cumsum(), axis=1) - self._at_start  # by group

    def left(self, column: np.ndarray, position: np.ndarray) -> np.ndarray:
        """Shaped (classes, cuts): each class's weight in the segment, up to these positions."""
        group = self._segments.segment[position, None] * self.n_classes + np.arange(self.n_classes)
        last_key = (column[:, None] * len(self._size) + group) << self._bits | position[:, None]
        end = self._keys.searchsorted(last_key, "right").T - column * self._cell.shape[1]
        own = column % len(self._earlier)
        return self._earlier[own, end] - self._at_start[own, group.T]

    def rough_gains(
        self, before: np.ndarray, total: np.ndarray, sides: list[np.ndarray]
    ) -> np.ndarray:
        """Every cut's gain to within `error`, plus a constant for each segment. None is negative.

        `before` and `total` are by group, and `sides` has the weights left and right of each cut.
        Gini's squares must fit an int64, so it needs weights that are counts.
        """
        left = self._earlier[:, 1:] + (before - self._at_start).repeat(self._size, axis=-1)
        right, segments = total.repeat(self._size, axis=-1) - left, self._segments
        if segments.training.criterion.is_logarithmic:
            # Terms are rounded to whole units, so that their changes add up without drift.
            unit = segments.scorer.weight / UNITS_PER_WEIGHT
            at_start = (_x_log_x(before) + _x_log_x(total - before)) / unit.repeat(self.n_classes)
            unit = unit.repeat(segments.count)
            terms = whole((_x_log_x(left) + _x_log_x(right)) / unit)
            found = (self._summed(terms, whole(at_start)) + 2.0**62) * unit
            return found - (_x_log_x(sides[0]) + _x_log_x(sides[1]))
        gains = self._summed(left**2, before**2) / real(sides[0])
        return gains + self._summed(right**2, (total - before) ** 2) / real(np.maximum(sides[1], 1))

    def _summed(self, terms: np.ndarray, at_start: np.ndarray) -> np.ndarray:
        """Sum all classes' terms at each position. `terms` is that of the class that just moved."""
        filled, changes = np.flatnonzero(self._size), terms - np.roll(terms, 1, axis=1)
        starts = offsets(self._size)[filled]
        changes[:, starts] = terms[:, starts] - at_start[..., filled]
        steps = np.empty(self._cell.shape, np.int64)
        steps.ravel()[self._cell] = changes
        first = at_start.reshape(-1, len(self._segments.count), self.n_classes).sum(axis=2)
        return self._segments.accumulate(steps, changes, first)
