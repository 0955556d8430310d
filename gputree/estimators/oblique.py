"""The estimators of oblique trees. docs/oblique-and-linear.md describes their parameters."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from gputree.algorithms.cart.cross_validation import DEFAULT_FOLDS
from gputree.algorithms.linear.oblique import ObliquePolicy
from gputree.engine.problem import Criterion, Features, Problem
from gputree.engine.protocols.linear import MAX_COLUMNS
from gputree.engine.trainer import MakePolicy
from gputree.estimators.cart import DecisionTreeClassifier, PrunedTree
from gputree.estimators.single_tree import DenseTree, TreeClassifier, TreeRegressor
from gputree.selfcheck import trials
from gputree.training.data import TrainingData
from gputree.training.linear_terms import regression_setup, row_order
from gputree.training.parameters import common_constraints, level_weight, size_limits
from gputree.tree.oblique import ObliqueTree
from gputree.type_names import (
    CategoricalFeatures,
    ClassWeightLike,
    CostsLike,
    FoldsLike,
    RandomStateLike,
)


class BaseOblique(DenseTree, PrunedTree):
    _tree_class: ClassVar = ObliqueTree
    _trial: ClassVar = staticmethod(trials.oblique)
    _parameter_constraints: ClassVar = common_constraints(
        *("max_depth", "min_samples_split", "min_samples_leaf", "min_weight_fraction_leaf"),
        *("ccp_alpha", "cv", "random_state", "category_penalty"),
    ) | {"max_terms": [Interval(Integral, 1, MAX_COLUMNS, closed="both")]}

    def _problem(self, data: TrainingData) -> Problem:
        name = getattr(self, "criterion", "squared_error").replace("log_loss", "entropy")
        criterion = Criterion(name, data.classes_per_output, data.weights is not None)
        limits = size_limits(
            self.max_depth, self.min_samples_split, self.min_samples_leaf, data.table.shape[0]
        )
        limits = replace(limits, min_weight_fraction=self.min_weight_fraction_leaf)
        features = Features.plain(data.schema.n_levels, level_weight(self, data))
        return Problem(data.table, data.targets, data.weights, criterion, limits, features)

    def _policy(self, data: TrainingData) -> MakePolicy:
        numbers = np.flatnonzero([column.kind == "number" for column in data.schema.columns])
        data = data.on_host()
        setup = regression_setup(data, numbers, row_order(data))
        return partial(ObliquePolicy, setup=setup, max_terms=self.max_terms)


class ObliqueTreeClassifier(BaseOblique, TreeClassifier):
    """CART whose tests may be sparse weighted sums of numeric columns."""

    _parameter_constraints: ClassVar = BaseOblique._parameter_constraints | {
        name: DecisionTreeClassifier._parameter_constraints[name]
        for name in ("criterion", "class_weight", "costs", "pruning_risk")
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_terms: int = 6,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        class_weight: ClassWeightLike = None,
        costs: CostsLike = None,
        ccp_alpha: float | str = 0.0,
        pruning_risk: str = "impurity",
        cv: FoldsLike = DEFAULT_FOLDS,
        random_state: RandomStateLike = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        category_penalty: float = 1.0,
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())


class ObliqueTreeRegressor(BaseOblique, TreeRegressor):
    """CART by squared error, whose tests may be sparse weighted sums of numeric columns."""

    _parameter_constraints: ClassVar = BaseOblique._parameter_constraints | {
        "pruning_risk": [StrOptions({"impurity"})]
    }

    def __init__(
        self,
        *,
        max_terms: int = 6,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        ccp_alpha: float | str = 0.0,
        pruning_risk: str = "impurity",
        cv: FoldsLike = DEFAULT_FOLDS,
        random_state: RandomStateLike = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        category_penalty: float = 1.0,
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())
