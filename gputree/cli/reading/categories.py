"""Learns from a whole column of categories how its cells are to be read."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.reading.accents import composed, is_ascii
from gputree.cli.reading.column import Column


def learn_spelling(column: Column, fewest_codes: int = 2) -> Column:
    """Notes it in the column's `spelling`, so that it holds for every batch and file."""
    spelling, distinct = column.spelling, pc.unique(column.text).drop_null()
    is_changed = False
    for word in spelling.code_words:
        # Whether the word itself occurs is no matter, as it may first come in a later file.
        is_code = pc.match_substring_regex(distinct, f"^[A-Z]{{{len(word)}}}$")
        n_codes = is_code.true_count
        if n_codes >= fewest_codes and 2 * n_codes > len(distinct):
            spelling.codes_seen[column.name], is_changed = word, True
    if not is_ascii(distinct) and (typed := _typed_otherwise(column)):
        spelling.forms_seen[column.name], is_changed = typed, True
    return replace(column) if is_changed else column  # a copy has no cached text


def _typed_otherwise(column: Column) -> list[str]:
    """The values that are never typed in the composed form. Python and SQL will meet them so."""
    typed = pc.unique(pc.utf8_trim_whitespace(pc.unique(column.as_written()))).drop_null()
    others: pa.Array = typed.filter(pc.invert(pc.is_in(composed(typed), typed)))
    return others.to_pylist()
