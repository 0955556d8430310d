"""What the four forests share. docs/forests.md describes their parameters."""

import warnings
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_matrix, hstack
from sklearn.base import MultiOutputMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt

from gputree.algorithms.cart.forest import batches, grow_forest
from gputree.backends import payback, switch
from gputree.cells import MAX_ROWS
from gputree.distributed import is_dask
from gputree.engine.draws import Sampling
from gputree.engine.problem import Problem
from gputree.estimators.base_ensemble import BaseEnsemble, ensemble_constraints, finding_leaves
from gputree.estimators.cart import BaseDecisionTree
from gputree.export.fitted import class_costs
from gputree.schema import TableLike
from gputree.selfcheck import trials
from gputree.storage.forest_validation import validate_forest
from gputree.storage.validation import Unchecked
from gputree.training import bagging, inputs, parameters
from gputree.training.data import TrainingData, without_rows
from gputree.training.progress import progress_bar
from gputree.tree import Tree
from gputree.tree.forest import Forest
from gputree.tree.paths import paths_to
from gputree.type_names import FittedAttributes, Predictions


def forest_constraints(tree: type[BaseDecisionTree]) -> dict[str, list[Any]]:
    return ensemble_constraints(tree) | {
        "bootstrap": ["boolean"],
        "oob_score": ["boolean", callable],
        "max_samples": [
            Interval(Integral, 1, MAX_ROWS, closed="both"),
            Interval(RealNotInt, 0.0, None, closed="neither"),
            None,
        ],
    }


class BaseForest(MultiOutputMixin, BaseEnsemble):
    _noun: ClassVar = "forest"
    _inherited: ClassVar = (*BaseEnsemble._inherited, "classes_", "n_classes_", "costs_")
    estimators_: list[BaseDecisionTree]

    @property
    def estimator_(self) -> BaseDecisionTree:
        """An unfitted tree with the parameters that the forest gives its own."""
        self._check_fitted()
        return self._tree_estimator(**self._tree_parameters())

    def _members(
        self, trees: list[Tree], seeds: Unchecked, fitted: FittedAttributes
    ) -> list[BaseDecisionTree]:
        """Check the trees and seeds from a model file, and return them as estimators."""
        validate_forest(trees[0], seeds, fitted)
        return self._as_estimators(trees, seeds, fitted)

    def _as_estimators(
        self, trees: list[Tree], seeds: list[int], fitted: FittedAttributes
    ) -> list[BaseDecisionTree]:
        members = super()._as_estimators(trees, seeds, fitted)
        for member, tree in zip(members, trees, strict=True):
            if self.bootstrap and tree.level_weight:  # a tree would read draws as frequencies
                member.category_penalty = tree.level_weight
        return members

    def _grow(self, data: TrainingData, fitted: FittedAttributes) -> None:
        sampling, earlier = self._plan_sampling(data), self._earlier_members(data, fitted)
        seeds = self._new_seeds(earlier)
        unfitted = object.__new__(type(self))  # to send to workers
        unfitted.__dict__.update({k: v for k, v in vars(self).items() if not k.endswith("_")})
        problem = self._problem(data, sampling)
        job = payback.ensemble(problem, len(seeds)) if seeds else None
        data = data.checked(self.backend, problem, trials.cart).with_cpu_backend(self.backend, job)
        fitted["backend_"] = data.backend
        grow = partial(unfitted._grow_trees, sampling, without_rows(problem))
        with payback.counting_time(job, data.backend):
            schema, trees = data.finish(data.grow_trees(grow, seeds))
        latest = sampling or Sampling(data.table.shape[0], 0, None)
        fitted["sampling_"] = tuple(latest)
        if earlier and (others := bagging.earlier_samplings(vars(self), latest)):
            fitted["earlier_samplings_"] = others
        fitted["estimators_"] = self._after_earlier_trees(schema, trees, seeds, fitted)
        if self.oob_score:
            means = bagging.out_of_bag_means(fitted, len(earlier), self._leaf_finder(data, fitted))
            self._score_out_of_bag(data, means, fitted)

    def _new_seeds(self, earlier: list[BaseDecisionTree]) -> list[int]:
        """Draw the new trees' seeds, avoiding those of the trees that a warm start keeps."""
        drawn = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_estimators)
        taken = {each.random_state for each in earlier}
        free = [seed for seed in drawn.tolist() if seed not in taken]
        return free[len(free) - (self.n_estimators - len(earlier)) :]

    def _plan_sampling(self, data: TrainingData) -> Sampling | None:
        if not self.bootstrap:
            if self.max_samples is not None:
                raise ValueError(
                    "`max_samples` cannot be set if `bootstrap=False`, as every tree then takes "
                    "every row. Pass bootstrap=True, or max_samples=None."
                )
            if self.oob_score:
                raise ValueError("Out of bag estimation only available if bootstrap=True")
            return None
        return bagging.plan_sampling(data, self.max_samples)

    def _earlier_members(
        self, data: TrainingData, fitted: FittedAttributes
    ) -> list[BaseDecisionTree]:
        earlier = self.estimators_ if self._earlier_count() else []
        if self.n_estimators == len(earlier):
            warnings.warn(
                "Warm-start fitting without increasing n_estimators does not fit new trees.",
                stacklevel=4,
            )
        if earlier:
            self._check_warm_start(data.finish([])[0], fitted)
        return earlier

    def _problem(self, data: TrainingData, sampling: Sampling | None) -> Problem:
        template = self._tree_estimator(**self._tree_parameters() | {"random_state": 0})
        template.class_weight = class_weight = getattr(self, "class_weight", None)
        problem = parameters.cart_problem(template, data)
        if not sampling:
            return problem
        are_whole, features = class_weight != "balanced_subsample", problem.features
        criterion = replace(problem.criterion, weighted=True, whole_weights=are_whole)
        if features.level_weight:
            row_weight = bagging.drawn_row_weight(data, sampling.n_draws, class_weight)
            features = replace(features, level_weight=float(self.category_penalty * row_weight))
        # The rows' weights already set their chances of being drawn, so must not count again.
        return replace(problem, weights=None, criterion=criterion, features=features)

    def _grow_trees(
        self,
        sampling: Sampling | None,
        rowless: Problem,
        data: TrainingData,
        seeds: list[int],
        n_threads: int | None,
    ) -> list[Tree]:
        if not seeds:
            return []
        problem = data.attach_to(rowless)
        with data.encode(problem, n_threads or self.n_jobs) as encoded:
            parts = batches(problem, encoded.tuning, len(seeds))
            shows = bool(self.verbose) and not n_threads
            with progress_bar(shows, len(parts), problem.limits.max_depth) as follow:
                trainer = data.trainer(problem, encoded, follow)
                paths = parameters.path_seeds(seeds)
                return grow_forest(trainer, paths, parts, sampling, self.ccp_alpha)

    def _leaf_finder(
        self, data: TrainingData, fitted: FittedAttributes
    ) -> Callable[[Forest], np.ndarray]:
        """Return a function that finds each training row's leaf in each tree of a forest."""
        if is_dask(data.source):
            return lambda forest: self._call_backend_lazily(
                data.source, finding_leaves(forest), None, fitted
            ).compute()
        table = inputs.encode_table(data.source, fitted["schema_"], type(self).__name__)
        backend = switch.create_backend(data.backend, self.n_jobs)
        table = table if data.backend == "cuda" else inputs.on_host(table)
        return lambda forest: inputs.on_host(backend.forest_leaves(forest, table))

    @abstractmethod
    def _score_out_of_bag(
        self, data: TrainingData, means: np.ndarray, fitted: FittedAttributes
    ) -> None: ...

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each tree drew, with repeats."""
        self._check_fitted()
        return [bag.rows() for bag in bagging.bags_of(vars(self))]

    def _packed(self, trees: list[Tree]) -> Forest:
        return Forest(trees, class_costs(self))

    def _sampling(self) -> tuple[int, int, np.ndarray | None]:
        return self.sampling_

    def _average(self, X: TableLike, labels: np.ndarray | None = None) -> Predictions:
        forest = self._forest()
        return self._call_backend(X, lambda backend, *rest: backend.average(forest, *rest), labels)

    def apply(self, X: TableLike) -> Predictions:
        """The leaf that each row reaches in each tree."""
        return self._call_backend(X, finding_leaves(self._forest()), None)

    def decision_path(self, X: TableLike) -> tuple[csr_matrix, np.ndarray]:
        """The trees' `decision_path` matrices side by side, and the first column of each."""
        leaves, forest = inputs.computed(self.apply(X)), self._forest()
        paths = [
            paths_to(tree, own) for (tree, _), own in zip(forest.each_tree(), leaves.T, strict=True)
        ]
        joined = csr_matrix(hstack(paths))
        return joined, np.append(forest.roots, joined.shape[1])

    @property
    def feature_importances_(self) -> np.ndarray:
        total = sum(tree.compute_feature_importances() for tree, _ in self._forest().each_tree())
        return total / (np.sum(total) or 1.0) + np.zeros(self.n_features_in_)
