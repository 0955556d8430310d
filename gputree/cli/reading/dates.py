"""Reads a column as dates and times, without guessing which number is the month."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.reading.column import Column

_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE_LIKE = re.compile(
    rf"""(?P<day>
        \d{{4}}[-/.]\d\d?[-/.]\d\d?
      | (?P<unordered> \d\d?[-/.]\d\d?[-/.]\d{{4}} | \d\d?[-/]\d\d?[-/]\d\d | \d\d\.\d\d\.\d\d)
      | (?:\d\d?[-\s]{_MONTH_NAME} | {_MONTH_NAME}\s\d\d?) ,?[-\s](?:\d\d){{1,2}}
    ) (?:
        (?:T|,?\s+) (?P<hour>\d\d?) (?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)
        \s* (?P<half>[ap]m)? \s* (?P<zone>Z|UTC|[+-]\d\d(?::?\d\d)?)?
    )?""",
    re.IGNORECASE | re.VERBOSE,
)
_ORDERED_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")
_FORMATS_BY_ORDER = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
_TIMESTAMP = pa.timestamp("us")


def read_dates(column: Column, other_fix: str = "") -> pa.ChunkedArray:
    """Timestamps, null where missing. Those with a time zone are moved to UTC."""
    if pa.types.is_timestamp(column.cells.type):
        return column.cells.cast(pa.timestamp(column.cells.type.unit))
    with suppress(pa.ArrowInvalid):
        column.text[:100].cast(_TIMESTAMP)  # Arrow is slow to give up on a whole column
        return column.text.cast(_TIMESTAMP)

    distinct = pc.unique(column.text).drop_null()
    matches = {text: DATE_LIKE.fullmatch(text) for text in distinct.to_pylist()}
    order = _find_order(column, [match for match in matches.values() if match])
    moments = []
    for text, match in matches.items():
        moments.append(_parse(match, order) if match else None)
        if moments[-1] is None:
            problem = "is not a date; write it like 2024-01-31 or list it after --missing"
            if match and match["unordered"]:
                problem = f"is not a date in the order {order}; correct it or set --date-order"
            raise column.error_at_text(text, problem + other_fix)
    return pa.array(moments, _TIMESTAMP).take(pc.index_in(column.text, distinct))


def without_idle_times(moments: pa.ChunkedArray) -> pa.ChunkedArray:
    """Plain dates if every time is midnight, so that a tree's thresholds are dates too."""
    is_midnight = pc.equal(pc.floor_temporal(moments, unit="day"), moments)
    return moments.cast(pa.date32()) if pc.all(is_midnight, min_count=0).as_py() else moments


def _find_order(column: Column, matches: list[re.Match[str]]) -> str | None:
    """The order that is given or already seen, else the only one that some date allows."""
    spelling = column.spelling
    unordered = [match for match in matches if match["unordered"]]
    order = spelling.date_order or spelling.date_orders_seen.get(column.name)
    if order or not unordered:
        return order
    for match in unordered:
        first, second, year = re.split(r"\D", match["day"])
        # With a short year, 24/01/31 could as well start with it.
        if len(year) == 4 and (int(first) > 12) != (int(second) > 12):
            order = spelling.date_orders_seen[column.name] = "dmy" if int(first) > 12 else "mdy"
            return order
    problem = "is an ambiguous date; pass --date-order dmy (day first), mdy (month first) or ymd"
    raise column.error_at_text(unordered[0].string, problem)


def _parse(match: re.Match[str], order: str | None) -> datetime | None:
    formats = _FORMATS_BY_ORDER[order] if order and match["unordered"] else _ORDERED_FORMATS
    day = _parse_day(match["day"], formats)
    if day is None or match["hour"] is None:
        return day
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    zone = (match["zone"] or "Z").upper().replace("UTC", "Z")
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(f"{day.date()}T{hour:02}{match['rest']}{zone}")
        return moment.astimezone(UTC).replace(tzinfo=None)
    return None


@lru_cache(maxsize=1 << 16)
def _parse_day(text: str, formats: tuple[str, ...]) -> datetime | None:
    parts = [part if part.isdigit() else part[:3] for part in re.findall(r"\w+", text)]
    for layout in formats:
        with suppress(ValueError):
            return datetime.strptime(" ".join(parts), layout)
    return None
