"""Cuts judged by running sums of every term."""

import numpy as np

from gputree.backends.numpy.cart.cuts import Segments
from gputree.ranges import offsets


class SumSegments(Segments):
    def _prepare(self, rows: np.ndarray, before: np.ndarray) -> None:
        criterion, values, count = self._criterion, self._values, self._count
        base, base_weight, _ = self._scorer.sides(before)

        # `amounts` holds what each row adds to each term, and then to the weight if that varies.
        weight = values.weight.astype(np.int64 if criterion.weighted else np.int32)
        if not criterion.n_classes:
            amounts = values.target
        elif criterion.is_binary:
            amounts = values.target * weight
        else:
            labels, base = self._present_classes(values.target, base)
            amounts = np.zeros((len(base), len(rows)), weight.dtype)
            amounts[labels, np.arange(len(rows))] = weight
        if criterion.weighted:
            amounts = np.concatenate([amounts, weight[None]])
            base = np.concatenate([base, base_weight[None]])
        self._amounts, self._line_cells = amounts, amounts.size
        in_segment = np.add.reduceat(amounts, offsets(count), axis=1)
        correction = base - (in_segment.cumsum(axis=1) - in_segment)
        self._correction = correction.astype(amounts.dtype).repeat(count, axis=1)[:, None]

        self._at_positions = self._scorer.take(self._segment[None])
        self._plain_left_weight = self._left_rows
        if not criterion.n_classes and not criterion.weighted:
            shift = self._scorer.table.grid.weight_shift[self._scorer.nodes]
            self._plain_left_weight = self._left_rows << shift.repeat(count)

    def _left_sums(self, order: np.ndarray) -> np.ndarray:
        # One running sum over everything, corrected afterwards; wrapping round does no harm.
        sums = self._amounts.take(order, axis=1)
        np.cumsum(sums.ravel(), out=sums.ravel(), dtype=sums.dtype)
        lines = sums.reshape(-1, sums.shape[-1])
        lines[1:] -= lines[:-1, -1:].copy()
        sums += self._correction
        return sums

    def _search(
        self, order: np.ndarray, is_tied: np.ndarray, directions: np.ndarray, reached: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        left, scorer = self._left_sums(order), self._at_positions
        positions, segment = None, self._segment
        is_admissible, left_weight = self._is_admissible, self._plain_left_weight
        if len(left) == 1 and len(order) > 2 and not scorer.restricts_sums:
            positions = self._promising_positions(left[0], is_tied, reached)
        elif 2 * np.count_nonzero(is_tied) > is_tied.size:
            positions = np.flatnonzero(~is_tied.all(axis=0))
        if positions is not None:
            left, is_tied = left.take(positions, axis=2), is_tied.take(positions, axis=1)
            segment, left_weight = segment.take(positions), left_weight.take(positions)
            is_admissible, scorer = is_admissible.take(positions), self._scorer.take(segment[None])
        if self._criterion.weighted:
            left, left_weight = left[:-1], left[-1]

        is_valid = is_admissible & ~is_tied
        if scorer.restricts_sums:
            is_valid &= scorer.admits_sums(left, left_weight, directions.take(segment, axis=1))
        is_near = self._near_best(scorer.rough_gain(left, left_weight), is_valid, segment, reached)
        line, at = np.divmod(np.flatnonzero(is_near), len(segment))
        near_weight = left_weight[line, at] if self._criterion.weighted else left_weight.take(at)
        score = self._scorer.take(segment.take(at)).score(left[:, line, at], near_weight)
        return line, at if positions is None else positions.take(at), score

    def _promising_positions(
        self, left: np.ndarray, is_tied: np.ndarray, reached: np.ndarray
    ) -> np.ndarray:
        """At one position the gain is convex in the left sum, so only the extremes need scoring."""
        lowest = np.iinfo(left.dtype).min
        # Wraps round to the highest integer at a tie; arithmetic is far faster than a mask.
        barrier = np.subtract(lowest, is_tied, dtype=left.dtype)
        least, most = extremes = np.empty((2, left.shape[1]), left.dtype)
        np.maximum(left, barrier).min(axis=0, out=least)
        np.minimum(left, np.invert(barrier, out=barrier), out=barrier).max(axis=0, out=most)
        gains = self._at_positions.rough_gain(extremes[None], self._plain_left_weight)
        is_valid = self._is_admissible & (most != lowest)
        is_near = self._near_best(gains, is_valid, self._segment, reached)
        return np.flatnonzero(is_near[0] | is_near[1])
