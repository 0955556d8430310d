"""The whole ONNX model: inputs, trees, their mean, and outputs."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper

from gputree import __version__
from gputree.engine.protocols.multiway import TIED_SHARE
from gputree.export.fitted import FittedModel, class_labels, column_names, fitted_trees
from gputree.export.onnx.ensemble import ensemble_values, suits_ensemble
from gputree.export.onnx.graph import OPSETS, Graph
from gputree.export.onnx.inputs import ROWS, encoded_table
from gputree.export.onnx.linear import linear_values
from gputree.export.onnx.walk import walked_values
from gputree.schema.exact import ticks
from gputree.storage.withholding import without_unread_values
from gputree.tree import Tree
from gputree.tree.targets import ClassWeights


def build_model(model: FittedModel, feature_names: Sequence[str] | None) -> onnx.ModelProto:
    trees, graph = fitted_trees(model), Graph()
    schema = without_unread_values(model.schema_, trees)
    table = encoded_table(graph, schema, column_names(schema, feature_names))
    total = ""
    for tree in trees:  # in order, so that the sum rounds as the forest's does
        values = _tree_values(graph, tree, table)
        total = graph.op("Add", total, values) if total else values
    mean = graph.op("Div", total, float(len(trees))) if len(trees) > 1 else total
    if trees[0].shares_missing:
        mean = _with_ties(graph, mean)

    if isinstance(targets := trees[0].targets, ClassWeights):
        for output, own in enumerate(targets.outputs):
            _add_class_outputs(graph, model, output, mean, own)
    elif model.n_outputs_ == 1:
        graph.output(graph.op("Squeeze", mean, [1]), graph.claim("value"), np.float64, [ROWS])
    else:
        graph.output(mean, graph.claim("value"), np.float64, [ROWS, model.n_outputs_])

    # onnx would otherwise state its own newest file version, which runtimes are slow to accept.
    return helper.make_model_gen_version(
        graph.proto,
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        producer_name="gputree",
        producer_version=__version__,
    )


def _tree_values(graph: Graph, tree: Tree, table: str) -> str:
    look_up = ensemble_values if suits_ensemble(tree) else walked_values
    if tree.models is None:
        return look_up(graph, tree, table, tree.targets.value)
    leaf = look_up(graph, tree, table, np.arange(tree.node_count, dtype=np.float64)[:, None])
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
    label = graph.op("Gather", labels, graph.op("ArgMax", probabilities, axis=1, keepdims=0))
    graph.output(label, graph.claim(f"label{suffix}"), labels.dtype, [ROWS])
    name = graph.claim(f"probabilities{suffix}")
    graph.output(probabilities, name, np.float64, [ROWS, len(labels)])
