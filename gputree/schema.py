"""The user's table in, a two-dimensional array of numbers out. Nothing is rounded on the way."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array

from gputree.cells import MAX_EXACT_INTEGER, UnusableValueError, check_shape, float_type

_DLPACK_HOST_DEVICES = (1, 3)  # ordinary and pinned host memory


def is_on_device(data: Any) -> bool:
    where = getattr(data, "__dlpack_device__", None)
    return where is not None and where()[0] not in _DLPACK_HOST_DEVICES


def host_table(data: Any) -> np.ndarray:
    """An array of integers, float32 or float64: the caller's own where that is possible."""
    if type(data) is not np.ndarray or data.ndim != 2 or data.dtype.kind not in "biuf":
        data = _to_array(data)
    if not data.size:
        check_array(data)  # for scikit-learn's own message
    check_shape(data.shape)
    if data.dtype.kind == "b":
        return data.view(np.uint8)
    if data.dtype.kind == "f" and data.itemsize > 8:
        narrowed = data.astype(np.float64)
        if not np.array_equal(narrowed, data, equal_nan=True):
            raise ValueError("X holds long doubles that float64 would round; convert it first.")
        return narrowed
    dtype = float_type(data.dtype) if data.dtype.kind == "f" else data.dtype.newbyteorder("=")
    return data.astype(dtype, copy=False)


def _to_array(data: Any) -> np.ndarray:
    frame = nw.from_native(data, eager_only=True, pass_through=True) if _is_frame(data) else None
    if frame is not None:
        return _frame_to_array(frame)
    if np.ma.is_masked(data):
        data = np.where(data.mask, np.nan, host_table(data.data))
    array = check_array(data, dtype="numeric", ensure_all_finite=False, input_name="X")
    if array.dtype.kind == "O":  # from a list that holds None
        return array.astype(np.float64)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"X must hold numbers, not {array.dtype}.")
    return array


def _is_frame(data: Any) -> bool:
    return nw.dependencies.is_into_dataframe(data)


def _frame_to_array(frame: nw.DataFrame[Any]) -> np.ndarray:
    check_shape(frame.shape)
    schema = frame.schema
    if set(schema.values()) in ({nw.Float32()}, {nw.Float64()}):
        array = frame.to_numpy()  # no copy, if the frame is one block
        if array.dtype.kind == "f":
            return array
    columns = [_column_to_array(frame.get_column(name)) for name in schema]
    array = np.empty(frame.shape, np.result_type(*map(_narrowest_float, columns)), order="F")
    for at, column in enumerate(columns):
        array[:, at] = column
    return array


def _column_to_array(column: nw.Series[Any]) -> np.ndarray:
    dtype = column.dtype
    if not (dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean):
        raise TypeError(
            f"Column {column.name!r} of X has type {dtype}; only numbers and booleans are "
            "supported, so encode it or leave it out."
        )
    if dtype.is_integer() and column.null_count() < len(column):
        if max(int(column.max()), -int(column.min())) > MAX_EXACT_INTEGER:
            raise UnusableValueError(column.name, np.dtype(np.int64))
    values = column.to_numpy()
    if values.dtype.kind in "biuf":
        return values
    return column.cast(nw.Float64).to_numpy().astype(np.float64)  # a nullable type with gaps


def _narrowest_float(column: np.ndarray) -> np.dtype[Any]:
    if column.dtype.kind in "iu" and max(int(column.max()), -int(column.min())) <= 2**24:
        return np.dtype(np.float32)
    return float_type(column.dtype)
