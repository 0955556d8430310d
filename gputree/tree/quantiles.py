"""Quantiles of the target, from what a regression forest's nodes already hold.

A row's *group* in a tree is the last node on its path with at least GROUP_ROWS rows. A leaf of one
or two rows says nothing of the noise, but its group does. The groups' means and variances, mixed
over the trees, give the shape of the row's distribution. That is centred on the forest's
prediction, and scaled to an estimate of the forest's error there.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from gputree.ranges import slices
from gputree.tree.base import Tree
from gputree.tree.forest import Forest

GROUP_ROWS = 10
LEAST_POINTS = 256  # that stand for a row's distribution
POINTS_AT_ONCE = 1 << 17


class Calibration(NamedTuple):
    """Fitted to eight real tables; docs/benchmarks.md has the coverage on those and on others."""

    optimism: float  # by how many rows a group's variance falls short, per log of the features
    averaging: float  # how much averaging gains where the trees' groups differ
    disagreement: float = 2.0  # the share of the variance between the trees' leaves that is error


WITH_BOOTSTRAP, WITHOUT_BOOTSTRAP = Calibration(1.0, 1.5), Calibration(6.0, 5.0)


class _Groups(NamedTuple):
    by_node: np.ndarray  # (4, nodes): its value, and its group's mean, variance and rows
    lowest: float  # no training target lies outside these
    highest: float


def checked_quantiles(quantiles: ArrayLike) -> np.ndarray:
    try:
        levels = np.atleast_1d(np.asarray(quantiles, np.float64))
    except (TypeError, ValueError):
        levels = np.empty(0)
    if levels.ndim != 1 or not len(levels) or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(
            f"quantiles must be a list of numbers from 0 to 1, such as [0.05, 0.95], not "
            f"{quantiles!r}."
        )
    return levels


def quantiles_at(
    leaves: np.ndarray, forest: Forest, levels: np.ndarray, has_bootstrap: bool
) -> np.ndarray:
    """Shaped (rows, levels), from each row's leaf in each tree."""
    groups, n_trees = forest.cache.get(_groups_of, forest), len(forest.trees)
    calibration = WITH_BOOTSTRAP if has_bootstrap else WITHOUT_BOOTSTRAP
    optimism = calibration.optimism * math.log1p(forest.trees[0].n_features)
    # Each tree gets a few quantiles of the normal distribution, and no two trees the same.
    n_points = -(-LEAST_POINTS // n_trees) * n_trees
    normal = ndtri((np.arange(n_points) + 0.5) / n_points).reshape(-1, n_trees)
    found = np.empty((len(leaves), len(levels)))
    for rows in slices(len(leaves), POINTS_AT_ONCE // n_points):
        value, mean, variance, n_rows = groups.by_node.take(leaves[rows] + forest.roots, axis=1)
        within, between = variance.mean(axis=1), mean.var(axis=1)
        error = (variance * (1 + optimism / n_rows)).mean(
            axis=1
        ) + calibration.disagreement * value.var(axis=1)
        error *= _ratio(within, within + calibration.averaging * between)
        points = (mean[:, None] + np.sqrt(variance)[:, None] * normal).reshape(len(mean), -1)
        points -= points.mean(axis=1, keepdims=True)
        points.sort()
        shape = np.quantile(points, levels, axis=1, method="hazen", overwrite_input=True)
        found[rows] = (value.mean(axis=1) + shape * np.sqrt(_ratio(error, within + between))).T
    return found.clip(groups.lowest, groups.highest)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.inf)


def _groups_of(forest: Forest) -> _Groups:
    parts, lowest, highest = [], np.inf, -np.inf
    for tree, _ in forest.each_tree():
        value, variance, n_rows = tree.targets.value[:, 0], _variance(tree), tree.n_node_samples
        group = np.arange(tree.node_count)
        for start, end in pairwise(tree.level_starts[1:]):
            own = slice(start, end)
            group[own] = np.where(n_rows[own] >= GROUP_ROWS, group[own], group[tree.parent[own]])
        parts.append([value, value[group], variance[group], n_rows[group]])
        # By Samuelson's inequality, no row lies further from its leaf's mean.
        reach = np.sqrt(variance) * np.sqrt(n_rows - 1.0)
        lowest = min(lowest, (value - reach)[tree.is_leaf].min())
        highest = max(highest, (value + reach)[tree.is_leaf].max())
    if forest.trees[0].targets.criterion == "poisson":
        lowest = max(lowest, 0.0)
    return _Groups(np.concatenate(parts, axis=1), lowest, highest)


def _variance(tree: Tree) -> np.ndarray:
    """Where the impurity is not the variance, this is what it would be for normal noise."""
    targets = tree.targets
    if targets.criterion == "absolute_error":
        return math.pi / 2 * targets.impurity**2
    return targets.impurity * (2 * targets.value[:, 0] if targets.criterion == "poisson" else 1)
