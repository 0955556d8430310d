"""Which columns oblique splits and linear leaves combine, and what they need to know of them."""

import numpy as np

from gputree.algorithms.linear.row_order import sampled_rows, sorted_rows
from gputree.algorithms.linear.sampling import SAMPLE_ROWS, Fitting
from gputree.engine.protocols.linear import LEAST_SPREAD, MAX_COLUMNS
from gputree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.training.data import TrainingData


def row_order(data: TrainingData) -> np.ndarray:
    """Of data on the host: its rows of positive weight, in an order that no shuffle changes."""
    weights = None if data.weights is None else data.weights.ravel()
    return sorted_rows(data.table, data.targets[:, 0], weights)


def plan_fitting(data: TrainingData, candidates: np.ndarray, order: np.ndarray) -> Fitting:
    """Of a wide table, the columns that matter most to a plain tree on a sample."""
    weights = None if data.weights is None else data.weights.ravel()
    rows = sampled_rows(order, SAMPLE_ROWS)
    sample, own_weights = (
        data.table[np.ix_(rows, candidates)],
        None if weights is None else weights[rows],
    )
    sample = np.where(np.isinf(sample), np.nan, sample)  # the backend will refuse it by name
    if len(candidates) > MAX_COLUMNS:
        pilot = DecisionTreeClassifier if data.classes_per_output[0] else DecisionTreeRegressor
        model = pilot(max_depth=12, backend="numpy").fit(sample, data.targets[rows, 0], own_weights)
        best = np.sort(np.argsort(-model.feature_importances_, kind="stable")[:MAX_COLUMNS])
        candidates, sample = candidates[best], sample[:, best]
    return Fitting.of(candidates, _means(sample, own_weights), weights, order)


def _means(sample: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Of each column's known values. A mean within rounding of one of them is that value.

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
