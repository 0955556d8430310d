"""The form that an incremental tree's rows take in a model file."""

from dataclasses import replace
from typing import Any

import numpy as np

from gputree.estimators.kept_rows import KeptRows, Rows
from gputree.export.validation import require
from gputree.schema import CategoryColumn, RankedColumn, Schema


def to_record(kept: KeptRows) -> dict[str, Any]:
    """Plain data. With the model's own schema, it gives these rows again."""
    schema, rows = kept.cleaned()
    ranked = {
        at: own.cuts for at, own in enumerate(schema.columns) if isinstance(own, RankedColumn)
    }
    return rows._asdict() | {
        "ranked": ranked,
        "classes": kept.classes,
        "n_arrived": kept.n_arrived,
    }


def from_record(record: dict[str, Any], finished: Schema) -> KeptRows:
    """Checks what kernels would index with."""
    rows, classes = Rows(*(record[name] for name in Rows._fields)), record["classes"]
    n_rows, columns = len(rows.ids), list(finished.columns)
    shapes = [(n_rows, len(columns)), (n_rows, 1), (n_rows, 1), (n_rows,)]
    require([each.shape for each in rows] == shapes, "the kept rows have the wrong shape")
    require(
        rows.table.dtype in (np.float32, np.float64) and type(record["n_arrived"]) is int,
        "the kept rows have the wrong type",
    )
    require(
        np.isfinite(rows.weights) & (rows.weights >= 0) & np.isfinite(rows.targets),
        "a kept row's target or weight is invalid",
    )
    if classes is not None:
        require(np.isin(rows.targets, np.arange(len(classes))), "a kept row has no class")
    for at, column in enumerate(columns):
        if isinstance(column, RankedColumn):
            values = record["ranked"][at]
            require(
                values.dtype == column.cuts.dtype and (values[1:] > values[:-1]).all(),
                "a column's values are out of order",
            )
            columns[at] = column.listing(values)
        elif isinstance(column, CategoryColumn):
            values = column.levels
        else:
            continue
        cells = rows.table[:, at]
        require(
            np.isnan(cells) | np.isin(cells, np.arange(len(values))),
            "a kept cell is out of range",
        )
    return KeptRows.of(
        replace(finished, columns=tuple(columns)), classes, [rows], record["n_arrived"]
    )
