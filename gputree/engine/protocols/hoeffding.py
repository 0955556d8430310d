"""Counting rows into the histograms of a stream's leaves.

A leaf's histogram is a flat list of *places*, each with a sum for every class. First come LEAF_BINS
places for each feature, and then one for each level of each unordered feature.

A value's bin is the number of edges below it. The last two edges are infinite, which leaves the
last bin for missing values. An unordered feature has no finite edge, so its first bin takes the
categories that the schema does not list.
"""

from typing import NamedTuple, Self

import numpy as np

from gputree.engine.problem import Criterion
from gputree.ranges import offsets

LEAF_BINS = 32
N_EDGES = LEAF_BINS - 2


class RoutedRows(NamedTuple):
    """Rows that have reached their leaves, with the edges of those leaves' bins."""

    table: np.ndarray  # float64
    slot: np.ndarray  # per row: the number of its leaf's histogram
    label: np.ndarray  # per row: the number of its class
    amount: np.ndarray  # per row: its weight, as an integer
    edges: np.ndarray  # (slots, features, LEAF_BINS)
    n_levels: np.ndarray
    n_classes: int


class Additions(NamedTuple):
    """What to add where in the flattened histograms. Cells may repeat."""

    cell: np.ndarray
    amount: np.ndarray | np.int64

    @classmethod
    def of(cls, rows: RoutedRows, cell: np.ndarray) -> Self:
        """`cell` has an entry for each cell of the rows' table."""
        amount, n_features = rows.amount, rows.table.shape[1]
        are_equal = (amount == amount[0]).all()
        return cls(cell.ravel(), amount[0] if are_equal else amount.repeat(n_features))


class DueLeaves(NamedTuple):
    """Leaves that have counted enough rows to be judged again."""

    sums: np.ndarray  # (slots, places, classes), of all leaves
    slot: np.ndarray  # per leaf
    total: np.ndarray  # (leaves, classes)
    features: np.ndarray  # the ordered ones
    criterion: Criterion


class BinCuts(NamedTuple):
    """The best cut of each leaf, shaped (leaves, features). Ties go to the first.

    Only a leaf's two best features matter, so a backend may give any other a score of -1.
    """

    cut: np.ndarray  # the last bin on the left; plus LEAF_BINS if missing values go left too
    score: np.ndarray  # in SCORE_STEPS of the leaf's weight; -1 if a side is empty


def n_places(n_levels: np.ndarray) -> int:
    return len(n_levels) * LEAF_BINS + int(n_levels.sum())


def first_level_places(n_levels: np.ndarray) -> np.ndarray:
    """For each feature, the place of its first level in a histogram."""
    return len(n_levels) * LEAF_BINS + offsets(n_levels)
