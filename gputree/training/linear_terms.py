"""Choosing the columns that may be terms of an oblique split or of a leaf's equation."""

import numpy as np

from gputree.algorithms.cart.policy import CartPolicy
from gputree.algorithms.linear.row_order import sampled_rows, sorted_rows
from gputree.algorithms.linear.sampling import SAMPLE_ROWS, RegressionSetup
from gputree.backends import switch
from gputree.engine.grower import grow
from gputree.engine.problem import Criterion, Features, Problem
from gputree.engine.protocols.linear import LEAST_SPREAD, MAX_COLUMNS
from gputree.training import inputs
from gputree.training.data import TrainingData
from gputree.training.parameters import size_limits

RANKING_DEPTH = 12


def row_order(data: TrainingData) -> np.ndarray:
    """The rows of positive weight, in an order that no shuffle changes. `data` is on the host."""
    weights = None if data.weights is None else data.weights.ravel()
    return sorted_rows(data.table, data.targets[:, 0], weights)


def regression_setup(
    data: TrainingData, candidates: np.ndarray, order: np.ndarray
) -> RegressionSetup:
    """Choose the columns to fit with, and the values that stand in for their missing cells.

    If there are too many candidates, those that matter most to a CART tree on a sample are kept.
    """
    weights = None if data.weights is None else data.weights.ravel()
    rows = sampled_rows(order, SAMPLE_ROWS)
    sample, own_weights = (
        data.table[np.ix_(rows, candidates)],
        None if weights is None else weights[rows],
    )
    sample = np.where(np.isinf(sample), np.nan, sample)  # the backend will refuse it by name
    if len(candidates) > MAX_COLUMNS:
        importances = _importances(sample, data, rows)
        best = np.sort(np.argsort(-importances, kind="stable")[:MAX_COLUMNS])
        candidates, sample = candidates[best], sample[:, best]
    return RegressionSetup.of(candidates, _means(sample, own_weights), weights, order)


def _importances(sample: np.ndarray, data: TrainingData, rows: np.ndarray) -> np.ndarray:
    """The importance of each column of `sample`, which holds these rows, to a CART tree."""
    targets, impurity, n_classes = data.targets[rows], "squared_error", 0
    if data.classes_per_output[0]:
        labels = inputs.read_labels(targets, len(rows))
        targets, impurity, n_classes = labels.numbers, "gini", len(labels.classes[0])
    given = None if data.weights is None else data.weights[rows, 0]
    weights = inputs.read_weights(given, len(rows))
    problem = Problem(
        sample,
        targets,
        weights,
        Criterion(impurity, (n_classes,), weights is not None),
        size_limits(RANKING_DEPTH, 2, 1, len(rows)),
        Features.plain(np.zeros(sample.shape[1], np.intp)),
    )
    with switch.create_backend("numpy", None).encode(problem) as encoded, np.errstate(all="ignore"):
        workspace = encoded.workspace()
        policy = CartPolicy(workspace, problem)
        grow(workspace, policy, lambda level: None)
        return policy.make_tree(workspace.grown()).compute_feature_importances()


def _means(sample: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The mean of each column's known values, or one of those values if it is within rounding.

    A node with only that value and gaps would otherwise seem to have a spread to fit a slope to.
    """
    known = ~np.isnan(sample) * (1.0 if weights is None else weights[:, None] / weights.max())
    values = np.nan_to_num(sample).astype(np.float64)
    terms = values * (known / np.maximum(known.sum(axis=0), 1e-300))
    mean = terms.sum(axis=0)
    half_gap = np.where(known > 0, np.abs(values / 2 - mean / 2), np.inf)
    nearest = half_gap.argmin(axis=0), np.arange(len(mean))
    is_near = half_gap[nearest] <= np.abs(LEAST_SPREAD * terms).sum(axis=0)
    return np.where(is_near, values[nearest], mean)
