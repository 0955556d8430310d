"""Columns as CSV text that is safe to open in a spreadsheet."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

_STARTS_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
# A lone sign is a common class label, and computes nothing.
_SIGNED_NUMBER = r"^ *[+-]([\d.,]+([eE][+-]?\d+)?)? *$"
# Spreadsheets in many countries split at semicolons, where a formula could then start.
_NEEDS_QUOTES = r'[",;\t\r\n]'
LONG_ROWS_AT_ONCE = 4096  # Arrow's text ends at 2 GiB, and a deep tree's paths are long


def csv_table(table: pa.Table) -> bytes:
    batches = table.to_batches(LONG_ROWS_AT_ONCE)
    return b"".join([csv_header(table.column_names), *(csv_rows(b.columns) for b in batches)])


def csv_header(names: Sequence[str]) -> bytes:
    return csv_rows([pa.array([name]) for name in names])


def csv_rows(columns: Sequence[pa.Array]) -> bytes:
    lines = pc.binary_join_element_wise(*map(_csv_cells, columns), ",")
    return "".join(f"{line}\n" for line in lines.to_pylist()).encode()


def _csv_cells(values: pa.Array) -> pa.Array:
    cells = values.cast(pa.string()).fill_null("")
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        return cells
    is_formula = pc.and_not(
        pc.match_substring_regex(cells, _STARTS_FORMULA),
        pc.match_substring_regex(cells, _SIGNED_NUMBER),
    )
    cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, _NEEDS_QUOTES), quoted, cells)
