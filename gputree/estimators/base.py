"""What every estimator shares: reading the data, and choosing where to grow and predict."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags, metadata_routing
from sklearn.utils.validation import check_is_fitted

from gputree.arrays import Array, DeviceArray
from gputree.backends import switch
from gputree.backends.switch import on_host
from gputree.cells import UnusableValueError
from gputree.distributed import is_dask, refusal
from gputree.engine.protocols.backend import Backend
from gputree.estimators.saving import implied_parameters, save
from gputree.schema import Schema, TableLike
from gputree.schema.schema import named_errors
from gputree.storage.withholding import columns_read
from gputree.training import inputs
from gputree.training.data import TrainingData
from gputree.tree import Tree
from gputree.tree.baseline import Baseline
from gputree.type_names import ColumnLike, FittedAttributes, HeldTable, Predictions
from gputree.warning import warn

MIN_GPU_DENSITY = 0.02  # the GPU reads every cell of a sparse table, NumPy only the stored ones
# Keeps scikit-learn from offering `check_input` as metadata to route.
UNROUTED = {"check_input": metadata_routing.UNUSED}

# Predicts with this backend for this table. Given an array of outputs, it returns the entry of each
# row's leaf or class in place of that leaf's or class's number.
BackendCall = Callable[[Backend, HeldTable, np.ndarray | None], Predictions]


class BaseModel(BaseEstimator, ABC):
    """`check_input` is accepted as in scikit-learn, but input is always checked."""

    __metadata_request__fit: ClassVar = UNROUTED

    schema_: Schema
    _noun: ClassVar[str]  # what messages call the model
    _is_ensemble: ClassVar[bool]
    _is_boosted: ClassVar = False
    _fits_on_shards: ClassVar = False
    _resumable_by_default: ClassVar = False

    def _set_parameters(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @classmethod
    @cache  # reading the signature takes a tenth of a small fit
    def _get_param_names(cls) -> list[str]:
        return super()._get_param_names()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(implied_parameters(self) | state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike = None,
        check_input: bool = True,
    ) -> Self:
        """If this fails or is interrupted, the model stays as it was."""
        return self._fit(X, y, sample_weight, self._grow)

    def _fit(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike,
        grow: Callable[[TrainingData, FittedAttributes], None],
    ) -> Self:
        self._validate_params()
        fitted: FittedAttributes = {}
        with self._read(X, y, sample_weight, fitted) as data, named_errors(data.schema):
            fitted["backend_"], fitted["n_features_in_"] = data.backend, data.table.shape[1]
            fitted["n_outputs_"] = len(data.classes_per_output)
            if data.schema.names is not None:
                fitted["feature_names_in_"] = np.array(data.schema.names, object)
            grow(data, fitted)
        if "tree_" in fitted:
            fitted["tree_"] = fitted["tree_"].with_costs(fitted.get("costs_"))
        self._keep(fitted)
        del data
        if fitted["backend_"] == "cuda" and not is_dask(X):
            switch.cuda_backend().device.release()
        return self

    def _keep(self, fitted: FittedAttributes) -> None:
        """Replace all the fitted attributes."""
        for stale in [key for key in vars(self) if key.endswith("_") and key not in fitted]:
            del self.__dict__[stale]
        self.__dict__.update(fitted)

    def _read(
        self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike, fitted: FittedAttributes
    ) -> AbstractContextManager[TrainingData]:
        if is_dask(X):
            if not self._fits_on_shards:
                raise refusal(type(self).__name__)
            from gputree.training.sharded import read_shards

            return read_shards(self, X, y, sample_weight, fitted)
        schema, table = self._learn_table(X)
        name = self._choose_backend(table)
        targets, weights, classes = self._read_targets(y, sample_weight, table.shape[0], fitted)
        data = TrainingData(name, schema, table, targets, weights, classes, X, sample_weight)
        return nullcontext(data if name == "cuda" else data.on_host())

    def _learn_table(self, X: TableLike) -> tuple[Schema, HeldTable]:
        return inputs.learn_table(X, self.categorical_features, self.n_jobs)

    def _choose_backend(self, table: HeldTable) -> str:
        if getattr(self, "criterion", None) == "absolute_error":
            switch.resolve_backend(self.backend, 0)  # raises if the one asked for is unusable
            return "numpy"
        return switch.resolve_backend(
            self.backend, _cells_of_work(table), isinstance(table, DeviceArray)
        )

    @abstractmethod
    def _read_targets(
        self, y: ColumnLike, sample_weight: ColumnLike, n_rows: int, fitted: FittedAttributes
    ) -> tuple[Array, Array | None, tuple[int, ...]]:
        """Return checked targets and weights, and each output's number of classes."""

    @abstractmethod
    def _grow(self, data: TrainingData, fitted: FittedAttributes) -> None:
        """Add the model and its `schema_` to the fitted attributes."""

    def _check_fitted(self) -> None:
        if "schema_" not in vars(self):  # the full check would double the time for a single row
            check_is_fitted(self, "schema_")

    @property
    def is_categorical_(self) -> np.ndarray | None:
        """Which columns are unordered categories; as in scikit-learn, None if none is."""
        self._check_fitted()
        return self.schema_.n_levels > 0 if self.schema_.n_levels.any() else None

    def _encode(self, X: TableLike) -> HeldTable:
        return inputs.encode_table(X, self.schema_, type(self).__name__, self.n_jobs, self._reads)

    def _reads(self, column: int) -> bool:
        return _is_read(self.__dict__, column)

    def _call_backend(
        self, X: TableLike, call: BackendCall, outputs: np.ndarray | None
    ) -> Predictions:
        """Encode X and run the call on it. The result is on the GPU if X is, and lazy if X is."""
        if is_dask(X):
            return self._call_backend_lazily(X, call, outputs, self.__dict__)
        try:  # rather than `with named_errors`, which would add a tenth to the time for one row
            table = self._encode(X)
            # A model grown on a GPU still predicts where there is none.
            if isinstance(table, DeviceArray) or (
                self.backend_ == "cuda"
                and _cells_of_work(table) >= switch.AUTO_MIN_CELLS
                and switch.gpu_problem() is None
            ):
                return _call_gpu(X, table, call, outputs)
            n_trees = len(members_of(self.__dict__)) if "estimators_" in self.__dict__ else 1
            return switch.predict_on_cpu(self.backend, self.n_jobs, n_trees, call, table, outputs)
        except UnusableValueError:
            with named_errors(self.schema_):
                raise

    def _call_backend_lazily(
        self, X: TableLike, call: BackendCall, outputs: np.ndarray | None, fitted: FittedAttributes
    ) -> Predictions:
        from gputree.distributed.lazy import by_partition

        # Send only what `_call_backend` reads. Dask runs partitions in parallel, on a thread each.
        stripped, schema = object.__new__(type(self)), fitted["schema_"]
        stripped.__dict__.update(schema_=schema, backend_=fitted["backend_"], n_jobs=1)
        stripped.backend = self.backend
        read = [
            at
            for at in range(schema.n_features)
            if schema.n_categories[at] and _is_read(fitted, at)
        ]
        stripped.__dict__["_reads"] = read.__contains__
        one_row = np.zeros((1, schema.n_features))
        example = call(switch.create_backend("numpy", 1), one_row, outputs)
        return by_partition(X, partial(stripped._call_backend, call=call, outputs=outputs), example)

    @abstractmethod
    def predict(self, X: TableLike) -> Predictions: ...

    def _inputs_for_score(
        self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike
    ) -> tuple[ColumnLike, np.ndarray, np.ndarray | None]:
        """y, the predictions and the weights, on the host."""
        y, predicted, weights = map(inputs.computed, (y, self.predict(X), sample_weight))
        weights = inputs.read_weights(weights, len(predicted))
        return y, predicted, None if weights is None else weights.ravel()

    def _read_observed(
        self, y: ColumnLike, sample_weight: ColumnLike, n_rows: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Checked labels or numbers, shaped (rows, outputs), and the rows' weights."""
        y, weights = (on_host(inputs.computed(each)) for each in (y, sample_weight))
        if hasattr(self, "classes_"):
            inputs.read_labels(y, n_rows)
            targets = inputs.as_array(y).reshape(n_rows, -1)
        else:
            targets = inputs.read_targets(y, n_rows, "squared_error")
        weights = inputs.read_weights(weights, n_rows)
        return targets, None if weights is None else weights.ravel()

    @abstractmethod
    def _trees(self) -> list[Tree]: ...

    def _baseline(self) -> Baseline:
        return Baseline.of_roots(self._trees())

    def describe(self) -> str:
        """The model's data, parameters, backend, size and importances, as text."""
        from gputree.export.describe import describe

        return describe(self)

    def save(self, path: str | os.PathLike[str], resumable: bool | None = None) -> None:
        """Write the model to a file that `gputree.load` reads.

        A resumable file also holds an incremental tree's rows or a Hoeffding tree's histograms. By
        default a Hoeffding tree's is resumable, and so is one that replaces a resumable file; a
        model that cannot go on learning replaces such a file only with `resumable=False`.
        """
        save(self, path, resumable)

    def _can_resume(self) -> bool:
        return False

    def _progress_record(self) -> dict[str, Any]:
        """Return the learning state as plain data, which `_resume` restores after loading."""
        raise ValueError(f"{type(self).__name__} has no partial_fit, so it cannot be resumable.")


def _call_gpu(
    X: TableLike, table: HeldTable, call: BackendCall, outputs: np.ndarray | None
) -> Predictions:
    cuda = switch.cuda_backend()
    if outputs is None or outputs.dtype.kind in "biuf":
        result = call(cuda, table, outputs)
        return cuda.device.lend(result, like=X) if isinstance(table, DeviceArray) else result
    # Labels such as text cannot live on the device.
    index = call(cuda, table, np.arange(len(outputs)))
    return outputs.take(inputs.on_host(index), axis=0)


def require_one_output(model: BaseModel, n_outputs: int, y: Any) -> None:
    if n_outputs > 1:
        raise ValueError(
            f"y has {n_outputs} columns, but {type(model).__name__} predicts only one."
        )
    if len(y.shape if hasattr(y, "shape") else inputs.as_array(y).shape) > 1:
        warn(
            "A column-vector y was passed when a 1d array was expected; ravel it.",
            DataConversionWarning,
        )


def members_of(fitted: FittedAttributes) -> list[Any]:
    """An ensemble's estimators in one list. A boosted model's are a row for each round."""
    members = fitted["estimators_"]
    return members.ravel().tolist() if isinstance(members, np.ndarray) else members


def _is_read(fitted: FittedAttributes, column: int) -> bool:
    """Whether the values of a column can change what the model predicts."""
    members = map(vars, members_of(fitted)) if "estimators_" in fitted else [fitted]
    return any(column in columns_read(each["tree_"]) for each in members)


def _cells_of_work(table: HeldTable) -> int:
    """The size by which "auto" judges whether a GPU would be faster."""
    n_cells = math.prod(table.shape)
    if not issparse(table):
        return n_cells
    return table.nnz if table.nnz >= MIN_GPU_DENSITY * n_cells else 0
