"""A fitted model's data, parameters, backend, size and importances, as text."""

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from inspect import signature
from typing import Any

import numpy as np

from gputree.export.reader import TreeReader, listed
from gputree.export.wording import count
from gputree.node_targets import ClassWeights

MAX_LISTED = 20
_LABEL_WIDTH, _LINE_WIDTH = 13, 100


def describe(model: Any) -> str:
    reader = TreeReader(model)
    tree, (changed, defaults) = reader.tree, _parameters(model)
    sections: dict[str, Iterable[str]] = {
        "Data": _data(reader),
        "Target": _targets(reader),
        "Parameters": _wrapped(changed),
        "Defaults": _wrapped(defaults),
        "Pruned at": _chosen_alpha(model),
        "Backend": [model.backend_],
        "Size": [f"{describe_size(model)}, {count(tree.node_count, 'node')}"],
        "Importances": _importances(reader.names, model.feature_importances_),
    }
    lines = [type(model).__name__]
    for label, section in sections.items():
        lines += [f"{'' if at else label:<{_LABEL_WIDTH}}{line}" for at, line in enumerate(section)]
    return "\n".join(lines) + "\n"


def describe_size(model: Any) -> str:
    return f"depth {model.get_depth()}, {count(model.get_n_leaves(), 'leaf', 'leaves')}"


def _data(reader: TreeReader) -> Iterator[str]:
    tree = reader.tree
    n_rows = tree.n_node_samples.item(0)
    weight = "" if tree.targets.weight[0] == n_rows else f" of weight {reader.weight(0)}"
    yield f"{count(n_rows, 'row')}{weight}, {count(len(reader.names), 'column')}"
    names_by_kind: dict[str, list[str]] = {}
    for words in reader.columns:
        names_by_kind.setdefault(words.column.kind, []).append(words.name)
    for kind, names in names_by_kind.items():
        yield from _wrapped(_shortened(names), f"{kind}: ")


def _targets(reader: TreeReader) -> Iterator[str]:
    targets = reader.tree.targets
    if not isinstance(targets, ClassWeights):
        centre = "median" if targets.criterion == "absolute_error" else "mean"
        yield f"{listed(['a number'] * targets.value.shape[1])}, {centre} {reader.prediction(0)}"
        return
    for names, output in zip(reader.class_names, targets.outputs, strict=True):
        shares = list(map("{} ({:.1%})".format, names, targets.value[0, output]))
        yield from _wrapped(_shortened(shares), f"{count(len(names), 'class', 'classes')}: ")


def _parameters(model: Any) -> tuple[list[str], list[str]]:
    """Those that differ from their defaults, and the others."""
    declared = signature(type(model)).parameters
    changed: list[str] = []
    defaults: list[str] = []
    for name, value in model.get_params(deep=False).items():
        text = reprlib.repr(value)  # folds and masks can be long
        is_default = name in declared and text == reprlib.repr(declared[name].default)
        (defaults if is_default else changed).append(f"{name}={' '.join(text.splitlines())}")
    return changed, defaults


def _chosen_alpha(model: Any) -> Iterator[str]:
    if hasattr(model, "cv_results_"):
        yield f"alpha {model.ccp_alpha_:.4g}, chosen by cross-validation"


def _importances(names: list[str], importances: np.ndarray) -> Iterator[str]:
    used = np.argsort(-importances, kind="stable")[: np.count_nonzero(importances)]
    shown, others = used[:MAX_LISTED], used[MAX_LISTED:]
    yield from (f"{importances[at]:6.1%}  {names[at]}" for at in shown)
    if len(others):
        yield f"{importances[others].sum():6.1%}  in {count(len(others), 'other column')}"
    if n_unused := len(names) - len(used):
        yield f"{'none':>6}  in {count(n_unused, 'column')}"


def _shortened(items: Sequence[str]) -> list[str]:
    n_more = len(items) - MAX_LISTED
    return [*items[:MAX_LISTED], *[f"... {n_more:,} more"] * (n_more > 0)]


def _wrapped(items: Sequence[str], line: str = "") -> Iterator[str]:
    """Lines break only between items, since a name may hold spaces of its own."""
    for at, item in enumerate(items):
        if at and _LABEL_WIDTH + len(line) + len(item) + 3 > _LINE_WIDTH:
            yield f"{line},"
            line = f"  {item}"
        else:
            line += f", {item}" if at else item
    if items:
        yield line
