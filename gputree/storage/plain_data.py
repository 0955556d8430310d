"""Python and NumPy values as JSON and raw arrays, and back, with their types intact."""

import datetime as dt
import math
import re
import sys
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any
from uuid import UUID

import numpy as np

from gputree.storage import pandas_values

TAG = "$"
_RAW_DTYPE = re.compile(r"[<|](b1|[iu][1248]|f[248]|[US]\d+|[mM]8(\[\d*[A-Za-z]{1,2}\])?)")
# Values that are written as one string: their type, how to write them, and how to read them.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, str, float),
    "decimal": (Decimal, str, Decimal),
    "fraction": (Fraction, str, lambda text: Fraction(*map(int, text.split("/")))),
    "uuid": (UUID, str, UUID),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (dt.datetime, lambda value: value.isoformat(), dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "timedelta": (
        dt.timedelta,
        lambda value: str(value // dt.timedelta.resolution),
        lambda text: dt.timedelta(microseconds=int(text)),
    ),
}


class UnsavableError(ValueError):
    def __init__(self, kind: type) -> None:
        super().__init__(f"A model file cannot hold a value of type {kind.__name__}.")


def to_json(value: Any, members: dict[str, bytes]) -> Any:
    """What `json` can write. The contents of arrays are added to `members`."""
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if isinstance(value, np.generic):
        return {TAG: "scalar", "array": to_json(np.asarray(value), members)}
    if isinstance(value, np.ndarray):
        return _array_to_json(value, members)
    if isinstance(value, list):
        return [to_json(item, members) for item in value]
    if isinstance(value, tuple):
        return {TAG: "tuple", "items": to_json(list(value), members)}
    if isinstance(value, dict):
        if all(type(key) is str and key != TAG for key in value):
            return {key: to_json(item, members) for key, item in value.items()}
        return {TAG: "dict", "items": to_json([list(pair) for pair in value.items()], members)}
    for tag, (type_, write, read) in _AS_TEXT.items():
        # A subclass may hold more than its base does, as pandas' nanosecond stamps do.
        if kind is type_ or (isinstance(value, type_) and read(write(value)) == value):
            return {TAG: tag, "text": write(value)}
    if found := pandas_values.taken_apart(value):
        return {TAG: found[0], "parts": to_json(found[1], members)}
    if isinstance(value, int | str):  # an enumeration's member, whose class a file cannot import
        return int(value) if isinstance(value, int) else str.__str__(value)
    raise UnsavableError(kind)


def _array_to_json(array: np.ndarray, members: dict[str, bytes]) -> Any:
    shape = list(array.shape)
    if array.dtype.kind in "OT":
        return {TAG: "objects", "shape": shape, "items": to_json(array.ravel().tolist(), members)}
    dtype = array.dtype.newbyteorder("<")
    if dtype.type is np.longdouble and np.array_equal(array.astype(np.float64), array):
        dtype = np.dtype("<f8")  # the layout of a long double differs between machines
    if not _RAW_DTYPE.fullmatch(dtype.str):
        raise UnsavableError(dtype.type)
    name = f"arrays/{len(members)}"
    members[name] = array.astype(dtype, copy=False).tobytes()
    return {TAG: "array", "dtype": dtype.str, "shape": shape, "member": name}


def from_json(entry: dict[str, Any], members: dict[str, bytes]) -> Any:
    """An `object_hook` for `json`. It uses up `members`: none can be unpacked many times over."""
    match entry:
        case {"$": "array", "dtype": str(dtype), "shape": list(shape), "member": str(name)}:
            return _array(members.pop(name), dtype).reshape(shape)
        case {"$": "objects", "shape": list(shape), "items": list(items)}:
            return np.fromiter(items, object, len(items)).reshape(shape)
        case {"$": "scalar", "array": np.ndarray(shape=()) as array}:
            return array[()]
        case {"$": "tuple", "items": list(items)}:
            return tuple(items)
        case {"$": "dict", "items": list(items)}:
            return dict(items)
        case {"$": str(tag), "text": str(text)} if tag in _AS_TEXT:
            return _AS_TEXT[tag][2](text)
        case {"$": str(tag), "parts": list(parts)} if tag in pandas_values.TAGS:
            return pandas_values.put_together(tag, parts)
        case {"$": tag}:
            raise ValueError(f"a value of type {tag!r} cannot be read")
    return entry


def _array(content: bytes, dtype: str) -> np.ndarray:
    if not _RAW_DTYPE.fullmatch(dtype):
        raise ValueError(f"an array has the type {dtype!r}")
    array = np.frombuffer(content, dtype)
    if array.dtype.kind == "U" and np.frombuffer(content, "<u4").max(initial=0) > sys.maxunicode:
        raise ValueError("an array of text is not Unicode")
    return array.astype(array.dtype.newbyteorder("="))
