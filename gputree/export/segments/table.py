"""A tree as a table with a row for each node."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from gputree.export.fitted import ClassNames, FittedModel
from gputree.export.reader import TreeReader
from gputree.export.rules import node_predictions, node_rules
from gputree.export.segments.gains import chosen_class, cumulative_gains, node_gains, ratio
from gputree.export.segments.totals import NodeTotals, node_totals
from gputree.schema import TableLike


def export_nodes(
    model: FittedModel,
    X: TableLike | None = None,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    target_class: object = None,
    output: int = 0,
    feature_names: Sequence[str] | None = None,
    class_names: ClassNames | None = None,
    max_categories: int | None = None,
    exact_thresholds: bool = True,
) -> pa.Table:
    """Return an Arrow table of every node, counting the training rows or else those of X and y.

    Its columns are `node`, `parent`, `depth`, `is_leaf`, `rule`, `prediction`, `rows` and
    `coverage`, and then `mean`, or each class's `count_CLASS` and `share_CLASS`. Weighted rows
    add `weight`, and have `weight_CLASS` in place of the counts.

    `target_class`, one of `classes_`, adds `response`, `gain` and `index`. It also gives each leaf
    a `rank` by the model's probability, and the `cumulative_` measures down to that rank. A
    regression always has these. All are fractions: an index of 2 is SPSS's 200%.

    `output` picks one of several. The other keywords are those of `export_rules`.
    """
    totals = node_totals(model, X, y, sample_weight, output)
    reader = TreeReader(
        model, feature_names, class_names, max_categories, None, exact_thresholds, as_trained=True
    )
    if totals.given:
        reader.surprises = totals.given.surprises()
    tree, nodes = reader.tree, np.arange(reader.tree.node_count)
    rules = {node: rule for node, rule, _ in node_rules(reader, np.ones(len(nodes), bool))}
    names = None if class_names is None else reader.class_names
    columns = {
        "node": nodes,
        "parent": pa.array(tree.parent, pa.int64(), mask=nodes == 0),
        "depth": tree.compute_node_depths() - 1,
        "is_leaf": tree.is_leaf,
        "rule": pa.array(map(rules.get, range(len(nodes))), pa.large_string()),
        "prediction": node_predictions(model, nodes, names, output),
        **_sizes(totals, tree.is_leaf),
    }
    if reader.is_classifier:
        columns |= _classes(totals, reader.class_names[output])
    if target_class is not None:
        columns |= _gains(model, totals, chosen_class(model, target_class, output), output)
    elif not reader.is_classifier:
        gains = _gains(model, totals, 0, output)
        columns |= {name.replace("response", "mean"): own for name, own in gains.items()}
    return pa.table(columns)


def _sizes(totals: NodeTotals, is_leaf: np.ndarray) -> dict[str, Any]:
    columns = {"rows": totals.passing.rows}
    if (stopped := totals.ending.rows * ~is_leaf).any():
        columns["stopped"] = stopped
    if totals.is_weighted:
        columns["weight"] = totals.passing.weight
    return columns | {"coverage": node_gains(totals, 0).coverage}


def _classes(totals: NodeTotals, names: list[str]) -> dict[str, Any]:
    if len(set(names)) < len(names):
        raise ValueError("Two classes have the same name; pass class_names that all differ.")
    columns = {}
    for name, amount in zip(names, totals.passing.amounts.T, strict=True):
        if totals.is_weighted:
            columns[f"weight_{name}"] = amount
        else:
            columns[f"count_{name}"] = np.rint(amount).astype(np.int64)
        columns[f"share_{name}"] = _nullable(ratio(amount, totals.passing.weight))
    return columns


def _gains(model: FittedModel, totals: NodeTotals, column: int, output: int) -> dict[str, Any]:
    own, (ranked, cumulative) = (
        node_gains(totals, column),
        cumulative_gains(model, totals, column, output),
    )
    places = np.full(len(own.gain), -1)
    places[ranked] = np.arange(len(ranked))
    columns = {name: _nullable(getattr(own, name)) for name in ("response", "gain", "index")}
    columns["rank"] = pa.array(places + 1, mask=places < 0)
    for name, values in cumulative._asdict().items():
        columns[f"cumulative_{name}"] = _nullable(np.where(places < 0, np.nan, values[places]))
    return columns


def _nullable(values: np.ndarray) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))
