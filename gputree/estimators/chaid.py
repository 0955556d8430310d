"""The estimators of CHAID. docs/classic-trees.md describes their parameters."""

import math
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from gputree.algorithms.multiway.chaid import ChaidPolicy, ChaidRules
from gputree.engine.problem import Limits
from gputree.estimators.multiway import BaseMultiway, are_frequencies, weighted_as_rows
from gputree.estimators.single_tree import TreeClassifier, TreeRegressor
from gputree.selfcheck import trials
from gputree.training.costs import COSTS_CONSTRAINT
from gputree.training.data import TrainingData
from gputree.training.parameters import CONSTRAINTS, N_BINS, common_constraints, size_limits
from gputree.training.run_policy import run_policy, unbinned_problem
from gputree.type_names import CategoricalFeatures, CostsLike, FittedAttributes

MAX_MERGED_LEVELS = 20_000  # merging compares every two levels
MAX_SEGMENTS = 100


def segment_size(n_rows: float) -> int:
    """The fewest rows in a leaf, for `min_samples_leaf="auto"`."""
    return math.ceil(max(math.sqrt(n_rows) / 2, n_rows / MAX_SEGMENTS))


class BaseChaid(BaseMultiway):
    _impurity: ClassVar[str]  # only reported: the tests decide the splits
    _parameter_constraints: ClassVar = common_constraints("max_depth", "min_samples_split") | {
        "alpha_merge": [Interval(Real, 0, 1, closed="right")],
        "alpha_split": [Interval(Real, 0, 1, closed="right")],
        "bonferroni": ["boolean", StrOptions({"strict"})],
        "exhaustive": ["boolean"],
        "min_samples_leaf": [*CONSTRAINTS["min_samples_leaf"], StrOptions({"auto"})],
        "n_bins": N_BINS,
    }

    def _grow(self, data: TrainingData, fitted: FittedAttributes) -> None:
        data, schema = weighted_as_rows(data), data.schema
        for at in np.flatnonzero(schema.n_categories > MAX_MERGED_LEVELS).tolist():
            raise ValueError(
                f"Column {schema.names[at] if schema.names else at!r} of X has "
                f"{schema.n_categories[at]:,} categories; CHAID merges at most "
                f"{MAX_MERGED_LEVELS:,}. Pool the rare ones, or leave the column out."
            )
        discrete, is_ordinal = self._discretized(data, schema.n_categories), schema.n_levels == 0
        limits, rules = self._limits_and_rules(len(data.table), data.weights)
        problem = unbinned_problem(data, discrete.table, discrete.n_levels, self._impurity, limits)
        make_policy = partial(ChaidPolicy, rules=rules, is_ordinal=is_ordinal)
        policy = run_policy(self, fitted, problem, make_policy, trials.coded)
        nodes = policy.nodes()
        order = nodes.level_order()
        tree = discrete.with_original_values(
            nodes.tree(order, problem.criterion, schema.n_features), is_ordinal
        )
        tree = replace(tree, significance=policy.significance().take(order))
        fitted["schema_"], fitted["tree_"] = schema.finish(tree)

    def _limits_and_rules(
        self, n_rows: int, weights: np.ndarray | None
    ) -> tuple[Limits, ChaidRules]:
        rules = ChaidRules(
            self.alpha_merge,
            self.alpha_split,
            bool(self.bonferroni),
            self.exhaustive,
            is_strict=self.bonferroni == "strict",
        )
        is_auto = self.min_samples_leaf == "auto"
        min_leaf = segment_size(n_rows) if is_auto else self.min_samples_leaf
        if weights is not None and not are_frequencies(weights):
            # Kish's design effect, for weights whose mean is 1.
            rules = replace(rules, design_effect=float(np.mean(weights**2)))
        elif weights is not None and is_auto:  # a table of counts may have few rows
            rules, min_leaf = replace(rules, min_leaf_weight=segment_size(weights.sum())), 1
        return size_limits(self.max_depth, self.min_samples_split, min_leaf, n_rows), rules


class CHAIDClassifier(BaseChaid, TreeClassifier):
    """Kass's CHAID, by Pearson's chi-square test. `tree_.significance` holds each node's test."""

    _impurity = "gini"
    _parameter_constraints: ClassVar = BaseChaid._parameter_constraints | COSTS_CONSTRAINT

    def __init__(
        self,
        *,
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        bonferroni: bool | str = "strict",
        exhaustive: bool = False,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
        n_bins: int = 10,
        costs: CostsLike = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())


class CHAIDRegressor(BaseChaid, TreeRegressor):
    """Kass's CHAID for a numeric target, by the F test. `tree_.significance` holds each node's."""

    _impurity = "squared_error"

    def __init__(
        self,
        *,
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        bonferroni: bool | str = "strict",
        exhaustive: bool = False,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
        n_bins: int = 10,
        categorical_features: CategoricalFeatures = "from_dtype",
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())
