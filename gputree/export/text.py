"""A tree as indented text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gputree.node_targets import ClassWeights
from gputree.tree import NONE_MISSING, Tree

MAX_INDENT = 40  # deeper lines state their depth, so that the text grows in step with the tree


def export_text(
    model: Any, *, feature_names: Sequence[str] | None = None, max_depth: int | None = None
) -> str:
    """Return the fitted tree as text, folding what lies below `max_depth`.

    Thresholds have the fewest digits that route every training row as the tree does.
    """
    check_is_fitted(model)
    if max_depth is not None and max_depth < 0:
        raise ValueError(f"max_depth must be 0 or more, or None; it is {max_depth}.")
    tree, names = model.tree_, _feature_names(model, feature_names)
    lines, waiting = [], [(0, 0, "")]
    while waiting:
        node, depth, condition = waiting.pop()
        if condition:
            lines.append(_indent(depth - 1) + condition)
        if tree.is_leaf[node]:
            lines.append(_indent(depth) + _prediction(model, node))
        elif depth == max_depth:
            lines.append(f"{_indent(depth)}{_prediction(model, node)}, splits further")
        else:
            left, right = _conditions(tree, node, names[tree.feature[node]])
            child = tree.first_child[node]
            waiting += [(child + 1, depth + 1, right), (child, depth + 1, left)]
    return "\n".join(lines) + "\n"


def _feature_names(model: Any, given: Sequence[str] | None) -> list[str]:
    names = getattr(model, "feature_names_in_", None) if given is None else given
    if names is None:
        return [f"feature_{at}" for at in range(model.n_features_in_)]
    if isinstance(names, str) or len(names) != model.n_features_in_:
        raise ValueError(f"feature_names must list {model.n_features_in_} names, one per feature.")
    return [_one_line(name) for name in names]


def _one_line(label: Any) -> str:
    text = str(label)
    return text if text.isprintable() else repr(text)


def _indent(depth: int) -> str:
    if depth <= MAX_INDENT:
        return "|   " * depth + "|--- "
    return "|   " * MAX_INDENT + f"|--- [depth {depth}] "


def _conditions(tree: Tree, node: int, name: str) -> list[str]:
    if np.isinf(tree.high[node]):
        return [f"{name} is not missing", f"{name} is missing"]
    threshold = _shortest_between(tree.low[node], tree.high[node], tree.threshold[node])
    conditions = [f"{name} <= {threshold}", f"{name} >  {threshold}"]
    if tree.missing_seen[node] != NONE_MISSING:
        conditions[tree.missing_seen[node]] += " or missing"
    return conditions


def _shortest_between(low: np.floating, high: np.floating, threshold: float) -> str:
    """The threshold rounded as far as it can be while still strictly between the two values.

    It must also hold for a reader who takes the text at the column's own precision.
    """
    with np.errstate(over="ignore", under="ignore"):
        for digits in range(1, 17):
            rounded = float(f"{threshold:.{digits}g}")
            if low < type(low)(rounded) < high:
                return repr(rounded).removesuffix(".0")
    return repr(float(threshold)).removesuffix(".0")


def _prediction(model: Any, node: int) -> str:
    targets, n_rows = model.tree_.targets, model.tree_.n_node_samples[node]
    rows = f"{n_rows:,} row" + "s" * int(n_rows != 1)
    if not isinstance(targets, ClassWeights):
        return f"value: {_mean(targets.value[node, 0], targets.impurity[0])} ({rows})"
    shares = targets.value[node]
    return f"class: {_one_line(model.classes_[shares.argmax()])} ({shares.max():.1%} of {rows})"


def _mean(value: float, root_variance: float) -> str:
    """Six digits, and more where a large offset would hide the differences between leaves."""
    offset = abs(value) / np.sqrt(root_variance) if root_variance else 1e9
    return f"{value:.{min(max(6, 4 + int(np.log10(max(offset, 1)))), 17)}g}"
