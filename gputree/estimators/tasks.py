"""Reading and scoring the two kinds of target."""

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score

from gputree.arrays import Array
from gputree.estimators.base import BaseModel
from gputree.schema import TableLike
from gputree.training import inputs
from gputree.training.costs import cost_matrix
from gputree.type_names import ColumnLike, FittedAttributes
from gputree.warning import warn


class Classifier(ClassifierMixin, BaseModel):
    def _read_targets(
        self, y: ColumnLike, sample_weight: ColumnLike, n_rows: int, fitted: FittedAttributes
    ) -> tuple[Array, Array | None, tuple[int, ...]]:
        labels, weights = inputs.read_labels(y, n_rows), inputs.read_weights(sample_weight, n_rows)
        if getattr(self, "class_weight", None) is not None:
            weights = self._with_class_weights(weights, labels)
        return labels.numbers, weights, self._keep_classes(labels.classes, n_rows, fitted)

    def _keep_classes(
        self, classes: list[np.ndarray], n_rows: int, fitted: FittedAttributes
    ) -> tuple[int, ...]:
        counts = tuple(map(len, classes))
        if n_rows > 20 and max(counts) > round(n_rows / 2):
            warn(  # by scikit-learn's rule and in its words, so that users' filters apply
                "The number of unique classes is greater than 50% of the number of samples. `y` "
                "could represent a regression problem, not a classification problem."
            )
        is_single = len(counts) == 1
        fitted["classes_"] = classes[0] if is_single else classes
        fitted["n_classes_"] = counts[0] if is_single else np.array(counts, np.intp)
        if not is_single and getattr(self, "costs", None) is not None:
            raise ValueError(
                f"costs needs a single output, but y has {len(counts)} columns. Fit a model for "
                "each."
            )
        if not hasattr(self, "partial_fit"):  # which may yet add declared classes
            fitted |= self._costs_for(classes[0])
        return counts

    def _costs_for(self, classes: np.ndarray) -> FittedAttributes:
        advice = ""
        if hasattr(self, "partial_fit"):
            advice = " Give `partial_fit` the `classes` that later rows will bring."
        return {"costs_": cost_matrix(getattr(self, "costs", None), classes, advice)}

    def _evens_out_weights(self) -> bool:
        """Whether `class_weight` depends on the rows' weights, not only on their classes."""
        return False

    def _with_class_weights(self, weights: Array | None, labels: inputs.Labels) -> Array | None:
        return inputs.with_class_weights(weights, self.class_weight, labels)

    def score(self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike = None) -> float:
        """The accuracy of `predict`. With several outputs, a row must be right in all."""
        y, predicted, weights = self._inputs_for_score(X, y, sample_weight)
        return float(np.average(inputs.matches_labels(y, predicted), weights=weights))


class Regressor(RegressorMixin, BaseModel):
    def _read_targets(
        self, y: ColumnLike, sample_weight: ColumnLike, n_rows: int, fitted: FittedAttributes
    ) -> tuple[Array, Array | None, tuple[int, ...]]:
        targets = inputs.read_targets(y, n_rows, getattr(self, "criterion", "squared_error"))
        return targets, inputs.read_weights(sample_weight, n_rows), (0,) * targets.shape[1]

    def score(self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike = None) -> float:
        """The coefficient of determination of `predict`."""
        y, predicted, weights = self._inputs_for_score(X, y, sample_weight)
        actual = inputs.read_targets(y, len(predicted), "squared_error")
        return r2_score(actual, predicted, sample_weight=weights)
