"""Monotonic constraints and the least weight of a leaf, followed from level to level."""

import numpy as np

from gputree.engine.formulas import least_weight
from gputree.engine.problem import Problem
from gputree.engine.scoring import Bounds, NodeTable


class Constraints:
    """After a split on a constrained feature, the midpoint of its two values bounds each side."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._lower, self._upper = np.array([-np.inf]), np.array([np.inf])
        self._direction = np.empty(0)  # of the last level's splits
        self.clipped: list[np.ndarray] = []  # each level's values

    def bounds(self, table: NodeTable) -> Bounds:
        grid, statistics = table.grid, table.statistics
        is_regression = not table.criterion.n_classes
        value = statistics[:, 1] if is_regression else statistics[:, -1] / statistics.sum(axis=1)
        if not self.clipped:
            self._min_weight = float(table.weight[0]) * self._problem.limits.min_weight_fraction
            self._root_shift = grid.weight_shift[0]
        else:
            self._narrow(value)
        self.clipped.append(np.clip(value, self._lower, self._upper))

        min_weight = least_weight(self._min_weight, grid.weight_shift - self._root_shift)
        on_grid = np.ldexp(
            np.stack([self._lower, self._upper]) - grid.centre[0], grid.target_shift[0]
        )
        return Bounds(min_weight, on_grid[0], on_grid[1])

    def _narrow(self, value: np.ndarray) -> None:
        self._lower, self._upper = narrowed(self._lower, self._upper, value, self._direction)

    def descend(self, table: NodeTable, splits: np.ndarray) -> None:
        self._direction = self._problem.features.directions[table.feature[splits]]
        self._lower, self._upper = self._lower[splits].repeat(2), self._upper[splits].repeat(2)


def narrowed(
    lower: np.ndarray, upper: np.ndarray, value: np.ndarray, direction: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The bounds of pairs of siblings, from those they inherit and their parent's direction."""
    value = np.clip(value, lower, upper)
    middle = (value[::2] / 2 + value[1::2] / 2).repeat(2)
    is_higher_side = (direction[:, None] * [-1, 1]).ravel()
    return np.where(is_higher_side > 0, middle, lower), np.where(is_higher_side < 0, middle, upper)
