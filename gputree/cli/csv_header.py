"""Finds the header and the separator of a delimited text file.

DuckDB's sniffer is not used because it drops data without a word: it takes a row that starts
with #N/A for a comment, and all the rows above an overlong one for a title.
"""

import csv
import gzip
import zlib
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gputree.cli.errors import CommandError

# The comma comes last and so loses ties: it also appears inside numbers and names.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 100


@dataclass(frozen=True)
class CsvHeader:
    names: list[str]
    separator: str
    lines_above: int
    rows_through_header: int


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def find_header(path: Path) -> CsvHeader:
    """The header is the first row that fills more than half of the table's width."""
    try:
        with (gzip.open if is_gzipped(path) else open)(path, "rt", encoding="utf-8-sig") as file:
            lines = list(islice(file, _SAMPLE_LINES))
        separator = max(_SEPARATORS, key=lambda candidate: _usual_width(lines, candidate)[1])
    except UnicodeDecodeError:
        raise CommandError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from None
    except (csv.Error, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise CommandError(f"cannot read {path}: {error}") from None
    if not any(line.strip() for line in lines):
        raise CommandError(f"{path} is empty")

    width, _ = _usual_width(lines, separator)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    lines_above = 0
    for row_number, row in enumerate(reader, start=1):
        names = [cell.strip() for cell in row]
        if sum(map(bool, names)) > max(1, width / 2):
            return CsvHeader(names, separator, lines_above, row_number)
        lines_above = reader.line_num
    raise CommandError(
        f"{path} has no header of two or more names separated by commas, semicolons, tabs or |"
    )


def _usual_width(lines: list[str], separator: str) -> tuple[int, int]:
    """The commonest number of cells in the rows that `separator` splits, and how many have it."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.items(), key=lambda item: item[1], default=(0, 0))
