"""What the estimators of ID3, C4.5 and CHAID share."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning

from gputree.algorithms.multiway.coding import Coding, code_table
from gputree.algorithms.multiway.policy import MultiwayPolicy
from gputree.backends import switch
from gputree.backends.numpy.threads import threads
from gputree.backends.problem import Criterion, Features, Limits, Problem
from gputree.backends.protocol import Workspace
from gputree.estimators import inputs
from gputree.estimators.base import TrainingData
from gputree.estimators.progress import progress_bar
from gputree.estimators.single_tree import SingleTree
from gputree.grower import grow
from gputree.multiway_tree import MultiwayTree
from gputree.schema import Schema

Policy = TypeVar("Policy", bound=MultiwayPolicy)


class BaseMultiway(SingleTree):
    tree_: MultiwayTree
    _tree_class: ClassVar = MultiwayTree

    def _learn_table(self, X: Any) -> tuple[Schema, Any]:
        return super()._learn_table(self._dense(X))

    def _encode(self, X: Any) -> Any:
        return super()._encode(self._dense(X))

    def _dense(self, X: Any) -> Any:
        if issparse(X):
            raise TypeError(
                f"X is sparse, but {type(self).__name__} needs dense data; call .toarray() on it."
            )
        return X

    def _read_targets(
        self, y: Any, sample_weight: Any, n_rows: int, fitted: dict[str, Any]
    ) -> tuple[Any, Any, tuple[int, ...]]:
        targets, weights, classes = super()._read_targets(y, sample_weight, n_rows, fitted)  # type: ignore[safe-super]
        if len(classes) > 1:
            raise ValueError(
                f"y has {len(classes)} columns, but {type(self).__name__} predicts only one."
            )
        if len(y.shape if hasattr(y, "shape") else np.shape(np.asarray(y))) > 1:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected; ravel it.",
                DataConversionWarning,
                stacklevel=3,
            )
        return targets, weights, classes

    def _coded(self, data: TrainingData, n_categories: np.ndarray) -> Coding:
        weights = None if data.weights is None else data.weights.ravel()
        with threads(self.n_jobs or -1) as pool:
            return code_table(data.table, weights, n_categories, self.n_bins, pool)

    def _run(
        self, backend: str, problem: Problem, make_policy: Callable[[Workspace, Problem], Policy]
    ) -> Policy:
        with (
            progress_bar(bool(self.verbose), 1, problem.limits.max_depth) as follow_tree,
            switch.create_backend(backend, self.n_jobs).encode(problem) as encoded,
            np.errstate(all="ignore"),  # splits that are ruled out may divide by zero
        ):
            workspace = encoded.workspace()
            policy = make_policy(workspace, problem)
            grow(workspace, policy, follow_tree())
        return policy


def weighty_rows(data: TrainingData) -> TrainingData:
    """On the host, and without the rows of zero weight, which must not place any cut."""
    table, targets, weights = map(inputs.on_host, (data.table, data.targets, data.weights))
    if weights is not None and not weights.all():
        rows = np.flatnonzero(weights)
        table, targets, weights = table[rows], targets[rows], weights[rows]
    return data._replace(table=table, targets=targets, weights=weights)


def multiway_problem(
    data: TrainingData, table: np.ndarray, n_levels: np.ndarray, impurity: str, limits: Limits
) -> Problem:
    criterion = Criterion(impurity, data.classes_per_output, data.weights is not None)
    features = Features(n_levels, np.zeros(len(n_levels), np.int8), len(n_levels))
    return Problem(table, data.targets, data.weights, criterion, limits, features, is_multiway=True)
