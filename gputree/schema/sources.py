"""The containers that X comes in: arrays, data frames and sparse matrices."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import chain
from threading import Lock
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.typing import IntoDataFrame
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array

from gputree.cells import MAX_EXACT_INTEGER, HostTable, check_shape
from gputree.schema.exact import exceeds_float64, narrowest_float
from gputree.schema.frame_values import read_series
from gputree.schema.numpy_values import cell_type, read_array
from gputree.schema.pool import TASK_ROWS, Pool, map_on, row_blocks, thread_count
from gputree.schema.values import Values

type TableLike = ArrayLike | sparse.sparray | sparse.spmatrix | IntoDataFrame  # what X may be

BLOCK_ROWS = 1 << 13  # columns are turned into rows a block at a time, to stay in cache
MAX_DIRECT_COLUMNS = 32  # rows this short stay in cache while each column is written into them
_DLPACK_HOST_DEVICES = (1, 3)  # ordinary and pinned host memory


def is_on_device(data: object) -> bool:
    where = getattr(data, "__dlpack_device__", None)
    return where is not None and where()[0] not in _DLPACK_HOST_DEVICES


class Source(ABC):
    shape: tuple[int, ...]
    labels: tuple[str, ...] | None = None  # a frame's column labels of any type, as text
    names: tuple[str, ...] | None = None  # the same, if any is a string
    is_boolean = False  # whether the columns that need no recoding hold booleans

    @property
    def is_labelled(self) -> bool:
        """Whether the frame has real labels, rather than pandas' default of 0, 1, 2..."""
        if self.labels is None:
            return False
        return self.names is not None or self.labels != position_labels(self.shape[1])

    @abstractmethod
    def irregular_columns(self) -> Iterable[int]:
        """The columns that must be read one by one, as they may not be plain float64 numbers."""

    @abstractmethod
    def column(self, at: int, pool: Pool | None = None) -> Values: ...

    @abstractmethod
    def table(self, recoded: dict[int, np.ndarray], pool: Pool | None = None) -> HostTable:
        """The table, with the `recoded` columns swapped in. Those include all irregular ones."""


def position_labels(n_features: int) -> tuple[str, ...]:
    return tuple(map(str, range(n_features)))


def open_source(data: TableLike) -> Source:
    if isinstance(data, np.ndarray):
        return ArraySource(data)
    if sparse.issparse(data):
        return SparseSource(data)
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame; collect it into a data frame first.")
    if isinstance(frame, nw.DataFrame):
        return FrameSource(frame)
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):  # such as a record batch
        return FrameSource(nw.from_arrow(data, backend="pyarrow"))
    return ArraySource(_to_array(data))


def holds_text(data: Sequence[Any]) -> bool:
    """Whether a list of cells or rows has any text. NumPy would pad every cell to the longest."""
    types = set(map(type, data))
    if types == {np.ndarray}:
        types = {row.dtype.type for row in data}
    elif not types & {str, bytes} and all(issubclass(t, Sequence | np.ndarray) for t in types):
        types = set(map(type, chain.from_iterable(data)))
    return any(issubclass(each, str | bytes) for each in types)


def _to_array(data: Any) -> np.ndarray:
    is_list = isinstance(data, list | tuple)
    try:
        if is_list and holds_text(data) and (cells := np.array(data, object)).ndim > 1:
            return cells
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"The rows of X must have the same length: {error}") from None
    if not array.ndim:
        raise ValueError(
            f"Expected 2D array, data frame or list of rows for X, got {type(data).__name__}."
        )
    if not is_list:
        return array
    # To give a list one type, NumPy turns numbers into text or durations, and rounds integers.
    may_be_rounded = array.dtype.kind == "f" and (np.abs(array) >= MAX_EXACT_INTEGER).any()
    if may_be_rounded or array.dtype.kind in "US":
        return np.array(data, object)
    if array.dtype.kind in "mM" and array.ndim == 2:
        return np.array([list(row) for row in data], object)
    return array


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or not all(shape):
        check_array(np.broadcast_to(np.nan, shape), input_name="X")  # for scikit-learn's message
    check_shape(shape)


def _stacked(source: Source, recoded: dict[int, np.ndarray], pool: Pool | None) -> np.ndarray:
    def read(at: int) -> np.ndarray:
        return recoded[at] if at in recoded else source.column(at).data

    columns = map_on(pool, read, range(source.shape[1]))
    table = np.empty(source.shape, narrowest_float(columns, pool))
    is_direct = len(table) > TASK_ROWS and len(columns) <= MAX_DIRECT_COLUMNS

    def fill(rows: slice) -> None:
        parts = [column[rows] for column in columns]
        if is_direct:
            np.stack(parts, axis=1, out=table[rows])
        else:
            table[rows] = np.array(parts, table.dtype).T

    size = TASK_ROWS if is_direct and thread_count(pool) > 1 else BLOCK_ROWS
    map_on(pool, fill, list(row_blocks(len(table), size)))
    return table


class ArraySource(Source):
    def __init__(self, array: np.ndarray) -> None:
        if array.ndim == 1 and array.size:
            raise ValueError(
                "Expected 2D array, got 1D array instead. Reshape your data with "
                "X.reshape(-1, 1) if it is one feature, or X.reshape(1, -1) if it is one row."
            )
        _check_shape(array.shape)
        self.array, self.shape = np.asarray(array), array.shape
        self.mask = np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
        self.is_boolean = array.dtype.kind == "b"

    def irregular_columns(self) -> Iterable[int]:
        is_plain = self.mask is None and cell_type(self.array.dtype) is not None
        return () if is_plain and not exceeds_float64(self.array) else range(self.shape[1])

    def column(self, at: int, pool: Pool | None = None) -> Values:
        return read_array(self.array[:, at], None if self.mask is None else self.mask[:, at])

    def table(self, recoded: dict[int, np.ndarray], pool: Pool | None = None) -> np.ndarray:
        if recoded:
            return _stacked(self, recoded, pool)
        if self.is_boolean:
            return self.array.view(np.uint8)
        return self.array.astype(cell_type(self.array.dtype), copy=False)


class FrameSource(Source):
    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        _check_shape(frame.shape)
        self.frame, self.shape, self.keys = frame, frame.shape, frame.columns
        self.dtypes = frame.schema.dtypes()
        self._lookup = Lock()  # pandas builds its index of columns lazily, and not thread-safely
        self.labels = tuple(map(str, self.keys))
        if len(set(self.labels)) < len(self.labels):
            raise ValueError(f"The column names of X are not unique as text: {self.keys}.")
        if any(isinstance(key, str) for key in self.keys):
            self.names = self.labels

    def select(self, positions: Sequence[int]) -> "FrameSource":
        return FrameSource(self.frame[:, list(positions)])

    def irregular_columns(self) -> Iterable[int]:
        return [at for at, dtype in enumerate(self.dtypes) if dtype not in (nw.Float64, nw.Float32)]

    def column(self, at: int, pool: Pool | None = None) -> Values:
        with self._lookup:
            series = self.frame.get_column(self.keys[at])
        return read_series(series, pool)

    def table(self, recoded: dict[int, np.ndarray], pool: Pool | None = None) -> np.ndarray:
        if recoded:
            return _stacked(self, recoded, pool)
        dtype = np.float64 if nw.Float64 in self.dtypes else np.float32
        if self.frame.implementation.is_pandas_like():
            native = self.frame.to_native()
            if all(isinstance(each, np.dtype) for each in native.dtypes):
                return native.to_numpy(dtype)  # no copy, if the frame is one block
            return _stacked(self, recoded, pool)
        # Whole columns in several chunks, or with nulls, would each be copied on the way.
        table = np.empty(self.shape, dtype)
        for rows in row_blocks(len(table), BLOCK_ROWS):
            table[rows] = self.frame[rows].to_numpy()
        return table


class SparseSource(Source):
    def __init__(self, matrix: sparse.sparray | sparse.spmatrix) -> None:
        _check_shape(matrix.shape)
        self.matrix, self.shape = sparse.csr_array(matrix), matrix.shape
        self.is_boolean = matrix.dtype.kind == "b"
        if not self.matrix.has_canonical_format:
            self.matrix = self.matrix.copy()  # it may share the caller's arrays
            self.matrix.sum_duplicates()

    def irregular_columns(self) -> Iterable[int]:
        data = self.matrix.data
        if cell_type(data.dtype) is None:
            return np.unique(self.matrix.indices[data != data.real.astype(np.float64)]).tolist()
        if not exceeds_float64(data):
            return ()
        is_beyond = (data > MAX_EXACT_INTEGER) | (data < -MAX_EXACT_INTEGER)
        return np.unique(self.matrix.indices[is_beyond]).tolist()

    def column(self, at: int, pool: Pool | None = None) -> Values:
        return read_array(self.matrix[:, [at]].toarray().ravel())

    def table(self, recoded: dict[int, np.ndarray], pool: Pool | None = None) -> HostTable:
        matrix = self.matrix.real if self.matrix.dtype.kind == "c" else self.matrix
        if not recoded:
            is_float = matrix.dtype in (np.float32, np.float64)
            return matrix if is_float else matrix.astype(narrowest_float([matrix.data]))
        kept = np.setdiff1d(np.arange(self.shape[1]), list(recoded))
        parts = [matrix[:, kept], *(sparse.csr_array(new[:, None]) for new in recoded.values())]
        joined = sparse.hstack(parts, "csr", narrowest_float([part.data for part in parts]))
        return joined[:, np.argsort([*kept, *recoded])].sorted_indices()
