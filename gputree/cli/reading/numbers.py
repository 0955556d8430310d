"""Reads a column as numbers, or names the first cell that is not one."""

import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.reading.column import Column

LARGEST_EXACT_INTEGER = 2**53
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
# Numbers as people write them: 1,5  1 234  $12.50  7%  (3.20)  12-  3.5 kg
NUMBER_LIKE = re.compile(
    r"""[-+\u2212($€£¥\s]*
    (\d{1,3}([.,'\s]\d{3})+ | \d+ | (?=[.,]\d)) (?P<fraction>[.,]\d*)? (e[-+]?\d+)?
    (\s*[-)%$€£¥] | (?(fraction)\s*|\s+)[^\s\d]{1,4})?""",
    re.IGNORECASE | re.VERBOSE,
)


def stores_numbers(column: Column) -> bool:
    kind = column.cells.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def read_numbers(column: Column, other_fix: str = "") -> pa.ChunkedArray:
    """Floats, or 64-bit integers where floats would round; null where missing."""
    if pa.types.is_decimal(column.cells.type):
        numbers = column.as_written().cast(pa.float64())
    else:
        numbers = column.cells if stores_numbers(column) else _parse(column, other_fix)
    if not pc.all(pc.is_finite(numbers), min_count=0).as_py():
        if (row := pc.index(pc.is_inf(numbers), True).as_py()) >= 0:
            raise column.error_at(row, "is infinite; correct it or leave the cell empty")
        numbers = pc.if_else(pc.is_nan(numbers), None, numbers)
    for mark in column.spelling.missing_marks:
        if re.fullmatch(r"-?\d+\.?\d*", mark):  # a code such as -999, also written -999.0
            is_code = pc.equal(numbers.cast(pa.float64(), safe=False), float(mark))
            numbers = pc.if_else(is_code, None, numbers)
    return numbers


def _parse(column: Column, other_fix: str) -> pa.ChunkedArray:
    if column.spelling.decimal_comma:
        # Replacing the point makes 1.234 an error, rather than a number a thousand times too small.
        text = pc.replace_substring(pc.replace_substring(column.text, ".", "!"), ",", ".")
    else:
        with suppress(pa.ArrowInvalid):  # a clean column needs no tidying
            return _cast(column.as_written())
        text = column.text
    try:
        return _cast(text)
    except pa.ArrowInvalid:
        row = pc.index(pc.match_substring_regex(text, _NUMBER), False).as_py()
        fix = _suggest_fix(column.text[row].as_py(), column.spelling.decimal_comma)
        raise column.error_at(row, f"is not a number; {fix}{other_fix}") from None


def _cast(text: pa.ChunkedArray) -> pa.ChunkedArray:
    # Arrow is slow to give up on a column, so ask it about the first cells first.
    text[:100].cast(pa.float64())
    numbers = text.cast(pa.float64())
    if pc.any(pc.greater_equal(pc.abs(numbers), float(LARGEST_EXACT_INTEGER))).as_py():
        for integers in (pa.int64(), pa.uint64()):
            with suppress(pa.ArrowInvalid):
                return text.cast(integers)
    return numbers


def _suggest_fix(text: str, decimal_comma: bool) -> str:
    if not NUMBER_LIKE.fullmatch(text):
        return "correct it or, if it marks a missing value, list it after --missing"
    if re.fullmatch(r"-?[\d.,\s]+", text):
        if "," in text and not decimal_comma:
            return "pass --decimal-comma for decimal commas, and remove any thousands separators"
        if "." in text and decimal_comma:
            return "pass --no-decimal-comma for decimal points, and remove any thousands separators"
    example = "-1234,5" if decimal_comma else "-1234.5"
    return f"write it like {example}, with no units or thousands separators"
