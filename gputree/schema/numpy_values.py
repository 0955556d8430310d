"""Reading a column from a one-dimensional NumPy array, or from Python objects."""

import datetime as dt
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from types import UnionType
from typing import Any

import numpy as np

from gputree.cells import MAX_EXACT_INTEGER, float_type
from gputree.schema.exact import ATTOSECONDS
from gputree.schema.values import MISSING_CODE, ColumnError, Values, describe

_MISSING_TYPE_NAMES = ("NoneType", "NAType", "NaTType", "MaskedConstant")
_KINDS: list[tuple[type | UnionType, str]] = [  # the first match counts
    (str | bytes, "text"),
    (bool | np.bool_, "boolean"),
    (dt.timedelta | np.timedelta64, "duration"),
    (Real | Decimal, "number"),
    (dt.datetime | np.datetime64, "datetime"),
    (dt.date, "date"),
    (dt.time, "time"),
]


def cell_type(dtype: np.dtype[Any]) -> np.dtype[Any] | None:
    """The dtype in which backends take such numbers; None if the values must be converted."""
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        return None
    return float_type(dtype) if dtype.kind == "f" else dtype.newbyteorder("=")


def read_array(array: np.ndarray, missing: np.ndarray | None = None) -> Values:
    if missing is not None and not missing.any():
        missing = None
    if array.dtype.kind in "OUST":
        objects = array if missing is None else np.where(missing, np.array(None), array)
        return read_objects(objects.tolist())
    if array.dtype.kind in "mM":
        return _read_times(array, missing)
    if array.dtype.kind == "c":
        raise ColumnError("holds complex numbers. Complex data not supported.")
    if array.dtype.kind not in "biuf":
        raise unsupported(array.dtype)
    cells = array.astype(cell_type(array.dtype) or np.float64, copy=False)
    if array.itemsize > 8 and not np.array_equal(cells, array, equal_nan=True):
        raise ColumnError("holds long doubles that float64 would round; convert it first.")
    return Values("boolean" if array.dtype.kind == "b" else "number", cells, missing=missing)


def unsupported(what: object) -> ColumnError:
    return ColumnError(
        f"holds values of type {what}, but each cell of the argument must be a string, a number, "
        "a boolean, a date or a duration; convert the column or leave it out."
    )


def _read_times(array: np.ndarray, missing: np.ndarray | None) -> Values:
    unit, is_date = np.datetime_data(array.dtype)[0], array.dtype.kind == "M"
    if unit not in ATTOSECONDS:
        unit = "D" if is_date and unit in ("Y", "M", "W") else "s"
    array = array.astype(f"{array.dtype.kind}8[{unit}]", copy=False)
    missing = np.isnat(array) if missing is None else np.isnat(array) | missing
    kind = "duration" if not is_date else "date" if unit == "D" else "datetime"
    return Values(kind, array, missing=missing if missing.any() else None)


def read_objects(objects: list[Any]) -> Values:
    if isinstance(objects[0], float) and set(map(type, objects)) <= {float, type(None)}:
        return Values("number", np.array(objects, np.float64))
    try:
        distinct = list(dict.fromkeys(objects))
    except TypeError:
        odd = next((cell for cell in objects if cell.__hash__ is None), objects[0])
        raise unsupported(type(odd).__name__) from None
    position = {value: at for at, value in enumerate(distinct)}
    codes = np.fromiter(map(position.__getitem__, objects), np.intp, len(objects))
    return read_distinct(distinct).taken(codes)


def read_distinct(objects: list[Any]) -> Values:
    """A column with one row for each of these objects, all different."""
    types = set(map(type, objects))
    if types <= {str}:
        return Values("text", np.array(objects, object), np.arange(len(objects)))
    kind_of = {type_: _kind(type_) for type_ in types}
    is_known = np.array([kind_of[type(v)] != "missing" and v == v for v in objects], bool)
    known = [value for value, keep in zip(objects, is_known, strict=True) if keep]
    examples = {describe(kind_of[type(v)], _zone(v)): v for v in reversed(known)}
    if len(examples) > 1:
        mixture = " and ".join(f"{what} ({value!r})" for what, value in sorted(examples.items()))
        raise ColumnError(f"mixes {mixture}; give it one type, with None for a missing value.")
    values = _convert(known, {kind_of[type(value)] for value in known})
    return values.taken(np.where(is_known, is_known.cumsum() - 1, MISSING_CODE))


def _kind(type_: type) -> str:
    if type_.__name__ in _MISSING_TYPE_NAMES:
        return "missing"
    for types, kind in _KINDS:
        if issubclass(type_, types):
            return kind
    raise unsupported(type_.__name__)


def _zone(value: object) -> str | None:
    return str(value.tzinfo) if isinstance(value, dt.datetime) and value.tzinfo else None


def _convert(known: list[Any], kinds: set[str]) -> Values:
    if kinds <= {"text"}:
        return read_distinct([_text(value) for value in known])
    if kinds == {"boolean"}:
        return Values("boolean", np.array(known, bool))
    if "number" in kinds:
        return _numbers([v.item() if isinstance(v, np.generic) else v for v in known])
    values = _read_times(_in_one_unit([_numpy_time(value) for value in known]), None)
    return replace(values, kind="time" if "time" in kinds else values.kind, zone=_zone(known[0]))


def _text(value: str | bytes) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str.__str__(value)  # the text itself, whatever a subclass prints


def _numbers(known: list[Any]) -> Values:
    try:
        floats = np.array(known, np.float64)
    except OverflowError:
        raise ColumnError("holds an integer beyond the range of float64.") from None
    if MAX_EXACT_INTEGER <= np.abs(floats).max() <= 2.0**64:
        integers = [int(value) for value in known]
        if integers == known:
            with suppress(OverflowError):
                return Values("number", np.array(integers, "i8" if min(integers) < 0 else "u8"))
    return Values("number", floats, is_rounded=len(np.unique(floats)) < len(floats))


def _in_one_unit(times: list[Any]) -> np.ndarray:
    array = np.array(times)
    for time, converted in zip(times, array, strict=True):
        if time.dtype != array.dtype and converted.astype(time.dtype) != time:  # it wrapped around
            raise ColumnError(f"holds {time}, which {array.dtype}, its finest unit, cannot reach.")
    return array


def _numpy_time(value: Any) -> np.datetime64 | np.timedelta64:
    if isinstance(value, np.generic):
        return value  # type: ignore[return-value]
    if hasattr(value, "to_numpy"):  # pandas' own types, which have nanoseconds
        return value.to_numpy()
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value, tzinfo=None) - dt.datetime.min
    if isinstance(value, dt.timedelta):
        return np.timedelta64(value)
    if _zone(value):
        return np.datetime64(value.replace(tzinfo=None)) - np.timedelta64(value.utcoffset())
    return np.datetime64(value)
