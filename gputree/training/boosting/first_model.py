"""The user's `init`: a model from whose predictions boosting starts."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from gputree.training import inputs
from gputree.training.data import TrainingData


def is_model(init: BaseEstimator | str | None) -> bool:
    return not isinstance(init, str | None)


def fit_first_model(
    init: BaseEstimator, data: TrainingData, held_out: np.ndarray | None
) -> BaseEstimator:
    """Fit a copy. It sees X as given, and the classes' numbers, but no row that is held out."""

    def kept(rows: Any) -> Any:
        if held_out is None:
            return rows
        return _safe_indexing(rows.tocsr() if issparse(rows) else rows, np.flatnonzero(~held_out))

    model, X = clone(init, safe=False), kept(inputs.on_host(data.source))
    y = kept(data.to_host(data.targets).ravel().astype(np.float64))
    if data.weights is None:
        model.fit(X, y)
        return model
    try:  # a `fit` that takes any keyword, as a pipeline's does, shows only by trying
        model.fit(X, y, sample_weight=kept(data.to_host(data.weights).flatten()))
    except (TypeError, ValueError) as error:
        if has_fit_parameter(model, "sample_weight") or "sample_weight" not in str(error):
            raise
        raise ValueError(
            f"The initial estimator {type(model).__name__} does not support sample weights."
        ) from error
    return model
