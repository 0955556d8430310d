"""Runs of rows that are sorted to try every cut: whole small nodes, or bins of large ones."""

from functools import cached_property

import numpy as np

from gputree.backends.numpy.grid import row_values
from gputree.backends.numpy.state import Level
from gputree.engine.elementwise import whole
from gputree.engine.scoring import Scorer
from gputree.ranges import offsets, places


class Segments:
    """`count[i]` consecutive `rows` are of node `nodes[i]`, with sums `before[:, i]` to their left.

    Each feature sorts the rows within their segments. A *position* is a place in that order, and
    its cut comes after it. An `order` has the row at each position, shaped (columns, positions).
    """

    def __init__(
        self,
        level: Level,
        nodes: np.ndarray,
        count: np.ndarray,
        rows: np.ndarray,
        before: np.ndarray | None = None,
    ) -> None:
        self.training, criterion = level.training, level.training.criterion
        self.nodes, self.count, self.rows = nodes, count, rows
        self.segment = np.arange(len(count)).repeat(count)  # of each position
        self.values = row_values(level.training, level.nodes.grid, rows, nodes, count)
        self.weight = whole(np.broadcast_to(self.values.weight, len(rows)))
        self.scorer = Scorer(level.nodes, nodes)
        if before is None:
            before = np.zeros((criterion.n_channels, len(nodes)), np.int64)
        self.terms_before, self.weight_before, rows_before = self.scorer.sides(before)
        self.labels = self.values.target
        if criterion.n_classes > 2:
            self._drop_absent_classes()
        self.at_positions = self.scorer.take(self.segment[None])
        left_rows = places(count) + (rows_before + 1).repeat(count)
        self.has_enough_rows = self.at_positions.admits_rows(left_rows)

    def _drop_absent_classes(self) -> None:
        """Their terms are all zero, and a small node has few of the classes."""
        is_present = self.scorer.total > 0
        rank = is_present.cumsum(axis=0) - 1
        present = np.argsort(~is_present, axis=0, kind="stable")[: rank[-1].max() + 1]
        self.scorer.total = np.take_along_axis(self.scorer.total, present, axis=0)
        self.terms_before = np.take_along_axis(self.terms_before, present, axis=0)
        self.labels = rank[self.labels, self.segment]

    def left_terms(self, order: np.ndarray) -> np.ndarray:
        """Each term's sum on the left of each cut, shaped (terms, columns, positions)."""
        amounts, before = self._term_amounts, self.terms_before
        return self.accumulate(amounts.take(order, axis=1), amounts[:, None], before[:, None])

    def left_weight(self, order: np.ndarray) -> np.ndarray:
        """Without weights, one column serves for all."""
        order = order if self.training.criterion.weighted else order[:1]
        return self.accumulate(self.weight.take(order), self.weight, self.weight_before)

    @cached_property
    def _term_amounts(self) -> np.ndarray:
        if not self.training.criterion.n_classes:
            return self.values.target
        if self.training.criterion.is_binary:
            return self.labels * self.weight
        amounts = np.zeros((len(self.terms_before), len(self.rows)), np.int64)
        amounts[self.labels, np.arange(len(self.rows))] = self.weight
        return amounts

    def accumulate(self, steps: np.ndarray, unsorted: np.ndarray, first: np.ndarray) -> np.ndarray:
        """Turn `steps` into running sums that start from `first` in each segment.

        `unsorted` has each segment's steps in any order, and so may have one column for all.
        """
        totals = np.add.reduceat(unsorted, offsets(self.count), axis=-1)
        np.cumsum(steps, axis=-1, out=steps)  # may wrap round, which the correction undoes
        steps += (first + totals - totals.cumsum(axis=-1)).repeat(self.count, axis=-1)
        return steps

    def near_best(
        self, gains: np.ndarray, is_cut: np.ndarray, slack: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The column and position of the cuts that are within `slack` of their segment's best."""
        gains *= is_cut  # no gain is negative
        best = np.maximum.reduceat(gains.max(axis=0), offsets(self.count))
        is_near = is_cut & (gains >= (best - slack).repeat(self.count))
        return np.divmod(np.flatnonzero(is_near), len(self.rows))
