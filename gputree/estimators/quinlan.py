"""The estimators of ID3 and C4.5. docs/classic-trees.md describes their parameters."""

from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from gputree import tuning
from gputree.algorithms.multiway.c45 import C45Policy, cut_at_training_values
from gputree.algorithms.multiway.c45_pruning import Prices, Pruner, collapse
from gputree.algorithms.multiway.id3 import Id3Policy
from gputree.algorithms.multiway.policy import BUDGET_PER_SHARED_ROW
from gputree.algorithms.multiway.prunable_tree import PrunableTree
from gputree.engine.host_table import as_table
from gputree.engine.problem import Problem
from gputree.engine.protocols.multiway import with_ties_made_equal
from gputree.estimators.multiway import BaseMultiway, weighted_as_rows
from gputree.estimators.single_tree import TreeClassifier
from gputree.schema import RankedColumn, TableLike
from gputree.schema.codes import codes_as_categories
from gputree.schema.exact import ticks
from gputree.selfcheck import trials
from gputree.training import inputs
from gputree.training.costs import COSTS_CONSTRAINT
from gputree.training.data import TrainingData
from gputree.training.parameters import N_BINS, common_constraints, size_limits
from gputree.training.run_policy import run_policy, unbinned_problem, without_zero_weights
from gputree.tree.multiway import MultiwayTree
from gputree.tree.targets import ClassWeights
from gputree.type_names import CategoricalFeatures, CostsLike, FittedAttributes, Predictions


class QuinlanTree(BaseMultiway, TreeClassifier):
    """Every category has a branch, but branches that no training row took are not stored."""

    @property
    def n_empty_leaves_(self) -> int:
        """How many branches no training row took. They predict as their parent."""
        tree = self._fitted_tree()
        n_branches = self.schema_.n_categories[tree.feature[tree.is_categorical]].sum()
        return int(n_branches) - len(tree.categories.keys)


class ID3Classifier(QuinlanTree):
    """Quinlan's ID3: a branch for each value, by information gain."""

    _parameter_constraints: ClassVar = common_constraints("max_depth") | {
        "n_bins": N_BINS,
        **COSTS_CONSTRAINT,
        "max_levels": [Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        n_bins: int = 5,
        max_levels: int = 256,
        costs: CostsLike = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())

    def _grow(self, data: TrainingData, fitted: FittedAttributes) -> None:
        data = without_zero_weights(data)
        schema, table = codes_as_categories(data.schema, data.table, self.max_levels)
        discrete = self._discretized(data._replace(table=table), schema.n_categories)
        limits = size_limits(self.max_depth, 2, 1, len(table))
        problem = unbinned_problem(data, discrete.table, discrete.n_levels, "entropy", limits)
        nodes = run_policy(self, fitted, problem, Id3Policy, trials.coded).nodes()
        tree = nodes.tree(nodes.level_order(), problem.criterion, schema.n_features)
        tree = discrete.with_original_values(tree, is_ordered=schema.n_categories == 0)
        fitted["schema_"], fitted["tree_"] = schema.finish(tree)


class C45Classifier(QuinlanTree):
    """Quinlan's C4.5, release 8, as in Weka's J48."""

    _parameter_constraints: ClassVar = common_constraints("max_depth") | {
        "pruning": ["boolean"],
        "confidence": [Interval(Real, 0, 0.5, closed="right")],
        "min_samples_leaf": [Interval(Integral, 1, None, closed="left")],
        "subtree_raising": ["boolean"],
        **COSTS_CONSTRAINT,
    }

    def __init__(
        self,
        *,
        pruning: bool = True,
        confidence: float = 0.25,
        min_samples_leaf: int = 2,
        subtree_raising: bool = True,
        max_depth: int | None = None,
        costs: CostsLike = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())

    def _grow(self, data: TrainingData, fitted: FittedAttributes) -> None:
        data = weighted_as_rows(data)
        schema, table = data.schema, data.table
        has_missing = as_table(table).check(tuning.NUMPY.block_cells)
        if has_missing and data.weights is None:
            data = data._replace(weights=np.ones((len(table), 1)))
        limits = size_limits(self.max_depth, 2, 1, len(table))
        problem = unbinned_problem(data, table, schema.n_levels, "entropy", limits)
        levels_present = np.zeros_like(schema.n_levels)
        for at in np.flatnonzero(schema.n_levels):
            codes = np.fmax(table[:, at] + 1.0, 0).astype(np.intp)
            levels_present[at] = np.count_nonzero(np.bincount(codes)[1:])
        policy = partial(
            C45Policy,
            shares_rows=has_missing,
            min_leaf_weight=self.min_samples_leaf,
            levels_present=levels_present,
        )
        nodes = run_policy(self, fitted, problem, policy, trials.c45).nodes()
        tree = nodes.tree(nodes.level_order(), problem.criterion, schema.n_features)
        prices = Prices.of(tree, fitted.get("costs_"))
        tree = collapse(tree, prices)
        ranked = {
            at: ticks(column.cuts)
            for at, column in enumerate(schema.columns)
            if isinstance(column, RankedColumn)
        }
        tree = cut_at_training_values(tree, table, ranked)
        if self.pruning and tree.node_count > 1:
            tree = self._pruned(tree, problem, has_missing, prices)
        assert isinstance(tree.targets, ClassWeights)
        targets = replace(tree.targets, by_class=with_ties_made_equal(tree.targets.by_class))
        fitted["schema_"], fitted["tree_"] = schema.finish(replace(tree, targets=targets))

    def _pruned(
        self, tree: MultiwayTree, problem: Problem, has_missing: bool, prices: Prices | None
    ) -> MultiwayTree:
        weights = None if problem.weights is None else problem.weights.ravel()
        max_rows = tuning.current(tuning.NUMPY).memory_budget // BUDGET_PER_SHARED_ROW
        prunable = PrunableTree(
            tree, as_table(problem.table), problem.targets.ravel(), weights, has_missing, max_rows
        )
        Pruner(prunable, self.confidence, self.subtree_raising, prices).run()
        return prunable.finished(problem.criterion)

    def _blend(self, X: TableLike, labels: np.ndarray | None) -> Predictions:
        self._check_fitted()
        return self._call_backend(
            X, lambda backend, *rest: backend.blend(self.tree_, *rest), labels
        )

    def predict(self, X: TableLike, check_input: bool = True) -> Predictions:
        """The likeliest or least costly class by `predict_proba`; the first among equals."""
        self._check_fitted()
        return self._blend(X, np.asarray(self.classes_))

    def predict_proba(self, X: TableLike, check_input: bool = True) -> Predictions:
        """The share of each class in each row's leaf; a missing value blends the branches."""
        return self._blend(X, None)

    def predict_log_proba(self, X: TableLike) -> Predictions:
        return inputs.logarithm(self.predict_proba(X))
