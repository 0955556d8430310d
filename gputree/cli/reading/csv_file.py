"""Delimited text: finds the header and the separator, then streams the cells as text."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gputree.cli.errors import CommandError

# The comma comes last and so loses ties: it also appears inside numbers and names.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 100
_BLOCK_BYTES = 4 << 20  # also the longest row
_BLANK_LINE = re.compile(r"[\s,;|]*")
_TOTALS = re.compile(r"\s*(grand |sub)?totals?:?\s*", re.IGNORECASE)


class CsvFile:
    def __init__(self, path: Path, source: str, is_gzipped: bool = False) -> None:
        self._path, self._source, self._is_gzipped = path, source, is_gzipped
        csv.field_size_limit(_BLOCK_BYTES)
        with self._open() as file:
            lines = list(islice(file, _SAMPLE_LINES))
        self._separator = max(_SEPARATORS, key=lambda mark: _usual_width(lines, mark)[1])
        self.names, self.lines_above_header, self._lines_to_skip = self._find_header(lines)
        self._has_rows = len(lines) > self._lines_to_skip
        self.ends_with_totals = False  # known once the last batch is read

    def batches(self, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        if not self._has_rows:
            return
        keys = [str(column) for column in range(len(self.names))]
        included = sorted({keys[0], keys[-1], *map(str, columns)})
        quotes_checked = False
        try:
            for batch in self._stream(keys, included):
                if not batch.num_rows:
                    continue
                # Arrow lets an unclosed quote in the last column swallow the rows below it.
                if not quotes_checked and pc.any(pc.match_substring(batch[keys[-1]], "\n")).as_py():
                    self._refuse_malformed_lines()
                    quotes_checked = True
                self.ends_with_totals = bool(_TOTALS.fullmatch(batch[keys[0]][-1].as_py()))
                yield [batch[keys[column]] for column in columns]
        except pa.ArrowInvalid:
            self._refuse_malformed_lines()
            raise

    def _open(self) -> TextIO:
        return (gzip.open if self._is_gzipped else open)(self._path, "rt", encoding="utf-8-sig")

    def _find_header(self, lines: list[str]) -> tuple[list[str], int, int]:
        """The first row that names most of the columns, and the lines above and through it."""
        width, _ = _usual_width(lines, self._separator)
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        lines_above = 0
        for row in reader:
            names = [cell.strip() for cell in row]
            is_index_and_one_name = len(names) == width == 2 and names[1]
            if sum(map(bool, names)) > width / 2 or is_index_and_one_name:
                return names, lines_above, reader.line_num
            lines_above = reader.line_num
        problem = "has no header that names most of its columns"
        raise CommandError(f"{self._source} {problem if ''.join(lines).strip() else 'is empty'}")

    def _stream(self, keys: list[str], included: list[str]) -> Iterator[pa.RecordBatch]:
        return pyarrow.csv.open_csv(
            pa.input_stream(self._path, compression="gzip" if self._is_gzipped else None),
            pyarrow.csv.ReadOptions(
                column_names=keys, skip_rows=self._lines_to_skip, block_size=_BLOCK_BYTES
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                # With one column, an empty line is how a missing value is written.
                ignore_empty_lines=len(keys) > 1,
                invalid_row_handler=lambda row: (
                    "skip" if _BLANK_LINE.fullmatch(row.text) else "error"
                ),
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(included, pa.string()), include_columns=included
            ),
        )

    def _refuse_malformed_lines(self) -> None:
        """A slow second reading, because Arrow does not count lines."""
        width, line = len(self.names), self._lines_to_skip + 1
        with self._open() as file:
            lines = islice(file, self._lines_to_skip, None)
            reader = csv.reader(lines, delimiter=self._separator, strict=True)
            try:
                for row in reader:
                    if len(row) != width and not _BLANK_LINE.fullmatch("".join(row)):
                        amount = "fewer" if len(row) < width else "more"
                        problem = f"{amount} cells than the header's {width}"
                        break
                    line = self._lines_to_skip + reader.line_num + 1
                else:
                    return
            except csv.Error:
                problem = "a quoted cell does not end at its closing quote"
        raise CommandError(f"{self._source}, line {line}: {problem}")


def _usual_width(lines: list[str], separator: str) -> tuple[int, int]:
    """The commonest number of cells in the rows that `separator` splits, and how many have it."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.items(), key=lambda item: item[1], default=(1, 0))
