"""Checking X, y and sample weights, wherever they are, without moving them needlessly."""

import datetime as dt
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_sample_weight

from gputree.arrays import Array, DeviceArray, as_cells
from gputree.backends.switch import create_backend, cuda_backend, on_host
from gputree.cells import HostTable, UnusableValueError, check_shape
from gputree.distributed import is_dask
from gputree.engine.problem import MAX_CLASSES, label_type, too_many_classes
from gputree.engine.protocols.backend import Backend, Column
from gputree.ranges import offsets
from gputree.schema import Schema, TableLike, is_on_device
from gputree.schema.sources import holds_text
from gputree.threads import threads
from gputree.type_names import (
    CategoricalFeatures,
    ClassWeightLike,
    ColumnLike,
    HeldColumn,
    HeldTable,
    Predictions,
)

# Beyond these, a variance or a total weight would overflow float64.
MAX_TARGET = 1e150
MAX_WEIGHT = 1e290
MAX_PADDED_LABEL = 100  # in characters; a NumPy string array gives every row room for the longest
_TIME_TYPES = (dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64)


class Labels(NamedTuple):
    classes: list[np.ndarray]  # per output
    numbers: HeldColumn  # (rows, outputs); each output's numbers go on from the previous one's


def placed_like(array: np.ndarray, other: object) -> Predictions:
    """Move the array to the GPU if `other` is there, unless it holds labels such as text."""
    if not is_on_device(other) or array.dtype.kind not in "biuf":
        return array
    return cuda_backend().device.lend(cuda_backend().upload(array), like=other)


def computed(column: Any) -> Any:
    """Return the column on the host, computing it first if it is a Dask collection."""
    return on_host(column.compute() if is_dask(column) else column)


def logarithm(shares: Predictions) -> Predictions:
    if is_dask(shares):
        return shares.map_blocks(logarithm, meta=np.empty((0, 0)))
    with np.errstate(divide="ignore"):
        return placed_like(np.log(on_host(shares)), shares)


def learn_table(
    X: TableLike, categorical_features: CategoricalFeatures, n_jobs: int | None = 1
) -> tuple[Schema, HeldTable]:
    """Learn the schema of X, and return it with X as numbers."""
    marks_nothing = categorical_features is None or isinstance(categorical_features, str)
    if is_on_device(X) and marks_nothing:
        borrowed = _borrow_table(X)
        return Schema.of_numbers(borrowed.shape[1]), borrowed
    schema, table = Schema.learn(on_host(X), categorical_features, partial(threads, n_jobs or -1))
    return schema, _checked(table)


def encode_table(
    X: TableLike,
    schema: Schema,
    owner: str,
    n_jobs: int | None = 1,
    is_read: Callable[[int], bool] | None = None,
) -> HeldTable:
    """Return X as numbers, by a fitted schema. `owner` names the estimator in messages."""
    open_pool = partial(threads, n_jobs or -1)
    if not is_on_device(X):
        return _checked(schema.encode(X, owner, open_pool, is_read))
    if not schema.is_numeric:
        return cuda_backend().upload(schema.encode(on_host(X), owner, open_pool, is_read))
    table = _borrow_table(X)
    schema.check_width(table.shape[1], owner)
    return table


def _borrow_table(X: TableLike) -> DeviceArray:
    table = as_cells(cuda_backend().borrow(X))
    check_shape(table.shape)
    return table


def _checked(table: HostTable) -> HostTable:
    """Backends check dense cells as they read them, but may never read a sparse one."""
    if not isinstance(table, np.ndarray) and (is_infinite := np.isinf(table.data)).any():
        raise UnusableValueError(int(table.indices[is_infinite].min()), table.dtype)
    return table


def read_labels(y: ColumnLike, n_rows: int) -> Labels:
    reader, outputs = _outputs(y, "y", n_rows)
    if isinstance(outputs, DeviceArray):
        classes, numbers = _read_classes(reader, outputs)
        return Labels([classes], numbers)
    found = [_read_classes(reader, column) for column in outputs.T]
    counts = np.array([len(classes) for classes, _ in found])
    if counts.sum() > MAX_CLASSES:
        raise too_many_classes()
    numbers = np.stack([own for _, own in found], axis=1, dtype=label_type(counts.sum()))
    numbers[:, 1:] += offsets(counts)[1:].astype(numbers.dtype)
    return Labels([classes for classes, _ in found], numbers)


def _read_classes(reader: Backend, column: Array) -> tuple[np.ndarray, HeldColumn]:
    try:
        classes, numbers = reader.read_classes(column)
    except TypeError as error:
        raise ValueError(
            "Unknown label type: y mixes labels that cannot be ordered, or has missing ones "
            f"({error})."
        ) from None
    if any(map(_is_missing, classes)) if classes.dtype.kind == "O" else (classes != classes).any():
        raise ValueError("Input y contains NaN or None; drop the rows that have no label.")
    floats = classes if classes.dtype.kind == "f" else np.empty(0)
    if classes.dtype.kind == "O":
        floats = np.array([label for label in classes if isinstance(label, float | np.floating)])
    if np.isinf(floats).any():
        raise ValueError("Input y contains infinity.")
    if (floats != np.round(floats)).any():
        raise ValueError(
            "Unknown label type: continuous. A classifier needs classes; to predict a number, "
            "use DecisionTreeRegressor."
        )
    return classes, numbers


def _is_missing(label: object) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas.NA is neither equal nor unequal to itself
        return True


def matches_labels(y: ColumnLike, predicted: np.ndarray) -> np.ndarray:
    """Which rows are right. scikit-learn's metrics refuse many labels that `fit` accepts."""
    reader, actual = _outputs(y, "y", len(predicted))
    assert isinstance(actual, np.ndarray)
    predicted = predicted.reshape(len(predicted), -1)
    if actual.shape != predicted.shape:
        raise ValueError(
            f"y has {actual.shape[1]} output(s), but the model predicts {predicted.shape[1]}."
        )
    for column, example in zip(actual.T, predicted[0], strict=True):
        label = _read_classes(reader, column)[0][0]
        if any(isinstance(label, text) != isinstance(example, text) for text in (str, bytes)):
            raise ValueError(
                f"Mix of label input types: y holds {label!r}, but the model predicts {example!r}."
            )
    return (actual == predicted).all(axis=1)


def read_targets(y: ColumnLike, n_rows: int, criterion: str, name: str = "y") -> HeldColumn:
    targets = _numbers(*_outputs(y, name, n_rows), name, MAX_TARGET)
    if criterion == "poisson" and targets.lowest < 0:
        raise ValueError("Some value(s) of y are negative, which Poisson regression cannot fit.")
    if criterion == "poisson" and targets.highest == 0:
        raise ValueError("Sum of y is not positive, which Poisson regression needs.")
    return targets.values


def read_weights(
    sample_weight: ColumnLike, n_rows: int, may_all_be_zero: bool = False
) -> HeldColumn | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = _numbers(
        *_outputs(sample_weight, "sample_weight", n_rows), "sample_weight", MAX_WEIGHT
    )
    if weights.lowest < 0:
        raise ValueError(f"sample_weight must not be negative; it holds {weights.lowest:g}.")
    if weights.highest == 0 and not may_all_be_zero:
        raise ValueError("Every sample_weight is zero; at least one must be non-zero.")
    return None if weights.lowest == weights.highest == 1 else weights.values


def with_class_weights(
    weights: HeldColumn | None, class_weight: ClassWeightLike, labels: Labels
) -> HeldColumn | None:
    numbers = on_host(labels.numbers)
    factors = class_factors(class_weight, labels.classes, np.bincount(numbers.ravel()))
    return read_class_weighted(times_class_factors(factors, weights, numbers), len(numbers))


def class_factors(
    class_weight: ClassWeightLike, classes: list[np.ndarray], counts: np.ndarray
) -> np.ndarray:
    """The weight of each class of every output, given its number of rows."""
    factors, per_output = [], _per_output(class_weight, len(classes))
    each_counts = np.split(counts, np.cumsum(list(map(len, classes)))[:-1])
    for own, labels, count in zip(per_output, classes, each_counts, strict=True):
        if isinstance(own, dict):
            factors.append(_weights_of_classes(own, labels))
        elif own == "balanced":
            factors.append(count.sum() / (len(count) * count))
        else:  # ones for None, and scikit-learn's own message for anything else
            factors.append(compute_sample_weight(own, np.arange(len(labels))))
    return np.concatenate(factors)


def times_class_factors(
    factors: np.ndarray, weights: HeldColumn | None, numbers: np.ndarray
) -> np.ndarray:
    by_row = np.ones(len(numbers))
    for column in numbers.T:
        by_row *= factors.take(column)
    return by_row if weights is None else by_row * on_host(weights).ravel()


def read_class_weighted(by_row: np.ndarray, n_rows: int) -> HeldColumn | None:
    if not by_row.any():
        raise ValueError("class_weight leaves every row with zero weight; one must be non-zero.")
    return read_weights(by_row, n_rows)


def with_classes_of_equal_weight(weights: HeldColumn | None, labels: Labels) -> HeldColumn | None:
    """Give every class the same total weight, as a forest's "balanced" does.

    A single tree's "balanced" goes by the number of rows in each class instead.
    """
    numbers = on_host(labels.numbers)
    given = np.ones(len(numbers)) if weights is None else on_host(weights).ravel()
    by_row = given.copy()
    for column in numbers.T:
        totals = np.bincount(column, given)
        even = totals.sum() / np.count_nonzero(totals)
        by_row *= (even / np.where(totals > 0, totals, np.inf)).take(column)
    return read_weights(by_row, len(numbers))


def _per_output(class_weight: ClassWeightLike, n_outputs: int) -> list[Any]:
    if isinstance(class_weight, str):
        return [class_weight] * n_outputs
    entries = class_weight if isinstance(class_weight, list) else [class_weight]
    if n_outputs > 1 and len(entries) != n_outputs:
        compute_sample_weight(
            class_weight, np.zeros((1, n_outputs))
        )  # for scikit-learn's own message
    if len(entries) != n_outputs or not all(isinstance(own, dict | str | None) for own in entries):
        raise ValueError(
            f"class_weight as a list needs one dict for each of the {n_outputs} output(s) of y, "
            f"but it is {class_weight!r}. To weight classes, pass {{label: weight}}."
        )
    return entries


def _weights_of_classes(given: dict[Any, Any], classes: np.ndarray) -> np.ndarray:
    """Follow scikit-learn's rules, but look labels up as they are: it reads "02" as 2."""
    is_given = np.array([label in given for label in classes])
    # A class may go without a weight, unless an unused key suggests that it was misspelled.
    if not is_given.all() and is_given.sum() != len(given):
        raise ValueError(f"The classes, {classes[~is_given].tolist()}, are not in class_weight")
    weights = np.array([[given.get(label, 1)] for label in classes], object)
    checked = _numbers(
        create_backend("numpy", 1), weights, "class_weight", MAX_WEIGHT, "give each a number"
    )
    if checked.lowest < 0:
        raise ValueError("class_weight must not be negative.")
    return checked.values.ravel()


def _holds_times(column: np.ndarray) -> bool:
    if column.dtype.kind == "O":
        return any(issubclass(each, _TIME_TYPES) for each in set(map(type, column.flat)))
    return column.dtype.kind in "mM"


def _numbers(
    reader: Backend, column: Array, name: str, limit: float, for_nan: str = "drop those rows"
) -> Column:
    if isinstance(column, np.ndarray) and _holds_times(column):
        raise ValueError(
            f"{name} holds dates or durations. Convert them to numbers in a unit of your choice, "
            f"such as {name} / np.timedelta64(1, 'D'); from dates, first subtract a start date."
        )
    try:
        numbers = reader.read_column(column)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, none missing: {error}") from None
    if np.isnan(numbers.highest):
        raise ValueError(f"Input {name} contains NaN; {for_nan}.")
    if max(numbers.highest, -numbers.lowest) > limit:
        raise ValueError(f"Input {name} contains infinity or a value beyond {limit:g}.")
    return numbers


def _outputs(data: ColumnLike, name: str, n_rows: int) -> tuple[Backend, Array]:
    """Return the backend that can read this data, and the data as an array.

    That is a (rows, outputs) array on the host, or a single column on the GPU.
    """
    if data is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if issparse(data):
        raise TypeError(f"{name} is sparse, but dense data is required; call .toarray() on it.")
    if np.ma.is_masked(data):
        raise ValueError(f"Input {name} has masked or missing values; drop those rows.")
    array = cuda_backend().borrow(data) if is_on_device(data) else as_array(data)
    if name == "sample_weight" and len(array.shape) > 1:
        raise ValueError(f"Sample weights must be 1D array or scalar, not of shape {array.shape}.")
    if array.shape[:1] != (n_rows,) or len(array.shape) > 2 or 0 in array.shape:
        raise ValueError(
            f"{name} must have one value for each of the {n_rows} rows of X, "
            f"but its shape is {array.shape}."
        )
    if isinstance(array, DeviceArray) and array.shape[1:] in ((), (1,)):
        return cuda_backend(), array
    return create_backend("numpy", 1), on_host(array).reshape(n_rows, -1)


def as_array(data: ColumnLike) -> np.ndarray:
    """Convert labels, targets or weights without changing any value."""
    if isinstance(data, list | tuple) and holds_text(data):
        # NumPy would turn a 1 or a NaN among strings into the label "1" or "nan".
        labels = np.array(data, object)
        types = set(map(type, labels.flat))
        is_text = any(all(issubclass(own, text) for own in types) for text in (str, bytes))
        if not is_text or max(map(len, labels.flat)) > MAX_PADDED_LABEL:
            return labels
    array = np.asarray(data)
    if array.dtype.kind == "c":
        check_array(array, ensure_2d=False)  # for scikit-learn's own message
    return array
