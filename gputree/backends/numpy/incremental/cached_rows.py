"""Updating the rows and sums of a split's children, when a node splits as it did before."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gputree.backends.numpy.cart.partition import Partition, splitter
from gputree.backends.numpy.pieces import Piece
from gputree.backends.numpy.state import Training
from gputree.backends.numpy.summarise import RowMeasurer
from gputree.engine.candidates import Candidates
from gputree.engine.scoring import Grid
from gputree.tree import CategoryRoutes


@dataclass
class CachedChild:
    rows: np.ndarray
    extremes: np.ndarray | None = None
    grid: list[float] | None = None
    sums: np.ndarray | None = None


class CachedSplit(NamedTuple):
    test: list[float]  # the `feature`, `low` and `missing_right` of the candidate
    high: float
    has_missing: bool
    children: list[CachedChild]


class ChangedChild(NamedTuple):
    before: CachedChild
    added: np.ndarray
    removed: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        rows = self.before.rows
        if len(self.removed):
            rows = np.delete(rows, rows.searchsorted(self.removed.astype(rows.dtype)))
        return np.concatenate([rows, self.added], dtype=rows.dtype) if len(self.added) else rows


def updated_split(
    training: Training,
    earlier: CachedSplit,
    split: Candidates,
    added: np.ndarray,
    removed: np.ndarray,
) -> tuple[CachedSplit, list[ChangedChild]] | None:
    """Send the added and removed rows down the cached split, and return it with its children.

    Returns None if the node must be partitioned afresh: a removed row may have had the lowest value
    on the right, or the only missing one.
    """
    sides_of = splitter(training, split, CategoryRoutes())
    new, gone = (
        sides_of(Piece(slice(0, 1), np.zeros(1, int), np.array([len(rows)])), rows)
        for rows in (added, removed)
    )
    if gone.has_missing[0] or gone.high[0] <= earlier.high < np.inf:
        return None
    changes = [
        ChangedChild(child, added[new.goes_right == side], removed[gone.goes_right == side])
        for side, child in enumerate(earlier.children)
    ]
    high, has_missing = min(earlier.high, new.high[0]), earlier.has_missing | new.has_missing[0]
    children = [CachedChild(each.rows) for each in changes]
    return CachedSplit(earlier.test, high, has_missing, children), changes


@dataclass
class CachedMeasurer:
    """Measures new nodes by updating their cached extremes and sums, where those still hold."""

    training: Training
    children: Partition
    changed: dict[int, ChangedChild]  # by node, with the previous fit's measurements
    noted: dict[int, CachedChild]  # by node; they receive this fit's

    def extremes(self, first_weight: np.ndarray) -> np.ndarray:
        criterion, known = self.training.criterion, {}
        varies = np.array([not criterion.n_classes] * 2 + [criterion.weighted])
        for node, change in self.changed.items():
            before = change.before.extremes
            added, removed = (
                self._measurer_of(rows).extremes(first_weight[:1])[0] for rows in change[1:]
            )
            if before is not None and not (removed == before)[varies].any():
                known[node] = np.maximum(before, added)
        found = self._measure_others(known, lambda others: others.extremes(first_weight))
        for node, child in self.noted.items():
            child.extremes = found[node].copy()
        return found

    def sums(self, grid: Grid) -> np.ndarray:
        known = {}
        for node, child in self.noted.items():
            own = grid.take(np.array([node]))
            child.grid = [each.item() for each in own]
            if node in self.changed and self.changed[node].before.grid == child.grid:
                change = self.changed[node]
                added, removed = (self._measurer_of(rows).sums(own)[0] for rows in change[1:])
                known[node] = change.before.sums + (added - removed)
        found = self._measure_others(known, lambda others: others.sums(grid))
        for node, child in self.noted.items():
            child.sums = found[node].copy()
        return found

    def _measurer_of(self, rows: np.ndarray) -> RowMeasurer:
        return RowMeasurer(self.training, rows, np.zeros(1, np.intp), np.array([len(rows)]))

    def _measure_others(
        self, known: dict[int, np.ndarray], measure: Callable[[RowMeasurer], np.ndarray]
    ) -> np.ndarray:
        rows, start, n_rows = self.children.rows, self.children.start, self.children.n_rows.copy()
        n_rows[list(known)] = 0
        found = measure(RowMeasurer(self.training, rows, start, n_rows))
        for node, values in known.items():
            found[node] = values
        return found
