"""Running an expression over an Arrow table in each database."""

import os
import sqlite3
from contextlib import closing, contextmanager

import duckdb
import pyarrow as pa
import pytest

POSTGRES_VARIABLE = "GPUTREE_TEST_POSTGRES"
_POSTGRES_TYPES = {
    "double": "float8",
    "float": "float4",
    "int32": "int4",
    "int64": "int8",
    "uint64": "numeric",
    "bool": "boolean",
    "string": "text",
    "large_string": "text",
    "date32": "date",
    "timestamp": "timestamp",
    "duration": "interval",
    "time64": "time",
}


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _query(expression):
    return f"SELECT {expression} FROM t ORDER BY row_number"


def _numbered(table):
    return table.append_column("row_number", pa.array(range(len(table))))


class SQLite:
    dialect = "sqlite"

    def holdable(self, column):
        """The column as the database stores it."""
        if column.type != pa.uint64():
            return column
        stored = [v and (v if v < 2**63 else v >> 11 << 11) for v in column.to_pylist()]
        return pa.array(stored, column.type)

    def run(self, expression, table):
        table = _numbered(table)
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.execute(f"CREATE TABLE t ({', '.join(map(_quoted, table.column_names))})")
            rows = zip(*map(self._cells, table.columns), strict=True)
            connection.executemany(
                f"INSERT INTO t VALUES ({','.join('?' * table.num_columns)})", rows
            )
            return [value for (value,) in connection.execute(_query(expression))]

    def _cells(self, column):
        if pa.types.is_duration(column.type):
            return column.cast(pa.int64()).to_pylist()
        cells = column.to_pylist()
        if pa.types.is_temporal(column.type):  # with a space or a T after the date
            return [v and (str(v) if at % 2 else v.isoformat()) for at, v in enumerate(cells)]
        if column.type == pa.uint64():
            return [v and (v if v < 2**63 else float(v)) for v in cells]
        return cells


class DuckDB:
    dialect = "duckdb"

    def __init__(self, connection):
        self.connection = connection
        connection.execute("SET TimeZone = 'Asia/Kathmandu'; SET threads = 1")

    def holdable(self, column):
        return column

    def run(self, expression, table):
        self.connection.register("t", _numbered(table))
        return [value for (value,) in self.connection.execute(_query(expression)).fetchall()]


class PostgreSQL:
    dialect = "postgres"

    def __init__(self, connection):
        self.connection = connection
        connection.execute("SET TimeZone = 'Asia/Kathmandu'; SET jit = off")

    def holdable(self, column):
        if not pa.types.is_timestamp(column.type) or column.type.unit != "ns":
            return column
        return column.cast(pa.timestamp("us", column.type.tz), safe=False)

    def run(self, expression, table):
        table = _numbered(table)
        columns = ", ".join(f"{_quoted(f.name)} {self._type(f.type)}" for f in table.schema)
        with self.connection.transaction(force_rollback=True), self.connection.cursor() as cursor:
            cursor.execute(f"CREATE TEMPORARY TABLE t ({columns})")
            with cursor.copy("COPY t FROM STDIN") as copy:
                for row in table.to_pylist():
                    copy.write_row(list(row.values()))
            return [value for (value,) in cursor.execute(_query(expression))]

    def _type(self, arrow_type):
        has_zone = bool(getattr(arrow_type, "tz", None))
        return _POSTGRES_TYPES[str(arrow_type).partition("[")[0]] + "tz" * has_zone


@contextmanager
def open_database(dialect):
    if dialect == "sqlite":
        yield SQLite()
    elif dialect == "duckdb":
        with duckdb.connect() as connection:
            yield DuckDB(connection)
    else:
        if not (server := os.environ.get(POSTGRES_VARIABLE)):
            pytest.skip(f"{POSTGRES_VARIABLE} names no server")
        import psycopg

        with psycopg.connect(server, autocommit=True) as connection:
            yield PostgreSQL(connection)
