"""The kinds of column: which one a column is, and its values when read as that kind."""

import re
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.errors import CommandError
from gputree.cli.reading.column import Column
from gputree.cli.reading.dates import DATE_LIKE, read_dates
from gputree.cli.reading.numbers import NUMBER_LIKE, read_numbers, stores_numbers

Kind = Literal["number", "category", "boolean", "date", "duration"]

_SAMPLE_SIZE = 500
_BOOLEAN = re.compile("true|false", re.IGNORECASE)
_FRACTION = r"^-?\d*[.,]\d+(e[-+]?\d+)?$"
_FEWEST_IDENTIFIERS = 10
# id, customer_id, PassengerId, and what R and pandas call a saved row index; but not "paid".
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?id|row[ _]?names?|unnamed: \d+)|.*[a-z]I[dD]")


def infer_kind(column: Column) -> Kind:
    """The kind that most cells look like. Reading the column then reports any that do not fit."""
    if stores_numbers(column):
        return "number"
    if pa.types.is_duration(column.cells.type):
        return "duration"
    if pa.types.is_dictionary(column.cells.type):
        return "category"
    # The first cells settle most numeric columns, which saves tidying the rest.
    first_cells = replace(column, cells=column.cells[:_SAMPLE_SIZE]).text
    if (pc.mean(pc.match_substring_regex(first_cells, _FRACTION)).as_py() or 0) > 0.5:
        return "number"

    present = column.text.drop_null()
    if first_zero_padded_row(present) is not None:
        return "category"
    distinct = pc.unique(present)
    if len(distinct) and all(map(_BOOLEAN.fullmatch, _sample(distinct))):
        return "boolean"
    # Sample the distinct values too, or one word that fills most rows would outvote the numbers.
    samples = _sample(present), _sample(distinct)
    if any(_mostly(DATE_LIKE, sample) for sample in samples):
        return "date"
    if any(_mostly(NUMBER_LIKE, sample) for sample in samples):
        return "number"
    return "category"


def read_as(kind: Kind, column: Column, other_fix: str = "") -> pa.ChunkedArray:
    """Null where missing. `other_fix` ends the message about a cell that does not fit."""
    if kind == "number":
        return read_numbers(column, other_fix)
    if kind == "date":
        return read_dates(column, other_fix)
    if kind == "boolean":
        return _read_booleans(column, other_fix)
    if kind == "category":
        return column.text
    if not pa.types.is_duration(column.cells.type):
        raise CommandError(
            f"{column.source}: column {column.name!r} must hold durations, as only Parquet can"
        )
    return column.cells


def looks_like_identifiers(text: pa.ChunkedArray) -> bool:
    """Whether so few values repeat that a tree could only learn the rows by heart."""
    n_distinct = pc.count_distinct(text).as_py()
    return n_distinct >= _FEWEST_IDENTIFIERS and 2 * n_distinct > len(text) - text.null_count


def looks_like_row_numbers(name: str, numbers: pa.ChunkedArray) -> bool:
    """Whether these are distinct whole numbers under a name such as "id".

    The name is needed because amounts and years may all differ too.
    """
    if len(numbers) < _FEWEST_IDENTIFIERS or not _IDENTIFIER_NAME.fullmatch(name):
        return False
    are_whole = not np.any(numbers.to_numpy() % 1)
    return are_whole and pc.count_distinct(numbers).as_py() == len(numbers)


def _read_booleans(column: Column, other_fix: str) -> pa.ChunkedArray:
    try:
        return column.text.cast(pa.bool_())
    except pa.ArrowInvalid:
        is_boolean = pc.match_substring_regex(column.text, "(?i)^(true|false|1|0)$")
        row = pc.index(is_boolean, False).as_py()
        raise column.error_at(row, f"is neither true nor false{other_fix}") from None


def first_zero_padded_row(text: pa.ChunkedArray) -> int | None:
    """The first row with a code such as 007. Nobody writes an amount so, so it is a category."""
    is_padded = pc.and_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 1))
    row = pc.index(pc.and_(is_padded, pc.ascii_is_decimal(text)), True).as_py()
    if row < 0 or pc.any(pc.match_substring_regex(text, r"^-\d|^\d*[.,]\d+$")).as_py():
        return None
    return row


def _sample(text: pa.ChunkedArray | pa.Array) -> list[str]:
    # Random, because a fixed step could fall in with a pattern in the rows.
    size = min(len(text), _SAMPLE_SIZE)
    return text.take(np.random.default_rng(0).choice(len(text), size, replace=False)).to_pylist()


def _mostly(pattern: re.Pattern[str], sample: list[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(text)) for text in sample) > len(sample)
