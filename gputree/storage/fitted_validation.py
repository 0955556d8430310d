"""Checking a loaded estimator's fitted attributes against its kind and its tree."""

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from gputree.storage.boosting_validation import BOOSTING_ATTRIBUTES
from gputree.storage.validation import MAX_AMOUNT, Unchecked, require
from gputree.tree.decision import MAX_COST
from gputree.tree.targets import ClassWeights

_CV_COLUMNS = {"ccp_alpha", "n_leaves", "train_risk", "cv_error", "cv_standard_error"}
# Attributes that only an estimator with this parameter or method can have.
_BELONGS_WITH = {
    **dict.fromkeys(("classes_", "n_classes_", "costs_"), "predict_proba"),
    **dict.fromkeys(("ccp_alpha_", "cv_results_"), "pruning_risk"),
    **dict.fromkeys(("sampling_", "earlier_samplings_"), "oob_score"),
    **dict.fromkeys(("oob_prediction_", "oob_decision_function_"), "oob_score"),
    **dict.fromkeys(BOOSTING_ATTRIBUTES, "learning_rate"),
    "oob_score_": "n_estimators",
}


def validate_fitted(model: BaseEstimator) -> None:
    for name, partner in _BELONGS_WITH.items():
        is_foreign = hasattr(model, name) and not hasattr(model, partner)
        require(not is_foreign, f"`{name}` is an attribute of another estimator")
    require(isinstance(getattr(model, "notes_", {}), dict), "`notes_` is not a dictionary")
    require(isinstance(getattr(model, "ccp_alpha_", 0.0), float), "`ccp_alpha_` is not a number")
    if hasattr(model, "cv_results_"):
        _validate_cv_results(model.cv_results_)
        require(hasattr(model, "ccp_alpha_"), "it lacks `ccp_alpha_`")
    for member in model._tree_estimators() if model._is_ensemble else [model]:
        _validate_against_tree(member)


def checked_costs(model: BaseEstimator) -> np.ndarray | None:
    """A loaded classifier's `costs_`, read-only. Files from before version 0.5.0 lack them."""
    if (costs := getattr(model, "costs_", None)) is None:
        return None
    is_matrix = isinstance(costs, np.ndarray) and costs.dtype == np.float64
    shape = (len(model.classes_),) * 2
    is_suited = is_matrix and model.n_outputs_ == 1 and costs.shape == shape
    require(is_suited, "`costs_` does not match the classes")
    require(abs(costs) <= MAX_COST, "a cost is too large, or not a number")
    costs.flags.writeable = False
    return costs


def _validate_cv_results(results: Unchecked) -> None:
    problem = "`cv_results_` is not a table of numbers"
    require(isinstance(results, dict) and results.keys() >= _CV_COLUMNS, problem)
    shape = (max(np.size(results["ccp_alpha"]), 1),)
    for column in results.values():
        is_array = isinstance(column, np.ndarray) and column.shape == shape
        require(is_array and column.dtype.kind in "if", problem)
        require(abs(column[np.isfinite(column)]) <= MAX_AMOUNT, "a loss is too large")


def _validate_against_tree(model: BaseEstimator) -> None:
    tree = model.tree_
    is_classes = isinstance(tree.targets, ClassWeights)
    is_own_kind = type(tree) is model._tree_class
    require(
        is_own_kind and is_classes == is_classifier(model), "the tree does not suit the estimator"
    )
    require(model.backend_ in ("cuda", "numba", "numpy"), "`backend_` is unknown")
    is_count = isinstance(model.n_outputs_, int | np.integer)
    require(is_count and model.n_outputs_ == tree.n_outputs, "`n_outputs_` does not match the tree")
    if is_classes:
        classes = [model.classes_] if tree.n_outputs == 1 else model.classes_
        shapes = [labels.shape if isinstance(labels, np.ndarray) else None for labels in classes]
        counted = np.array_equal(np.atleast_1d(model.n_classes_), tree.n_classes)
        fit = counted and shapes == [(count,) for count in tree.n_classes]
        require(fit, "the classes do not match the tree")
