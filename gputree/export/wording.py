"""Single values as text, with the digits that they need and no more."""

import datetime as dt
import decimal
import math
from zoneinfo import ZoneInfo

import numpy as np

from gputree.schema.exact import ATTOSECONDS, tick
from gputree.tree import thresholds_as

type Time = np.datetime64 | np.timedelta64

_SECOND, _DAY = ATTOSECONDS["s"], ATTOSECONDS["D"]
# A day, an hour, a minute, a second and its decimal places.
_ROUND_TIMES = (_DAY, 3600 * _SECOND, 60 * _SECOND, *(10**power for power in range(18, -1, -1)))
_THRESHOLD_DIGITS = 6
_GAP_FOR_ROUNDING = 0.01  # of the gap between training values: how far rounding may move a cut
_TINY_NUMBERS = decimal.Context(prec=3, Emin=decimal.MIN_EMIN)


def one_line(label: object) -> str:
    text = str(label)
    return text if text.isprintable() else repr(text)


def count(number: int, singular: str, plural: str | None = None) -> str:
    noun = singular if number == 1 else plural or f"{singular}s"
    return f"{number:,} {noun}"


def share(part: float) -> str:
    """A percentage that is never rounded to nothing."""
    return "<0.1%" if 0 < part < 0.0005 else f"{part:.1%}"


def number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def probability(log_p: float) -> str:
    """Takes the logarithm of p, since at a million rows a p-value is too small for a float."""
    if log_p > -700:
        return f"{math.exp(log_p):.3g}"
    p = _TINY_NUMBERS.exp(decimal.Decimal(log_p))
    return f"{p:e}" if p else "< 1e-300"


def number_between(low: np.floating, high: np.floating, threshold: float) -> str:
    """The threshold to six digits, or to more where `low` and `high` are close around it.

    The text still separates the two when it is read back as the column's own float type.
    """
    is_low = threshold == float(low)  # a value in its own right, which should stay recognisable
    slack = _GAP_FOR_ROUNDING * float(high) - _GAP_FOR_ROUNDING * float(low)
    with np.errstate(over="ignore", under="ignore"):
        for digits in range(_THRESHOLD_DIGITS, 17):
            if is_low:
                rounded = _rounded(threshold, digits, decimal.ROUND_CEILING)
                if type(low)(rounded) < high:
                    return number(rounded)
            else:
                rounded = _rounded_middle(low, high, threshold, digits)
                if abs(rounded - threshold) <= slack and low < type(low)(rounded) < high:
                    return number(rounded)
    return number(threshold)


def _rounded_middle(low: np.floating, high: np.floating, middle: float, digits: int) -> float:
    """Round to the nearest, but round down if that gives a plausible value above the cut.

    The middle of 0.1 and 0.7 is just below 0.4, so `<= 0.4` would be false of the tree.
    """
    is_narrow = all(float(np.float32(each)) == float(each) for each in (low, high))
    kind = np.float32 if is_narrow else np.float64
    nearest = float(f"{middle:.{digits}g}")
    is_likely = _places(nearest) <= max(_places(kind(low)), _places(kind(high)))
    if not is_likely or float(kind(nearest)) <= middle:
        return nearest
    last_below = thresholds_as(np.array(middle), np.dtype(kind)).flat[0]
    return _rounded(last_below, digits, decimal.ROUND_FLOOR)


def _places(value: float | np.floating) -> int:
    return len(np.format_float_positional(value).partition(".")[2])


def _rounded(value: float | np.floating, digits: int, direction: str) -> float:
    """Round the shortest decimal that stands for the value in its own float type."""
    return float(decimal.Context(digits, direction).create_decimal(str(value)))


def time_between(low: Time, high: Time, threshold: Time, kind: str, zone: str | None) -> str:
    """The threshold, rounded down by a small part of the gap between `low` and `high`."""
    offset = _utc_offset(threshold, zone)
    below, above, middle = (in_attoseconds(each) + offset for each in (low, high, threshold))
    slack = min(_GAP_FOR_ROUNDING * (above - below), middle - below)
    step = next(step for step in _ROUND_TIMES if middle % step <= slack)
    return _time(middle - middle % step, kind, offset if zone else None)


def level(value: object, kind: str, zone: str | None) -> str:
    """A category as text. A string is quoted, so that commas and spaces in it cannot mislead."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        offset = _utc_offset(value, zone)
        return _time(in_attoseconds(value) + offset, kind, offset if zone else None)
    return repr(value) if kind == "text" else str(value)


def in_attoseconds(time: Time) -> int:
    return int(time.astype(np.int64)) * tick(np.asarray(time))


def _utc_offset(time: Time, zone: str | None) -> int:
    if zone is None:
        return 0
    try:
        is_fixed = zone.removeprefix("UTC").startswith(("+", "-"))
        info = dt.datetime.strptime(zone[-6:], "%z").tzinfo if is_fixed else ZoneInfo(zone)
        offset = dt.datetime.fromtimestamp(in_attoseconds(time) // _SECOND, info).utcoffset()
    except (KeyError, OSError, OverflowError, ValueError):
        return 0  # an unknown zone or a far year is shown in UTC, which is as true
    return int(offset.total_seconds()) * _SECOND if offset else 0


def _time(attoseconds: int, kind: str, offset: int | None) -> str:
    if kind == "duration" and attoseconds < 0:
        return f"-({_time(-attoseconds, kind, None)})"
    days, rest = divmod(attoseconds, _DAY)
    if kind in ("date", "datetime"):
        date = str(np.datetime64(days, "D"))
        if offset is None:
            return f"{date} {_clock(rest)}" if rest else date
        return f"{date} {_clock(rest)}{'-' if offset < 0 else '+'}{_clock(abs(offset))}"
    if kind == "time":
        return _clock(rest)
    whole_days = [f"{days} day" + "s" * (days != 1)] if days else []
    return " ".join(whole_days + [_clock(rest, with_seconds=True)] * bool(rest or not days))


def _clock(attoseconds: int, with_seconds: bool = False) -> str:
    seconds, fraction = divmod(attoseconds, _SECOND)
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}"
    if with_seconds or seconds % 60 or fraction:
        text += f":{seconds % 60:02}"
    return text + f".{fraction:018}".rstrip("0").rstrip(".")


def mean(value: float, spread: float) -> str:
    """Six digits, and more where a large offset would hide the differences between leaves."""
    offset = abs(value) / spread if spread else 1e9
    return f"{value:.{max(6, 4 + int(math.log10(min(max(offset, 1), 1e13))))}g}"
