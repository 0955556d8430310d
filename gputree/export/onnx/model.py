"""The whole ONNX model: inputs, trees, their mean or sum, and outputs."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper
from sklearn.base import is_classifier

from gputree import __version__
from gputree.engine.protocols.multiway import TIED_SHARE
from gputree.export.fitted import (
    FittedModel,
    class_costs,
    class_labels,
    column_names,
    fitted_trees,
    is_boosted,
)
from gputree.export.onnx.boosting import boosted_predictions
from gputree.export.onnx.ensemble import leaf_values
from gputree.export.onnx.graph import OPSETS, Graph
from gputree.export.onnx.inputs import ROWS, encoded_table
from gputree.export.onnx.linear import linear_values
from gputree.schema.exact import ticks
from gputree.storage.withholding import without_unread_values
from gputree.tree import Tree
from gputree.tree.decision import TIED_COST, output_columns, regrets


def build_model(model: FittedModel, feature_names: Sequence[str] | None) -> onnx.ModelProto:
    trees, graph = fitted_trees(model), Graph()
    schema = without_unread_values(model.schema_, trees)
    table = encoded_table(graph, schema, column_names(schema, feature_names))
    if is_boosted(model):
        predicted = boosted_predictions(graph, model, trees, table)
    else:
        predicted = _mean(graph, trees, table)
    if trees[0].shares_missing:
        predicted = _with_ties(graph, predicted)

    if is_classifier(model):
        for output, own in enumerate(output_columns(np.atleast_1d(model.n_classes_).tolist())):
            _add_class_outputs(graph, model, output, predicted, own)
    elif model.n_outputs_ == 1:
        graph.output(graph.op("Squeeze", predicted, [1]), graph.claim("value"), np.float64, [ROWS])
    else:
        graph.output(predicted, graph.claim("value"), np.float64, [ROWS, model.n_outputs_])

    # onnx would otherwise state its own newest file version, which runtimes are slow to accept.
    return helper.make_model_gen_version(
        graph.proto,
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        producer_name="gputree",
        producer_version=__version__,
    )


def _mean(graph: Graph, trees: list[Tree], table: str) -> str:
    total = graph.sum_in_order(_tree_values(graph, tree, table) for tree in trees)
    return graph.op("Div", total, float(len(trees))) if len(trees) > 1 else total


def _tree_values(graph: Graph, tree: Tree, table: str) -> str:
    if tree.models is None:
        return leaf_values(graph, tree, table, tree.targets.value)
    leaf = leaf_values(graph, tree, table, np.arange(tree.node_count, dtype=np.float64)[:, None])
    return linear_values(graph, tree, tree.models, table, graph.cast(leaf, np.int64))


def _with_ties(graph: Graph, probabilities: str) -> str:
    largest = graph.op("ReduceMax", probabilities, [1])
    # onnxruntime would drop a product with 1 - TIED_SHARE, which is 1 in float32.
    least_tied = graph.op("Sub", largest, graph.op("Mul", largest, TIED_SHARE))
    is_tied = graph.op("GreaterOrEqual", probabilities, least_tied)
    return graph.op("Where", is_tied, largest, probabilities)


def _add_class_outputs(
    graph: Graph, model: FittedModel, output: int, joined: str, own: slice
) -> None:
    """One output's probabilities and label. Twin: `predicted_class` in tree/decision.py."""
    suffix = f"_{output}" if model.n_outputs_ > 1 else ""
    labels = ticks(class_labels(model, output).data)
    probabilities = graph.op("Slice", joined, [own.start], [own.stop], [1])
    costs = class_costs(model)
    merits = probabilities if costs is None else _are_cheapest(graph, probabilities, costs)
    label = graph.op("Gather", labels, graph.op("ArgMax", merits, axis=1, keepdims=0))
    graph.output(label, graph.claim(f"label{suffix}"), labels.dtype, [ROWS])
    name = graph.claim(f"probabilities{suffix}")
    graph.output(probabilities, name, np.float64, [ROWS, len(labels)])


def _are_cheapest(graph: Graph, probabilities: str, costs: np.ndarray) -> str:
    """1 for each class of least expected cost. MatMul would add the terms in its own order."""
    expected = graph.sum_in_order(
        graph.op("Mul", graph.op("Slice", probabilities, [at], [at + 1], [1]), of_true_class)
        for at, of_true_class in enumerate(regrets(costs))
    )
    least = graph.op("ReduceMin", expected, [1])
    most_tied = graph.op("Add", least, graph.op("Mul", least, TIED_COST))  # see `_with_ties`
    return graph.cast(graph.op("LessOrEqual", expected, most_tied), np.int32)
