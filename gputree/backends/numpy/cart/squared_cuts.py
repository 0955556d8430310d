"""Cuts by Gini or squared error of one output, where nothing but leaf sizes rules a cut out.

A term of the gain is (left sum - its share of the left weight)^2 x weight / (left x right weight).
That form needs few passes over the cells, and errs by less than `Scorer.slack`.
"""

import numpy as np

from gputree.backends.numpy.cart.cuts import Segments
from gputree.backends.numpy.cart.packing import Packing
from gputree.engine.elementwise import real
from gputree.ranges import counts_within, offsets


class SquaredSegments(Segments):
    def _prepare(self, rows: np.ndarray, before: np.ndarray) -> None:
        criterion, values, scorer = self._criterion, self._values, self._scorer
        base, base_weight, _ = scorer.sides(before)
        self._has_last_class = criterion.n_classes > 2  # which is what the others leave
        if criterion.is_binary:
            amounts = [values.target[0] * values.weight if criterion.weighted else values.target[0]]
        elif criterion.n_classes:
            labels, base = self._present_classes(values.target[0], base)
            amounts = [labels == own for own in range(len(base) - 1)]
            amounts = [each * values.weight for each in amounts] if criterion.weighted else amounts
        else:
            amounts = [values.target[0]]
        self._shares = real(scorer.total[: len(amounts)]) / real(scorer.weight)
        bases = list(base[: len(amounts)])
        if criterion.weighted:
            amounts, bases = [*amounts, values.weight], [*bases, base_weight]

        self._packing = Packing.of(criterion, len(amounts), scorer.weight.max())
        self._words = self._packing.packed(amounts)
        self._line_cells = 3 * len(rows) * len(self._words)
        in_segment = np.add.reduceat(self._words, offsets(self._count), axis=1)
        self._in_line = in_segment.sum(axis=1)
        self._correction = self._packing.packed(bases) - (in_segment.cumsum(axis=1) - in_segment)
        self._row_shift = scorer.table.grid.weight_shift.take(scorer.nodes)

    def _search(
        self, order: np.ndarray, is_tied: np.ndarray, directions: np.ndarray, reached: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        (n_lines, length), count = order.shape, self._count
        running = self._words.take(order, axis=1)
        running[:, 1:, 0] -= self._in_line[:, None]  # so that one flat pass serves all lines
        flat = running.reshape(len(running), -1)
        np.cumsum(flat, axis=1, out=flat)
        is_valid = np.greater(self._is_admissible, is_tied)

        if 3 * np.count_nonzero(is_valid) > is_valid.size:
            running += self._correction.repeat(count, axis=1)[:, None]
            gains = self._gains(running, self._left_rows, count, slice(None))
            gains *= is_valid
            np.maximum(reached, np.maximum.reduceat(gains.max(axis=0), offsets(count)), out=reached)
            is_valid &= gains >= (reached - self._slack).repeat(count)
            cell = np.flatnonzero(is_valid)
            left = flat.take(cell, axis=1)
        else:  # few values, and so few cuts
            cell = np.flatnonzero(is_valid)
            position = cell - np.arange(0, order.size, length).repeat(
                counts_within(cell, np.full(n_lines, length))
            )
            segment = self._segment.take(position)
            left = flat.take(cell, axis=1) + self._correction.take(segment, axis=1)
            gains = self._gains(left, self._left_rows.take(position), None, segment)
            np.maximum.at(reached, segment, gains)
            near = np.flatnonzero(gains >= (reached - self._slack).take(segment))
            cell, left = cell.take(near), left.take(near, axis=1)

        line, position = np.divmod(cell, length)
        segment = self._segment.take(position)
        terms = np.array(self._packing.fields(left), np.int64)
        if self._criterion.weighted:
            terms, weight = terms[:-1], terms[-1]
        else:
            weight = self._left_rows.take(position) << self._row_shift.take(segment)
        if self._has_last_class:
            terms = np.vstack([terms, weight - terms.sum(axis=0)])
        return line, position, self._scorer.take(segment).score(terms, weight)

    def _gains(
        self, left: np.ndarray, rows: np.ndarray, count: np.ndarray | None, at: np.ndarray | slice
    ) -> np.ndarray:
        """The cells run through the segments by `count`, or are in the segments `at`."""

        def per_cell(values: np.ndarray) -> np.ndarray:
            return values[at] if count is None else values.repeat(count)

        fields, whole = self._packing.fields(left), per_cell(real(self._scorer.weight))
        if self._criterion.weighted:
            weight = real(fields[-1])
        else:
            weight = rows * per_cell(np.ldexp(1.0, self._row_shift))
        gains, last = None, None
        for field, share in zip(fields, self._shares, strict=False):
            excess = real(field)
            excess -= weight * per_cell(share)
            if self._has_last_class:
                last = excess.copy() if last is None else np.add(last, excess, out=last)
            excess *= excess
            gains = excess if gains is None else np.add(gains, excess, out=gains)
        assert gains is not None
        if last is not None:
            gains += np.multiply(last, last, out=last)
        # The right side may round to nothing, or be empty at a cut that is not admissible.
        divisor = whole * (1 + 2.0**-51) - weight
        divisor *= weight
        gains *= whole
        gains /= divisor
        return gains
