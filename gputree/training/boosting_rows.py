"""From checked training data to the rows that boosting scores."""

import math
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from gputree.engine.formulas import MAX_SHIFT, SUM_BITS
from gputree.engine.protocols.boosting import ScoredRows
from gputree.schema import TableLike
from gputree.training import inputs
from gputree.training.data import TrainingData
from gputree.type_names import HeldTable


class TrainingRows:
    """The targets and weights on the host, and which rows are held out."""

    def __init__(self, data: TrainingData) -> None:
        self.data = data
        self.targets = data.to_host(data.targets).ravel()
        self.weights = None if data.weights is None else data.to_host(data.weights).ravel()
        self.held_out: np.ndarray | None = None

    def _kept(self, column: Any) -> Any:
        if column is None or self.held_out is None:
            return column
        return _safe_indexing(column, np.flatnonzero(~self.held_out))

    @property
    def kept_targets(self) -> np.ndarray:
        return self._kept(self.targets)

    @property
    def kept_weights(self) -> np.ndarray | None:
        """Relative weights."""
        weights = self._kept(self.weights)
        return None if weights is None else weights * _weight_unit(weights)

    def count_kept(self) -> int:
        """The rows that trees can grow on."""
        if self.weights is None:
            return len(self.kept_targets)
        if self.held_out is not None and not self.weights[self.held_out].any():
            raise ValueError("Every row that early stopping holds out has zero weight.")
        if not (n_rows := np.count_nonzero(self._kept(self.weights))):
            raise ValueError("Every row that early stopping leaves for training has zero weight.")
        return int(n_rows)

    def fit_first_model(self, init: BaseEstimator) -> BaseEstimator:
        """Fit a copy of the user's `init`. It sees X as given, and the classes' numbers."""
        model, options = clone(init, safe=False), {}
        if self.weights is not None:
            if not has_fit_parameter(model, "sample_weight"):
                name = type(model).__name__
                raise ValueError(f"The initial estimator {name} does not support sample weights.")
            options["sample_weight"] = self._kept(self.weights)
        X: TableLike = inputs.computed(self.data.source)
        model.fit(self._kept(X), self.kept_targets.astype(np.float64), **options)
        return model

    def scored(self, start: np.ndarray) -> ScoredRows:
        data, n_rows = self.data, len(self.targets)
        columns = data.targets, data.weights, self.held_out, start
        return ScoredRows(None, n_rows, *columns, *_about_weights(self.weights, n_rows))


def all_held_out(
    table: HeldTable, targets: np.ndarray, weights: np.ndarray | None, start: np.ndarray
) -> ScoredRows:
    n_rows = table.shape[0]
    columns = targets, weights, np.ones(n_rows, bool), start
    return ScoredRows(table, n_rows, *columns, *_about_weights(weights, n_rows))


def _about_weights(weights: np.ndarray | None, n_rows: int) -> tuple[float, float, bool]:
    """The last three fields of `ScoredRows`."""
    scale = math.ldexp(1.0, SUM_BITS - n_rows.bit_length())
    return (
        (1.0, scale, False)
        if weights is None
        else (_weight_unit(weights), scale, not weights.all())
    )


def _weight_unit(weights: np.ndarray) -> float:
    return math.ldexp(1.0, min(-math.frexp(weights.max())[1], MAX_SHIFT))
