"""Reading a column of a data frame.

narwhals has no way to ask for a column's dictionary and codes, so that step is each library's own.
"""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np

from gputree.schema.numpy_values import read_array, read_distinct, unsupported
from gputree.schema.pool import TASK_ROWS, Pool, map_on, row_blocks, thread_count
from gputree.schema.values import MISSING_CODE, ColumnError, Values

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

MAX_TEXT_PARTS = 4  # each part adds a dictionary to merge, on one thread


def read_series(series: nw.Series[Any], pool: Pool | None = None) -> Values:
    native, library = series.to_native(), series.implementation
    if library.is_pandas_like():
        if native.dtype == object and isinstance(native.iloc[0], str):
            with suppress(TypeError):  # an unhashable cell, which is reported below
                return _read_pandas(native)
        if isinstance(native.dtype, np.dtype):
            return read_array(native.to_numpy())
        if hasattr(native.dtype, "pyarrow_dtype"):
            return _read_native(native.array.__arrow_array__(), pool)
        if getattr(native.dtype, "storage", None) == "pyarrow":  # pandas' own type for text
            return _read_arrow(native.array.__arrow_array__(), pool)
    dtype = series.dtype
    if dtype.is_nested():
        raise unsupported(dtype)
    if dtype.is_float():
        return read_array(series.to_numpy())
    if dtype == nw.Boolean or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return read_array(filled.to_numpy(), series.is_null().to_numpy())
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        return replace(read_array(series.to_numpy()), zone=getattr(dtype, "time_zone", None))
    if library.is_polars():
        return _read_polars(native, pool)
    return _read_arrow(native, pool) if library.is_pyarrow() else _read_pandas(native)


def _read_native(native: Any, pool: Pool | None = None) -> Values:
    return read_series(nw.from_native(native, series_only=True), pool)


def _declared(levels: Values, codes: np.ndarray, is_ordered: bool) -> Values:
    return replace(levels.taken(codes), declared="ordered" if is_ordered else "category")


def _times_of_day(nanoseconds: Any) -> Values:
    values = _read_native(nanoseconds)
    return replace(values, kind="time", data=values.data.view("m8[ns]"))


def _read_pandas(series: "pd.Series") -> Values:
    if series.dtype == "category":
        categories = series.cat.categories
        try:
            levels = _read_native(categories.to_series()) if len(categories) else read_distinct([])
        except ColumnError:  # such as the intervals of `pandas.cut`
            levels = read_distinct([str(level) for level in categories])
        return _declared(levels, series.cat.codes.to_numpy(), series.cat.ordered)
    if series.dtype.name.startswith("period"):
        return _read_native(series.dt.to_timestamp())
    if series.dtype.name.startswith("Sparse"):
        return read_array(series.to_numpy())
    codes, distinct = series.factorize()
    return read_distinct(distinct.to_numpy(object).tolist()).taken(codes)


def _read_polars(series: Any, pool: Pool | None) -> Values:
    import polars as pl
    import pyarrow as pa

    def codes_of(enum: Any) -> np.ndarray:
        return enum.to_physical().cast(pl.Int32).fill_null(MISSING_CODE).to_numpy()

    if series.dtype == pl.Enum:
        return _declared(read_distinct(series.dtype.categories.to_list()), codes_of(series), True)
    if series.dtype == pl.Time:
        return _times_of_day(series.to_physical())
    if series.dtype == pl.String:  # Arrow finds the dictionary and the codes in one pass
        return _read_arrow(pa.chunked_array([series.to_arrow()]), pool)
    if series.dtype != pl.Categorical:
        return read_array(np.fromiter(series.to_list(), object))
    distinct = series.unique().drop_nulls().cast(pl.String)
    return read_distinct(distinct.to_list()).taken(codes_of(series.cast(pl.Enum(distinct))))


def _dictionary_encoded(column: "pa.ChunkedArray", pool: Pool | None) -> "pa.DictionaryArray":
    """One array, whose dictionary is in order of first appearance however the rows are split."""
    import pyarrow as pa

    n_parts = min(thread_count(pool), len(column) // TASK_ROWS, MAX_TEXT_PARTS)
    if n_parts < 2 or column.type not in (pa.string(), pa.large_string()):
        return column.dictionary_encode().combine_chunks()
    parts = [column[rows] for rows in row_blocks(len(column), -(-len(column) // n_parts))]
    coded = map_on(pool, lambda part: part.dictionary_encode(), parts)
    return pa.concat_arrays([chunk for part in coded for chunk in part.chunks])


def _read_arrow(column: "pa.ChunkedArray", pool: Pool | None) -> Values:
    import pyarrow as pa

    if pa.types.is_time(column.type):
        return _times_of_day(column.cast(pa.time64("ns")).cast(pa.int64()))
    if pa.types.is_date64(column.type):
        return _read_native(column.cast(pa.date32()))
    if pa.types.is_float16(column.type):
        return _read_native(column.cast(pa.float32()))
    try:
        coded = _dictionary_encoded(column, pool)
    except pa.ArrowNotImplementedError:
        raise unsupported(column.type) from None
    indices = coded.indices.cast(pa.int32())
    codes = (indices.fill_null(MISSING_CODE) if indices.null_count else indices).to_numpy()
    if not pa.types.is_dictionary(column.type) or not len(coded.dictionary):
        return read_distinct(coded.dictionary.to_pylist()).taken(codes)
    levels = _read_native(pa.chunked_array([coded.dictionary]))
    return _declared(levels, codes, column.type.ordered)
