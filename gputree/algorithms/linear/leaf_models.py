"""From the moments of a grown tree's nodes to a pruned tree of linear models."""

import numpy as np

from gputree.algorithms.linear.column_roles import ColumnRoles
from gputree.algorithms.linear.expected_error import best_fits, split_charge
from gputree.algorithms.linear.least_squares import Scatter, solve
from gputree.algorithms.linear.node_moments import NodeMoments, tests_upwards
from gputree.tree import Tree
from gputree.tree.linear import LinearTree
from gputree.tree.parts import LinearModels

HEADROOM = 0.25  # a prediction may leave a leaf's range of targets by this share of that range
PRIOR_STRENGTH = 2.0


def pruned(
    tree: Tree, moments: NodeMoments, columns: np.ndarray, roles: ColumnRoles, negligible: float
) -> tuple[Tree, NodeMoments]:
    """Keep a test if its leaves, after a charge for it, should err less than one model."""
    scatter = moments.scatter
    cost, keeps = best_fits(scatter, roles.is_regressor).cost, np.zeros(tree.node_count, bool)
    charge = np.exp(split_charge(scatter.weight, roles.n_splittable) / scatter.weight)
    tested = np.arange(tree.node_count), columns.searchsorted(tree.feature)  # any, for a leaf
    by_chance = roles.chance_shares(scatter.weight, tree.impurity / tree.impurity[0])[tested] * cost
    least_saving = (negligible / 2 / moments.span[-1]) ** 2 * scatter.weight
    for tests, left, right in tests_upwards(tree):
        below = (cost[left] + cost[right] + by_chance[tests]) * charge[tests]
        keeps[tests] = below + least_saving[tests] < cost[tests]
        cost[tests] = np.where(keeps[tests], below, cost[tests])
    is_left = np.ones(tree.node_count, bool)
    for start, end in zip(tree.level_starts[1:-1], tree.level_starts[2:], strict=True):
        is_left[start:end] = is_left[tree.parent[start:end]] & keeps[tree.parent[start:end]]
    return tree.pruned(keeps), moments.at(np.flatnonzero(is_left))


def unexplained_share(tree: Tree, moments: NodeMoments, is_regressor: np.ndarray) -> float:
    """The error to expect of the leaves' models, as a share of the variance of the targets."""
    leaves = best_fits(moments.scatter.at(tree.is_leaf), is_regressor)
    return float(np.fmin(leaves.cost.sum() / moments.scatter.squares[0, -1], 1))


def _errors(scatter: Scatter, slopes: np.ndarray) -> np.ndarray:
    normal = np.column_stack([slopes, -np.ones(len(slopes))])
    return np.maximum(np.einsum("na,nab,nb->n", normal, scatter.products, normal), 0)


def _slopes(tree: Tree, scatter: Scatter, is_regressor: np.ndarray) -> np.ndarray:
    """Fit every node's slopes, shrunk towards its parent's.

    A node is fitted to its own rows plus made-up rows that follow the parent's slopes. The more
    clearly its own rows disagree, the fewer are made up, so a small or noisy node is steadied and
    an exact one is left alone.
    """
    own = best_fits(scatter, is_regressor)
    slopes = solve(scatter, own)
    for start, end in zip(tree.level_starts[1:-1], tree.level_starts[2:], strict=True):
        node = np.arange(start, end)
        parent = tree.parent[node]
        rows, prior = scatter.at(node), scatter.at(parent)
        # The made-up rows are the parent's, with its predictions as their targets. They are scaled
        # down to the child's spread, or one distant row would outweigh all the child's own.
        wider = prior.squares / rows.squares * (rows.weight / prior.weight)[:, None]
        shrink = np.fmin(1 / np.sqrt(wider), 1)
        to_model = np.eye(len(is_regressor) + 1) * shrink[:, None]
        to_model[:, -1] = np.pad(slopes[parent], ((0, 0), (0, 1))) * shrink
        products = to_model @ prior.products @ to_model.transpose(0, 2, 1)
        excess = np.maximum(_errors(rows, slopes[parent]) - own.cost[node], 1e-300)
        n_terms = np.count_nonzero((slopes[parent] != 0) | (slopes[node] != 0), axis=1)
        added = np.minimum(PRIOR_STRENGTH * n_terms * own.cost[node] / excess, prior.weight)
        products *= (added / prior.weight)[:, None, None]
        blended = rows._replace(weight=rows.weight + added, products=rows.products + products)
        steadied = solve(blended, best_fits(blended, is_regressor))
        is_useful = _errors(rows, steadied) <= rows.squares[:, -1]  # no worse than the mean
        slopes[node[is_useful]] = steadied[is_useful]
    return slopes


def bounds(lowest: np.ndarray, highest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the limits on the predictions of nodes whose targets have these extremes."""
    headroom = HEADROOM * (highest - lowest)
    return lowest - headroom, highest + headroom


def with_models(
    tree: Tree,
    moments: NodeMoments,
    columns: np.ndarray,
    fill: np.ndarray,
    is_regressor: np.ndarray,
) -> LinearTree:
    """Return the tree with an equation for every node, in the units of the user's columns."""
    scatter, lowest, highest, has_missing, origin, span = moments
    slopes = _slopes(tree, scatter, is_regressor)
    explained = slopes**2 * scatter.squares[:, :-1] / max(scatter.squares[0, -1], 1e-300)
    mean = 2 * (origin + scatter.mean * span)
    coefficient = slopes * span[-1] / span[:-1]
    coefficient[~np.isfinite(coefficient)] = 0
    intercept = mean[:, -1] - (coefficient * mean[:, :-1]).sum(axis=1)
    used = np.flatnonzero(coefficient.any(axis=0))
    models = LinearModels(
        intercept,
        coefficient[:, used],
        np.where(has_missing[:, :-1], fill, mean[:, :-1])[:, used],
        *bounds(lowest[:, -1], highest[:, -1]),
        explained[:, used].astype(np.float32),
    )
    return LinearTree(
        **tree.__getstate__(), regressors=columns[used].astype(np.int32), models=models
    )
