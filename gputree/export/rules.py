"""A tree as a table of rules, one for each leaf."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gputree.export.branches import Condition, sum_of
from gputree.export.conditions import conjunction
from gputree.export.fitted import ClassNames, FittedModel, single_tree
from gputree.export.reader import TreeReader
from gputree.tree.parts import LinearModels
from gputree.tree.targets import ClassWeights


def export_rules(
    model: FittedModel,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: ClassNames | None = None,
    max_categories: int | None = None,
    exact_thresholds: bool = True,
) -> pa.Table:
    """Return an Arrow table with a row for each leaf, in the order of `export_text`.

    Its columns are `node`, `rule`, `rows`, `weight`, `prediction` and, for a classifier,
    `probability`; with several outputs the last two are numbered. If values can reach no leaf, as
    in ID3, C4.5 and CHAID, `otherwise` says what happens to those that leave the rule's path.
    A model tree adds `equation`, `lowest`, `highest` and `if_missing`; `prediction` is its mean.
    Each `effect(name)` in its equations is listed in a column of that name.
    `.to_pandas()` makes it a data frame. The keywords are those of `export_text`, but by default
    nothing is rounded or shortened, so that the rules agree with `predict` on any row.
    """
    reader = TreeReader(model, feature_names, class_names, max_categories, None, exact_thresholds)
    leaves, rules, exits = zip(*node_rules(reader), strict=True)
    tree, nodes = reader.tree, np.array(leaves, np.int64)
    columns = {
        "node": nodes,
        "rule": pa.array(rules, pa.large_string()),
        "rows": tree.n_node_samples[nodes].astype(np.int64),
        "weight": tree.targets.weight[nodes].astype(np.float64),
        **_predictions(model, nodes, None if class_names is None else reader.class_names),
    }
    if tree.models:
        columns |= _equations(reader, tree.models, nodes)
    if any(exits):
        columns["otherwise"] = pa.array(exits, pa.large_string())
    return pa.table(columns)


class _Path(NamedTuple):
    node: int
    conditions: dict[int, Condition]  # by column, in the order that they were first tested
    phrases: dict[int, str]
    exits: tuple[str, ...]


def node_rules(
    reader: TreeReader, is_wanted: np.ndarray | None = None
) -> Iterator[tuple[int, str, str]]:
    """Each leaf, its rule, and what happens to the values that leave its path.

    `is_wanted` chooses other nodes than the leaves. It must include their ancestors.
    """
    tree, waiting = reader.tree, [_Path(0, {}, {}, ())]
    while waiting:
        node, conditions, phrases, exits = waiting.pop()
        if is_wanted is not None or tree.is_leaf[node]:
            yield node, conjunction(phrases.values()), "; ".join(exits)
        if tree.is_leaf[node]:
            continue
        feature = ~node if sum_of(tree, node) else tree.feature.item(node)  # no sum is tested twice
        earlier = conditions.get(feature)
        if tree.shares_missing and not (earlier or reader.as_trained):
            exits += (f"{reader.test_name(node)} is missing => shared among branches",)
        for branch in reversed(reader.told_branches(node)):  # the values that stop come first
            merged = earlier.narrowed(branch.condition) if earlier else branch.condition
            if branch.node != node:
                if is_wanted is not None and not is_wanted[branch.node]:
                    continue
                phrase = reader.tested(node).with_name(merged)
                own = conditions | {feature: merged}, phrases | {feature: phrase}
                waiting.append(_Path(branch.node, *own, exits))
            elif merged.takes_known or merged.takes_missing:
                stopping = reader.phrase(node, branch._replace(condition=merged))
                exits += (f"{stopping} => {reader.prediction(node)}",)


def _equations(reader: TreeReader, models: LinearModels, nodes: np.ndarray) -> dict[str, Any]:
    leaves = list(filter(None, map(reader.linear_leaf, nodes.tolist())))
    columns = {
        "equation": pa.array([leaf.equation for leaf in leaves], pa.large_string()),
        "lowest": models.lower[nodes],
        "highest": models.upper[nodes],
        "if_missing": pa.array(
            [", ".join(leaf.fills.values()) for leaf in leaves], pa.large_string()
        ),
    }
    for words in reader.effects.values():  # the same in every row, so it is stored once
        rows = np.zeros(len(nodes), np.int8)
        columns[words.name] = pa.DictionaryArray.from_arrays(rows, [words.table])
    return columns


def _predictions(
    model: FittedModel, nodes: np.ndarray, names: list[list[str]] | None
) -> dict[str, Any]:
    targets, n_outputs = single_tree(model).targets, model.n_outputs_
    columns = {}
    for at in range(n_outputs):
        suffix = f"_{at}" if n_outputs > 1 else ""
        columns[f"prediction{suffix}"] = node_predictions(model, nodes, names, at)
        if isinstance(targets, ClassWeights):
            columns[f"probability{suffix}"] = targets.predicted_share[nodes, at]
    return columns


def node_predictions(
    model: FittedModel, nodes: np.ndarray, names: list[list[str]] | None, output: int
) -> pa.Array:
    targets = single_tree(model).targets
    if not isinstance(targets, ClassWeights):
        return pa.array(targets.value[nodes, output])
    classes = (names or (model.classes_ if model.n_outputs_ > 1 else [model.classes_]))[output]
    return _labels(classes).take(targets.predicted[nodes, output])


def _labels(classes: Sequence[object]) -> pa.Array:
    try:
        return pa.array(classes)
    except (pa.ArrowException, OverflowError):  # objects for which Arrow has no type
        return pa.array(map(str, classes))
