"""One row's way through a tree, for a picture to mark."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from gputree.export.diagram import Highlight
from gputree.export.fitted import FittedModel, class_number, output_classes
from gputree.export.plots.distributions import cell_as_text
from gputree.export.reader import TreeReader, listed
from gputree.export.segments.rows import RoutedRows
from gputree.schema import EncodedTable
from gputree.tree.paths import paths_to


def chosen_row(model: FittedModel, row: Any, rows: RoutedRows | None) -> tuple[RoutedRows, int]:
    """A table that holds the row, and its position there."""
    if isinstance(row, Integral) and not isinstance(row, bool):
        if rows is None:
            raise ValueError(f"row is the position {row}, but there is no X to take it from.")
        if not -len(rows) <= int(row) < len(rows):
            raise ValueError(f"row is {row}, but X has {len(rows):,} rows, counted from 0.")
        return rows, int(row) % len(rows)
    if isinstance(row, Mapping):
        row = pa.table({str(name): pa.array([row[name]], from_pandas=True) for name in row})
    elif np.ndim(row) == 0 and not hasattr(row, "shape"):
        raise TypeError(f"row must be a position in X, or the values of one row; it is {row!r}.")
    elif hasattr(row, "to_frame") and hasattr(row, "iloc"):  # a pandas Series
        row = row.to_frame().T.infer_objects()
    elif np.ndim(row) == 1:
        row = row[None] if isinstance(row, np.ndarray) else [list(row)]
    if len(own := RoutedRows(model, row)) != 1:
        raise ValueError(f"row must be one row, but it is a table of {len(own):,}.")
    return own, 0


def highlight(model: FittedModel, reader: TreeReader, rows: RoutedRows, at: int) -> Highlight:
    tree, end = reader.tree, rows.ends.item(at)
    path = paths_to(tree, np.array([end])).indices.tolist()
    cells = {test: cell_as_text(reader, rows, at, test) for test in path if not tree.is_leaf[test]}
    predicted = model.predict(EncodedTable(rows.table[[at]])).reshape(-1)
    if reader.is_classifier:
        numbers = (class_number(output_classes(model, k), own) for k, own in enumerate(predicted))
        outcome = listed([reader.class_names[k][number] for k, number in enumerate(numbers)])
    else:
        outcome = reader.values(predicted.tolist())
    fate = "ends in" if tree.is_leaf[end] else "has no branch at"
    if tree.shares_missing and cells.get(end) == "missing":
        fate = "goes down every branch of"
    return Highlight(path, cells, f"The marked row {fate} node {end}. Its prediction is {outcome}.")
