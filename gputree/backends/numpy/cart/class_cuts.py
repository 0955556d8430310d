"""Cuts among many classes, at a cost per cell that does not grow with their number.

Moving a row to the left changes only its own class's term, by an amount that follows from how
many of that class are there already. Running sums of these changes rule out most cuts.
"""

from collections.abc import Callable

import numpy as np

from gputree.backends.numpy.cart.cuts import Segments
from gputree.engine.elementwise import real
from gputree.ranges import offsets, places, running_sums, slices


class ClassCountSegments(Segments):
    """For one output of classes, whose weights are counts."""

    def _prepare(self, rows: np.ndarray, before: np.ndarray) -> None:
        labels, self._base = self._present_classes(
            self._values.target[0], before[: self._criterion.n_classes]
        )
        n_terms, n_segments = self._base.shape
        total, weight = self._scorer.total, self._scorer.weight
        self._line_cells, self._bits = 2 * len(rows), len(rows).bit_length()

        # Sorted by segment, class and position, every line has the same classes in the same places.
        group = self._segment * n_terms + labels
        self._keys, self._size = (
            group << self._bits,
            np.bincount(group, minlength=n_terms * n_segments),
        )
        self._group_start = offsets(self._size).reshape(n_segments, n_terms).T

        self._unit, self._term = 1.0, np.square
        if self._criterion.is_logarithmic:
            self._unit = 2.0 ** (int(weight.max()).bit_length() + 6 - 62)
            self._term = _whole_entropy_term(self._unit)  # type: ignore[assignment]
            self._slack = self._slack * 100 + 8 * n_terms * self._unit
        term = self._term
        self._at_start = np.stack(
            [term(self._base).sum(axis=0), term(total - self._base).sum(axis=0)]
        )
        self._unsplit = self._side_part(term(total).sum(axis=0), weight).repeat(self._count)
        self._weight = self._values.weight.astype(np.int64) if self._criterion.weighted else None
        if self._weight is None:
            self._changes = self._changes_of(
                self._base.T.ravel().repeat(self._size) + places(self._size), 1
            )

    def _changes_of(self, on_left: np.ndarray, moved: np.ndarray | int) -> list[np.ndarray]:
        """How each side's sum of terms changes, for the cells in the order of their classes."""
        term, on_right = self._term, self._scorer.total.T.ravel().repeat(self._size) - on_left
        return [term(on_left + moved) - term(on_left), term(on_right - moved) - term(on_right)]

    def _side_part(self, terms: np.ndarray, n_rows: np.ndarray) -> np.ndarray:
        """A side's rows less its risk, for Gini; minus its risk, for entropy."""
        size = real(np.maximum(n_rows, 1))
        return (
            terms * self._unit - size * np.log(size)
            if self._criterion.is_logarithmic
            else terms / size
        )

    def _search(
        self, order: np.ndarray, is_tied: np.ndarray, directions: np.ndarray, reached: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        n_lines, length = order.shape
        keys = self._keys.take(order)
        keys |= np.arange(length)
        keys.sort(axis=1)
        cell = keys & (1 << self._bits) - 1
        cell += np.arange(0, order.size, length)[:, None]

        earlier = None  # the weight of the cells before each, in the order of the keys
        if self._weight is None:
            changes, left_weight = self._changes, self._left_rows
        else:
            in_order, earlier = self._weight.take(order), np.zeros((n_lines, length + 1), np.int64)
            moved = in_order.take(cell)
            np.cumsum(moved, axis=1, out=earlier[:, 1:])
            start = self._base.T.ravel() - earlier[0].take(self._group_start.T.ravel())
            changes = self._changes_of(earlier[:, :-1] + start.repeat(self._size), moved)
            left_weight = running_sums(in_order, self._count) + self._base.sum(axis=0).repeat(
                self._count
            )
        sides = left_weight, self._scorer.weight.repeat(self._count) - left_weight

        gains = -self._unsplit
        for own_changes, at_start, side in zip(changes, self._at_start, sides, strict=True):
            terms = np.empty(order.shape, np.int64)
            terms.ravel()[cell] = own_changes
            terms = running_sums(terms, self._count)
            terms += at_start.repeat(self._count)
            gains = gains + self._side_part(terms, side)
        is_near = self._near_best(
            np.abs(gains), self._is_admissible & ~is_tied, self._segment, reached
        )
        line, position = np.divmod(np.flatnonzero(is_near), length)

        # For the few that are left, count each class by searching the sorted keys.
        n_terms, n_segments = self._base.shape
        keys += (np.arange(n_lines)[:, None] * n_segments * n_terms) << self._bits
        score = np.empty(len(line))
        for some in slices(len(line), self._block_cells // n_terms):
            segment = self._segment.take(position[some])
            group = (line[some] * n_segments + segment)[:, None] * n_terms + np.arange(n_terms)
            through = (
                keys.ravel().searchsorted(group << self._bits | position[some, None], "right").T
            )
            start = line[some] * length + self._group_start[:, segment]
            if earlier is not None:
                through, start = (
                    earlier.take(through + line[some]),
                    earlier.take(start + line[some]),
                )
            left = through - start + self._base[:, segment]
            score[some] = self._scorer.take(segment).score(left, left.sum(axis=0))
        return line, position, score


def _whole_entropy_term(unit: float) -> Callable[[np.ndarray], np.ndarray]:
    """n log n in whole units, so that its changes add up without drift."""
    return lambda count: np.rint(count * np.log(np.maximum(count, 1)) / unit).astype(np.int64)
