"""Delimited text: finds the header and the separator, then streams the cells as text."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gputree.cli.errors import CommandError

# The comma is last, so that it loses ties, because it also appears inside numbers and names.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 100
_BLOCK_BYTES = 4 << 20
_CHECKED_BATCH_CELLS = 1 << 18
_MAX_CELL_LENGTH = 1 << 24
_TOTALS = re.compile(r"\s*(grand |sub)?totals?:?\s*", re.IGNORECASE)


class CsvFile:
    def __init__(self, path: Path, source: str, is_gzipped: bool = False) -> None:
        self._path, self._source, self._is_gzipped = path, source, is_gzipped
        csv.field_size_limit(_MAX_CELL_LENGTH)
        with self._open() as file:
            lines = list(islice(file, _SAMPLE_LINES))
        self._separator = max(_SEPARATORS, key=lambda mark: _usual_width(lines, mark)[1])
        self.names, self.lines_above_header, self._lines_to_skip = self._find_header(lines)
        self.ends_with_totals = False  # known once the last batch is read

    def batches(self, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        for batch in self._batches(sorted({0, *columns, len(self.names) - 1})):
            self.ends_with_totals = bool(_TOTALS.fullmatch(batch[0][-1].as_py()))
            yield [batch[column] for column in columns]

    def _open(self) -> TextIO:
        opener = gzip.open if self._is_gzipped else open
        return opener(self._path, "rt", encoding="utf-8-sig", newline="")

    def _find_header(self, lines: list[str]) -> tuple[list[str], int, int]:
        """Find the first row that names most of the columns.

        Returns its names, the number of lines above it, and the number of lines up to its end.
        """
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

    def _batches(self, columns: list[int]) -> Iterator[dict[int, pa.Array]]:
        """Arrow is fast, but cannot name a bad line. Python's reader takes over where in doubt."""
        rows_done = 0
        with suppress(pa.ArrowInvalid):
            for batch in filter(len, self._arrow_batches(columns)):
                # To Arrow, an unclosed quote in the last column just starts a long cell.
                if pc.any(pc.match_substring(batch.columns[-1], "\n")).as_py():
                    break
                yield dict(zip(columns, batch.columns, strict=True))
                rows_done += len(batch)
            else:
                return
        remaining = islice(self._checked_rows(), rows_done, None)
        while rows := list(islice(remaining, 1 + _CHECKED_BATCH_CELLS // len(self.names))):
            yield {at: pa.array([row[at] for row in rows], pa.string()) for at in columns}

    def _arrow_batches(self, columns: list[int]) -> Iterator[pa.RecordBatch]:
        # Give Arrow no Python callback: its threads may outlive the interpreter, and then abort.
        keys = [str(column) for column in range(len(self.names))]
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
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                include_columns=[keys[column] for column in columns],
            ),
        )

    def _checked_rows(self) -> Iterator[list[str]]:
        width, line = len(self.names), self._lines_to_skip + 1
        with self._open() as file:
            lines = islice(file, self._lines_to_skip, None)
            reader = csv.reader(lines, delimiter=self._separator, strict=True)
            try:
                for row in reader:
                    if len(row) == width or (width == 1 and not row):
                        yield row or [""]
                    elif "".join(row).strip():
                        amount = "fewer" if len(row) < width else "more"
                        raise self._error(line, f"{amount} cells than the header's {width}")
                    line = self._lines_to_skip + reader.line_num + 1
            except csv.Error:
                raise self._error(line, "a quoted cell does not end at its closing quote") from None

    def _error(self, line: int, problem: str) -> CommandError:
        return CommandError(f"{self._source}, line {line}: {problem}")


def _usual_width(lines: list[str], separator: str) -> tuple[int, int]:
    """The commonest number of cells in the rows that `separator` splits, and how many have it."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.items(), key=lambda item: item[1], default=(1, 0))
