"""Random forests and extra trees. docs/forests.md describes their parameters."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions

from gputree.arrays import Array
from gputree.distributed import is_dask
from gputree.estimators.base_forest import BaseForest, forest_constraints
from gputree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.estimators.tasks import Classifier, Regressor
from gputree.ranges import offsets
from gputree.schema import TableLike
from gputree.training import bagging, inputs
from gputree.training.data import TrainingData
from gputree.tree.decision import output_columns, predicted_classes
from gputree.tree.quantiles import checked_quantiles, quantiles_at
from gputree.type_names import (
    CategoricalFeatures,
    ClassWeightLike,
    CostsLike,
    FittedAttributes,
    Predictions,
    RandomStateLike,
)


class ForestClassifier(Classifier, BaseForest):
    _tree_estimator = DecisionTreeClassifier
    _parameter_constraints: ClassVar = forest_constraints(DecisionTreeClassifier) | {
        "class_weight": [dict, list, StrOptions({"balanced", "balanced_subsample"}), None],
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _evens_out_weights(self) -> bool:
        return isinstance(self.class_weight, str)

    def _with_class_weights(self, weights: Array | None, labels: inputs.Labels) -> Array | None:
        if not self._evens_out_weights():
            return super()._with_class_weights(weights, labels)
        if self.class_weight == "balanced_subsample" and self.bootstrap:
            return weights
        return inputs.with_classes_of_equal_weight(weights, labels)

    def predict(self, X: TableLike) -> Predictions:
        """The likeliest or least costly class by `predict_proba`; the first among equals."""
        self._check_fitted()
        if self.n_outputs_ == 1:
            return self._average(X, np.asarray(self.classes_))
        means = self._average(X)
        if is_dask(means):
            labels_of = partial(_labels, classes=deepcopy(self.classes_))
            meta, chunks = labels_of(np.empty((0, means.shape[1]))), means.chunks[0]
            return means.map_blocks(labels_of, chunks=(chunks, self.n_outputs_), meta=meta)
        return inputs.placed_like(_labels(inputs.on_host(means), self.classes_), means)

    def predict_proba(self, X: TableLike) -> Predictions:
        """The mean of the trees' probabilities; a list of these for several outputs."""
        means = self._average(X)
        return means if self.n_outputs_ == 1 else _per_output(means, self.classes_)

    def predict_log_proba(self, X: TableLike) -> Predictions:
        logarithms = inputs.logarithm(self._average(X))
        return logarithms if self.n_outputs_ == 1 else _per_output(logarithms, self.classes_)

    def _score_out_of_bag(
        self, data: TrainingData, means: np.ndarray, fitted: FittedAttributes
    ) -> None:
        counts = np.array(data.classes_per_output)
        classes = [fitted["classes_"]] if len(counts) == 1 else fitted["classes_"]
        shares = np.zeros((len(means), counts.max(), len(counts)))
        for output, own in enumerate(_per_output(means, classes)):
            shares[:, : counts[output], output] = own
        fitted["oob_decision_function_"] = _single(shares)
        # As in scikit-learn, a scoring function is given the classes' numbers.
        actual = data.to_host(data.targets) - offsets(counts)
        predicted = predicted_classes(means, data.classes_per_output, fitted.get("costs_"))
        fitted["oob_score_"] = _score(self.oob_score, _accuracy, actual, predicted, means, data)


class ForestRegressor(Regressor, BaseForest):
    _tree_estimator = DecisionTreeRegressor
    _parameter_constraints: ClassVar = forest_constraints(DecisionTreeRegressor)

    def predict(self, X: TableLike) -> Predictions:
        """The mean of the trees' predictions."""
        return self._average(X)

    def predict_quantiles(self, X: TableLike, quantiles: ArrayLike) -> Predictions:
        """Estimated quantiles of the target, shaped (rows, quantiles).

        `[0.05, 0.95]` gives an interval that holds about 90% of new rows.
        """
        forest, levels = self._forest(), checked_quantiles(quantiles)
        if self.n_outputs_ > 1:
            raise ValueError(
                f"predict_quantiles needs a forest of one output, but this has {self.n_outputs_}, "
                "whose variances its nodes do not keep apart. Fit a forest for each."
            )
        has_bootstrap = self.sampling_[1] > 0
        find = partial(quantiles_at, forest=forest, levels=levels, has_bootstrap=has_bootstrap)
        leaves = self.apply(X)
        if is_dask(leaves):
            chunks = leaves.chunks[0], len(levels)
            return leaves.map_blocks(find, chunks=chunks, meta=np.empty((0, len(levels))))
        return inputs.placed_like(find(inputs.on_host(leaves)), leaves)

    def _score_out_of_bag(
        self, data: TrainingData, means: np.ndarray, fitted: FittedAttributes
    ) -> None:
        fitted["oob_prediction_"] = _single(means)
        fitted["oob_score_"] = _score(
            self.oob_score, r2_score, data.to_host(data.targets), means, means, data
        )


def _per_output(joined: Predictions, classes: list[np.ndarray]) -> list[Predictions]:
    return [joined[:, columns] for columns in output_columns(list(map(len, classes)))]


def _labels(joined: np.ndarray, classes: list[np.ndarray]) -> np.ndarray:
    predicted = predicted_classes(joined, list(map(len, classes)))
    return np.column_stack(list(map(np.take, classes, predicted.T)))


def _single(per_output: np.ndarray) -> np.ndarray:
    return per_output[..., 0] if per_output.shape[-1] == 1 else per_output


def _accuracy(actual: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None) -> float:
    is_right = (actual == predicted).reshape(len(actual), -1).all(axis=1)
    return float(np.average(is_right, weights=sample_weight))


def _score(
    given: bool | Callable[..., float],
    default: Callable[..., float],
    actual: np.ndarray,
    predicted: np.ndarray,
    means: np.ndarray,
    data: TrainingData,
) -> float:
    is_scored, weights = ~np.isnan(means[:, 0]), bagging.sample_weights(data)
    if weights is not None:
        is_scored &= weights > 0
        weights = weights[is_scored] / weights.max()  # or weighted squares could overflow
    if not is_scored.any():
        return np.float64(np.nan)
    metric = given if callable(given) else partial(default, sample_weight=weights)
    return np.float64(metric(_single(actual[is_scored]), _single(predicted[is_scored])))


class RandomForestClassifier(ForestClassifier):
    """Trees with exact splits on a bootstrap sample, for any table."""

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: ClassWeightLike = None,
        costs: CostsLike = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        category_penalty: float = 1.0,
        backend: str = "auto",
    ) -> None:
        self._set_parameters(locals())


class RandomForestRegressor(ForestRegressor):
    """Trees with exact splits on a bootstrap sample, for any table."""

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        category_penalty: float = 1.0,
        backend: str = "auto",
    ) -> None:
        self._set_parameters(locals())


class ExtraTreesClassifier(ForestClassifier):
    """Trees with the best of a few random splits, for any table."""

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: ClassWeightLike = None,
        costs: CostsLike = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        category_penalty: float = 1.0,
        backend: str = "auto",
    ) -> None:
        self._set_parameters(locals())


class ExtraTreesRegressor(ForestRegressor):
    """Trees with the best of a few random splits, for any table."""

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        category_penalty: float = 1.0,
        backend: str = "auto",
    ) -> None:
        self._set_parameters(locals())
