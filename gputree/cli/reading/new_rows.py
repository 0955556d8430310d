"""Reads rows to learn from, once the kinds of their columns are settled."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gputree.cli.errors import CommandError
from gputree.cli.reading.column import Column
from gputree.cli.reading.dataset import (
    chosen_kinds,
    dropped_note,
    gaps_note,
    no_values,
    read_feature,
)
from gputree.cli.reading.dates import as_dates_if_all_midnight
from gputree.cli.reading.kinds import Kind, first_zero_padded_row, read_as
from gputree.cli.reading.missing_report import MissingReport
from gputree.cli.reading.model_input import FeatureReader, LevelReader, Reader, kind_in_files
from gputree.cli.reading.numbers import read_numbers, stores_numbers
from gputree.cli.reading.sampling import sample_columns
from gputree.cli.reading.table_file import TableFile
from gputree.cli.reading.target import is_whole
from gputree.cli.saved_model import feature_columns, is_blank, notes_of
from gputree.estimators.base import BaseModel

_RETRAIN = " (if the column holds categories, train with it after --as-category)"


class LabelledRows(NamedTuple):
    X: pa.Table
    y: np.ndarray


class RowReader:
    """Reads features and target, and counts what it drops or finds missing.

    `classes` has some known labels, whose type says how to read the target. It is None for
    regression.
    """

    def __init__(
        self,
        table: TableFile,
        readers: Mapping[str, Reader],
        target: str,
        classes: np.ndarray | None,
    ) -> None:
        self.table, self._readers, self._classes = table, readers, classes
        self._features = {name: table.header.find(name) for name in readers}
        self.target_at = table.header.find(target)
        if self.target_at in self._features.values():
            raise CommandError(f"{target!r} is one of the model's features, not its target")
        self.positions = [*self._features.values(), self.target_at]
        self._n_dropped, self._n_missing = 0, Counter[str]()
        self._missing_report = MissingReport()

    def batches(self) -> Iterator[LabelledRows]:
        return (self.read(batch)[0] for batch in self.table.batches(self.positions))

    def read(self, columns: dict[int, Column]) -> tuple[LabelledRows, np.ndarray]:
        """The rows that have a target, and a mask of them among all the rows."""
        y = self._read_target(columns[self.target_at])
        X = pa.table(
            {name: self._readers[name](columns[at]) for name, at in self._features.items()}
        )
        for at, values in zip(self.positions, [*X.columns, y], strict=True):
            self._missing_report.add(columns[at], values)
        self._n_dropped += y.null_count
        has_target = y.is_valid().to_numpy()
        rows = LabelledRows(X.filter(has_target) if y.null_count else X, y.drop_null().to_numpy())
        self._n_missing.update({name: rows.X[name].null_count for name in self._features})
        return rows, has_target

    def notes(self) -> list[str]:
        """The report's lines on the rows read so far."""
        return [
            *dropped_note(self._n_dropped),
            *gaps_note(self._n_missing),
            *self._missing_report.notes(),
        ]

    def no_target_error(self) -> CommandError:
        name = self.table.names[self.target_at]
        return CommandError(f"{self.table.source} has no row with a value of {name!r}")

    def _read_target(self, column: Column) -> pa.ChunkedArray:
        if self._classes is None:
            return read_numbers(column).cast(pa.float64(), safe=False)
        if self._classes.dtype.kind not in "iu":
            return LevelReader(self._classes)(column)
        labels = read_as("number", column, _RETRAIN)
        if not is_whole(values := labels.fill_null(0).to_numpy()):
            row = next(at for at in range(len(values)) if not is_whole(values[at : at + 1]))
            problem = "is not a whole number, as the classes are (for amounts, train with --task "
            raise column.error_at(row, f"{problem}regression)")
        return labels.cast(pa.int64())


def reader_for(kind: Kind | None, is_chosen: bool) -> Reader:
    """A `kind` of None is for a column that has no values at all."""
    if kind is None:
        return lambda column: no_values(len(column.cells))
    return partial(read_as, kind) if is_chosen else partial(_read_inferred, kind)


def _read_inferred(kind: Kind, column: Column) -> pa.ChunkedArray:
    """Refuses cells that would have made `train` infer another kind."""
    values = read_as(kind, column, _RETRAIN)
    if kind != "number" or stores_numbers(column) or not is_whole(values.drop_null().to_numpy()):
        return values
    if (row := first_zero_padded_row(column.text)) is not None:
        problem = "looks like a code, not a number; pass --as-number to read it as one"
        raise column.error_at(row, problem + _RETRAIN)
    return values


def with_plain_dates(X: pa.Table) -> pa.Table:
    """Turn timestamps that are all midnight into dates, as `train` does."""
    for at, own in enumerate(X.schema):
        if pa.types.is_timestamp(own.type) and not own.type.tz:
            X = X.set_column(at, own.name, as_dates_if_all_midnight(X[at]))
    return X


def model_readers(model: BaseModel, table: TableFile, options: Namespace) -> dict[str, Reader]:
    """A reader for each column, by its kind in the model.

    A column that has had no values yet takes its kind from this table.
    """
    readers, columns = FeatureReader(model, table).readers, feature_columns(model)
    positions = {name: table.header.find(name) for name in columns}
    given = chosen_kinds(table, options)
    chosen = notes_of(model).get("kinds", {}) | {
        name: given[table.names[at]] for name, at in positions.items() if table.names[at] in given
    }
    open_ended = [name for name in columns if is_blank(columns[name]) and name not in chosen]
    kinds: dict[str, Kind | None] = {}
    for name, known in columns.items():
        kinds[name] = kind = chosen.get(name) if is_blank(known) else kind_in_files(known)
        if chosen.get(name, kind) != kind:
            raise CommandError(f"the model has {name!r} as a {kind}; train it again to change that")
    kinds |= _survey(table, {name: positions[name] for name in open_ended}, None)
    spelling = table.spelling
    if not spelling.date_order:  # the first batch alone may not show it
        dates = [name for name in columns if kinds[name] == "date" and name not in open_ended]
        unsure = [name for name in dates if name not in spelling.date_orders_seen]
        with suppress(CommandError):  # the full read will report the first bad cell
            _survey(table, {name: positions[name] for name in unsure}, "date")
    for name, known in columns.items():
        if is_blank(known) or known.kind in ("number", "integer", "boolean"):
            readers[name] = reader_for(kinds[name], name in chosen)
    if chosen:
        model.notes_ = notes_of(model) | {"kinds": chosen}
    return readers


def _survey(
    table: TableFile, positions: dict[str, int], kind: Kind | None
) -> dict[str, Kind | None]:
    samples = sample_columns(table, list(positions.values())) if positions else {}
    chosen = dict.fromkeys(table.names, kind) if kind else {}
    return {
        name: read_feature(samples[at], chosen)[0] if len(samples[at].cells) else None
        for name, at in positions.items()
    }
