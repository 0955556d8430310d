"""Checking what a forest's file holds beside its trees."""

from typing import Any

import numpy as np

from gputree.cells import MAX_ROWS
from gputree.storage.validation import (
    Unchecked,
    are_floats,
    is_seed,
    is_whole,
    require,
    validate_seeds,
)
from gputree.tree import Tree
from gputree.tree.targets import ClassWeights


def validate_forest(tree: Tree, seeds: Unchecked, fitted: dict[str, Any]) -> None:
    """`tree` is any one of the forest's trees, and `fitted` holds its attributes."""
    validate_seeds(seeds)
    is_classes = isinstance(tree.targets, ClassWeights)
    foreign = {"ccp_alpha_", "cv_results_", "max_features_"} | (
        {"oob_prediction_"} if is_classes else {"oob_decision_function_", "classes_", "n_classes_"}
    )
    require(foreign.isdisjoint(fitted), "it has attributes of another estimator")
    _validate_sampling(fitted["sampling_"], "`sampling_` is malformed")
    _validate_earlier_samplings(fitted.get("earlier_samplings_", []))
    name = "oob_decision_function_" if is_classes else "oob_prediction_"
    if name in fitted or "oob_score_" in fitted:
        shape = (fitted["sampling_"][0],) + (tree.max_n_classes,) * is_classes
        shape += (tree.n_outputs,) * (tree.n_outputs > 1)
        values = fitted[name]  # NaN for a row that every tree drew
        require(are_floats(values, shape), f"`{name}` has the wrong shape or type")
        is_impossible = (values < 0) | (values > 1 + 1e-9) if is_classes else np.isinf(values)
        require(~is_impossible, f"`{name}` is out of range")
        require(np.asarray(fitted["oob_score_"]).dtype.kind == "f", "`oob_score_` is not a number")


def _validate_earlier_samplings(samplings: Unchecked) -> None:
    problem = "`earlier_samplings_` is malformed"
    require(isinstance(samplings, list), problem)
    for entry in samplings:
        require(isinstance(entry, tuple) and len(entry) == 2, problem)
        seeds, sampling = entry
        require(isinstance(seeds, list) and all(map(is_seed, seeds)), problem)
        _validate_sampling(sampling, problem)


def _validate_sampling(sampling: Unchecked, problem: str) -> None:
    require(isinstance(sampling, tuple) and len(sampling) == 3, problem)
    n_rows, n_draws, chances = sampling
    require(is_whole(n_rows, 1, MAX_ROWS) and is_whole(n_draws, 0, MAX_ROWS), problem)
    if chances is not None:
        require(are_floats(chances, (n_rows,)), problem)
        require((np.diff(chances, prepend=0) >= 0).all() and chances[-1] == 1, problem)
