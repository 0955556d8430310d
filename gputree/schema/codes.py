"""Treat a numeric column as categorical if it holds only a few distinct whole numbers."""

from dataclasses import replace

import numpy as np

from gputree.cells import MAX_EXACT_INTEGER, float_type
from gputree.schema.columns import CategoryColumn, NumberColumn
from gputree.schema.schema import Schema

SAMPLE_ROWS = 4096  # usually enough to show that a column holds measurements


def codes_as_categories(
    schema: Schema, table: np.ndarray, max_levels: int
) -> tuple[Schema, np.ndarray]:
    columns, recoded = list(schema.columns), table
    for at, column in enumerate(schema.columns):
        is_number = isinstance(column, NumberColumn) and column.kind == "number"
        if not is_number or _levels(table[:SAMPLE_ROWS, at], max_levels) is None:
            continue
        values = np.ascontiguousarray(table[:, at])
        levels = _levels(values, max_levels)
        if levels is None or not len(levels):
            continue
        columns[at] = CategoryColumn("category", levels.astype(np.int64), "number")
        if levels[0] == 0 and levels[-1] == len(levels) - 1:
            continue
        if recoded is table:
            recoded = table.astype(float_type(table.dtype), order="F")
        recoded[:, at] = np.where(values == values, levels.searchsorted(values), np.nan)
    return replace(schema, columns=tuple(columns)), recoded


def _levels(values: np.ndarray, max_levels: int) -> np.ndarray | None:
    levels = np.unique(values)
    levels = levels[levels == levels]
    exact = levels.astype(np.float64)
    are_codes = (exact == exact.round()) & (np.abs(exact) <= MAX_EXACT_INTEGER)
    return levels if len(levels) <= max_levels and are_codes.all() else None
