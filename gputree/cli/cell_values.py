"""Tells a column of text from a column of badly written numbers, and says what is wrong."""

import re

import numpy as np

from gputree.cli.errors import CommandError
from gputree.cli.table_file import TableFile

# Numbers as people write them: 1,5  1 234  $12.50  7%
_NUMBER_LIKE = re.compile(r"[-+\u2212$€£\s]*[.,]?\d[\d.,'\s]*(e[-+]?\d+)?\s*[%$€£]?", re.IGNORECASE)
_SAMPLE_SIZE = 1000
_MAX_QUOTED_LENGTH = 40


def looks_numeric(texts: np.ndarray) -> bool:
    """Whether most of the cells that are not missing were meant as numbers."""
    present = texts[texts != ""]
    sample = present[:: max(1, len(present) // _SAMPLE_SIZE)]
    return 2 * sum(bool(_NUMBER_LIKE.fullmatch(text)) for text in sample) > len(sample)


def describe_unreadable(
    table: TableFile, column: int, numbers: np.ma.MaskedArray, texts: np.ndarray
) -> str:
    """Name the column's first cell that is not a number, and the fix."""
    row = int(np.argmax(np.ma.getmaskarray(numbers)))
    text = texts[row]
    if not _NUMBER_LIKE.fullmatch(text):
        fix = "correct it or, if it marks a missing value, list it after --missing"
    elif "," in text and not table.spelling.decimal_comma:
        fix = "pass --decimal-comma for decimal commas, and remove any thousands separators"
    else:
        mark = "comma" if table.spelling.decimal_comma else "point"
        fix = f"write it with a decimal {mark} and no units or thousands separators"
    return f"{_place(table, column, row)}: {text[:_MAX_QUOTED_LENGTH]!r} is not a number; {fix}"


def refuse_infinity(table: TableFile, column: int, values: np.ndarray) -> None:
    infinite = np.isinf(values)
    if infinite.any():
        place = _place(table, column, int(np.argmax(infinite)))
        raise CommandError(f"{place}: the value is infinite; correct it or leave the cell empty")


def _place(table: TableFile, column: int, row: int) -> str:
    return f"{table.path}, data row {row + 1}, column {table.names[column]!r}"
