"""Discretizing a table for ID3 and CHAID: a code for each category or interval, and for missing."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gputree.cells import float_type
from gputree.engine.host_table import check_block
from gputree.threads import Threads
from gputree.tree import CategoryRoutes
from gputree.tree.multiway import MultiwayTree

MAX_COMPARED_EDGES = 32  # up to here, a comparison for each edge beats a binary search
ROUNDING = 1e-11  # slack in a running sum of weights, so that their scale cannot move a quantile


class ColumnCodes(NamedTuple):
    """Each row's code, and each code's lowest and highest training value."""

    codes: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray


@dataclass(frozen=True)
class DiscreteTable:
    table: np.ndarray
    lowest: list[np.ndarray]
    highest: list[np.ndarray]

    @property
    def n_levels(self) -> np.ndarray:
        return np.array([len(each) for each in self.lowest])

    def with_original_values(self, tree: MultiwayTree, is_ordered: np.ndarray) -> MultiwayTree:
        """Turn a tree of codes into one of values: a run of ordered codes becomes an interval."""
        routes, first_code = tree.categories, self.n_levels.cumsum() - self.n_levels
        feature = tree.feature.take(routes.node)
        is_missing = routes.category == self.n_levels.take(feature)
        missing_seen = tree.missing_seen.copy()
        missing_seen[routes.node[is_missing]] = routes.child[is_missing]

        runs = np.flatnonzero(~is_missing & is_ordered.take(feature))
        node, child = routes.node.take(runs), routes.child.take(runs)
        code = routes.category.take(runs) + first_code.take(feature.take(runs))
        before = np.flatnonzero((node[1:] == node[:-1]) & (child[1:] != child[:-1]))
        low, high = (each.copy() for each in tree.cuts()[1:])
        high[node] = np.inf  # unless a cut follows, the test only asks for missing values
        node, child = node.take(before), child.take(before)
        place = np.where(child, tree.node_count + tree.first_child.take(node) + child, node)
        low[place] = np.concatenate(self.highest).take(code.take(before))
        high[place] = np.concatenate(self.lowest).take(code.take(before + 1))

        kept = ~is_missing & ~is_ordered.take(feature)
        categories = CategoryRoutes(routes.keys[kept], routes.child[kept])
        return replace(tree.with_cuts(low, high), missing_seen=missing_seen, categories=categories)


def discretize(
    table: np.ndarray, weights: np.ndarray | None, n_levels: np.ndarray, n_bins: int, pool: Threads
) -> DiscreteTable:
    """Columns that have `n_levels` hold codes already. The others are cut at quantiles."""
    codes = np.empty(table.shape, np.min_scalar_type(max(n_levels.max(), n_bins)), order="F")

    def code(feature: int) -> tuple[np.ndarray, np.ndarray]:
        column = np.ascontiguousarray(table[:, feature])
        check_block(column[:, None], feature)
        if count := int(n_levels[feature]):
            codes[:, feature] = np.fmin(column, count, dtype=np.float64)
            return (np.arange(float(count)),) * 2
        codes[:, feature], *bounds = _quantile_codes(
            column.astype(float_type(column.dtype), copy=False), weights, n_bins
        )
        return bounds[0] + np.float64(0), bounds[1] + np.float64(0)

    lowest, highest = zip(*pool.map(code, range(len(n_levels))), strict=True)
    return DiscreteTable(codes, list(lowest), list(highest))


def _quantile_codes(column: np.ndarray, weights: np.ndarray | None, n_bins: int) -> ColumnCodes:
    """A column with no more distinct values than bins gives each its own."""
    order = None if weights is None else column.argsort()
    values = np.sort(column) if order is None else column.take(order)
    values = values[: values.searchsorted(np.inf)]
    if not len(values):
        return ColumnCodes(np.ones(len(column), np.uint8), np.zeros(1), np.zeros(1))
    differs = values[1:] != values[:-1]
    if np.count_nonzero(differs) < n_bins:
        last = np.flatnonzero(differs)
    elif weights is None:
        last = -(-np.arange(1, n_bins) * len(values) // n_bins) - 1
    else:
        through = weights.take(order[: len(values)]).cumsum()  # type: ignore[index]
        last = through.searchsorted(np.arange(1, n_bins) / n_bins * through[-1] * (1 - ROUNDING))
    # A value that fills the last quantile would otherwise share its code with all below it.
    below_top = max(int(values.searchsorted(values[-1])) - 1, 0)
    highest = np.unique(np.append(values.take(np.minimum(last, below_top)), values[-1]))
    lowest = values.take(np.append(0, values.searchsorted(highest[:-1], "right")))
    if len(highest) > MAX_COMPARED_EDGES:
        return ColumnCodes(highest.searchsorted(column), lowest, highest)
    codes = np.full(len(column), len(highest), np.uint8)
    for edge in highest:
        codes -= (column <= edge).view(np.uint8)
    return ColumnCodes(codes, lowest, highest)
