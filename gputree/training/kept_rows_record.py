"""The form that an incremental tree's rows take in a model file."""

from dataclasses import replace
from typing import Any

import numpy as np

from gputree.schema import CategoryColumn, RankedColumn, Schema
from gputree.storage.validation import MAX_COUNT, require
from gputree.training.batches import require_classes, united_classes
from gputree.training.inputs import MAX_TARGET, MAX_WEIGHT
from gputree.training.kept_rows import IdentifiedRows, KeptRows


def to_record(kept: KeptRows) -> dict[str, Any]:
    """Return plain data from which `from_record`, given the model's schema, rebuilds the rows."""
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
    """Rebuild the rows from a model file, checking every value that is used as an index."""
    rows, classes = (
        IdentifiedRows(*(record[name] for name in IdentifiedRows._fields)),
        record["classes"],
    )
    n_rows, columns = len(rows.ids), list(finished.columns)
    shapes = [(n_rows, len(columns)), (n_rows, 1), (n_rows, 1), (n_rows,)]
    require([each.shape for each in rows] == shapes, "the kept rows have the wrong shape")
    require(
        rows.table.dtype in (np.float32, np.float64) and type(record["n_arrived"]) is int,
        "the kept rows have the wrong type",
    )
    require(
        (rows.weights >= 0) & (rows.weights <= MAX_WEIGHT) & (abs(rows.targets) <= MAX_TARGET),
        "a kept row's target or weight is invalid",
    )
    require(rows.weights.any(), "no kept row has any weight")
    require(~np.isinf(rows.table), "a kept cell is infinite")
    require(n_rows <= record["n_arrived"] <= MAX_COUNT, "`n_arrived` does not count the rows")
    if classes is not None:
        require_classes(classes, "classes")
        require(np.isin(rows.targets, np.arange(len(classes))), "a kept row has no class")
    if (declared := record["declared"]) is not None:
        require_classes(declared, "declared")
        require(classes is not None, "a regressor has `declared` classes")
        united_classes(classes, declared)  # for its error, if they are of different kinds
    for at, column in enumerate(columns):
        if isinstance(column, RankedColumn):
            values = record["ranked"][at]
            is_like_cuts = (values.dtype, values.ndim) == (column.cuts.dtype, 1)
            require(
                is_like_cuts and (values[1:] > values[:-1]).all(),
                "a column's values are out of order",
            )
            columns[at] = column.with_training_values(values)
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
