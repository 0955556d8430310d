"""How each database spells names and exact values."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import batched
from typing import Any, ClassVar

import numpy as np
from sqlglot import exp

from gputree.export.wording import in_attoseconds
from gputree.schema.exact import ATTOSECONDS, tick

_SECOND, _DAY = ATTOSECONDS["s"], ATTOSECONDS["D"]
MAX_PLAIN_SQLITE_NODES = 2000
MAX_ARGUMENTS = 100  # before version 3.48, SQLite allows a function 127
_INT64 = np.iinfo(np.int64)


class Dialect(ABC):
    name: ClassVar[str]
    nan: ClassVar[str | None] = "'NaN'::FLOAT8"  # equal to itself, and above every number
    double: ClassVar[str] = "FLOAT8"
    least_and_greatest: ClassVar = "LEAST", "GREATEST"
    # Ends a subquery whose columns' text must not be copied to each place that reads them.
    no_inlining: ClassVar[str] = ""
    max_bytes: ClassVar[float] = 10**9  # of one statement
    ensemble_note: ClassVar[str] = ""  # a comment for whoever runs the query
    list_sum: ClassVar[str | None] = None  # adds up any number of terms, from left to right

    def for_tree_of(self, n_nodes: int) -> "Dialect":
        return self

    def identifier(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def resolved(self, name: str) -> bytes:
        """Names with the same result here are one column to the database."""
        return name.encode().lower()

    def operand(self, identifier: str, kind: str, zone: str | None) -> str:
        """A column in the form that compares rightly with `literal`."""
        return f"CAST({identifier} AS INTEGER)" if kind == "boolean" else identifier

    def known_or(self, number: str, otherwise: str) -> str:
        known = f"NULLIF({number}, {self.nan})" if self.nan else number
        return f"COALESCE({known}, {otherwise})"

    def least(self, numbers: Sequence[str]) -> str:
        return _extreme(self.least_and_greatest[0], numbers)

    def greatest(self, numbers: Sequence[str]) -> str:
        return _extreme(self.least_and_greatest[1], numbers)

    def within(self, number: str, lower: str, upper: str) -> str:
        """What is not a number becomes `lower`."""
        return self.least([self.greatest([self.known_or(number, lower), lower]), upper])

    def literal(self, value: Any, kind: str, zone: str | None) -> str | None:
        """None if the database has no such value."""
        if kind == "text":
            return self.text(value)
        if isinstance(value, np.datetime64 | np.timedelta64):
            is_held = in_attoseconds(value) % self.time_step(kind) == 0
        else:
            is_held = isinstance(value, np.floating) or self.held_integer(int(value)) == int(value)
        return self.at_most(value, kind, zone) if is_held else None

    def at_most(self, value: Any, kind: str, zone: str | None) -> str:
        """The greatest number or time that the database has, up to `value`."""
        if isinstance(value, np.datetime64 | np.timedelta64):
            step, unit = self.time_step(kind), tick(np.asarray(value))
            return self.time(in_attoseconds(value) // step * step, unit, kind, zone)
        if isinstance(value, float | np.floating):
            return self.real(float(value))
        held = self.held_integer(int(value))
        return self.real(held) if isinstance(held, float) else str(held)

    def held_integer(self, value: int) -> int | float:
        return value

    def text(self, value: str) -> str | None:
        parts = [exp.Literal.string(part).sql(self.name) for part in value.split("\0")]
        nul = exp.Chr(expressions=[exp.Literal.number(0)]).sql(self.name)
        return parts[0] if len(parts) == 1 else f"({f' || {nul} || '.join(parts)})"

    @abstractmethod
    def real(self, value: float) -> str:
        """Exactly this float64."""

    def time_step(self, kind: str) -> int:
        """The finest time that the database has, in attoseconds."""
        return ATTOSECONDS["us"]

    def time(self, attoseconds: int, unit: int, kind: str, zone: str | None) -> str:
        if kind == "duration":
            sign, (days, rest) = "-" * (attoseconds < 0), divmod(abs(attoseconds), _DAY)
            return f"INTERVAL '{sign}{days} days {sign}{_clock(rest)}'"
        if kind == "time":
            return f"TIME '{_clock(attoseconds)}'"
        if zone:
            return f"TIMESTAMPTZ '{_timestamp(attoseconds)}+00'"
        return f"TIMESTAMP '{_timestamp(attoseconds)}'"


class SQLite(Dialect):
    """Times are ISO 8601 text, durations count their unit, and NaN is stored as NULL."""

    name, nan, double, least_and_greatest = "sqlite", None, "REAL", ("min", "max")
    no_inlining = " LIMIT 1 OFFSET 0"

    def for_tree_of(self, n_nodes: int) -> Dialect:
        return self if n_nodes <= MAX_PLAIN_SQLITE_NODES else _SQLiteForLargeTrees()

    def identifier(self, name: str) -> str:
        # In double quotes, the name of an absent column would silently be read as text.
        return exp.to_identifier(name, quoted=True).sql("mysql")

    def operand(self, identifier: str, kind: str, zone: str | None) -> str:
        if kind == "duration":  # pandas writes NaT as the least integer
            return f"nullif({identifier}, {_INT64.min})"
        if kind not in ("date", "datetime", "time"):
            return identifier
        # SQLite's functions round to milliseconds, so the decimal places go around them.
        function, length = ("time", 8) if kind == "time" else ("datetime", 19)
        seconds = f"substr({identifier}, 1, {length})"
        decimals = f"substr({identifier}, {length + 1})"
        if zone:
            offset = f"ltrim({decimals}, '.0123456789')"
            seconds, decimals = f"{seconds} || {offset}", f"replace({decimals}, {offset}, '')"
        return f"{function}({seconds}) || rtrim({decimals}, '.0')"

    def held_integer(self, value: int) -> int | float:
        if value <= _INT64.max:
            return value
        return float(value) if float(value) <= value else math.nextafter(value, 0)

    def real(self, value: float) -> str:
        """SQLite misreads the last bit of some decimals, but it divides integers correctly."""
        if math.isinf(value):
            return repr(value).replace("inf", "9e999")
        if abs(value) < 1e6 and (value * 256).is_integer():
            return repr(value)
        whole, _, decimals = repr(value).removesuffix(".0").partition(".")
        if "e" not in repr(value) and len(whole + decimals) <= 15:  # so both integers are exact
            return f"{int(whole + decimals)}.0" + f" / {10 ** len(decimals)}" * bool(decimals)
        fraction, exponent = math.frexp(value)
        text, exponent = f"{int(fraction * 2**53)}.0", exponent - 53
        whole_steps, rest = divmod(abs(exponent), 62)
        steps = [62] * whole_steps + [rest] * bool(rest)
        return text + "".join(f" {'/' if exponent < 0 else '*'} {2**step}" for step in steps)

    def time_step(self, kind: str) -> int:
        return 1

    def time(self, attoseconds: int, unit: int, kind: str, zone: str | None) -> str:
        if kind == "duration":
            return str(attoseconds // unit)
        return f"'{(_clock if kind == 'time' else _timestamp)(attoseconds)}'"


class _SQLiteForLargeTrees(SQLite):
    """SQLite compares each constant with all earlier ones, unless it is in a function call."""

    def real(self, value: float) -> str:
        return self._in_call(super().real(value))

    def at_most(self, value: Any, kind: str, zone: str | None) -> str:
        return self._in_call(super().at_most(value, kind, zone))

    def _in_call(self, constant: str) -> str:
        return f"ifnull({constant}, 0)"


class DuckDB(Dialect):
    name, max_bytes = "duckdb", math.inf
    # It takes time to plan a chain of + that grows with the square of the chain's length.
    list_sum = "list_reduce([{}], lambda total, term: total + term)"

    def real(self, value: float) -> str:
        if math.isinf(value):
            return f"'{value}'::FLOAT8"
        # Without an exponent it is a DECIMAL, which is rounded to the type of a FLOAT column.
        return repr(value) + "e0" * ("e" not in repr(value))

    def time_step(self, kind: str) -> int:
        return ATTOSECONDS["us" if kind == "duration" else "ns"]

    def time(self, attoseconds: int, unit: int, kind: str, zone: str | None) -> str:
        typed = super().time(attoseconds, unit, kind, zone)
        has_nanoseconds = attoseconds % ATTOSECONDS["us"] != 0
        if kind == "time" or (zone and has_nanoseconds):
            # Bare text takes the column's type, and is cut short if that has no nanoseconds.
            return typed.partition(" ")[2]
        return typed.replace("TIMESTAMP", "TIMESTAMP_NS") if has_nanoseconds else typed


class PostgreSQL(Dialect):
    name, no_inlining = "postgres", " OFFSET 0"
    ensemble_note = "/* SET jit = off first, or compiling this can take minutes. */\n"

    def resolved(self, name: str) -> bytes:
        return name.encode()[:63]

    def text(self, value: str) -> str | None:
        if "\0" in value:
            return None
        # Only after E does a backslash mean the same under every setting of the server.
        escaped = exp.Literal.string(value.replace("\\", "\\\\")).sql(self.name)
        return "E" * ("\\" in value) + escaped

    def real(self, value: float) -> str:
        return f"'{value!r}'::FLOAT8"


DIALECTS: dict[str, Dialect] = {each.name: each for each in (SQLite(), DuckDB(), PostgreSQL())}


def _extreme(function: str, numbers: Sequence[str]) -> str:
    if len(numbers) == 1:  # to SQLite, the function would be an aggregate
        return numbers[0]
    if len(numbers) > MAX_ARGUMENTS:
        groups = batched(numbers, MAX_ARGUMENTS)
        return _extreme(function, [_extreme(function, group) for group in groups])
    return f"{function}({', '.join(numbers)})"


def _clock(attoseconds: int) -> str:
    seconds, fraction = divmod(attoseconds, _SECOND)
    decimals = f".{fraction:018}".rstrip(".0")
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimals}"


def _timestamp(attoseconds: int) -> str:
    days, rest = divmod(attoseconds, _DAY)
    date = np.datetime64(days, "D")
    if not np.datetime64("0001-01-01") <= date <= np.datetime64("9999-12-31"):
        raise ValueError(f"The model has the date {date}, but SQL's years run from 1 to 9999.")
    return f"{date} {_clock(rest)}"
