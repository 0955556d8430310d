"""Checking X, y and sample weights, wherever they are, without moving them needlessly."""

from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d

from gputree.backends.cuda.columns import as_cells
from gputree.backends.cuda.device import DeviceArray
from gputree.backends.numpy.backend import NumpyBackend
from gputree.backends.protocol import MAX_CLASSES, Backend, too_many_classes
from gputree.backends.switch import cuda_backend
from gputree.cells import check_shape
from gputree.schema import host_table, is_on_device

# Beyond these, a variance or a total weight would overflow float64.
MAX_TARGET = 1e150
MAX_WEIGHT = 1e290


def read_table(data: Any) -> np.ndarray | DeviceArray:
    if not is_on_device(data):
        return host_table(data)
    table = as_cells(cuda_backend().borrow(data))
    check_shape(table.shape)
    return table


def placed_for(backend: Backend, array: Any) -> Any:
    """The CUDA backend takes arrays from anywhere; the NumPy one needs them on the host."""
    if isinstance(array, DeviceArray) and backend.name == "numpy":
        return cuda_backend().to_host(array)
    return array


def on_host(data: Any) -> Any:
    return cuda_backend().to_host(cuda_backend().borrow(data)) if is_on_device(data) else data


def read_classes(y: Any, n_rows: int) -> tuple[np.ndarray, Any]:
    reader, column = _column(y, "y", n_rows)
    try:
        classes, labels = reader.read_classes(column)
    except TypeError as error:
        raise ValueError(
            "Unknown label type: y mixes labels that cannot be ordered, or has missing ones "
            f"({error})."
        ) from None
    if any(label is None or label != label for label in classes):
        raise ValueError("Input y contains NaN or None; drop the rows that have no label.")
    floats = np.array([label for label in classes if isinstance(label, float | np.floating)])
    if np.isinf(floats).any():
        raise ValueError("Input y contains infinity.")
    if (floats != np.round(floats)).any():
        raise ValueError(
            "Unknown label type: continuous. A classifier needs classes; to predict a number, "
            "use DecisionTreeRegressor."
        )
    if len(classes) > MAX_CLASSES:
        raise too_many_classes()
    return classes, labels


def read_targets(y: Any, n_rows: int) -> Any:
    return _numbers(y, "y", n_rows, MAX_TARGET).values


def read_weights(sample_weight: Any, n_rows: int) -> Any | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = _numbers(sample_weight, "sample_weight", n_rows, MAX_WEIGHT)
    if weights.lowest < 0:
        raise ValueError(f"sample_weight must not be negative; it holds {weights.lowest:g}.")
    if weights.highest == 0:
        raise ValueError("Every sample_weight is zero; at least one must be non-zero.")
    return None if weights.lowest == weights.highest == 1 else weights.values


def _numbers(data: Any, name: str, n_rows: int, limit: float) -> Any:
    reader, column = _column(data, name, n_rows)
    try:
        numbers = reader.read_column(column)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, none missing: {error}") from None
    if np.isnan(numbers.highest):
        raise ValueError(f"Input {name} contains NaN; drop those rows.")
    if max(numbers.highest, -numbers.lowest) > limit:
        raise ValueError(f"Input {name} contains infinity or a value beyond {limit:g}.")
    return numbers


def _column(data: Any, name: str, n_rows: int) -> tuple[Backend, Any]:
    """One value per row, and the backend that can read it where it is."""
    if data is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    reader: Backend
    column: np.ndarray | DeviceArray
    if is_on_device(data):
        reader = cuda = cuda_backend()
        column = cuda.borrow(data)
    elif np.ma.is_masked(data):
        raise ValueError(f"Input {name} has masked values; drop those rows.")
    else:
        reader, column = NumpyBackend(), np.asarray(data)
        if column.dtype.kind == "c":
            check_array(column, ensure_2d=False)  # for scikit-learn's own message
        if column.dtype.kind == "U" and isinstance(data, list | tuple):
            # NumPy would turn a NaN among strings into the label "nan".
            mixed = np.array(data, object)
            column = column if all(isinstance(label, str) for label in mixed.flat) else mixed
        if name == "y" and column.shape[1:] == (1,):
            column = column_or_1d(column, warn=True)
    if column.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} must have one value for each of the {n_rows} rows of X, "
            f"but its shape is {column.shape}."
        )
    return reader, column.ravel() if isinstance(column, np.ndarray) else column
