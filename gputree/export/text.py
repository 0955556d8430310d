"""A tree as indented text."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gputree.export import wording
from gputree.export.conditions import conditions
from gputree.node_targets import ClassWeights, TargetMoments

MAX_INDENT = 40  # deeper lines state their depth, so that the text grows in step with the tree


def export_text(
    model: Any,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[Any] | None = None,
    max_depth: int | None = None,
    max_categories: int | None = 12,
    spacing: int = 3,
    decimals: int | None = None,
    show_weights: bool = False,
) -> str:
    """Return the fitted tree as text, folding what lies below `max_depth`.

    A set shows its first `max_categories` members, or all for None. `class_names` follow the
    order of `classes_`. `show_weights` adds the weight of each class to a classifier's leaves.
    `decimals` rounds predicted values and weights, never thresholds: those have the fewest digits
    that route every training row as the tree does.
    """
    check_is_fitted(model)
    _check_counts(0, max_depth=max_depth, decimals=decimals)
    _check_counts(1, max_categories=max_categories, spacing=spacing)
    tree, columns = model.tree_, model.schema_.columns
    names = _feature_names(model, feature_names)
    if isinstance(tree.targets, ClassWeights):
        labels = _class_names(model, class_names)
        prediction = _class_writer(tree.targets, labels, show_weights, decimals)
    else:
        prediction = _value_writer(tree.targets, decimals)

    lines, waiting = [], [(0, 0, "")]
    while waiting:
        node, depth, condition = waiting.pop()
        if condition:
            lines.append(_indent(depth - 1, spacing) + condition)
        if tree.is_leaf[node] or depth == max_depth:
            n_rows = int(tree.n_node_samples[node])
            leaf = prediction(node, f"{n_rows:,} row" + "s" * (n_rows != 1))
            further = "" if tree.is_leaf[node] else ", splits further"
            lines.append(_indent(depth, spacing) + leaf + further)
        else:
            feature = tree.feature[node]
            words = conditions(tree, node, columns[feature], max_categories)
            children = list(enumerate(words, int(tree.first_child[node])))[::-1]
            waiting += [(child, depth + 1, f"{names[feature]} {text}") for child, text in children]
    return "\n".join(lines) + "\n"


def _check_counts(least: int, **counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, Integral) and count >= least):
            raise ValueError(f"{name} must be a whole number, {least} or more; it is {count!r}.")


def _feature_names(model: Any, given: Sequence[str] | None) -> list[str]:
    names, n_features = model.schema_.names if given is None else given, model.schema_.n_features
    if names is None:
        return [f"feature_{at}" for at in range(n_features)]
    if isinstance(names, str) or len(names) != n_features:
        raise ValueError(f"feature_names must list {n_features} names, one per feature.")
    return [wording.one_line(name) for name in names]


def _class_names(model: Any, given: Sequence[Any] | None) -> list[list[str]]:
    counts, names = model.tree_.targets.n_classes, model.classes_ if given is None else given
    per_output = [names] if len(counts) == 1 else names
    if counts != tuple(len(each) if np.ndim(each) == 1 else None for each in per_output):
        raise ValueError(
            f"class_names must list {counts[0]} names, one per class."
            if len(counts) == 1
            else f"class_names must have a list for each output, of lengths {list(counts)}."
        )
    return [[wording.one_line(name) for name in each] for each in per_output]


def _indent(depth: int, spacing: int) -> str:
    branch = ("|" + " " * spacing) * min(depth, MAX_INDENT) + "|" + "-" * spacing
    return f"{branch} " if depth <= MAX_INDENT else f"{branch} [depth {depth}] "


def _listed(per_output: list[str]) -> str:
    return per_output[0] if len(per_output) == 1 else f"[{', '.join(per_output)}]"


def _class_writer(
    targets: ClassWeights, labels: list[list[str]], show_weights: bool, decimals: int | None
) -> Callable[[int, str], str]:
    outputs, layout = targets.outputs, ".15g" if decimals is None else f".{decimals}f"

    def write(node: int, rows: str) -> str:
        shares = [targets.value[node, output] for output in outputs]
        best = _listed([names[each.argmax()] for names, each in zip(labels, shares, strict=True)])
        text = f"class: {best} ({_listed([f'{each.max():.1%}' for each in shares])} of {rows})"
        if not show_weights:
            return text
        weights = [
            f"[{', '.join(f'{weight:{layout}}' for weight in targets.by_class[node, output])}]"
            for output in outputs
        ]
        return f"weights: {_listed(weights)} {text}"

    return write


def _value_writer(targets: TargetMoments, decimals: int | None) -> Callable[[int, str], str]:
    spreads = np.ptp(targets.value, axis=0) / 2
    spreads[spreads == 0] = np.sqrt(max(targets.impurity[0], 0))

    def write(node: int, rows: str) -> str:
        values = [
            wording.mean(value, spread) if decimals is None else f"{value:.{decimals}f}"
            for value, spread in zip(targets.value[node].tolist(), spreads.tolist(), strict=True)
        ]
        return f"value: {_listed(values)} ({rows})"

    return write
