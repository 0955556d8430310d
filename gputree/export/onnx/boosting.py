"""A boosted model's scores, and a classifier's probabilities. Twin: engine/losses.py."""

import numpy as np
from sklearn.base import is_classifier

from gputree.engine import losses
from gputree.export.fitted import FittedBoosting, refuse_init_estimator
from gputree.export.onnx.ensemble import leaf_values
from gputree.export.onnx.graph import Graph
from gputree.tree import Tree


def boosted_predictions(graph: Graph, model: FittedBoosting, trees: list[Tree], table: str) -> str:
    """Shaped (rows, 1) for a regressor, and (rows, classes) for a classifier."""
    refuse_init_estimator(model, "an ONNX model")
    boosted, scores = model._packed(trees), []
    for column, start in enumerate(boosted.start):
        own = trees[column :: boosted.n_columns]
        steps = [boosted.steps(tree)[:, None] for tree in own]
        # Not an addition of its own, which onnxruntime drops if `start` is 0 in float32.
        steps[0] = start + steps[0]
        terms = (
            leaf_values(graph, tree, table, step) for tree, step in zip(own, steps, strict=True)
        )
        scores.append(graph.sum_in_order(terms))
    if not is_classifier(model):
        return scores[0]
    if boosted.n_columns == 1:  # the log-odds of the second class, or half of them
        [score] = scores
        if model._loss().kind == losses.EXPONENTIAL:
            score = graph.op("Add", score, score)
        scores = [graph.filled(graph.op("Shape", score), 0.0), score]
    joined = graph.op("Concat", *scores, axis=1)
    powers = _exp(graph, graph.op("Sub", joined, graph.op("ReduceMax", joined, [1])))
    columns = (graph.op("Gather", powers, [at], axis=1) for at in range(len(scores)))
    return graph.op("Div", powers, graph.sum_in_order(columns))


def _exp(graph: Graph, x: str) -> str:
    """`portable_exp` of numbers up to 0. The runtime's own differs in the last bit."""
    x = graph.op("Max", x, -losses.MAX_EXPONENT)
    doublings = graph.op("Round", graph.op("Mul", x, 1 / losses.LN_2))
    rest = x
    for part in (losses.LN_2_HIGH, losses.LN_2_LOW):
        rest = graph.op("Sub", rest, graph.op("Mul", doublings, part))
    series = graph.constant(1.0)
    for power in range(losses.EXP_SERIES_DEGREE, 0, -1):
        series = graph.op("Add", graph.op("Mul", series, graph.op("Mul", rest, 1 / power)), 1.0)
    halvings = graph.cast(graph.op("Neg", doublings), np.int64)
    powers_of_half = np.ldexp(1.0, -np.arange(losses.MAX_EXPONENT // losses.LN_2 + 2, dtype=int))
    return graph.op("Mul", series, graph.op("Gather", powers_of_half, halvings))
