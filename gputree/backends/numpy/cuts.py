"""Try every cut in segments of rows: whole small nodes, or the live bins of large ones."""

from typing import Any, NamedTuple

import numpy as np

from gputree.backends.numpy.grid import row_values
from gputree.backends.numpy.sorting import sort_in_segments
from gputree.backends.numpy.state import Level, Training
from gputree.backends.scoring import Scorer
from gputree.ranges import offsets, slices


class Cuts(NamedTuple):
    """The cuts that may be their segment's best."""

    segment: np.ndarray
    line: np.ndarray
    low: np.ndarray
    score: np.ndarray


class Segments:
    """`count[i]` consecutive `rows` are of node `nodes[i]`, with `before[:, i]` to their left.

    A position is a place in the sorted rows; its cut comes after it.
    """

    def __init__(
        self,
        training: Training,
        level: Level,
        nodes: np.ndarray,
        count: np.ndarray,
        rows: np.ndarray,
        before: np.ndarray,
    ) -> None:
        self._criterion = criterion = training.criterion
        self._block_cells, self._has_missing = (
            training.tuning.block_cells,
            training.bins.has_missing,
        )
        self._count, starts = count, offsets(count)
        self._segment = np.arange(len(count)).repeat(count)
        self._scorer = Scorer(level.nodes, nodes)
        self._slack = self._scorer.slack
        base, base_weight, base_rows = self._scorer.sides(before)

        # `amounts` holds what each row adds to each term, and then to the weight if that varies.
        self._values = values = row_values(training, level.nodes.grid, rows, nodes, count)
        weight = values.weight.astype(np.int64 if criterion.weighted else np.int32)
        if not criterion.n_classes:
            amounts = values.target
        elif criterion.is_binary:
            amounts = values.target * weight
        else:
            amounts, base = self._by_present_class(values.target, weight, base)
        if criterion.weighted:
            amounts = np.concatenate([amounts, weight[None]])
            base = np.concatenate([base, base_weight[None]])
        self._amounts = amounts
        in_segment = np.add.reduceat(amounts, starts, axis=1)
        correction = base - (in_segment.cumsum(axis=1) - in_segment)
        self._correction = correction.astype(amounts.dtype).repeat(count, axis=1)[:, None]

        self._at_positions = self._scorer.take(self._segment[None])
        left_rows = np.arange(1, len(rows) + 1)
        left_rows += (base_rows - starts).repeat(count)
        self._is_admissible = self._at_positions.admits_rows(left_rows)[0]
        if not criterion.n_classes and not criterion.weighted:
            left_rows <<= level.nodes.grid.weight_shift[nodes].repeat(count)
        self._plain_left_weight = left_rows

    def _by_present_class(
        self, labels: np.ndarray, weight: np.ndarray, base: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Renumber each node's classes without the absent ones, whose terms are all zero."""
        is_present = self._scorer.total > 0
        rank = is_present.cumsum(axis=0) - 1
        n_terms = rank[-1].max() + 1
        present_first = np.argsort(~is_present, axis=0, kind="stable")[:n_terms]
        self._scorer.total = np.take_along_axis(self._scorer.total, present_first, axis=0)
        amounts = np.zeros((n_terms, labels.shape[1]), weight.dtype)
        amounts[rank[labels, self._segment], np.arange(labels.shape[1])] = weight
        return amounts, np.take_along_axis(base, present_first, axis=0)

    def best_cuts(self, values: np.ndarray, directions: np.ndarray) -> Cuts:
        """`values` has a line per feature, with no NaN, and is changed.

        `directions` holds the monotonic constraint of each line and segment.
        """
        values += 0  # -0.0 becomes 0.0
        order, is_tied = sort_in_segments(values, self._count)
        for at in np.flatnonzero(values.min(axis=1) == -np.inf) if self._has_missing else ():
            # Missing rows alone on the left are no cut: that is the mirror of "is missing".
            is_tied[at] |= values[at].take(order[at]) == -np.inf
        reached = np.zeros(len(self._count))
        parts = []
        for lines in slices(len(values), 2 * self._block_cells // self._amounts.size):
            line, position, score = self._search(
                order[lines], is_tied[lines], directions[lines], reached
            )
            line += lines.start
            low = values[line, order[line, position]]
            parts.append(Cuts(self._segment.take(position), line, low, score))
        return parts[0] if len(parts) == 1 else Cuts(*map(np.concatenate, zip(*parts, strict=True)))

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
        """The line, position and score of cuts near the best gain `reached` so far."""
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

    def _near_best(
        self, gains: np.ndarray, is_valid: Any, segment: np.ndarray, reached: np.ndarray
    ) -> np.ndarray:
        gains *= is_valid
        np.maximum.at(reached, segment, gains.max(axis=0))
        return (gains >= (reached - self._slack).take(segment)) & is_valid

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
