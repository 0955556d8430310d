"""The CART estimators. docs/estimators.md describes their parameters."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions

from gputree.algorithms.cross_validation import DEFAULT_FOLDS
from gputree.estimators import inputs
from gputree.estimators.base import BaseDecisionTree
from gputree.estimators.parameters import CONSTRAINTS
from gputree.node_targets import ClassWeights


class DecisionTreeClassifier(ClassifierMixin, BaseDecisionTree):
    """An exact CART classifier, for any table. Once fitted, `schema_` describes the columns."""

    _parameter_constraints: ClassVar = CONSTRAINTS | {
        "criterion": [StrOptions({"gini", "entropy", "log_loss"})],
        "class_weight": [dict, list, StrOptions({"balanced"}), None],
        "pruning_risk": [StrOptions({"impurity", "error"})],
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        pruning_risk: str = "impurity",
        cv: Any = DEFAULT_FOLDS,
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _read_targets(
        self, y: Any, sample_weight: Any, n_rows: int, fitted: dict[str, Any]
    ) -> tuple[Any, Any, tuple[int, ...]]:
        labels, weights = inputs.read_labels(y, n_rows), inputs.read_weights(sample_weight, n_rows)
        if self.class_weight is not None:
            weights = inputs.with_class_weights(weights, self.class_weight, labels)
        counts = tuple(map(len, labels.classes))
        is_single = len(counts) == 1
        fitted["classes_"] = labels.classes[0] if is_single else labels.classes
        fitted["n_classes_"] = counts[0] if is_single else np.array(counts, np.intp)
        return labels.numbers, weights, counts

    def _class_weights(self) -> ClassWeights:
        targets = self._fitted_tree().targets
        assert isinstance(targets, ClassWeights)
        return targets

    def predict(self, X: Any, check_input: bool = True) -> Any:
        """The heaviest class in each row's leaf; the first in `classes_` among equals."""
        routes, is_single = self._fitted_tree().routes, self.n_outputs_ == 1
        classes = [np.asarray(self.classes_)] if is_single else [*map(np.asarray, self.classes_)]
        # Users rename classes by replacing or editing `classes_`.
        key = id(self.classes_), [(own.dtype, own.tobytes()) for own in classes]
        cached_key, labels = routes.get("labels", (None, None))
        if cached_key != key:
            targets = self._class_weights()
            columns = [
                own.take(targets.value[:, output].argmax(axis=1))
                for own, output in zip(classes, targets.outputs, strict=True)
            ]
            labels = columns[0] if is_single else np.column_stack(columns)
            routes["labels"] = key, labels
        return self._predict(X, labels)

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """The share of each class in each row's leaf; a list of these for several outputs."""
        return self._predict_each(X, self._class_weights().value)

    def predict_log_proba(self, X: Any) -> Any:
        return self._predict_each(X, self._class_weights().log_value)

    def _predict_each(self, X: Any, by_class: np.ndarray) -> Any:
        joined = self._predict(X, by_class)
        if self.n_outputs_ == 1:
            return joined
        return [joined[:, output] for output in self._class_weights().outputs]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`. With several outputs, a row must be right in all."""
        y, predicted, weights = self._to_score(X, y, sample_weight)
        return float(np.average(inputs.matches_labels(y, predicted), weights=weights))


class DecisionTreeRegressor(RegressorMixin, BaseDecisionTree):
    """An exact CART regressor, for any table. Once fitted, `schema_` describes the columns."""

    class_weight = None  # not a parameter, but scikit-learn's regressor has it too
    _parameter_constraints: ClassVar = CONSTRAINTS | {
        "criterion": [StrOptions({"squared_error", "absolute_error", "poisson"})],
        "pruning_risk": [StrOptions({"impurity"})],
    }

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        pruning_risk: str = "impurity",
        cv: Any = DEFAULT_FOLDS,
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())

    def _read_targets(
        self, y: Any, sample_weight: Any, n_rows: int, fitted: dict[str, Any]
    ) -> tuple[Any, Any, tuple[int, ...]]:
        targets = inputs.read_targets(y, n_rows, self.criterion)
        return targets, inputs.read_weights(sample_weight, n_rows), (0,) * targets.shape[1]

    def predict(self, X: Any, check_input: bool = True) -> Any:
        """The mean target of each row's leaf; for absolute_error, the median."""
        tree = self._fitted_tree()
        if "values" not in tree.routes:
            value = tree.targets.value
            tree.routes["values"] = np.ascontiguousarray(
                value[:, 0] if self.n_outputs_ == 1 else value
            )
        return self._predict(X, tree.routes["values"])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination of `predict`."""
        y, predicted, weights = self._to_score(X, y, sample_weight)
        actual = inputs.read_targets(y, len(predicted), "squared_error")
        return r2_score(actual, predicted, sample_weight=weights)
