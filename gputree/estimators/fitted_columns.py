"""Which columns oblique splits and linear leaves combine, and what they need to know of them."""

import numpy as np

from gputree.algorithms.fitted.sampling import Fitting
from gputree.backends.panels import MAX_COLUMNS
from gputree.estimators import inputs
from gputree.estimators.base import TrainingData
from gputree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor

SAMPLE_ROWS = 1 << 14


def plan_fitting(data: TrainingData, candidates: np.ndarray) -> Fitting:
    """Of a wide table, the columns that matter most to a plain tree on a sample."""
    table, targets, weights = map(inputs.on_host, (data.table, data.targets, data.weights))
    weights = None if weights is None else weights.ravel()
    rows = np.arange(len(table)) if weights is None else np.flatnonzero(weights)
    rows = rows[:: -(-len(rows) // SAMPLE_ROWS)]
    sample, own_weights = (
        table[np.ix_(rows, candidates)],
        None if weights is None else weights[rows],
    )
    sample = np.where(np.isinf(sample), np.nan, sample)  # the backend will refuse it by name
    if len(candidates) > MAX_COLUMNS:
        pilot = DecisionTreeClassifier if data.classes_per_output[0] else DecisionTreeRegressor
        model = pilot(max_depth=12, backend="numpy").fit(sample, targets[rows, 0], own_weights)
        best = np.sort(np.argsort(-model.feature_importances_, kind="stable")[:MAX_COLUMNS])
        candidates, sample = candidates[best], sample[:, best]
    known = ~np.isnan(sample) * (
        1.0 if own_weights is None else own_weights[:, None] / own_weights.max()
    )
    mean = (np.nan_to_num(sample) * (known / np.maximum(known.sum(axis=0), 1e-300))).sum(axis=0)
    return Fitting.of(candidates, mean, weights)
