"""pandas' own scalars as plain data and back: labels such as those of `pandas.cut`."""

import sys
from typing import Any

import numpy as np

TAGS = ("interval", "period", "timestamp", "pandas_timedelta")


def taken_apart(value: object) -> tuple[str, list[Any]] | None:
    """A tag and plain parts; None for any other kind of value."""
    if (pd := sys.modules.get("pandas")) is None:
        return None
    if isinstance(value, pd.Interval):
        ends = [taken_apart(end) or end for end in (value.left, value.right)]
        return "interval", [*ends, value.closed]
    if isinstance(value, pd.Period):
        return "period", [value.ordinal, value.freqstr]
    if isinstance(value, pd.Timestamp):
        zone = value.tz and getattr(value.tz, "key", "UTC")  # a zone without a name is lost
        return "timestamp", [value.to_datetime64(), zone]
    if isinstance(value, pd.Timedelta):
        return "pandas_timedelta", [value.to_timedelta64()]
    return None


def put_together(tag: str, parts: list[Any]) -> Any:
    import pandas as pd

    match tag, parts:
        case "interval", [left, right, str(closed)]:
            ends = (put_together(*end) if isinstance(end, tuple) else end for end in (left, right))
            return pd.Interval(*ends, closed)
        case "period", [int(ordinal), str(frequency)]:
            return pd.Period(ordinal=ordinal, freq=frequency)
        case "timestamp", [np.datetime64() as time, str() | None as zone]:
            return pd.Timestamp(time, tz="UTC").tz_convert(zone) if zone else pd.Timestamp(time)
        case "pandas_timedelta", [np.timedelta64() as time]:
            return pd.Timedelta(time)
    raise ValueError(f"a value of type {tag!r} is malformed")
