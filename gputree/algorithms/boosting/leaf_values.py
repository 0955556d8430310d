"""Resetting the leaves of a tree of gradients, to the values that lower the loss."""

from itertools import pairwise

import numpy as np

from gputree.algorithms.cart.constraints import narrowed
from gputree.engine import losses
from gputree.engine.formulas import SUM_BITS, portable_log
from gputree.engine.losses import Loss
from gputree.engine.protocols.boosting import Scores
from gputree.tree import Tree

LEAST_CURVATURE = 1e-150  # a leaf with no more takes no step, as in scikit-learn
FREE_STEP = 5.0  # in log odds; a step up to this is always taken whole
MAX_ODDS_FACTOR = 1e12  # of one step, even in a leaf of one class


def leaf_values(
    tree: Tree,
    scores: Scores,
    column: int,
    n_columns: int,
    loss: Loss,
    weight_unit: float,
    rate: float,
) -> np.ndarray:
    """A value for each node, of which only the leaves' mean anything."""
    targets, mean = tree.targets, tree.targets.value[:, 0]
    weight = targets.weight * weight_unit
    if loss.kind in (losses.ABSOLUTE, losses.QUANTILE):
        share = loss.parameter if loss.kind == losses.QUANTILE else 0.5
        return scores.leaf_quantiles(share, tree.node_count)
    if loss.kind == losses.HUBER:
        median = scores.leaf_quantiles(0.5, tree.node_count)
        scale = _scale_for(weight * loss.parameter)
        return median + scores.leaf_sums(column, loss, median, scale) / scale / weight

    # One step of Newton's method. The mean curvature is at most the gradient's root mean square.
    scale = _scale_for(weight * np.hypot(mean, np.sqrt(targets.impurity)))
    curvature = scores.leaf_sums(column, loss, mean, scale) / scale
    curvature[curvature <= LEAST_CURVATURE] = np.inf
    values = mean * weight / curvature * ((n_columns - 1) / n_columns or 1)
    if np.abs(values).max() * rate <= FREE_STEP:
        return values
    sizes = scores.leaf_sums(column, Loss(losses.EXPONENTIAL), mean, scale) / scale  # of gradients
    limit = _safe_steps(sizes, np.abs(mean * weight)) / rate
    return values.clip(-limit, limit)


def _safe_steps(sizes: np.ndarray, surplus: np.ndarray) -> np.ndarray:
    """The largest steps in log odds, from the gradients' summed sizes and the size of their sum.

    Where a class is rare the curvature is tiny, and Newton's step can overshoot so far that later
    rounds never recover. If the gradients that favour a step sum to A and the others to B, no step
    up to log(A / B) can raise the leaf's loss.
    """
    favour = np.maximum(sizes + surplus, LEAST_CURVATURE)
    ratio = favour / np.maximum(sizes - surplus, favour / MAX_ODDS_FACTOR)
    return np.maximum(portable_log(ratio), FREE_STEP)


def _scale_for(bound: np.ndarray) -> np.ndarray:
    """A power of two at which a sum up to this bound fits an integer, with room for rounding."""
    return np.ldexp(1.0, SUM_BITS - 1 - np.frexp(np.maximum(bound, LEAST_CURVATURE))[1])


def fill_inner_nodes(tree: Tree, values: np.ndarray) -> None:
    """Give each test the weighted mean of its leaves' values."""
    # In lists, as a boosted tree has so few nodes that NumPy's calls would take ten times as long.
    weight, value = tree.targets.weight.tolist(), values.tolist()
    lefts = range(tree.node_count - 2, 0, -2)
    for node, left in zip(tree.n_children.nonzero()[0][::-1].tolist(), lefts, strict=True):
        right_share = weight[left + 1] / (weight[left] + weight[left + 1])
        value[node] = value[left] + (value[left + 1] - value[left]) * right_share
    values[:] = value


def keep_monotonic(tree: Tree, values: np.ndarray, directions: np.ndarray) -> None:
    """Clip the values, by the rule that bounded the means of the gradients as the tree grew."""
    lower, upper = np.array([-np.inf]), np.array([np.inf])
    levels = [slice(*pair) for pair in pairwise(tree.level_starts)]
    for parents, children in pairwise(levels):
        is_test = ~tree.is_leaf[parents]
        lower, upper = lower[is_test].repeat(2), upper[is_test].repeat(2)
        direction = directions[tree.feature[parents][is_test]]
        lower, upper = narrowed(lower, upper, values[children], direction)
        values[children] = values[children].clip(lower, upper)
