"""A fitted model's data, parameters, backend, size and importances, as text."""

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from inspect import signature

import numpy as np
from sklearn.base import is_classifier

from gputree.export.fitted import (
    FittedModel,
    class_costs,
    fitted_trees,
    had_weights,
    is_boosted,
    is_ensemble,
    single_tree,
    training_rows,
)
from gputree.export.loss_curves import loss_curves, loss_name
from gputree.export.reader import TreeReader, listed, shown_classes, shown_features
from gputree.export.wording import count
from gputree.tree.decision import output_columns

MAX_LISTED = 20
_LABEL_WIDTH, _LINE_WIDTH = 13, 100


def describe(model: FittedModel) -> str:
    n_nodes = sum(tree.node_count for tree in fitted_trees(model))
    changed, defaults = _parameters(model)
    sections: dict[str, Iterable[str]] = {
        "Data": _data(model),
        "Target": _targets(model),
        "Costs": cost_lines(model),
        "Parameters": _wrapped(changed),
        "Defaults": _wrapped(defaults),
        "Pruned at": _chosen_alpha(model),
        "Backend": [model.backend_],
        "Size": [f"{describe_size(model)}, {count(n_nodes, 'node')}"],
        "Equations": _equations(model),
        "Rounds": _rounds(model),
        "Last loss": _last_losses(model),
        "Out of bag": _out_of_bag(model),
        "Importances": importance_lines(model),
    }
    lines = [type(model).__name__]
    for label, section in sections.items():
        lines += [f"{'' if at else label:<{_LABEL_WIDTH}}{line}" for at, line in enumerate(section)]
    return "\n".join(lines) + "\n"


def describe_size(model: FittedModel) -> str:
    trees = fitted_trees(model)
    depth, n_leaves = max(tree.max_depth for tree in trees), sum(tree.n_leaves for tree in trees)
    reach = f"{count(len(trees), 'tree')} of depth up to" if is_ensemble(model) else "depth"
    return f"{reach} {depth}, {count(n_leaves, 'leaf', 'leaves')}"


def _data(model: FittedModel) -> Iterator[str]:
    n_rows, weight = training_rows(model), ""
    if not is_ensemble(model) and single_tree(model).targets.weight[0] != n_rows:
        weight = f" of weight {TreeReader(model).weight(0)}"
    yield f"{count(n_rows, 'row')}{weight}, {count(model.n_features_in_, 'column')}"
    if hasattr(model, "validation_seed_"):
        yield "more rows were held out, for early stopping"
    names_by_kind: dict[str, list[str]] = {}
    for name, column in zip(shown_features(model, None), model.schema_.columns, strict=True):
        names_by_kind.setdefault(column.kind, []).append(name)
    for kind, names in names_by_kind.items():
        yield from _wrapped(_shortened(names), f"{kind}: ")
    if n_draws := model._sampling()[1]:
        yield f"each tree draws {count(n_draws, 'row')}, with replacement"


def _targets(model: FittedModel) -> Iterator[str]:
    (baseline, statistic), is_weighted = model._baseline(), had_weights(model)
    if is_classifier(model):
        per_output = shown_classes(model, None)
        for names, output in zip(per_output, output_columns([*map(len, per_output)]), strict=True):
            shares = list(map("{} ({:.1%})".format, names, baseline[output]))
            heading = count(len(names), "class", "classes") + ", by weight" * is_weighted
            yield from _wrapped(_shortened(shares), f"{heading}: ")
    else:
        if is_ensemble(model):
            value = listed([f"{each:.6g}" for each in baseline])
        else:
            value = TreeReader(model).constant(0)
        numbers = listed(["a number"] * len(baseline))
        yield f"{numbers}, {'weighted ' * is_weighted}{statistic} {value}"
    if model._sampling()[1]:
        yield "on average over the trees' samples"


def cost_lines(model: FittedModel) -> Iterator[str]:
    """Each mistake, and each right answer that has a cost."""
    if (costs := class_costs(model)) is None:
        return
    [names] = shown_classes(model, None)
    pairs = np.argwhere((costs != 0) | ~np.eye(len(costs), dtype=bool))
    if is_shortened := len(pairs) > MAX_LISTED:
        pairs = np.argwhere(costs != 1 - np.eye(len(costs)))
    for true, predicted in pairs[:MAX_LISTED].tolist():
        yield f"{names[true]} predicted as {names[predicted]}: {costs[true, predicted]:,.12g}"
    if len(pairs) > MAX_LISTED:
        yield "... and more, in `costs_`"
    elif is_shortened:
        yield "any other mistake: 1"


def _equations(model: FittedModel) -> Iterator[str]:
    tree = fitted_trees(model)[0]
    if tree.terms:
        coefficients = tree.terms.coefficient[tree.is_oblique]
        where = f"{len(coefficients):,} of {count(tree.n_leaves - 1, 'test')}"
    elif tree.models:
        scales = [scale for _, scale in tree.effect_terms.values()]
        coefficients = np.column_stack([tree.models.coefficient, *scales])[tree.is_leaf]
        where = "every leaf"
    else:
        return
    most = int(np.count_nonzero(coefficients, axis=1).max(initial=0))
    yield f"in {where}" + f", with up to {count(most, 'column')}" * bool(most)


def _rounds(model: FittedModel) -> Iterator[str]:
    if is_boosted(model):
        n_rounds, n_columns = model.estimators_.shape
        each_adds = f"each adds {count(n_columns, 'tree')} times {model.learning_rate_:g}"
        yield f"{n_rounds:,}; {each_adds}"


def _last_losses(model: FittedModel) -> Iterator[str]:
    if is_boosted(model):
        last = {rows: curve[-1] for rows, curve in loss_curves(model).items()}
        known = [f"{rows} {loss:.5g}" for rows, loss in last.items() if not np.isnan(loss)]
        yield f"{loss_name(model)}: {', '.join(known)}"


def _out_of_bag(model: FittedModel) -> Iterator[str]:
    if hasattr(model, "oob_score_") and not is_boosted(model):  # whose score is a loss
        default = "accuracy" if is_classifier(model) else "R squared"
        measure = default if model.get_params(deep=False)["oob_score"] is True else "score"
        yield f"{measure} {np.round(model.oob_score_, 4)}"


def _parameters(model: FittedModel) -> tuple[list[str], list[str]]:
    """Those that differ from their defaults, and the others."""
    declared = signature(type(model)).parameters
    changed: list[str] = []
    defaults: list[str] = []
    for name, value in model.get_params(deep=False).items():
        text = reprlib.repr(value)  # folds and masks can be long
        is_default = name in declared and text == reprlib.repr(declared[name].default)
        (defaults if is_default else changed).append(f"{name}={' '.join(text.splitlines())}")
    return changed, defaults


def _chosen_alpha(model: FittedModel) -> Iterator[str]:
    if hasattr(model, "cv_results_"):
        yield f"alpha {model.ccp_alpha_:.4g}, chosen by cross-validation"


def importance_lines(model: FittedModel) -> Iterator[str]:
    names, importances = shown_features(model, None), model.feature_importances_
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
