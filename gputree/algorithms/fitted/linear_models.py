"""From the moments of a grown tree's leaves to a pruned tree of linear models."""

from typing import NamedTuple

import numpy as np

from gputree.algorithms.fitted.least_squares import Scatter, select_terms, solve
from gputree.backends.panels import CODE_OFFSET, CODE_STEPS, Panel
from gputree.linear_tree import LinearModels, LinearTree
from gputree.tree import Tree

NEGLIGIBLE = 1e-7  # of the target's variance: a squared error below this is as good as none
TERM_CHARGE = 3.0
SPLIT_CHARGE = 2.0
HEADROOM = 0.5  # of a leaf's range of targets, by which a prediction may leave it
PRIOR_ROWS = 5.0


class LeafMoments(NamedTuple):
    node: np.ndarray
    scatter: Scatter
    panel: Panel


class NodeMoments(NamedTuple):
    """Per node. In `scatter`, every column runs from 0 to 1 over the whole table."""

    scatter: Scatter
    lowest: np.ndarray
    highest: np.ndarray
    has_missing: np.ndarray


def expected_error(error: np.ndarray, weight: np.ndarray, n_terms: int) -> np.ndarray:
    """A fit's squared error, raised for what its terms and intercept have fitted of the noise."""
    spare = weight - n_terms - 1
    raised = error * (weight + TERM_CHARGE * (n_terms + 1)) / np.maximum(spare, 0.5)
    return np.where((spare >= 2) | (n_terms == 0), raised, np.inf)


def split_charge(n_rows: np.ndarray, n_columns: int) -> np.ndarray:
    """About what the best of all cuts gains from noise alone, in rows' worth of its variance."""
    return SPLIT_CHARGE * np.log(np.maximum(n_rows, 2) * n_columns)


def node_moments(tree: Tree, leaves: list[LeafMoments]) -> NodeMoments:
    node = np.concatenate([each.node for each in leaves])

    def of_nodes(parts: list[np.ndarray]) -> np.ndarray:
        values = np.zeros((tree.node_count, *parts[0].shape[1:]), parts[0].dtype)
        values[node] = np.concatenate(parts)
        return values

    weight, mean, products, noise = (
        of_nodes(list(each)) for each in zip(*(leaf.scatter for leaf in leaves), strict=True)
    )
    lowest, highest, has_missing = (
        of_nodes([getattr(leaf.panel, name) for leaf in leaves]) for name in NodeMoments._fields[1:]
    )
    origin, span = _frame(lowest[node].min(axis=0), highest[node].max(axis=0))
    step = (highest / 2 - lowest / 2) / span / CODE_STEPS
    mean = (lowest / 2 - origin) / span + (mean + CODE_OFFSET) * step
    products *= step[:, :, None] * step[:, None]
    noise *= step * step

    for start, end in zip(tree.level_starts[-3::-1], tree.level_starts[-2:0:-1], strict=True):
        tests = start + np.flatnonzero(~tree.is_leaf[start:end])
        left = tree.first_child[tests]
        right = left + 1
        weight[tests], noise[tests] = weight[left] + weight[right], noise[left] + noise[right]
        share, gap = weight[right] / weight[tests], mean[right] - mean[left]
        mean[tests] = mean[left] + share[:, None] * gap
        between = (weight[left] * share)[:, None, None] * gap[:, :, None] * gap[:, None]
        products[tests] = products[left] + products[right] + between
        lowest[tests] = np.minimum(lowest[left], lowest[right])
        highest[tests] = np.maximum(highest[left], highest[right])
        has_missing[tests] = has_missing[left] | has_missing[right]
    products[:, -1, -1] += NEGLIGIBLE * products[0, -1, -1] / weight[0] * weight + noise[:, -1]
    return NodeMoments(Scatter(weight, mean, products, noise), lowest, highest, has_missing)


def _frame(lowest: np.ndarray, highest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Half of the origin, and half of the span."""
    span = highest / 2 - lowest / 2
    return lowest / 2, np.where(span > 0, span, 1)


def tests_worth_keeping(tree: Tree, scatter: Scatter, is_regressor: np.ndarray) -> np.ndarray:
    as_leaf = select_terms(scatter, is_regressor, expected_error, len(is_regressor)).cost
    charge = np.exp(
        np.minimum(split_charge(scatter.weight, len(is_regressor)) / scatter.weight, 50)
    )
    cost, keeps = as_leaf.copy(), np.zeros(tree.node_count, bool)
    for start, end in zip(tree.level_starts[-3::-1], tree.level_starts[-2:0:-1], strict=True):
        tests = start + np.flatnonzero(~tree.is_leaf[start:end])
        below = (cost[tree.first_child[tests]] + cost[tree.first_child[tests] + 1]) * charge[tests]
        keeps[tests], cost[tests] = below < as_leaf[tests], np.minimum(below, as_leaf[tests])
    return keeps


def _coefficients(
    tree: Tree, scatter: Scatter, is_regressor: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's, and its model's value at its mean.

    A node is fitted to its own rows and to a few that follow its parent's model, which steadies a
    small one. There are fewer of those the more clearly its own rows disagree with that model.
    """
    n_columns = len(is_regressor)
    own = select_terms(scatter, is_regressor, expected_error, n_columns)
    coefficient, level = solve(scatter, own), scatter.mean[:, -1].copy()
    for start, end in zip(tree.level_starts[1:-1], tree.level_starts[2:], strict=True):
        node = np.arange(start, end)
        parent = tree.parent[node]
        rows, prior = scatter.at(node), scatter.at(parent)
        # The parent's rows, with its model's predictions as their targets.
        to_model = np.tile(np.eye(n_columns + 1), (len(node), 1, 1))
        to_model[:, -1] = np.pad(coefficient[parent], ((0, 0), (0, 1)))
        products = (
            to_model @ prior.products @ to_model.transpose(0, 2, 1) / prior.weight[:, None, None]
        )
        gap = np.column_stack([prior.mean[:, :-1], level[parent]]) - rows.mean

        change = np.pad(coefficient[node] - coefficient[parent], ((0, 0), (0, 1)))
        offset = gap[:, -1] - (coefficient[node] * gap[:, :-1]).sum(axis=1)
        disagreement = np.einsum("na,nab,nb->n", change, products, change) + offset**2
        variance = own.cost[node] / rows.weight
        added = np.minimum(PRIOR_ROWS * variance / np.maximum(disagreement, 1e-300), 4 * PRIOR_ROWS)
        weight = rows.weight + added
        mean = rows.mean + (added / weight)[:, None] * gap
        products += (rows.weight / weight)[:, None, None] * gap[:, :, None] * gap[:, None]
        blended = Scatter(weight, mean, rows.products + added[:, None, None] * products, rows.noise)
        coefficient[node] = solve(
            blended, select_terms(blended, is_regressor, expected_error, n_columns)
        )
        level[node] = mean[:, -1] + (coefficient[node] * (rows.mean - mean)[:, :-1]).sum(axis=1)
    return coefficient, level


def with_models(
    tree: Tree,
    moments: NodeMoments,
    columns: np.ndarray,
    fill: np.ndarray,
    is_regressor: np.ndarray,
) -> LinearTree:
    scatter, lowest, highest, has_missing = moments
    coefficient, level = _coefficients(tree, scatter, is_regressor)
    origin, span = _frame(lowest[0], highest[0])
    explained = coefficient**2 * scatter.squares[:, :-1] / max(scatter.squares[0, -1], 1e-300)
    mean = 2 * (origin + scatter.mean * span)[:, :-1]
    coefficient = coefficient * span[-1] / span[:-1]
    coefficient[~np.isfinite(coefficient)] = 0
    intercept = 2 * (origin[-1] + level * span[-1]) - (coefficient * mean).sum(axis=1)
    headroom, used = HEADROOM * (highest - lowest)[:, -1], np.flatnonzero(coefficient.any(axis=0))
    models = LinearModels(
        intercept,
        coefficient[:, used],
        np.where(has_missing[:, :-1], fill, mean)[:, used],
        lowest[:, -1] - headroom,
        highest[:, -1] + headroom,
        explained[:, used].astype(np.float32),
    )
    return LinearTree(
        **tree.__getstate__(), regressors=columns[used].astype(np.int32), models=models
    )
