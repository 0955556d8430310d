"""Updating the rows and sums of a split's children, when a node splits as it did before."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gputree.backends.numpy.cart.partition import sides_by_value
from gputree.backends.numpy.state import Training
from gputree.backends.numpy.summarise import Ranges, RowMeasurer
from gputree.engine.candidates import Candidates
from gputree.engine.scoring import Grid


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
    new, gone = (
        sides_by_value(
            training, split, training.table.cells(rows, split.feature), np.array([len(rows)])
        )
        for rows in (added, removed)
    )
    if gone.has_missing[0] or gone.high[0] <= earlier.high < np.inf:
        return None
    changes = [
        ChangedChild(child, added[new.goes_right == side], removed[gone.goes_right == side])
        for side, child in enumerate(earlier.children)
    ]
    high, has_missing = (
        min(earlier.high, new.high[0] + 0),
        earlier.has_missing | new.has_missing[0],
    )
    return CachedSplit(
        earlier.test, high, has_missing, [CachedChild(each.rows) for each in changes]
    ), changes


class CachedMeasurer(RowMeasurer):
    """Measures new nodes by updating their cached extremes and sums, where those still hold.

    Both dictionaries are keyed by node. `changed` has the previous fit's measurements, and `noted`
    receives this fit's.
    """

    def __init__(
        self, training: Training, changed: dict[int, ChangedChild], noted: dict[int, CachedChild]
    ) -> None:
        super().__init__(training)
        self._changed, self._noted = changed, noted

    def extremes(self, ranges: Ranges, first_weight: np.ndarray) -> np.ndarray:
        plain, criterion, known = super().extremes, self.training.criterion, {}
        varies = np.array([not criterion.n_classes] * 2 + [criterion.weighted])
        for node, (before, added, removed) in self._changed.items():
            if (
                len(removed)
                and (plain(_alone(removed), first_weight[:1]) == before.extremes)[0, varies].any()
            ):
                continue
            assert before.extremes is not None
            known[node] = np.maximum(before.extremes, plain(_alone(added), first_weight[:1])[0])
        unknown = _others(ranges.node, known)
        found = _joined(
            plain(ranges.at(unknown), first_weight[unknown]), unknown, ranges.node, known
        )
        for node, child in self._noted.items():
            child.extremes = found[node].copy()
        return found

    def sums(self, ranges: Ranges, grid: Grid) -> np.ndarray:
        plain, known = super().sums, {}
        places = {node: at for node in self._noted if (at := ranges.place_of(node)) is not None}
        for node, at in places.items():
            own = grid.take(np.array([at]))
            self._noted[node].grid = [each.item() for each in own]
            if node in self._changed and self._changed[node].before.grid == self._noted[node].grid:
                before, added, removed = self._changed[node]
                known[node] = (
                    before.sums + (plain(_alone(added), own) - plain(_alone(removed), own))[0]
                )
        unknown = _others(ranges.node, known)
        found = _joined(plain(ranges.at(unknown), grid.take(unknown)), unknown, ranges.node, known)
        for node, at in places.items():
            self._noted[node].sums = found[at].copy()
        return found


def _alone(rows: np.ndarray) -> Ranges:
    return Ranges(rows, np.zeros(1, np.intp), np.zeros(1, np.intp), np.array([len(rows)]))


def _others(node: np.ndarray, known: dict[int, np.ndarray]) -> np.ndarray:
    return np.flatnonzero(~np.isin(node, list(known)))


def _joined(
    measured: np.ndarray, places: np.ndarray, node: np.ndarray, known: dict[int, np.ndarray]
) -> np.ndarray:
    found = np.empty((len(node), measured.shape[1]), measured.dtype)
    found[places] = measured
    for own, values in known.items():
        found[node.searchsorted(own)] = values
    return found
