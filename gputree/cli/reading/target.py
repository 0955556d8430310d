"""Turns the target column into class labels or numbers, inferring the task if need be."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gputree.cli.errors import CommandError
from gputree.cli.reading.categories import learn_spelling
from gputree.cli.reading.column import Column
from gputree.cli.reading.kinds import Kind, infer_kind, looks_like_identifiers, read_as
from gputree.cli.reading.missing_report import MissingReport
from gputree.cli.reading.numbers import LARGEST_EXACT_INTEGER

_MAX_INFERRED_CLASSES = 20
_FEWEST_CODED_CLASSES = 3  # among only two codes, such as OK and NG, NA more likely means missing
_AS_LABELS = " (for class labels, pass --task classification)"


@dataclass(frozen=True)
class Target:
    name: str
    task: str
    inferred_from: str | None  # None when the user chose the task
    has_value: np.ndarray  # one flag for each row of the file
    values: np.ndarray  # only of the rows that have one
    missing_report: MissingReport


def make_target(column: Column, task: str | None, chosen_kind: Kind | None) -> Target:
    kind = chosen_kind or ("number" if task == "regression" else infer_kind(column))
    if kind == "category" and task == "regression":
        raise CommandError(f"the target {column.name!r} cannot be a category in a regression")
    if kind in ("date", "duration") and task is None:
        raise CommandError(
            f"{column.source}: the target {column.name!r} holds {kind}s; turn them into numbers"
            + _AS_LABELS
        )
    if kind == "category":
        column = learn_spelling(column, _FEWEST_CODED_CLASSES)
    values = _read_labels(column, kind) if task == "classification" else None
    if values is None:
        values = read_as(kind, column, "" if task else _AS_LABELS)
    if values.null_count == len(values):
        raise CommandError(f"{column.source}: the target column {column.name!r} has no values")
    if task is None and kind == "category" and not chosen_kind and looks_like_identifiers(values):
        raise CommandError(
            f"{column.source}: most values of the target {column.name!r} are different texts; "
            f"is it the right column?{_AS_LABELS}"
        )

    present = values.drop_null().to_numpy()
    inferred_from = None
    if task is None:
        task, inferred_from = _infer_task(present)
    if task == "regression":
        present = present.astype(np.float64)
    elif present.dtype.kind == "f":
        present = present.astype(np.int64)
    missing_report = MissingReport()
    missing_report.add(column, values)
    return Target(
        column.name, task, inferred_from, values.is_valid().to_numpy(), present, missing_report
    )


def _read_labels(column: Column, kind: Kind) -> pa.ChunkedArray:
    """Whole numbers and booleans by value, so that 1.0 is 1; anything else as written."""
    if kind in ("number", "boolean"):
        with suppress(CommandError):
            values = read_as(kind, column)
            if is_whole(values.drop_null().to_numpy()):
                return values
    return column.text


def is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or bool(
        np.all((values == np.rint(values)) & (abs(values) < LARGEST_EXACT_INTEGER))
    )


def _infer_task(values: np.ndarray) -> tuple[str, str]:
    if values.dtype.kind in "Ob":
        return "classification", "text values" if values.dtype.kind == "O" else "true and false"
    if not is_whole(values):
        return "regression", "numeric values"
    # Class codes repeat; the prices in a ten-row table are few but do not.
    if len(np.unique(values)) <= min(_MAX_INFERRED_CLASSES, max(2, len(values) // 2)):
        return "classification", "a few distinct whole numbers"
    return "regression", "many distinct whole numbers"
