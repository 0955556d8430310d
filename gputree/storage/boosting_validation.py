"""Checking what a boosted model's file holds beside its trees."""

from collections.abc import Collection
from typing import Any

import numpy as np

from gputree.cells import MAX_ROWS
from gputree.storage.validation import (
    MAX_AMOUNT,
    Unchecked,
    are_floats,
    is_seed,
    is_whole,
    require,
    validate_seeds,
)
from gputree.tree import Tree

_OUT_OF_BAG = ("oob_scores_", "oob_improvement_")
_HISTORIES = ("train_score_", "validation_score_", *_OUT_OF_BAG)
# The fitted attributes that no other kind of model has.
BOOSTING_ATTRIBUTES = (
    *("loss_", "learning_rate_", "init_model_", "initial_scores_", "n_trees_per_iteration_"),
    *("constant_scores_", "n_training_rows_", "validation_seed_", *_HISTORIES),
)


def validate_boosting(
    trees: list[Tree], seeds: Unchecked, fitted: dict[str, Any], loss_names: Collection[str]
) -> None:
    """`fitted` holds the model's attributes, and `loss_names` are the losses of its class."""
    validate_seeds(seeds)
    loss = fitted["loss_"]
    require(isinstance(loss, str) and loss in loss_names, "`loss_` does not suit the estimator")
    n_columns = _count_scores(fitted) if "log_loss" in loss_names else 1
    is_count = is_whole(fitted["n_trees_per_iteration_"], n_columns, n_columns)
    require(is_count and len(trees) % n_columns == 0, "its trees do not make whole rounds")
    require(is_whole(fitted["n_outputs_"], 1, 1), "`n_outputs_` is not 1")
    require(is_whole(fitted["n_training_rows_"], 1, MAX_ROWS), "`n_training_rows_` is not a count")
    is_count = is_whole(fitted["max_features_"], 1, max(trees[0].n_features, MAX_ROWS))
    require(is_count, "`max_features_` is not a count")
    require(is_seed(fitted.get("validation_seed_", 0)), "`validation_seed_` is malformed")
    _validate_scores(trees, fitted, n_columns)
    _validate_histories(fitted)


def _count_scores(fitted: dict[str, Any]) -> int:
    classes, n_classes = fitted["classes_"], fitted["n_classes_"]
    require(is_whole(n_classes, 2, MAX_ROWS), "`n_classes_` does not count classes")
    are_labels = isinstance(classes, np.ndarray) and classes.shape == (n_classes,)
    require(are_labels, "`classes_` does not match `n_classes_`")
    require(n_classes == 2 or fitted["loss_"] == "log_loss", "`loss_` needs two classes")
    return n_classes if n_classes > 2 else 1


def _validate_scores(trees: list[Tree], fitted: dict[str, Any], n_columns: int) -> None:
    start, rate, init = fitted["initial_scores_"], fitted["learning_rate_"], fitted["init_model_"]
    for name in ("initial_scores_", "constant_scores_"):
        require(are_floats(fitted[name], (n_columns,)), f"`{name}` has the wrong shape or type")
        require(abs(fitted[name]) <= MAX_AMOUNT, f"`{name}` is out of range")
    is_zero = isinstance(init, str) and init == "zero" and not start.any()
    require(init is None or is_zero, "`init_model_` is malformed")
    require(isinstance(rate, float) and rate >= 0, "`learning_rate_` is not a rate")
    reach = sum(rate * abs(tree.targets.value).max().item() for tree in trees)
    require(reach <= MAX_AMOUNT, "a score is too large, or not a number")


def _validate_histories(fitted: dict[str, Any]) -> None:
    # Not compared with the number of rounds, as users cut `estimators_` down to the best round.
    shape = (max(np.size(fitted["train_score_"]), 1),)
    has_bags = any(name in fitted for name in (*_OUT_OF_BAG, "oob_score_"))
    for name in _HISTORIES:
        if name in fitted or (has_bags and name in _OUT_OF_BAG):
            require(are_floats(fitted[name], shape), f"`{name}` has the wrong shape or type")
            require(~np.isinf(fitted[name]), f"`{name}` is out of range")
    require(not has_bags or isinstance(fitted["oob_score_"], float), "`oob_score_` is not a number")
