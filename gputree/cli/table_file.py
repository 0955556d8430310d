"""Reads the columns of a CSV or Parquet file through DuckDB, as numbers or as text.

Columns go by position (c0, c1, ...) and all else is a bound parameter, so nothing that a user
or a file supplies becomes part of a query.
"""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from gputree.cli.csv_header import find_header, is_gzipped
from gputree.cli.errors import CommandError

_PARQUET_SUFFIXES = (".parquet", ".pq")
_PANDAS_UNNAMED_INDEX = "__index_level_0__"
_CSV_SOURCE = """read_csv(
    $path, auto_detect = false, columns = $columns, delim = $separator, quote = '"', escape = '"',
    header = false, skip = $skip, compression = $compression, hive_partitioning = false,
    store_rejects = true
)"""
_PARQUET_SOURCE = "read_parquet($path, hive_partitioning = false)"


@dataclass(frozen=True)
class Spelling:
    """How a file writes its values."""

    missing_words: Sequence[str]
    decimal_comma: bool


@dataclass(frozen=True)
class Cells:
    """Columns by position."""

    numbers: dict[int, np.ma.MaskedArray]  # NaN where missing, masked where not a number
    texts: dict[int, np.ndarray]  # trimmed, "" where missing


class TableFile:
    """A table on disk. An unnamed column has "" in `names`; wholly empty rows are not rows."""

    def __init__(self, path: Path, spelling: Spelling, threads: int | None = None) -> None:
        if not path.is_file():
            problem = "is not a regular file" if path.exists() else "does not exist"
            raise CommandError(f"{path} {problem}")
        self.path = path
        self.spelling = spelling
        self.lines_above_header = 0
        self._threads = threads
        self._is_csv = path.suffix.lower() not in _PARQUET_SUFFIXES
        # DuckDB would expand wildcards in the name.
        self._parameters: dict[str, Any] = {"path": glob.escape(str(path.absolute()))}
        self._stored_as_number: set[int] = set()
        self.names = self._open_csv() if self._is_csv else self._open_parquet()

    def read(self, numbers: Sequence[int] = (), texts: Sequence[int] = ()) -> Cells:
        """Read the given columns in one pass over the file."""
        selected = [f"{self._number_sql(column)} AS n{column}" for column in numbers]
        selected += [f"{self._text_sql(column)} AS t{column}" for column in texts]
        aliases = [f"c{column}" for column in range(len(self.names))]
        query = (
            f"SELECT {', '.join(selected)} "
            f"FROM {_CSV_SOURCE if self._is_csv else _PARQUET_SOURCE} cells({', '.join(aliases)})"
        )
        if self._is_csv:
            query += f" WHERE coalesce({', '.join(aliases)}) IS NOT NULL"
        missing = ["", *(word.strip().lower() for word in self.spelling.missing_words)]
        with self._connect() as connection:
            # There is nothing to optimise, and trying takes time quadratic in the column count.
            connection.execute("PRAGMA disable_optimizer")
            connection.execute("SET VARIABLE missing = ?", [missing])
            arrays = connection.execute(query, self._parameters).fetchnumpy()
            if self._is_csv:
                self._refuse_malformed_lines(connection)
        cells = Cells(
            {column: np.ma.asarray(arrays[f"n{column}"]) for column in numbers},
            {column: np.asarray(arrays[f"t{column}"]) for column in texts},
        )
        # Codes such as -999 are matched here, to keep a word lookup for every cell out of SQL.
        for code in filter(_is_number, missing):
            for values in cells.numbers.values():
                values.data[values.data == float(code)] = np.nan
        return cells

    def _open_csv(self) -> list[str]:
        header = find_header(self.path)
        self.lines_above_header = header.lines_above
        self._parameters.update(
            columns={f"c{column}": "VARCHAR" for column in range(len(header.names))},
            separator=header.separator,
            skip=header.rows_through_header,
            compression="gzip" if is_gzipped(self.path) else "none",
        )
        return header.names

    def _open_parquet(self) -> list[str]:
        with self._connect() as connection:
            query = f"DESCRIBE SELECT * FROM {_PARQUET_SOURCE}"
            schema = connection.execute(query, self._parameters).fetchall()
        for column, (_, sql_type, *_) in enumerate(schema):
            if sql_type.endswith(("INT", "INTEGER", "FLOAT", "DOUBLE")) or (
                sql_type.startswith("DECIMAL") and sql_type.endswith(")")
            ):
                self._stored_as_number.add(column)
        return ["" if name == _PANDAS_UNNAMED_INDEX else name.strip() for name, *_ in schema]

    def _number_sql(self, column: int) -> str:
        if column in self._stored_as_number:
            return f"coalesce(c{column}::DOUBLE, 'nan'::DOUBLE)"
        text = f"c{column}::VARCHAR"
        if self.spelling.decimal_comma:
            # Swapping both marks makes 1.234 unreadable rather than a thousand times too small.
            text = f"translate({text}, ',.', '.,')"
        when_missing = f"CASE WHEN {self._text_sql(column)} = '' THEN 'nan'::DOUBLE END"
        return f"coalesce(TRY_CAST({text} AS DOUBLE), {when_missing})"

    def _text_sql(self, column: int) -> str:
        text = f"trim(coalesce(c{column}::VARCHAR, ''))"
        is_missing = f"list_contains(getvariable('missing'), lower({text}))"
        return f"CASE WHEN {is_missing} THEN '' ELSE {text} END"

    def _refuse_malformed_lines(self, connection: duckdb.DuckDBPyConnection) -> None:
        rejected = connection.execute(
            r"""SELECT line, error_type, error_message FROM reject_errors
            WHERE NOT regexp_full_match(csv_line, '[\s,;|]*') ORDER BY line LIMIT 1"""
        ).fetchall()
        for line, kind, message in rejected:
            problem = {
                "MISSING COLUMNS": f"fewer cells than the header's {len(self.names)}",
                "TOO MANY COLUMNS": f"more cells than the header's {len(self.names)}",
                "UNQUOTED VALUE": "a quoted cell does not end at its closing quote",
                "INVALID ENCODING": "not UTF-8 text; save the file as CSV in UTF-8",
            }.get(kind, message)
            raise CommandError(f"{self.path}, line {line}: {problem}")

    @contextmanager
    def _connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
        if self._threads is not None:
            config["threads"] = self._threads
        try:
            with duckdb.connect(config=config) as connection:
                connection.execute("SET enable_progress_bar = false")
                yield connection
        except duckdb.Error as error:
            reason = str(error).splitlines()[0]
            if "CSV Parser state machine reached an invalid state" in reason:
                reason = "it mixes Windows and Unix line ends, or has a stray quote; save it again"
            raise CommandError(f"cannot read {self.path}: {reason}") from None


def _is_number(word: str) -> bool:
    return word.removeprefix("-").replace(".", "", 1).isdecimal()
