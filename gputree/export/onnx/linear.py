"""A model tree's leaves, added up in the order that `predict` uses."""

import numpy as np

from gputree.export.onnx.graph import Graph
from gputree.tree import Tree
from gputree.tree.parts import LinearModels


def linear_values(graph: Graph, tree: Tree, models: LinearModels, table: str, leaf: str) -> str:
    """`leaf` and the result are shaped (rows, 1)."""
    total = graph.op("Gather", models.intercept, leaf)
    for at, feature in enumerate(tree.regressors.tolist()):
        cell = graph.op("Gather", table, [feature], axis=1)
        fill = graph.op("Gather", models.fill[:, at], leaf)
        cell = graph.op("Where", graph.op("IsNaN", cell), fill, cell)
        term = graph.op("Mul", cell, graph.op("Gather", models.coefficient[:, at], leaf))
        total = graph.op("Add", total, term)
    for feature, (effects, scale) in tree.effect_terms.items():
        cell = graph.op("Gather", table, [feature], axis=1)
        level = graph.op("Where", graph.op("IsNaN", cell), len(effects) - 1.0, cell)
        # An unseen category is -1, which Gather counts from the end.
        effect = graph.op("Gather", np.append(effects, 0), graph.cast(level, np.int64))
        total = graph.op("Add", total, graph.op("Mul", effect, graph.op("Gather", scale, leaf)))
    for is_within, bounds in (("Greater", models.lower), ("Less", models.upper)):
        bound = graph.op("Gather", bounds, leaf)
        total = graph.op("Where", graph.op(is_within, total, bound), total, bound)
    return total
