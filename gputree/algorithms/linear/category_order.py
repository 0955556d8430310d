"""A model tree cuts an unordered column in the order of its levels' mean targets, as M5 does."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree.algorithms.linear.sampling import CountedRows, middle_range
from gputree.cells import float_type
from gputree.tree import CategoryRoutes, Tree
from gputree.tree.linear import level_codes

PRIOR_ROWS = 5.0  # rows at the table's mean that each level gains, per unit of `category_penalty`


class CategoryOrder(NamedTuple):
    ranks: dict[int, np.ndarray]  # by feature: each level's place, or NaN if no row has it
    level_rows: dict[int, np.ndarray]  # by feature: the rows of each level that has any, ascending

    @classmethod
    def learn(
        cls,
        table: np.ndarray,
        target: np.ndarray,
        n_levels: np.ndarray,
        rows: CountedRows,
        penalty: float,
    ) -> "CategoryOrder":
        """Rank the levels of each unordered column by their mean targets.

        With a penalty, the means are shrunk and the targets clipped, so that neither a rare level
        nor a few outliers decide an end of the order.
        """
        found, prior = cls({}, {}), min(penalty * PRIOR_ROWS, rows.weight.sum())
        if not n_levels.any():
            return found
        target = target[rows.order]
        low, high = middle_range(target, rows.weight)
        weighted = rows.weight * (target.clip(low, high) if penalty and low < high else target)
        for feature in np.flatnonzero(n_levels).tolist():
            codes = level_codes(table[rows.order, feature], n_levels[feature])
            count, total = (
                np.bincount(codes, each, n_levels[feature] + 1)[:-1]
                for each in (rows.weight, weighted)
            )
            total += prior / rows.weight.sum() * weighted.sum()
            place = (total / np.maximum(count + prior, 1e-300)).argsort(stable=True).argsort()
            found.ranks[feature] = np.where(count > 0, place, np.nan)
            found.level_rows[feature] = np.sort(count[count > 0])
        return found

    def level_rows_among(self, features: np.ndarray) -> dict[int, np.ndarray]:
        """Return `level_rows`, keyed by each feature's index in `features`."""
        listed = enumerate(features.tolist())
        return {at: self.level_rows[each] for at, each in listed if each in self.ranks}

    def ranked(self, table: np.ndarray) -> np.ndarray:
        """Return the table with each category replaced by its rank."""
        table = table.astype(float_type(table.dtype), copy=bool(self.ranks))
        for feature, ranks in self.ranks.items():
            codes = level_codes(table[:, feature], len(ranks))
            table[:, feature] = np.append(ranks, np.nan).take(codes)
        return table

    def restored[AnyTree: Tree](self, tree: AnyTree) -> AnyTree:
        """Turn the tree's cuts on ranks back into tests of sets of categories."""
        low, high, parts = tree.low.copy(), tree.high.copy(), [CategoryRoutes()]
        for feature, ranks in self.ranks.items():
            tests, levels = np.flatnonzero(tree.feature == feature), np.flatnonzero(ranks == ranks)
            child = ranks[levels] > tree.threshold[tests, None]
            keys = CategoryRoutes.key_of(tests[:, None], levels)
            parts.append(CategoryRoutes(keys.ravel(), child.ravel().astype(np.int32)))
            low[tests] = high[tests] = 0
        return replace(tree, low=low, high=high, categories=CategoryRoutes.join(parts))
