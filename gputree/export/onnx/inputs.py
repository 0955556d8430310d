"""The graph's inputs, and their encoding into the table of numbers that trees test."""

import numpy as np

from gputree.cells import UNSEEN_CATEGORY
from gputree.export.onnx.graph import Graph
from gputree.schema import CategoryColumn, Column, RankedColumn, Schema
from gputree.schema.exact import ticks

ROWS = "rows"
_TIME_ORIGINS = {"duration": "", "time": " since midnight"}


def encoded_table(graph: Graph, schema: Schema, names: list[str]) -> str:
    """What `Schema.encode` gives, in float64."""
    if schema.is_numeric:
        doc = f"Columns {names}; NaN where missing"
        return graph.input(graph.claim("X"), np.float64, [ROWS, len(names)], doc)
    names = [graph.claim(name) for name in names]  # before any other, so that they stay the user's
    encoded = [_encoded(graph, *pair) for pair in zip(schema.columns, names, strict=True)]
    return graph.op("Concat", *(graph.op("Unsqueeze", each, [1]) for each in encoded), axis=1)


def _encoded(graph: Graph, column: Column, name: str) -> str:
    if isinstance(column, RankedColumn):
        value, is_missing = _declare(graph, name, ticks(column.cuts), _unit(column, column.cuts))
        place = _count_below(graph, ticks(column.cuts), value)
    elif isinstance(column, CategoryColumn) and column.expects:
        levels = ticks(column.levels)
        if levels.dtype.kind != "O" and levels.dtype != np.uint64:
            levels = levels.astype(np.int64 if levels.dtype.kind in "iu" else np.float64)
        value, is_missing = _declare(graph, name, levels, _unit(column, column.levels))
        if levels.dtype == np.uint64:  # for which there is no look-up
            value, levels = graph.cast(value, np.int64), levels.view(np.int64)
        if len(levels):
            place = graph.look_up(value, levels, np.arange(len(levels)), UNSEEN_CATEGORY)
        else:
            place = graph.filled(graph.op("Shape", value), UNSEEN_CATEGORY)
        if column.kind == "ordered":
            is_missing = graph.op("Or", is_missing, graph.op("Equal", place, UNSEEN_CATEGORY))
    else:
        return graph.input(name, np.float64, [ROWS], "NaN where missing")
    return graph.op("Where", is_missing, np.nan, graph.cast(place, np.float64))


def _declare(graph: Graph, name: str, like: np.ndarray, doc: str) -> tuple[str, str]:
    """A column's values, and where they are missing: only floats can say that themselves."""
    value = graph.input(name, like.dtype, [ROWS], doc)
    if like.dtype == np.float64:
        return value, graph.op("IsNaN", value)
    return value, graph.input(graph.claim(f"{name}_missing"), bool, [ROWS])


def _unit(column: CategoryColumn | RankedColumn, values: np.ndarray) -> str:
    if values.dtype.kind not in "mM":
        return ""
    kind = column.level_kind if isinstance(column, CategoryColumn) else column.kind
    origin = _TIME_ORIGINS.get(kind, " since 1970-01-01" + " UTC" * bool(column.zone))
    return f"{values.dtype}: a count of {np.datetime_data(values.dtype)[0]}{origin}"


def _count_below(graph: Graph, cuts: np.ndarray, value: str) -> str:
    """A binary search, unrolled. It stays in integers, which float64 would round."""
    if cuts.dtype == np.uint64:  # flipping the top bit keeps their order in int64
        top_bit = np.int64(np.iinfo(np.int64).min)
        value = graph.op("BitwiseXor", graph.cast(value, np.int64), top_bit)
        cuts = cuts.view(np.int64) ^ top_bit
    n_steps = len(cuts).bit_length()
    padding = np.full(2**n_steps - len(cuts) - 1, np.iinfo(np.int64).max)
    count = graph.filled(graph.op("Shape", value), 0)
    padded = graph.constant(np.concatenate([[0], cuts, padding])) if n_steps else ""
    for step in reversed(range(n_steps)):
        more = graph.op("Add", count, 2**step)
        is_below = graph.op("Less", graph.op("Gather", padded, more), value)
        count = graph.op("Where", is_below, more, count)
    return count
