"""Any tree as a Loop of standard operators, which moves all rows one step at a time."""

from typing import NamedTuple

import numpy as np

from gputree.export.onnx.graph import Graph
from gputree.export.onnx.steps import NO_STEP, Step, Steps, steps_of
from gputree.tree import CategoryRoutes, Tree
from gputree.tree.parts import Terms


class _Walkers(NamedTuple):
    """Rows on their way. One that is shared among branches has an entry for each."""

    row: str
    step: str
    weight: str

    def where(self, graph: Graph, keep: str) -> "_Walkers":
        return _Walkers(*(graph.op("Compress", each, keep, axis=0) for each in self))

    def joined(self, graph: Graph, other: "_Walkers") -> "_Walkers":
        return _Walkers(
            *(graph.op("Concat", *two, axis=0) for two in zip(self, other, strict=True))
        )


_WALKER_TYPES = (np.int64, np.int64, np.float64)


def walked_values(graph: Graph, tree: Tree, table: str, values: np.ndarray) -> str:
    """For each row, the values of the nodes where it ends, summed by its weight in each."""
    n_rows = graph.op("Shape", table, end=1)
    shape = graph.op("Concat", n_rows, [values.shape[1]], axis=0)
    if tree.node_count == 1:
        return graph.op("Expand", values, shape)
    rows = graph.op("Range", 0, graph.op("Squeeze", n_rows), 1)
    start = _Walkers(rows, graph.filled(n_rows, 0), graph.filled(n_rows, 1.0))
    nobody = [np.empty(0, dtype) for dtype in _WALKER_TYPES]
    body = _loop_body(graph, tree, table).proto
    ended = _Walkers(*graph.op_with_results(6, "Loop", "", True, *start, *nobody, body=body)[3:])

    reached = graph.op("Gather", values, graph.op("BitwiseNot", ended.step))
    weighted = graph.op("Mul", reached, graph.op("Unsqueeze", ended.weight, [1]))
    owner = graph.op("Expand", graph.op("Unsqueeze", ended.row, [1]), graph.op("Shape", weighted))
    return graph.op("ScatterElements", graph.filled(shape, 0.0), owner, weighted, reduction="add")


def _loop_body(outer: Graph, tree: Tree, table: str) -> Graph:
    body = Graph(outer)
    body.input(body.fresh("iteration"), np.int64, [])
    body.input(body.fresh("goes_on"), bool, [])
    walking, ended = (
        _Walkers(*(body.input(body.fresh(stem), dtype, [None]) for dtype in _WALKER_TYPES))
        for stem in ("walking", "ended")
    )
    moved = _moved(body, tree, table, walking)
    has_ended = body.op("Less", moved.step, 0)
    walking = moved.where(body, body.op("Not", has_ended))
    ended = ended.joined(body, moved.where(body, has_ended))
    any_left = body.op("Greater", body.op("Size", walking.row), 0)
    body.output(any_left, body.fresh("goes_on"), bool, [])
    for value, dtype in zip([*walking, *ended], _WALKER_TYPES * 2, strict=True):
        body.output(value, body.fresh("carried"), dtype, [None])
    return body


def _moved(graph: Graph, tree: Tree, table: str, walking: _Walkers) -> _Walkers:
    steps = steps_of(tree)
    columns = dict(zip(Step._fields, zip(*steps.rows, strict=True), strict=True))

    def own(field: str) -> str:
        return graph.op("Gather", np.array(columns[field]), walking.step)

    row_start = graph.op("Mul", walking.row, graph.op("Shape", table, start=1))
    cells = graph.op("Reshape", table, [-1])
    value = graph.op("Gather", cells, graph.op("Add", row_start, own("feature")))
    if tree.terms:
        value = _with_terms(graph, tree, tree.terms, cells, row_start, walking.step, value)
    is_missing = graph.op("IsNaN", value)
    is_above = graph.op("Greater", value, own("threshold"))
    goal = graph.op("Where", is_above, own("above"), own("up_to"))
    if steps.by_category:
        listed = _listed_goal(graph, steps, walking.step, value)
        goal = graph.op("Where", graph.op("Equal", listed, NO_STEP), goal, listed)
    moved = walking._replace(step=graph.op("Where", is_missing, own("missing"), goal))
    if not tree.shares_missing:
        return moved
    share = graph.op("Where", is_missing, own("missing_share"), 1.0)
    also = walking._replace(step=own("missing_also"))
    forks = graph.op("And", is_missing, graph.op("Greater", also.step, NO_STEP))
    moved = moved._replace(weight=graph.op("Mul", walking.weight, share))
    return moved.joined(graph, also.where(graph, forks))


def _with_terms(
    graph: Graph, tree: Tree, terms: Terms, cells: str, row_start: str, step: str, value: str
) -> str:
    """Add each test's further terms in order. A plain test has spare ones, which add zero."""
    tests = np.flatnonzero(~tree.is_leaf)
    is_oblique = tree.is_oblique[tests]
    features = np.where(is_oblique, terms.feature[tests].T, tree.feature[tests])
    coefficients = terms.coefficient[tests].T * is_oblique
    for feature, coefficient in zip(features[1:].astype(np.int64), coefficients[1:], strict=True):
        cell = graph.op(
            "Gather", cells, graph.op("Add", row_start, graph.op("Gather", feature, step))
        )
        value = graph.op("Add", value, graph.op("Mul", cell, graph.op("Gather", coefficient, step)))
    return value


def _listed_goal(graph: Graph, steps: Steps, step: str, value: str) -> str:
    """Where a category leads that its step lists; NO_STEP for any other value."""
    numbers, categories, goals = np.array(steps.by_category).T
    # A number, or an unseen category, must not spell another step's key.
    unlisted = float(categories.max() + 1)
    is_in_range = graph.op(
        "And", graph.op("GreaterOrEqual", value, 0.0), graph.op("Less", value, unlisted)
    )
    category = graph.cast(graph.op("Where", is_in_range, value, unlisted), np.int64)
    key = graph.op("Add", graph.op("Mul", step, 2**32), category)
    return graph.look_up(key, CategoryRoutes.key_of(numbers, categories), goals, NO_STEP)
