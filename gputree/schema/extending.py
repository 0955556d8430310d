"""A schema that follows its rows: new batches add categories and times, and removals drop them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree.schema.columns import (
    MAX_LEVELS,
    CategoryColumn,
    Column,
    NumberColumn,
    RankedColumn,
    encode_column,
    learn_column,
)
from gputree.schema.exact import as_objects
from gputree.schema.merging import merged_column
from gputree.schema.schema import Schema, naming
from gputree.schema.selection import marked_columns
from gputree.schema.sources import open_source
from gputree.schema.values import ColumnError, Values


class Recoding(NamedTuple):
    schema: Schema
    places: dict[int, np.ndarray]  # for each column whose codes have moved: each one's new place

    def apply(self, table: np.ndarray) -> None:
        for at, places in self.places.items():
            codes = np.fmin(table[:, at], len(places)).astype(np.intp)
            table[:, at] = np.append(places, np.nan).take(codes)


def extended(
    schema: Schema,
    X: object,
    owner: str,
    is_blank: Callable[[int], bool],
    categorical_features: object = "from_dtype",
) -> tuple[Recoding, np.ndarray]:
    """A schema that covers X too, and X as its table. A column blank so far may take any type."""
    source, columns = schema.aligned(open_source(X), owner), list(schema.columns)
    coded = [at for at, column in enumerate(columns) if not isinstance(column, NumberColumn)]
    recoded, places = {}, {}
    for at in sorted({*coded, *source.irregular_columns()}):
        with naming(schema.names or source.names, at):
            values, old = source.column(at), columns[at]
            if len(values.present()):
                is_coded = isinstance(old, CategoryColumn)
                if isinstance(old, CategoryColumn) and not len(old.levels):  # None reads as text
                    marked = marked_columns(categorical_features, schema.names, schema.n_features)
                    is_coded = at in marked or old.level_kind != "text"
                if not is_coded and values.declared and isinstance(categorical_features, str):
                    is_coded = is_blank(at)
                own, _ = learn_column(values, is_coded)
                wider = _covering(old, own, values)
                if wider is None and is_blank(at):
                    columns[at], places[at] = own, np.empty(0)
                elif wider is None:
                    encode_column(old, values)  # for its message, if the types differ
                    raise ColumnError(
                        "has values that do not fit its earlier ones: categories outside its "
                        "order, or integers beyond 2**53."
                    )
                elif wider is not old:
                    columns[at], moved = wider, _places(old, wider)
                    if not np.array_equal(moved, np.arange(len(moved))):
                        places[at] = moved
            recoded[at] = encode_column(columns[at], values)
    is_same = all(new is old for new, old in zip(columns, schema.columns, strict=True))
    return Recoding(
        schema if is_same else replace(schema, columns=tuple(columns)), places
    ), source.table(recoded)


def _covering(old: Column, own: Column, values: Values) -> Column | None:
    if old.expects != own.expects:
        return None
    if isinstance(old, CategoryColumn):
        assert isinstance(own, CategoryColumn)
        if (old.encode(own.levels if own.kind == "ordered" else values.present()) >= 0).all():
            return old
        if old.kind == "ordered":
            keeps_order = (
                own.kind == "ordered" and (np.diff(own.encode(old.levels), prepend=-1) > 0).all()
            )
            return own if keeps_order else None
        wider = replace(old, levels=np.union1d(old.levels, own.levels))
        if len(wider.levels) > MAX_LEVELS:
            raise ColumnError(f"has {len(wider.levels):,} categories; the limit is {MAX_LEVELS:,}.")
        return wider
    if isinstance(old, RankedColumn) and isinstance(
        own, NumberColumn
    ):  # integers that are small here
        present = values.present()
        cuts = np.unique(present).astype(old.cuts.dtype)
        if not np.array_equal(as_objects(cuts), as_objects(np.unique(present))):
            return None
        own = old.listing(cuts)
    return merged_column(old, own)


def _places(old: Column, new: Column) -> np.ndarray:
    assert not isinstance(old, NumberColumn)
    return new.encode(old.levels if isinstance(old, CategoryColumn) else old.cuts)


def trimmed(
    schema: Schema, table: np.ndarray, rows: np.ndarray | slice, times_too: bool
) -> Recoding:
    """Without the unordered categories, and perhaps the times, that none of these rows has."""
    columns, places = list(schema.columns), {}
    for at, column in enumerate(columns):
        if isinstance(column, RankedColumn) and times_too:
            values = column.cuts
        elif isinstance(column, CategoryColumn) and column.kind == "category":
            values = column.levels
        else:
            continue
        codes = np.fmin(table[:, at][rows], len(values)).astype(np.intp)
        is_used = np.bincount(codes, minlength=len(values) + 1)[:-1] > 0
        if not is_used.all():
            columns[at] = (
                replace(column, levels=values[is_used])
                if isinstance(column, CategoryColumn)
                else column.listing(values[is_used])
            )
            places[at] = is_used.cumsum() - 1
    return Recoding(replace(schema, columns=tuple(columns)) if places else schema, places)
