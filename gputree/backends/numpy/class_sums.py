"""Rough gains of all cuts in sorted rows, at a cost that does not grow with the number of classes.

Moving a row to the left changes only its own class's term, by an amount that follows from how much
of that class is there already. Running sums of these changes give each side's sum of terms.
"""

from collections.abc import Callable

import numpy as np

from gputree.engine.elementwise import real, whole
from gputree.ranges import offsets

ROUNDING = 1e-12  # more than a rough gain's error, per unit of weight and per class


def _x_log_x(weight: np.ndarray) -> np.ndarray:
    weight = np.maximum(weight, 1, dtype=np.float64)
    return weight * np.log(weight)


class ClassSums:
    """For rows that `order`, shaped (columns, positions), sorts within segments of `count` rows.

    `weight` has the same shape, or is None if every row counts 1. A *group* is one class of one
    segment. Sorted by group and position, each column has the same groups in the same places.
    """

    def __init__(
        self,
        labels: np.ndarray,
        weight: np.ndarray | None,
        order: np.ndarray,
        count: np.ndarray,
        n_classes: int,
    ) -> None:
        self.n_classes, self._count, self._shape = n_classes, count, order.shape
        length, column = order.shape[1], np.arange(len(order))[:, None]
        self._segment, self._bits = np.arange(len(count)).repeat(count), length.bit_length()
        group = self._segment * n_classes + labels
        self._size = np.bincount(group, minlength=len(count) * n_classes)
        keys = (group << self._bits).take(order) | np.arange(length)
        keys.sort(axis=1)
        self._cell = (keys & (1 << self._bits) - 1) + column * length
        self._keys = (keys + (column * len(self._size) << self._bits)).ravel()
        self._weight = np.ones((1, length), np.int64) if weight is None else weight.take(self._cell)
        self._earlier = np.zeros((len(self._weight), length + 1), np.int64)  # may wrap round
        np.cumsum(self._weight, axis=1, out=self._earlier[:, 1:])
        self._at_start = self._earlier.take(offsets(self._size), axis=1)
        self.totals = self._earlier.take(self._size.cumsum(), axis=1) - self._at_start  # by group

    def left(self, column: np.ndarray, position: np.ndarray) -> np.ndarray:
        """Shaped (classes, cuts): each class's weight in the segment, up to these positions."""
        group = self._segment.take(position) * self.n_classes + np.arange(self.n_classes)[:, None]
        last_key = (column * len(self._size) + group) << self._bits | position
        end = self._keys.searchsorted(last_key.T, "right").T - column * self._shape[1]
        own = column % len(self._weight)
        return self._earlier[own, end] - self._at_start[own, group]

    def rough_gains(
        self, before: np.ndarray, total: np.ndarray, sides: list[np.ndarray], is_entropy: bool
    ) -> tuple[np.ndarray, float]:
        """Every cut's gain, plus a constant for each segment; and an error to add to ROUNDING.

        `before` and `total` are by group, and `sides` has the weights left and right of each cut.
        Gini's squares must fit an int64, so it needs weights that are counts.
        """
        left = self._earlier[:, :-1] + (before - self._at_start).repeat(self._size, axis=-1)
        right = total.repeat(self._size, axis=-1) - left

        def changes(term: Callable[[np.ndarray], np.ndarray]) -> list[np.ndarray]:
            return [
                term(left + self._weight) - term(left),
                term(right - self._weight) - term(right),
            ]

        if is_entropy:
            # Terms are rounded to whole units, so that their changes add up without drift.
            weight = sides[0] + sides[1]
            unit = 2.0 ** (int(weight.max()).bit_length() + 6 - 62)
            terms = self._running(np.add(*changes(lambda each: whole(_x_log_x(each) / unit))))
            offset = 128.0 * weight  # over twice its x log x, so that no result is negative
            return terms * unit + (
                offset - _x_log_x(sides[0]) - _x_log_x(sides[1])
            ), 8 * self.n_classes * unit
        gains = np.zeros(self._shape)
        for change, first, side in zip(
            changes(np.square), (before, total - before), sides, strict=True
        ):
            squares = np.square(first).reshape(-1, self.n_classes).sum(axis=1)
            gains += self._running(change, squares) / real(np.maximum(side, 1))
        return gains, 0.0

    def _running(self, changes: np.ndarray, first: np.ndarray | int = 0) -> np.ndarray:
        """Put changes back in the order of the positions, and add them up within each segment."""
        sums, totals = (
            np.empty(self._shape, np.int64),
            np.add.reduceat(changes, offsets(self._count), 1),
        )
        sums.ravel()[self._cell] = changes
        np.cumsum(sums, axis=1, out=sums)
        sums += (first + totals - totals.cumsum(axis=1)).repeat(self._count, axis=1)
        return sums
