"""Reads a table's columns by name, with the types that a model was trained on."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree import schema
from gputree.cli.errors import CommandError
from gputree.cli.reading.accents import spelled_as
from gputree.cli.reading.column import Column
from gputree.cli.reading.kinds import Kind, read_as
from gputree.cli.reading.table_file import TableFile
from gputree.cli.saved_model import feature_columns
from gputree.cli.wording import quote_cell
from gputree.estimators.base import BaseModel
from gputree.export.wording import count
from gputree.schema import CategoryColumn
from gputree.schema.unseen import MOST_COMPARED

Reader = Callable[[Column], pa.ChunkedArray]

_KINDS: dict[str, Kind] = {
    "number": "number",
    "integer": "number",
    "boolean": "boolean",
    "date": "date",
    "datetime": "date",
    "duration": "duration",
}


class LevelReader:
    """Reads a column as the values that a model knows, and counts those that it does not."""

    def __init__(self, levels: np.ndarray, zone: str | None = None) -> None:
        self._levels, self._zone = pa.array(levels), zone
        self._kind = _kind_of(self._levels)
        self._known = CategoryColumn("category", levels)
        self._n_unseen, self._example, self._has_lookalike = 0, "", False

    def __call__(self, column: Column) -> pa.ChunkedArray:
        values = read_as(self._kind, column)
        levels = self._levels.cast(values.type, safe=False)
        if self._kind == "category":
            # A model from Python may know " a" or "NA" as categories in their own right.
            written = column.as_written()
            values = pc.if_else(pc.is_in(written, levels), written, spelled_as(values, levels))
        unseen = values.filter(pc.invert(pc.is_in(values, levels))).drop_null()
        if len(unseen) and not self._has_lookalike:
            self._choose_example(unseen, column.name)
        self._n_unseen += len(unseen)
        return _in_zone(values, self._zone)

    def _choose_example(self, unseen: pa.ChunkedArray, name: str) -> None:
        """Name the first unseen value, or better, one that looks like a misspelt known value."""
        texts = pc.unique(unseen)[:MOST_COMPARED].to_pylist() if self._kind == "category" else ()
        if pair := self._known.lookalike(texts):
            self._has_lookalike = True
            self._example = (
                f"{quote_cell(pair[0])} in {name!r}, which looks like {quote_cell(pair[1])}; "
                "write it as in training"
            )
        elif not self._n_unseen:
            self._example = f"{quote_cell(unseen[0].as_py())} in {name!r}"

    def warn_of_unseen(self) -> None:
        if self._n_unseen:
            rows = count(self._n_unseen, "row has", "rows have")
            message = f"{rows} a value not seen in training, such as {self._example}"
            warnings.warn(message, stacklevel=1)


class FeatureReader:
    """Finds a model's columns in a table, and turns batches of them into what `predict` takes."""

    def __init__(self, model: BaseModel, table: TableFile) -> None:
        self._table, self._columns = table, feature_columns(model)
        try:
            self._positions = {name: table.header.find(name) for name in self._columns}
        except CommandError:
            if model.schema_.names or model.schema_.labels:
                raise
            raise CommandError(
                f"the model was fitted without column names, so the columns of {table.source} "
                f"must be named feature_0 to feature_{len(self._columns) - 1}"
            ) from None
        if not model.schema_.names:
            warnings.filterwarnings("ignore", "X has feature names")
        self.readers = {name: _reader(name, known) for name, known in self._columns.items()}

    def batches(self, others: Sequence[int]) -> Iterator[tuple[pa.Table, list[Column]]]:
        """The model's input for each batch of rows, and those rows of the `others`."""
        n_empty = 0
        for batch in self._table.batches([*self._positions.values(), *others]):
            values = {name: self.readers[name](batch[at]) for name, at in self._positions.items()}
            if all(column.null_count for column in values.values()):
                n_empty += pc.sum(reduce(pc.and_, map(pc.is_null, values.values()))).as_py()
            yield pa.table(values), [batch[at] for at in others]
        if n_empty:
            rows = count(n_empty, "row has", "rows have")
            warnings.warn(f"{rows} no value in any of the model's columns", stacklevel=1)
        for name, reader in self.readers.items():
            is_withheld = getattr(self._columns[name], "is_withheld", False)
            if isinstance(reader, LevelReader) and not is_withheld:
                reader.warn_of_unseen()


def kind_in_files(known: schema.Column) -> Kind:
    """What the cells of a model's column are read as."""
    if isinstance(known, CategoryColumn):
        return _kind_of(pa.array(known.levels))
    return _KINDS[known.kind]


def _reader(name: str, known: schema.Column) -> Reader:
    if getattr(known, "level_kind", known.kind) == "time":
        raise CommandError(
            f"the model's column {name!r} holds times of day; use it from Python (gputree.load)"
        )
    zone = getattr(known, "zone", None)
    if isinstance(known, CategoryColumn):
        return LevelReader(known.levels, zone)
    return lambda column: _in_zone(read_as(_KINDS[known.kind], column), zone)


def _in_zone(values: pa.ChunkedArray, zone: str | None) -> pa.ChunkedArray:
    return values.cast(pa.timestamp(values.type.unit, "UTC")) if zone else values


def _kind_of(levels: pa.Array) -> Kind:
    if pa.types.is_boolean(levels.type):
        return "boolean"
    if pa.types.is_temporal(levels.type):
        return "duration" if pa.types.is_duration(levels.type) else "date"
    is_number = pa.types.is_integer(levels.type) or pa.types.is_floating(levels.type)
    return "number" if is_number else "category"
