"""The CART estimators. docs/estimators.md describes their parameters."""

from abc import abstractmethod
from functools import partial
from typing import ClassVar

from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, clone
from sklearn.utils import Bunch, Tags
from sklearn.utils._param_validation import StrOptions

from gputree.algorithms.cart.cross_validation import DEFAULT_FOLDS, expected_folds, grow_pruned
from gputree.algorithms.cart.policy import CartPolicy
from gputree.algorithms.cart.pruning import pruning_path
from gputree.backends import payback
from gputree.engine.problem import Problem
from gputree.engine.trainer import MakePolicy
from gputree.estimators.single_tree import SingleTree, TreeClassifier, TreeRegressor
from gputree.schema import TableLike
from gputree.selfcheck import trials
from gputree.training import parameters
from gputree.training.costs import COSTS_CONSTRAINT
from gputree.training.data import TrainingData
from gputree.training.depth_probe import depth_share
from gputree.training.parameters import CONSTRAINTS
from gputree.training.progress import progress_bar
from gputree.type_names import (
    CategoricalFeatures,
    ClassWeightLike,
    ColumnLike,
    CostsLike,
    FittedAttributes,
    FoldsLike,
    RandomStateLike,
)


class CostComplexityTree(SingleTree):
    def cost_complexity_pruning_path(
        self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike = None
    ) -> Bunch:
        """The `ccp_alphas` at which the full tree loses tests, and its `impurities` after each."""
        full = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(full.tree_, self.pruning_risk)
        return Bunch(ccp_alphas=alphas, impurities=impurities)


class PrunedTree(CostComplexityTree):
    """A binary tree that is grown whole, and then pruned by cost-complexity."""

    _trial: ClassVar = staticmethod(trials.cart)

    @abstractmethod
    def _problem(self, data: TrainingData) -> Problem: ...

    def _policy(self, data: TrainingData) -> MakePolicy:
        return CartPolicy

    def _grow(self, data: TrainingData, fitted: FittedAttributes) -> None:
        problem = self._problem(data)
        data = data.checked(self.backend, problem, self._trial)
        problem = data.attach_to(problem)  # a failed self-check moves the rows to the host
        make_policy, chooses_alpha = self._policy(data), isinstance(self.ccp_alpha, str)
        n_trees = 1 + expected_folds(self.cv) * chooses_alpha
        job = None
        if make_policy is CartPolicy:
            job = payback.single_tree(problem, n_trees, partial(depth_share, problem))
        data = data.with_cpu_backend(self.backend, job)
        fitted["backend_"] = data.backend
        with (
            payback.counting_time(job, data.backend),
            progress_bar(bool(self.verbose), n_trees, problem.limits.max_depth) as follow_tree,
            data.encode(problem, self.n_jobs, make_policy) as encoded,
        ):
            trainer = data.trainer(problem, encoded, follow_tree, make_policy)
            tree, fitted["ccp_alpha_"], results = grow_pruned(
                trainer,
                self.ccp_alpha,
                self.pruning_risk,
                self.cv,
                self.random_state,
                fitted.get("costs_"),
            )
        fitted["schema_"], [fitted["tree_"]] = data.finish([tree])
        if results is not None:
            fitted["cv_results_"] = results


class BaseDecisionTree(MultiOutputMixin, PrunedTree):
    _fits_on_shards: ClassVar = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _problem(self, data: TrainingData) -> Problem:
        return parameters.cart_problem(self, data)

    def _grow(self, data: TrainingData, fitted: FittedAttributes) -> None:
        super()._grow(data, fitted)
        fitted["max_features_"] = parameters.count_features(
            self.max_features, data.schema.n_features
        )


class DecisionTreeClassifier(TreeClassifier, BaseDecisionTree):
    """An exact CART classifier, for any table. Once fitted, `schema_` describes the columns."""

    _parameter_constraints: ClassVar = CONSTRAINTS | {
        "criterion": [StrOptions({"gini", "entropy", "log_loss"})],
        "class_weight": [dict, list, StrOptions({"balanced"}), None],
        "pruning_risk": [StrOptions({"impurity", "error"})],
        **COSTS_CONSTRAINT,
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
        random_state: RandomStateLike = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeightLike = None,
        costs: CostsLike = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        category_penalty: float = 1.0,
        pruning_risk: str = "impurity",
        cv: FoldsLike = DEFAULT_FOLDS,
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class DecisionTreeRegressor(TreeRegressor, BaseDecisionTree):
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
        random_state: RandomStateLike = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        category_penalty: float = 1.0,
        pruning_risk: str = "impurity",
        cv: FoldsLike = DEFAULT_FOLDS,
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())
