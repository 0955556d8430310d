"""Learns from a whole column of categories how its cells are to be read."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.reading.accents import composed, is_ascii
from gputree.cli.reading.column import Column


def learn_spelling(column: Column, fewest_codes: int = 2) -> Column:
    """Find whether a word such as NA is a real code here, and how accents are written.

    The answers go in the column's `spelling`, so that they hold for every later batch and file.
    """
    spelling, distinct = column.spelling, pc.unique(column.text).drop_null()
    is_changed = False
    for word in spelling.code_words:
        # The word itself need not occur, since it may first appear in a later file.
        is_code = pc.match_substring_regex(distinct, f"^[A-Z]{{{len(word)}}}$")
        n_codes = is_code.true_count
        if n_codes >= fewest_codes and 2 * n_codes > len(distinct):
            spelling.codes_seen[column.name], is_changed = word, True
    if not is_ascii(distinct) and (typed := _values_never_composed(column)):
        spelling.forms_seen[column.name], is_changed = typed, True
    return replace(column) if is_changed else column  # a copy has no cached text


def _values_never_composed(column: Column) -> list[str]:
    """The values that the file never writes in the form NFC.

    The model keeps them as written, since that is how Python and SQL will meet them.
    """
    typed = pc.unique(pc.utf8_trim_whitespace(pc.unique(column.as_written()))).drop_null()
    others: pa.Array = typed.filter(pc.invert(pc.is_in(composed(typed), typed)))
    return others.to_pylist()
