"""The user's table in, a two-dimensional table of numbers out. docs/tables.md has the rules."""

from gputree.schema.columns import CategoryColumn, Column, NumberColumn, RankedColumn
from gputree.schema.schema import EncodedTable, Schema
from gputree.schema.sources import TableLike, is_on_device
from gputree.schema.values import ColumnError

__all__ = [
    "CategoryColumn",
    "Column",
    "ColumnError",
    "EncodedTable",
    "NumberColumn",
    "RankedColumn",
    "Schema",
    "TableLike",
    "is_on_device",
]
