"""Opens a table in any supported format and hands out its columns, whole or in batches."""

import csv
import shutil
import sys
import threading
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
from tqdm import tqdm

from gputree.cli.arguments import STANDARD_STREAM
from gputree.cli.errors import CommandError
from gputree.cli.reading.column import Column, Spelling
from gputree.cli.reading.column_names import ColumnNames
from gputree.cli.reading.csv_file import CsvFile
from gputree.cli.reading.parquet_file import ParquetFile
from gputree.cli.reading.workbook import export_sheet
from gputree.cli.scratch import scratch_folder
from gputree.export.wording import count

_PARQUET_START, _ZIP_START, _GZIP_START = b"PAR1", b"PK\x03\x04", b"\x1f\x8b"

# tqdm's own lock is a system semaphore, which Python reports as leaked if a signal ends us.
tqdm.set_lock(threading.RLock())


class TableFile:
    """An unnamed column has "" in `names`."""

    def __init__(
        self, file: CsvFile | ParquetFile, source: str, spelling: Spelling, notes: list[str]
    ) -> None:
        self._file, self.source, self.spelling, self.notes = file, source, spelling, notes
        self.names = file.names
        self.header = ColumnNames(file.names, source)
        if file.lines_above_header:
            notes.append(f"Skipped {count(file.lines_above_header, 'line')} above the header.")

    def batches(self, columns: Sequence[int]) -> Iterator[dict[int, Column]]:
        columns = list(dict.fromkeys(columns))
        rows_above = 0
        with (
            _naming_the_file(self.source),
            tqdm(desc="Reading", unit=" rows", delay=0.5, leave=False, disable=None) as bar,
        ):
            for arrays in self._file.batches(columns):
                yield {
                    at: self._column(at, [array], rows_above)
                    for at, array in zip(columns, arrays, strict=True)
                }
                rows_above += len(arrays[0])
                bar.update(len(arrays[0]))
        if self._file.ends_with_totals:
            message = f"the last row of {self.source} looks like totals, but was read as data"
            warnings.warn(message, stacklevel=1)

    def read(self, columns: Sequence[int]) -> dict[int, Column]:
        batches = list(self.batches(columns))
        if not batches:
            raise CommandError(f"{self.source} has a header but no rows")
        return {
            at: self._column(at, [batch[at].cells.chunk(0) for batch in batches], 0)
            for at in columns
        }

    def _column(self, at: int, arrays: list[pa.Array], rows_above: int) -> Column:
        cells = pa.chunked_array(arrays)
        return Column(self.names[at], cells, self.spelling, self.source, rows_above)


@contextmanager
def open_table(path: Path, spelling: Spelling, sheet: str | None = None) -> Iterator[TableFile]:
    """The first bytes tell the format, so a pipe or an oddly named file works too."""
    source = "standard input" if path == STANDARD_STREAM else str(path)
    if path != STANDARD_STREAM and (path.is_dir() or not path.exists()):
        raise CommandError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}")
    notes = []
    with ExitStack() as cleanup:
        with _naming_the_file(source):
            if path == STANDARD_STREAM or not path.is_file():
                path = _copy_stream(path, cleanup.enter_context(scratch_folder()) / "table")
            with path.open("rb") as raw:
                start = raw.read(4)
            if start == _ZIP_START:
                text = cleanup.enter_context(scratch_folder()) / "sheet"
                sheets = export_sheet(path, source, sheet, spelling.decimal_comma, text)
                if sheet is None and len(sheets) > 1:
                    notes.append(f"Read the first sheet, {sheets[0]!r}; --sheet picks another.")
                    source += f" (its first sheet, {sheets[0]!r})"
                path = text
            elif sheet is not None:
                raise CommandError(f"--sheet is for workbooks, and {source} is not one")
            file = (
                ParquetFile(path)
                if start == _PARQUET_START
                else CsvFile(path, source, start.startswith(_GZIP_START))
            )
        yield TableFile(file, source, spelling, notes)


def _copy_stream(path: Path, copy: Path) -> Path:
    """The readers go over a file more than once, which a pipe does not allow."""
    with (
        sys.stdin.buffer if path == STANDARD_STREAM else path.open("rb") as stream,
        copy.open("wb") as file,
    ):
        shutil.copyfileobj(stream, file)
    return copy


@contextmanager
def _naming_the_file(source: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise CommandError(f"{source} is not UTF-8 text; save it as CSV in UTF-8") from None
    except (OSError, EOFError, csv.Error, zlib.error, pa.ArrowInvalid) as error:
        reason = getattr(error, "strerror", None) or error
        raise CommandError(f"cannot read {source}: {reason}") from None
