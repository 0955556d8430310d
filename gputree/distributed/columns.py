"""One schema from the partitions' own, as if it had been learned from the whole table."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree.distributed.rows import EncodedPartition
from gputree.schema import CategoryColumn, Column, ColumnError, NumberColumn, RankedColumn, Schema
from gputree.schema.columns import MAX_LEVELS
from gputree.schema.exact import holds
from gputree.schema.merging import merged_column
from gputree.schema.schema import errors_in_column

SAMPLED_CUTS = 64


class SchemaOutline(NamedTuple):
    """A schema whose ranked columns list only a sample of their values."""

    schema: Schema
    is_blank: list[bool]  # a column with no value at all says nothing of its type

    @classmethod
    def of(cls, partition: EncodedPartition) -> "SchemaOutline":
        columns = [
            column.with_training_values(column.cuts[:: len(column.cuts) // SAMPLED_CUTS + 1].copy())
            if isinstance(column, RankedColumn)
            else column
            for column in partition.schema.columns
        ]
        is_blank = [
            bool(np.isnan(own[0]) and np.isnan(own).all()) for own in partition.rows.table.T
        ]
        return cls(replace(partition.schema, columns=tuple(columns)), is_blank)

    def joined(self, other: "SchemaOutline") -> "SchemaOutline":
        first, second = self.schema, other.schema
        if (first.names, first.n_features) != (second.names, second.n_features):
            raise ValueError("Every partition of X must have the same columns, in the same order.")
        columns = list(first.columns)
        for at, column in enumerate(second.columns):
            if not other.is_blank[at]:
                with errors_in_column(first.names, at):
                    columns[at] = (
                        column if self.is_blank[at] else _column_for_both(columns[at], column)
                    )
        is_blank = [all(pair) for pair in zip(self.is_blank, other.is_blank, strict=True)]
        return SchemaOutline(replace(first, columns=tuple(columns)), is_blank)


def _column_for_both(first: Column, second: Column) -> Column:
    if first.expects != second.expects:
        raise ColumnError(
            f"holds {first.expects} in one partition and {second.expects} in another; "
            "give it one type."
        )
    if isinstance(first, NumberColumn) and isinstance(second, NumberColumn):
        return first if first == second else NumberColumn()
    if {type(first), type(second)} == {NumberColumn, RankedColumn}:  # integers, small in one
        return first if isinstance(first, RankedColumn) else second
    column = merged_column(first, second)
    if column is None:
        raise ColumnError(
            "has different types in different partitions; give it one, and if that is an ordered "
            "category, the same categories everywhere."
        )
    if isinstance(column, CategoryColumn) and len(column.levels) > MAX_LEVELS:
        raise ColumnError(f"has {len(column.levels):,} categories; the limit is {MAX_LEVELS:,}.")
    return column


def distinct_values(
    partition: EncodedPartition, at: int, dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray]:
    """A ranked column's distinct values here, and each row's index into them (NaN if missing)."""
    column, codes = partition.schema.columns[at], partition.rows.table[:, at]
    if isinstance(column, RankedColumn):
        if not holds(dtype, column.cuts):
            with errors_in_column(partition.schema.names, at):
                raise ColumnError(
                    "has values that no one type of its partitions holds; give it one."
                )
        return column.cuts.astype(dtype), codes
    is_known = codes == codes
    numbers, places = np.unique(codes[is_known], return_inverse=True)
    values = numbers.astype(dtype) if len(numbers) else np.empty(0, dtype)
    if len(numbers) and (values != numbers).any():
        with errors_in_column(partition.schema.names, at):
            raise ColumnError("mixes integers beyond 2**53 with other numbers; give it one type.")
    codes = np.full(len(codes), np.nan)
    codes[is_known] = places
    return values, codes
