"""Update a schema as rows come and go: add new categories and times, and drop unused ones."""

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
from gputree.schema.exact import common_type, holds
from gputree.schema.merging import merged_column, with_levels_of
from gputree.schema.schema import Schema, errors_in_column
from gputree.schema.selection import marked_columns
from gputree.schema.sources import TableLike, open_source
from gputree.schema.values import ColumnError, Values


class Recoding(NamedTuple):
    schema: Schema
    places: dict[int, np.ndarray]  # by column whose codes have changed: each old code's new one

    def apply(self, table: np.ndarray) -> None:
        for at, places in self.places.items():
            codes = np.fmin(table[:, at], len(places)).astype(np.intp)
            table[:, at] = np.append(places, np.float64("nan")).take(codes)


def extended(
    schema: Schema,
    X: TableLike,
    owner: str,
    is_blank: Callable[[int], bool],
    categorical_features: object = "from_dtype",
) -> tuple[Recoding, np.ndarray]:
    """Widen the schema to cover X, and encode X with it.

    A column that has had no value so far, as `is_blank` tells, may take any type.
    """
    source, columns = schema.aligned(open_source(X), owner), list(schema.columns)
    coded = [at for at, column in enumerate(columns) if column.kind != "number"]
    recoded, places = {}, {}
    for at in sorted({*coded, *source.irregular_columns()}):
        with errors_in_column(schema.names or source.names, at):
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
                may_differ = isinstance(old, NumberColumn) and own.kind != old.kind
                if (wider is None or may_differ) and is_blank(at):
                    columns[at], places[at] = own, np.empty(0)
                elif wider is None:
                    encode_column(old, values)  # for its message, if the types differ
                    raise ColumnError(_why_unfit(old))
                elif isinstance(wider, NumberColumn):
                    columns[at] = wider
                elif wider is not old:
                    columns[at], moved = wider, _places(old, wider)
                    if not np.array_equal(moved, np.arange(len(moved))):
                        places[at] = moved
            recoded[at] = encode_column(columns[at], values)
    is_same = all(new is old for new, old in zip(columns, schema.columns, strict=True))
    return Recoding(
        schema if is_same else replace(schema, columns=tuple(columns)), places
    ), source.table(recoded)


def _why_unfit(old: Column) -> str:
    if old.kind == "ordered":
        return "has categories outside its order; pass an ordered column that places them."
    if isinstance(old, NumberColumn):
        return (
            "has integers beyond 2**53, but earlier values made it a column of floats; "
            "convert it to float, or fit anew."
        )
    return (
        "has values that no one type holds exactly beside its earlier ones, such as fractions "
        "beside integers beyond 2**53, or nanoseconds beside far-off dates."
    )


def _covering(old: Column, own: Column, values: Values) -> Column | None:
    """A column that takes the values of both, or None if their types do not allow one."""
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
        wider = with_levels_of(old, own)
        if wider is not None and len(wider.levels) > MAX_LEVELS:
            raise ColumnError(f"has {len(wider.levels):,} categories; the limit is {MAX_LEVELS:,}.")
        return wider
    if isinstance(old, NumberColumn) and isinstance(own, NumberColumn):
        is_covered = old.kind == "number" or holds(np.dtype(bool), values.present())
        return old if is_covered else own
    if isinstance(old, RankedColumn) and isinstance(own, NumberColumn):  # only small integers here
        present = np.unique(values.present())
        fitting = [each for each in (old.cuts.dtype, np.dtype(np.int64)) if holds(each, present)]
        if not fitting:
            return None
        own = old.with_training_values(present.astype(fitting[0]))
    if isinstance(old, RankedColumn) and isinstance(own, RankedColumn):
        dtype = common_type(old.cuts, own.cuts)
        if dtype is None:
            return None
        old, own = (
            each if each.cuts.dtype == dtype else each.with_training_values(each.cuts.astype(dtype))
            for each in (old, own)
        )
    return merged_column(old, own)


def _places(old: Column, new: Column) -> np.ndarray:
    assert not isinstance(old, NumberColumn)
    return new.encode(old.levels if isinstance(old, CategoryColumn) else old.cuts)


def accepting_anything(schema: Schema, is_blank: Callable[[int], bool]) -> Schema:
    """For predicting: a column that is blank so far has no type yet, and reads as missing."""
    untyped = CategoryColumn("category", np.empty(0, object))
    columns = (untyped if is_blank(at) else own for at, own in enumerate(schema.columns))
    return replace(schema, columns=tuple(columns))


def trimmed(
    schema: Schema, table: np.ndarray, rows: np.ndarray | slice, times_too: bool
) -> Recoding:
    """Drop the unordered categories that none of these rows has, and with `times_too` the times.

    Times here include all the values of ranked columns.
    """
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
                else column.with_training_values(values[is_used])
            )
            places[at] = is_used.cumsum() - 1
    return Recoding(replace(schema, columns=tuple(columns)) if places else schema, places)
