"""What the exports read from a fitted tree or forest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gputree.schema import Schema
from gputree.schema.numpy_values import read_array
from gputree.schema.values import ColumnError, Values
from gputree.tree import Tree
from gputree.tree.targets import ClassWeights


def is_forest(model: Any) -> bool:
    return hasattr(model, "estimators_")


def fitted_trees(model: Any) -> list[Tree]:
    check_is_fitted(model)
    if not hasattr(model, "schema_"):
        raise TypeError(f"Expected a gputree model, got {type(model).__module__} {model!r}.")
    if is_forest(model):  # as copies, so that what an export derives does not stay with the model
        return [tree for tree, _ in model._forest().each_tree()]
    return [model.tree_]


def single_tree(model: Any) -> Tree:
    if is_forest(model):
        raise ValueError(
            f"This shows one tree, but the {type(model).__name__} is a forest. Pass one of its "
            f"trees, as `model.estimators_[i]` with i from 0 to {len(model.estimators_) - 1}."
        )
    return fitted_trees(model)[0]


def root_value(model: Any) -> np.ndarray:
    """What the model would predict with no tests: for a forest, the mean of its roots."""
    roots = [tree.targets.take(np.zeros(1, np.intp)).value[0] for tree in fitted_trees(model)]
    return np.mean(roots, axis=0)


def training_rows(model: Any) -> int:
    return model.sampling_[0] if is_forest(model) else model.tree_.n_node_samples.item(0)


def weighted_nodes(tree: Tree) -> np.ndarray:
    """Whether each node's shares or mean may differ from those of its rows counted once each."""
    targets, n_rows = tree.targets, tree.n_node_samples
    found = ~np.isclose(targets.weight, n_rows, rtol=1e-9, atol=0)
    if isinstance(targets, ClassWeights) and targets.by_class.dtype.kind == "f":
        is_whole = np.isclose(targets.by_class, np.rint(targets.by_class), rtol=1e-9, atol=0)
        # Balanced weights give the root as much weight as rows, so a lone leaf may hide them.
        found |= ~is_whole.all(axis=1) | (tree.node_count == 1)
    if n_rows[tree.is_leaf].sum() > n_rows[0]:  # C4.5 has shared rows, which only some nodes hold
        return found
    return np.full(tree.node_count, found.any())


def had_weights(model: Any) -> bool:
    """Whether `root_value` is by the user's weights; a forest's draws alone are not such."""
    tree = fitted_trees(model)[0]
    if is_forest(model) and model.sampling_[1]:
        return model.sampling_[2] is not None or getattr(model, "class_weight", None) is not None
    return weighted_nodes(tree).item(0)


def column_names(schema: Schema, given: Sequence[str] | None) -> list[str]:
    """The names themselves, with nothing escaped."""
    if given is None:
        defaults = (f"feature_{at}" for at in range(schema.n_features))
        return list(schema.names or schema.labels or defaults)
    if isinstance(given, str) or not len(given) == len(set(given)) == schema.n_features:
        raise ValueError(
            f"feature_names must list {schema.n_features} different names, one per feature."
        )
    return list(map(str, given))


def class_labels(model: Any, output: int) -> Values:
    """One output's classes in a plain type: `data` has an entry for each."""
    classes = np.asarray(model.classes_ if model.n_outputs_ == 1 else model.classes_[output])
    try:
        values = read_array(classes)
        if values.is_rounded or any(isinstance(label, bytes) for label in classes):
            raise ColumnError
    except ColumnError:
        raise ValueError(
            f"Classes such as {classes[0]!r} have no exact counterpart in the export; set "
            "`classes_` to text, numbers, booleans or times."
        ) from None
    data = values.data if values.codes is None else values.data[values.codes]
    return Values(values.kind, data, zone=values.zone)
