"""Thresholds for a library that rounds its input to float32.

Only the float32 nearest to a threshold stands for values on both sides of it. So each test has one
choice to make: the side for that float32.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree.cells import HostTable
from gputree.tree import Tree


class Cuts(NamedTuple):
    """The finite thresholds of some trees, with the training values on either side, in float64."""

    feature: np.ndarray
    low: np.ndarray
    threshold: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, trees: list[Tree]) -> "Cuts":
        parts = [
            [own[_is_cut(tree)] for own in (tree.feature, tree.low, tree.threshold, tree.high)]
            for tree in trees
        ]
        feature, *values = map(np.concatenate, zip(*parts, strict=True))
        return cls(feature, *(own.astype(np.float64) for own in values))

    def are_lost(self) -> np.ndarray:
        """Where rounding joins the values on either side, so that no threshold parts them."""
        return _rounded(self.low) == _rounded(self.high)


def for_float32(trees: list[Tree], table: HostTable | None) -> list[Tree]:
    """Trees that send a rounded value the way that the value itself went.

    A tree records only the values next to its thresholds, while a row that it did not draw may lie
    right on one. The other trees' records and the rows of `table` show what such a value was.
    """
    cuts = Cuts.of(trees)
    nearest = _rounded(cuts.threshold)
    meant = np.empty(len(nearest))
    order = cuts.feature.argsort(kind="stable")
    features, starts = np.unique(cuts.feature[order], return_index=True)
    for feature, at in zip(features.tolist(), np.split(order, starts[1:]), strict=False):
        known = np.concatenate([_values_in(table, feature), cuts.low[at], cuts.high[at]])
        meant[at] = _unrounded(nearest[at], known)
    for own in (cuts.high, cuts.low):
        meant = np.where(_rounded(own) == nearest, own, meant)
    is_lost = cuts.are_lost()
    meant[is_lost] = _shortest_decimal(nearest[is_lost])
    lowered = np.minimum(cuts.threshold, np.nextafter(nearest.astype(np.float64), -np.inf))
    moved = np.where(meant <= cuts.threshold, np.maximum(cuts.threshold, nearest), lowered)
    ends = np.cumsum([np.count_nonzero(_is_cut(tree)) for tree in trees])
    return list(map(_with_thresholds, trees, np.split(moved, ends[:-1])))


def _values_in(table: HostTable | None, feature: int) -> np.ndarray:
    if table is None:
        return np.empty(0)
    return table[:, feature] if isinstance(table, np.ndarray) else table[:, [feature]].data


def _unrounded(rounded: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The first known value that rounds to each, or else its shortest decimal, as people type."""
    known = known[~np.isnan(known)]
    if np.array_equal(_rounded(known), known):  # the column was float32 already
        return rounded
    distinct, first = np.unique(_rounded(known), return_index=True)
    at = distinct.searchsorted(rounded).clip(max=len(distinct) - 1)
    return np.where(distinct[at] == rounded, known[first[at]], _shortest_decimal(rounded))


def _shortest_decimal(rounded: np.ndarray) -> np.ndarray:
    return rounded.astype(str).astype(np.float64)


def _with_thresholds(tree: Tree, thresholds: np.ndarray) -> Tree:
    low, high = tree.low.astype(np.float64), tree.high.astype(np.float64)
    low[_is_cut(tree)] = thresholds
    return replace(tree, low=low, high=high, cuts_at_low=True)


def _is_cut(tree: Tree) -> np.ndarray:
    return ~tree.is_leaf & np.isfinite(tree.high)


def _rounded(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", under="ignore"):
        return values.astype(np.float32)
