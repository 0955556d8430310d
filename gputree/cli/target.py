"""Turns the target column into class labels or numbers, inferring the task if need be."""

import unicodedata
from dataclasses import dataclass

import numpy as np

from gputree.cli.cell_values import describe_unreadable, looks_numeric, refuse_infinity
from gputree.cli.errors import CommandError
from gputree.cli.table_file import Cells, TableFile

_MAX_INFERRED_CLASSES = 20
_LARGEST_EXACT_INTEGER = 2**53


@dataclass(frozen=True)
class Target:
    name: str
    task: str
    inferred_from: str | None  # None when the user chose the task
    has_value: np.ndarray  # one flag for each row of the file
    values: np.ndarray  # only of the rows that have one


def make_target(table: TableFile, cells: Cells, column: int, task: str | None) -> Target:
    name = table.names[column]
    numbers, texts = cells.numbers[column], cells.texts[column]
    is_text = np.ma.is_masked(numbers)
    has_value = texts != "" if is_text else ~np.isnan(numbers.data)
    if not has_value.any():
        raise CommandError(f"{table.path}: the target column {name!r} has no values")

    if is_text:
        if task == "regression":
            raise CommandError(describe_unreadable(table, column, numbers, texts))
        if task is None and looks_numeric(texts):
            problem = describe_unreadable(table, column, numbers, texts)
            raise CommandError(f"{problem} (for class labels, pass --task classification)")
        labels = texts[has_value].astype(str)
        return Target(name, "classification", None if task else "text values", has_value, labels)

    refuse_infinity(table, column, numbers.data)
    values = numbers.data[has_value]
    is_whole = bool(np.all((values == np.rint(values)) & (abs(values) < _LARGEST_EXACT_INTEGER)))
    inferred_from = None
    if task is None:
        task, inferred_from = _infer_task(values, is_whole)
    if task == "classification":
        values = values.astype(np.int64) if is_whole else texts[has_value].astype(str)
    return Target(name, task, inferred_from, has_value, values)


def find_lookalike_labels(target: Target) -> tuple[str, str] | None:
    """Two classes that differ only in case, Unicode form or a final full stop: likely a typo."""
    if target.values.dtype.kind != "U":
        return None
    first_spellings: dict[str, str] = {}
    for label in dict.fromkeys(target.values.tolist()):
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if first_spellings.setdefault(plain, label) != label:
            return first_spellings[plain], label
    return None


def _infer_task(values: np.ndarray, is_whole: bool) -> tuple[str, str]:
    if not is_whole:
        return "regression", "numeric values"
    # Class codes repeat; the prices in a ten-row table are few but do not.
    if len(np.unique(values)) <= min(_MAX_INFERRED_CLASSES, max(2, len(values) // 2)):
        return "classification", "a few distinct whole numbers"
    return "regression", "many distinct whole numbers"
