"""Reads a column as dates and times, without guessing which number is the month."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.reading.column import USUAL_EARLIEST_YEAR, Column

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
_FULL_YEAR = re.compile(r"\d{4}")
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
    found = [match for match in matches.values() if match]
    order = _find_order(column, found)
    earliest_year = _find_earliest_year(column, found, order)
    moments = []
    for text, match in matches.items():
        moments.append(_parse(match, order, earliest_year) if match else None)
        if moments[-1] is None:
            problem = "is not a date; write it like 2024-01-31 or list it after --missing"
            if match and match["unordered"]:
                problem = f"is not a date in the order {order}; correct it or set --date-order"
            raise column.error_at_text(text, problem + other_fix)
    return pa.array(moments, _TIMESTAMP).take(pc.index_in(column.text, distinct))


def as_dates_if_all_midnight(moments: pa.ChunkedArray) -> pa.ChunkedArray:
    """Plain dates if every time is midnight, so that a tree's thresholds are dates too."""
    is_midnight = pc.equal(pc.floor_temporal(moments, unit="day"), moments)
    return moments.cast(pa.date32()) if pc.all(is_midnight, min_count=0).as_py() else moments


def _find_order(column: Column, matches: list[re.Match[str]]) -> str | None:
    """The order of day and month: as given, or seen earlier, or as shown by a day above 12."""
    spelling = column.spelling
    unordered = [match for match in matches if match["unordered"]]
    order = spelling.date_order or spelling.date_orders_seen.get(column.name)
    if order or not unordered:
        return order
    for match in unordered:
        first, second, year = re.split(r"\D", match["day"])
        # A two-digit year proves nothing, since 24/01/31 could start with the year.
        if len(year) == 4 and (int(first) > 12) != (int(second) > 12):
            order = spelling.date_orders_seen[column.name] = "dmy" if int(first) > 12 else "mdy"
            return order
    problem = "is an ambiguous date; pass --date-order dmy (day first), mdy (month first) or ymd"
    raise column.error_at_text(unordered[0].string, problem)


def _find_earliest_year(column: Column, matches: list[re.Match[str]], order: str | None) -> int:
    """The given earliest year, or else the usual one. Fails if that puts a date in the future."""
    if column.spelling.earliest_year is not None:
        return column.spelling.earliest_year
    this_year = datetime.now().year
    for match in matches:
        if not _FULL_YEAR.search(match["day"]):
            column.spelling.short_years_seen[column.name] = True
            day = _parse_day(match["day"], _formats(match, order), USUAL_EARLIEST_YEAR)
            if day and day.year > this_year:
                raise column.error_at_text(
                    match.string,
                    f"has a two-digit year, which may be {day.year - 100} or {day.year}; pass "
                    "--earliest-year YEAR, the first of the hundred years that two digits can mean",
                )
    return USUAL_EARLIEST_YEAR


def short_years_notes(names: Iterable[str]) -> list[str]:
    return [
        f"Read the two-digit years of {name!r} as {USUAL_EARLIEST_YEAR} or later "
        "(--earliest-year overrides)."
        for name in sorted(names)
    ]


def _formats(match: re.Match[str], order: str | None) -> tuple[str, ...]:
    return _FORMATS_BY_ORDER[order] if order and match["unordered"] else _ORDERED_FORMATS


def _parse(match: re.Match[str], order: str | None, earliest_year: int) -> datetime | None:
    day = _parse_day(match["day"], _formats(match, order), earliest_year)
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
def _parse_day(text: str, formats: tuple[str, ...], earliest_year: int) -> datetime | None:
    parts = [part if part.isdigit() else part[:3] for part in re.findall(r"\w+", text)]
    for layout in formats:
        with suppress(ValueError):
            day = datetime.strptime(" ".join(parts), layout)
            if "%y" in layout:
                return day.replace(year=earliest_year + (day.year - earliest_year) % 100)
            return day
    return None
