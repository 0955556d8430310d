"""Gradient boosting with exact splits. docs/boosting.md describes the parameters."""

from collections.abc import Iterator
from numbers import Real
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions

from gputree.algorithms.boosting.first_scores import constant_regressor, scores_of
from gputree.engine import losses
from gputree.engine.losses import Loss
from gputree.estimators.boosting_fit import CONSTRAINTS, BoostingFit
from gputree.estimators.tasks import Classifier, Regressor
from gputree.schema import TableLike
from gputree.training import inputs
from gputree.training.costs import COSTS_CONSTRAINT
from gputree.type_names import (
    CategoricalFeatures,
    ClassWeightLike,
    CostsLike,
    Predictions,
    RandomStateLike,
)

REGRESSION_LOSSES = {
    "squared_error": losses.SQUARED,
    "absolute_error": losses.ABSOLUTE,
    "huber": losses.HUBER,
    "quantile": losses.QUANTILE,
}


class GradientBoostingClassifier(Classifier, BoostingFit):
    """Trees with exact splits, each correcting those before it, for any table."""

    _parameter_constraints: ClassVar = CONSTRAINTS | {
        "loss": [StrOptions({"log_loss", "exponential"})],
        "init": [StrOptions({"zero"}), None, HasMethods(["fit", "predict_proba"])],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        **COSTS_CONSTRAINT,
    }

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        criterion: str = "deprecated",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: BaseEstimator | str | None = None,
        random_state: RandomStateLike = None,
        max_features: float | str | None = None,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        ccp_alpha: float = 0.0,
        class_weight: ClassWeightLike = None,
        costs: CostsLike = None,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        category_penalty: float = 1.0,
        backend: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    def _loss_for(self, name: str, n_classes: int) -> Loss:
        if name == "log_loss":
            return Loss(losses.MULTINOMIAL if n_classes > 2 else losses.BINOMIAL)
        if n_classes > 2:
            raise ValueError(
                "loss='exponential' is only suitable for a binary classification problem, you "
                f"have n_classes={n_classes}. Please use loss='log_loss' instead."
            )
        return Loss(losses.EXPONENTIAL)

    def _scores_by(
        self, model: BaseEstimator, X: TableLike, loss: Loss, n_columns: int
    ) -> np.ndarray:
        shares, n_classes = np.asarray(model.predict_proba(X), np.float64), max(n_columns, 2)
        if shares.shape[1:] != (n_classes,) or np.isnan(shares).any():
            raise ValueError(
                f"init's predict_proba must give a probability for each of the {n_classes} "
                f"classes, none NaN. It gave an array of shape {shares.shape}."
            )
        return scores_of(loss.kind, shares)

    @property
    def init_(self) -> BaseEstimator | str:
        """What gives the first scores: `init` as fitted, or else the classes' shares."""
        loss = self._loss()
        if self.init_model_ is not None:
            return self.init_model_
        [shares] = losses.probabilities(loss.kind, self.initial_scores_[None])
        return DummyClassifier().fit(shares, np.arange(len(shares), dtype=float), shares)

    def decision_function(self, X: TableLike) -> Predictions:
        """Each class's score. Two classes have one, which is positive for the second."""
        return self._scores(X)

    def predict_proba(self, X: TableLike) -> Predictions:
        return self._scores(X, self._loss().kind)

    def predict_log_proba(self, X: TableLike) -> Predictions:
        return inputs.logarithm(self.predict_proba(X))

    def predict(self, X: TableLike) -> Predictions:
        """The likeliest or least costly class by `predict_proba`; the first among equals."""
        return self._scores(X, self._loss().kind, np.asarray(self.classes_))

    def staged_decision_function(self, X: TableLike) -> Iterator[Predictions]:
        """The scores after each round, shaped (rows, trees of a round)."""
        yield from self._staged_scores(X, keeps_axis=True)

    def staged_predict_proba(self, X: TableLike) -> Iterator[Predictions]:
        yield from self._staged_scores(X, self._loss().kind)

    def staged_predict(self, X: TableLike) -> Iterator[Predictions]:
        yield from self._staged_scores(X, self._loss().kind, np.asarray(self.classes_))


class GradientBoostingRegressor(Regressor, BoostingFit):
    """Trees with exact splits, each correcting those before it, for any table."""

    _parameter_constraints: ClassVar = CONSTRAINTS | {
        "loss": [StrOptions(set(REGRESSION_LOSSES))],
        "init": [StrOptions({"zero"}), None, HasMethods(["fit", "predict"])],
        "alpha": [Interval(Real, 0.0, 1.0, closed="neither")],
    }

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        criterion: str = "deprecated",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: BaseEstimator | str | None = None,
        random_state: RandomStateLike = None,
        max_features: float | str | None = None,
        alpha: float = 0.9,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        ccp_alpha: float = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        category_penalty: float = 1.0,
        backend: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    def _loss_for(self, name: str, n_classes: int) -> Loss:
        return Loss(REGRESSION_LOSSES[name], float(self.alpha))

    def _scores_by(
        self, model: BaseEstimator, X: TableLike, loss: Loss, n_columns: int
    ) -> np.ndarray:
        predicted = np.asarray(model.predict(X))
        if predicted.shape[1:] not in ((), (1,)):
            raise ValueError(f"init must predict one column, not the shape {predicted.shape}.")
        return inputs.read_targets(predicted, len(predicted), "squared_error", "init's prediction")

    @property
    def init_(self) -> BaseEstimator | str:
        """What gives the first scores: `init` as fitted, or else the best constant."""
        loss = self._loss()
        if self.init_model_ is not None:
            return self.init_model_
        return constant_regressor(loss).fit(self.initial_scores_, self.initial_scores_)

    def predict(self, X: TableLike) -> Predictions:
        return self._scores(X)

    def staged_predict(self, X: TableLike) -> Iterator[Predictions]:
        """The predictions after each round."""
        yield from self._staged_scores(X)
