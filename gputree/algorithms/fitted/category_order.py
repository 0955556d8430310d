"""A model tree cuts an unordered column in the order of its levels' mean targets, as M5 does."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree.cells import float_type
from gputree.tree import CategoryRoutes, Tree


class CategoryOrder(NamedTuple):
    ranks: dict[int, np.ndarray]  # by feature: each level's place, or NaN if no row has it

    @classmethod
    def learn(
        cls,
        table: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None,
        n_levels: np.ndarray,
        rows: np.ndarray,
    ) -> "CategoryOrder":
        """The sums are taken in the order of `rows`."""
        weight = np.ones(len(table)) if weights is None else weights.ravel()[rows] / weights.max()
        ranks = {}
        for feature in np.flatnonzero(n_levels).tolist():
            codes, size = _codes(table[rows, feature], n_levels[feature]), n_levels[feature] + 1
            total = np.bincount(codes, weight, size)[:-1]
            mean = np.bincount(codes, weight * targets[rows, 0], size)[:-1] / np.maximum(
                total, 1e-300
            )
            ranks[feature] = np.where(total > 0, mean.argsort(stable=True).argsort(), np.nan)
        return cls(ranks)

    def ranked(self, table: np.ndarray) -> np.ndarray:
        table = table.astype(float_type(table.dtype), copy=bool(self.ranks))
        for feature, ranks in self.ranks.items():
            table[:, feature] = np.append(ranks, np.nan).take(_codes(table[:, feature], len(ranks)))
        return table

    def restored[AnyTree: Tree](self, tree: AnyTree) -> AnyTree:
        """With sets of levels in place of cuts among their places."""
        low, high, parts = tree.low.copy(), tree.high.copy(), [CategoryRoutes()]
        for feature, ranks in self.ranks.items():
            tests, levels = np.flatnonzero(tree.feature == feature), np.flatnonzero(ranks == ranks)
            child = ranks[levels] > tree.threshold[tests, None]
            keys = CategoryRoutes.key_of(tests[:, None], levels)
            parts.append(CategoryRoutes(keys.ravel(), child.ravel().astype(np.int32)))
            low[tests] = high[tests] = 0
        return replace(tree, low=low, high=high, categories=CategoryRoutes.join(parts))


def _codes(column: np.ndarray, n_levels: int) -> np.ndarray:
    return np.fmin(column, n_levels, dtype=np.float64).astype(np.intp)
