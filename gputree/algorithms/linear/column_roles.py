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
    level_weight: float  # the charge for each level, counted in rows; see gputree/tree/chance.py

    @classmethod
    def of_numbers(cls, n_columns: int) -> "ColumnRoles":
        return cls(np.ones(n_columns, bool), np.zeros(n_columns, bool), {}, 0.0)

    @property
    def n_splittable(self) -> int:
        return max(int((~self.is_effect).sum()), 1)

    def guarded(self, scatter: Scatter, zero: np.ndarray) -> Scatter:
        """Raise the noise floor of effects that lie close together and far from `zero`.

        No fit then gives them a slope, which would make a wild prediction for an unseen category,
        whose effect is zero.
        """
        if not self.is_effect.any():
            return scatter
        least = ((scatter.mean - zero) / MOST_DEVIATIONS) ** 2 * scatter.weight[:, None]
        return scatter._replace(noise=scatter.noise + np.where([*self.is_effect, False], least, 0))

    def chance_shares(self, n_rows: np.ndarray, variance_ratio: np.ndarray) -> np.ndarray:
        """Return the share of each node's error that a cut on each ranked column is charged.

        Categories were ranked by the target, so even noise seems to follow their order. The ranks
        come from the whole table, so a node pays only for as many levels as its rows could fill,
        the rarest first. If its variance is above the root's, its rows count for that much more.
        """
        shares = np.zeros((len(n_rows), len(self.is_regressor)))
        if not self.level_weight:
            return shares
        influence = n_rows * np.fmax(variance_ratio, 1)
        for column, rows in self.level_rows.items():
            # FREE_LEVELS is an allowance for the whole column, so a node gets only its share.
            levels = np.linspace(min(FREE_LEVELS, len(rows)), len(rows), len(rows) + 1)
            filled = np.interp(influence, np.append(0, rows.cumsum()), levels)
            shares[:, column] = charged_share(self.level_weight, np.minimum(filled, n_rows), n_rows)
        return shares
