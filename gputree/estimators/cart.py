"""The CART estimators."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from gputree.algorithms.cart import grow_cart
from gputree.backends.cuda.device import DeviceArray
from gputree.backends.protocol import Criterion, Limits, Problem
from gputree.backends.switch import (
    AUTO_MIN_CELLS,
    BACKENDS,
    create_backend,
    cuda_backend,
    gpu_problem,
    resolve_backend,
)
from gputree.cells import UnusableValueError
from gputree.estimators import inputs
from gputree.estimators.progress import progress_bar
from gputree.tree import Tree


class BaseDecisionTree(BaseEstimator, ABC):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "max_depth": [Interval(Integral, 1, None, closed="left"), None],
        "min_samples_split": [
            Interval(Integral, 2, None, closed="left"),
            Interval(RealNotInt, 0.0, 1.0, closed="right"),
        ],
        "min_samples_leaf": [
            Interval(Integral, 1, None, closed="left"),
            Interval(RealNotInt, 0.0, 1.0, closed="neither"),
        ],
        "min_impurity_decrease": [Interval(Real, 0.0, None, closed="left")],
        "random_state": ["random_state"],
        "backend": [StrOptions(set(BACKENDS))],
        "n_jobs": [
            Interval(Integral, 1, None, closed="left"),
            Interval(Integral, None, -1, closed="right"),
            None,
        ],
        "verbose": ["verbose"],
    }

    tree_: Tree

    def __init__(
        self,
        *,
        criterion: str,
        max_depth: int | None,
        min_samples_split: float,
        min_samples_leaf: float,
        min_impurity_decrease: float,
        random_state: Any,
        backend: str,
        n_jobs: int | None,
        verbose: int,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_impurity_decrease = min_impurity_decrease
        self.random_state = random_state
        self.backend = backend
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. If this fails or is interrupted, the model stays as it was."""
        self._validate_params()
        before = dict(vars(self))
        try:
            with self._naming_columns():
                self._fit(X, y, sample_weight)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> None:
        table = inputs.read_table(X)
        n_rows, n_features = table.shape
        validate_data(self, X if hasattr(X, "shape") else table, skip_check_array=True)
        name = resolve_backend(self.backend, n_rows * n_features, isinstance(table, DeviceArray))
        backend = create_backend(name, self.n_jobs)

        targets, n_classes = self._read_targets(y, n_rows)
        weights = inputs.read_weights(sample_weight, n_rows)
        criterion = Criterion(
            "entropy" if self.criterion == "log_loss" else self.criterion,
            n_classes,
            weighted=weights is not None,
        )
        limits = self._limits(n_rows, criterion)
        table, targets, weights = (inputs.placed_for(backend, a) for a in (table, targets, weights))
        with progress_bar(bool(self.verbose), n_rows, limits.max_depth) as on_level:
            problem = Problem(table, targets, weights, criterion, limits)
            self.tree_ = grow_cart(backend, problem, on_level)
        self.backend_, self.n_outputs_ = name, 1

    @abstractmethod
    def _read_targets(self, y: Any, n_rows: int) -> tuple[Any, int]:
        """The targets as a backend takes them, and the number of classes."""

    def _limits(self, n_rows: int, criterion: Criterion) -> Limits:
        def rows(limit: float) -> int:
            return (
                min(int(limit), n_rows + 1)
                if isinstance(limit, Integral)
                else math.ceil(limit * n_rows)
            )

        min_leaf_rows = rows(self.min_samples_leaf)
        return Limits(
            max_depth=min(int(self.max_depth or n_rows), n_rows),
            min_split_rows=min(max(rows(self.min_samples_split), 2 * min_leaf_rows), n_rows + 1),
            min_leaf_rows=min_leaf_rows,
            min_gain=self.min_impurity_decrease / criterion.gain_unit,
        )

    @contextmanager
    def _naming_columns(self) -> Iterator[None]:
        try:
            yield
        except UnusableValueError as error:
            if isinstance(error.column, int) and hasattr(self, "feature_names_in_"):
                error.column = self.feature_names_in_[error.column]
            raise

    def _predict(self, X: Any, outputs: np.ndarray | None) -> Any:
        """Each row's leaf, or that leaf's entry in `outputs`, on the device if X is."""
        table = inputs.read_table(X)
        validate_data(self, X if hasattr(X, "shape") else table, skip_check_array=True, reset=False)
        on_device = isinstance(table, DeviceArray)
        # A model grown on a GPU still predicts where there is none.
        is_worth_sending = self.backend_ == "cuda" and math.prod(table.shape) >= AUTO_MIN_CELLS
        with self._naming_columns():
            if not on_device and not (is_worth_sending and gpu_problem() is None):
                return create_backend("numpy", self.n_jobs).predict(self.tree_, table, outputs)
            cuda = cuda_backend()
            if outputs is None or outputs.dtype.kind in "biuf":
                result = cuda.predict(self.tree_, table, outputs)
                return cuda.device.lend(result, like=X) if on_device else result
            leaves = cuda.predict(self.tree_, table, None)  # labels such as text stay on the host
            return outputs.take(cuda.to_host(leaves) if on_device else leaves, axis=0)

    def apply(self, X: Any) -> Any:
        """The number of the leaf that each row reaches."""
        check_is_fitted(self)
        return self._predict(X, None)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy for a classifier, R squared for a regressor."""
        metric = accuracy_score if is_classifier(self) else r2_score
        y, predicted, weights = map(inputs.on_host, (y, self.predict(X), sample_weight))
        return metric(y, predicted, sample_weight=weights)

    @abstractmethod
    def predict(self, X: Any) -> Any: ...

    def get_depth(self) -> int:
        check_is_fitted(self)
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        check_is_fitted(self)
        return self.tree_.compute_feature_importances()


class DecisionTreeClassifier(ClassifierMixin, BaseDecisionTree):
    """An exact CART classifier. docs/estimators.md describes the parameters."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseDecisionTree._parameter_constraints,
        "criterion": [StrOptions({"gini", "entropy", "log_loss"})],
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_impurity_decrease: float = 0.0,
        random_state: Any = None,
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            criterion=criterion,
            max_depth=max_depth,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            min_impurity_decrease=min_impurity_decrease,
            random_state=random_state,
            backend=backend,
            n_jobs=n_jobs,
            verbose=verbose,
        )

    score = BaseDecisionTree.score

    def _read_targets(self, y: Any, n_rows: int) -> tuple[Any, int]:
        self.classes_, labels = inputs.read_classes(y, n_rows)
        self.n_classes_ = len(self.classes_)
        return labels, self.n_classes_

    def predict(self, X: Any) -> Any:
        """The heaviest class in each row's leaf; the first in `classes_` among equals."""
        check_is_fitted(self)
        routes = self.tree_.routes
        if "labels" not in routes:
            routes["labels"] = self.classes_.take(self.tree_.targets.value.argmax(axis=1))
        return self._predict(X, routes["labels"])

    def predict_proba(self, X: Any) -> Any:
        """The share of each class in each row's leaf, in the order of `classes_`."""
        check_is_fitted(self)
        return self._predict(X, self.tree_.targets.value)

    def predict_log_proba(self, X: Any) -> Any:
        check_is_fitted(self)
        with np.errstate(divide="ignore"):
            return self._predict(X, np.log(self.tree_.targets.value))


class DecisionTreeRegressor(RegressorMixin, BaseDecisionTree):
    """An exact CART regressor. docs/estimators.md describes the parameters."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseDecisionTree._parameter_constraints,
        "criterion": [StrOptions({"squared_error"})],
    }

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_impurity_decrease: float = 0.0,
        random_state: Any = None,
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            criterion=criterion,
            max_depth=max_depth,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            min_impurity_decrease=min_impurity_decrease,
            random_state=random_state,
            backend=backend,
            n_jobs=n_jobs,
            verbose=verbose,
        )

    score = BaseDecisionTree.score

    def _read_targets(self, y: Any, n_rows: int) -> tuple[Any, int]:
        return inputs.read_targets(y, n_rows), 0

    def predict(self, X: Any) -> Any:
        """The mean target of each row's leaf."""
        check_is_fitted(self)
        return self._predict(X, self.tree_.targets.value[:, 0])
