"""`gputree update`: add, correct or remove a table's rows, and replace the model file at once."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
import pyarrow as pa

from gputree import schema
from gputree.backends.switch import resolve_backend
from gputree.cli.algorithms import title_of
from gputree.cli.arguments import STANDARD_STREAM
from gputree.cli.errors import CommandError
from gputree.cli.model_lock import locked
from gputree.cli.output_file import check_output, readers_of, replacing
from gputree.cli.reading.column import Column
from gputree.cli.reading.new_rows import RowReader, model_readers, with_plain_dates
from gputree.cli.reading.row_ids import read_known_ids, read_new_ids
from gputree.cli.reading.table_file import TableFile
from gputree.cli.report import print_contents
from gputree.cli.saved_model import (
    can_update,
    feature_columns,
    holds_rows,
    is_blank,
    load_model,
    notes_of,
    open_table_for,
    require_file,
    set_supported_parameters,
    target_of,
)
from gputree.cli.score import describe_score
from gputree.cli.stream import learn_stream
from gputree.cli.wording import list_names
from gputree.estimators.base import BaseModel
from gputree.export.describe import describe_size
from gputree.export.fitted import training_rows
from gputree.export.wording import count

_NONE = np.empty(0)


def run(options: Namespace) -> None:
    resolve_backend(options.backend, 0)
    require_file(options.model)
    if options.output == STANDARD_STREAM:
        raise CommandError("the report goes to standard output; give -o the name of a file")
    output = options.output or options.model
    check_output(output, *([options.model, options.file] if options.output else []))
    if options.jobs:
        pa.set_cpu_count(options.jobs)

    with nullcontext(lambda: None) if options.output else locked(output) as require_unchanged:
        model = _load(options)
        size_before = describe_size(model)
        with open_table_for(model, options) as table:
            report = (_remove if options.remove else _learn)(model, table, options)
        model.notes_ = notes_of(model) | {"n_updates": notes_of(model).get("n_updates", 0) + 1}
        sources = [options.model] if options.remove else [options.model, options.file]
        with replacing(output, readers_of(*sources)) as path:
            model.save(path, resumable=True)
            require_unchanged()

    print(*report, sep="\n")
    n_rows = count(training_rows(model), "row")
    print(f"Tree: {describe_size(model)} (before: {size_before}), fitted on {n_rows}.")
    print(f"Saved to {output}.")
    if options.output:
        print_contents(model, output)


def _load(options: Namespace) -> BaseModel:
    model = load_model(options.model)
    if not hasattr(model, "partial_fit"):
        raise CommandError(
            f"{options.model} ({title_of(model)}) cannot be updated; train one that can with "
            "--algorithm incremental or hoeffding"
        )
    if not can_update(model):
        raise CommandError(
            f"{options.model} holds the tree alone, which only predicts; update the file that "
            "'gputree train' wrote, or one saved with resumable=True"
        )
    needs_ids = options.correct or options.remove or options.id is not None
    if needs_ids and not holds_rows(model):
        raise CommandError(
            "a Hoeffding tree keeps no rows or ids, so it can only add rows; to correct or remove "
            "them, train with --algorithm incremental --id COLUMN"
        )
    if needs_ids and notes_of(model).get("id", "") is None:
        raise CommandError(
            f"{options.model} was trained without --id, so its rows cannot be told apart; "
            "train it again with --id COLUMN"
        )
    verbose = sys.stderr.isatty()
    return set_supported_parameters(
        model, backend=options.backend, n_jobs=options.jobs, verbose=verbose
    )


def _find_id(model: BaseModel, table: TableFile, options: Namespace) -> int | None:
    if (name := options.id or notes_of(model).get("id")) is not None:
        if name in feature_columns(model) or name == notes_of(model).get("target"):
            raise CommandError(f"the model learns from {name!r}, so it cannot be the --id")
        return table.header.find(name)
    if options.correct or options.remove or model.ids_.dtype == object:
        raise CommandError(f"{options.model} does not name its id column; pass --id COLUMN")
    return None


def _remove(model: BaseModel, table: TableFile, options: Namespace) -> list[str]:
    id_at = _find_id(model, table, options)
    assert id_at is not None
    columns = table.read(range(len(table.names)))
    ids = read_known_ids(columns[id_at], _has_content(columns), model.ids_)
    if not len(ids):
        raise CommandError(f"{table.source} has no row with an id")
    model.remove(ids)
    return [f"Removed {count(len(ids), 'row')}."]


def _has_content(columns: dict[int, Column]) -> np.ndarray:
    """Which rows have any cell filled. Spreadsheets leave empty rows, which are ignored."""
    return np.any([own.is_filled() for own in columns.values()], axis=0)


def _learn(model: BaseModel, table: TableFile, options: Namespace) -> list[str]:
    classes, n_before = getattr(model, "classes_", None), training_rows(model)
    columns_before = feature_columns(model)
    id_at = _find_id(model, table, options) if holds_rows(model) else None
    target = target_of(model, options)
    reader = RowReader(table, model_readers(model, table, options), target, classes)
    if options.correct:
        assert id_at is not None
        report = _correct(model, reader, id_at)
    else:
        findings = _add(model, reader, id_at) if holds_rows(model) else learn_stream(model, reader)
        added = f"Added {count(training_rows(model) - n_before, 'row')}."
        report = [added, *reader.notes(), *findings]

    report += _describe_new_values(model, classes, columns_before)
    used = {*reader.positions, id_at}
    if unused := [name for at, name in enumerate(table.names) if name and at not in used]:
        report.append(f"Left out {list_names(unused)}, which the model was trained without.")
    return report


def _describe_new_values(
    model: BaseModel, classes: np.ndarray | None, before: dict[str, schema.Column]
) -> Iterator[str]:
    """Report new classes and categories, and newly typed columns, as each may be a typo."""
    if classes is not None and (new := _new_among(model.classes_, classes)):
        yield f"New among the classes: {list_names(new)}."
    for name, column in feature_columns(model).items():
        if is_blank(before[name]) and not is_blank(column):
            yield f"Read {name!r}, which had no values before, as a {column.kind}."
        elif new := _new_among(*(getattr(own, "levels", _NONE) for own in (column, before[name]))):
            yield f"New among the categories of {name!r}: {list_names(new)}."


def _new_among(values: np.ndarray, earlier: np.ndarray) -> list[object]:
    return sorted({*values.tolist()} - {*earlier.tolist()})


def _add(model: BaseModel, reader: RowReader, id_at: int | None) -> list[str]:
    columns = reader.table.read([*reader.positions, *([] if id_at is None else [id_at])])
    (X, y), has_target = reader.read(columns)
    if not len(y):
        raise reader.no_target_error()
    ids = None if id_at is None else read_new_ids(columns[id_at], has_target, model.ids_)
    score = describe_score(model, y, model.predict(X))
    model.partial_fit(with_plain_dates(X), y, ids=ids)
    return [f"On those rows, before they were learned: {score}."]


def _correct(model: BaseModel, reader: RowReader, id_at: int) -> list[str]:
    columns = reader.table.read([*reader.positions, id_at])
    (X, y), has_target = reader.read(columns)
    if len(lacking := np.flatnonzero(_has_content(columns) & ~has_target)):
        problem = "is no target, which a corrected row needs; --remove forgets a row"
        raise columns[reader.target_at].error_at(int(lacking[0]), problem)
    if not len(y):
        raise reader.no_target_error()
    model.update(read_known_ids(columns[id_at], has_target, model.ids_), with_plain_dates(X), y)
    return [f"Corrected {count(len(y), 'row')}.", *reader.notes()]
