"""What a model tree may do with each column that it quantizes."""

from typing import NamedTuple

import numpy as np

from gputree.algorithms.linear.least_squares import Scatter
from gputree.tree.chance import FREE_LEVELS, charged_share

MOST_DEVIATIONS = 4  # from the mean of some effects to 0, if they are to be scaled


class ColumnRoles(NamedTuple):
    is_regressor: np.ndarray
    is_effect: np.ndarray  # a category's effect, which a leaf may scale and no test may read
    level_rows: dict[int, np.ndarray]  # by column of ranked categories: the rows of each level
    level_weight: float  # counted in rows: see gputree/tree/chance.py

    @classmethod
    def of_numbers(cls, n_columns: int) -> "ColumnRoles":
        return cls(np.ones(n_columns, bool), np.zeros(n_columns, bool), {}, 0.0)

    @property
    def n_splittable(self) -> int:
        return max(int((~self.is_effect).sum()), 1)

    def guarded(self, scatter: Scatter, zero: np.ndarray) -> Scatter:
        """No set of rows may scale effects that lie close together and far from `zero`.

        That would give an unseen category, whose effect is zero, a wild prediction.
        """
        if not self.is_effect.any():
            return scatter
        least = ((scatter.mean - zero) / MOST_DEVIATIONS) ** 2 * scatter.weight[:, None]
        return scatter._replace(noise=scatter.noise + np.where([*self.is_effect, False], least, 0))

    def chance_shares(self, n_rows: np.ndarray, variance_ratio: np.ndarray) -> np.ndarray:
        """Per node and column: the share of the node's error that a cut is charged for its levels.

        Even noise follows an order that was learned from it. The order is the whole table's, so a
        node can have set the places of at most as many levels as its rows could fill, the rarest
        first. If its variance is above the root's, its rows count for that much more.
        """
        shares = np.zeros((len(n_rows), len(self.is_regressor)))
        if not self.level_weight:
            return shares
        influence = n_rows * np.fmax(variance_ratio, 1)
        for column, rows in self.level_rows.items():
            # The free levels are the column's, and a node has only its share of them.
            levels = np.linspace(min(FREE_LEVELS, len(rows)), len(rows), len(rows) + 1)
            filled = np.interp(influence, np.append(0, rows.cumsum()), levels)
            shares[:, column] = charged_share(self.level_weight, np.minimum(filled, n_rows), n_rows)
        return shares
