"""Try every cut in segments of rows: whole small nodes, or the live bins of large ones."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from gputree.backends.numpy.grid import row_values
from gputree.backends.numpy.state import Level, Training
from gputree.engine.scoring import Scorer, rows_of
from gputree.engine.sorting import sort_in_segments
from gputree.ranges import offsets, slices


class Cuts(NamedTuple):
    """The cuts that may be their segment's best."""

    segment: np.ndarray
    line: np.ndarray
    low: np.ndarray
    score: np.ndarray


class Segments(ABC):
    """`count[i]` consecutive `rows` are of node `nodes[i]`, with `before[:, i]` to their left.

    A position is a place in the sorted rows; its cut comes after it.
    """

    _line_cells: int  # the size of what `_search` holds for each line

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
        self._values = row_values(training, level.nodes.grid, rows, nodes, count)
        self._left_rows = np.arange(1, len(rows) + 1)
        self._left_rows += (rows_of(criterion, before) - starts).repeat(count)
        most = (level.nodes.count[nodes] - training.limits.min_leaf_rows).repeat(count)
        self._is_admissible = (self._left_rows >= training.limits.min_leaf_rows) & (
            self._left_rows <= most
        )
        self._training = training
        self._prepare(rows, before)

    @abstractmethod
    def _prepare(self, rows: np.ndarray, before: np.ndarray) -> None:
        """Work out what is the same for every line."""

    @abstractmethod
    def _search(
        self, order: np.ndarray, is_tied: np.ndarray, directions: np.ndarray, reached: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The line, position and score of cuts near the best gain `reached` so far."""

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
        for lines in slices(len(values), 2 * self._block_cells // self._line_cells):
            line, position, score = self._search(
                order[lines], is_tied[lines], directions[lines], reached
            )
            line += lines.start
            low = values[line, order[line, position]]
            parts.append(Cuts(self._segment.take(position), line, low, score))
        return parts[0] if len(parts) == 1 else Cuts(*map(np.concatenate, zip(*parts, strict=True)))

    def _near_best(
        self, gains: np.ndarray, is_valid: Any, segment: np.ndarray, reached: np.ndarray
    ) -> np.ndarray:
        gains *= is_valid
        np.maximum.at(reached, segment, gains.max(axis=0))
        return (gains >= (reached - self._slack).take(segment)) & is_valid

    def _present_classes(
        self, labels: np.ndarray, base: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Renumber each node's classes without the absent ones, whose terms are all zero."""
        is_present = self._scorer.total > 0
        rank = is_present.cumsum(axis=0) - 1
        present_first = np.argsort(~is_present, axis=0, kind="stable")[: rank[-1].max() + 1]
        self._scorer.total = np.take_along_axis(self._scorer.total, present_first, axis=0)
        return rank[labels, self._segment], np.take_along_axis(base, present_first, axis=0)
