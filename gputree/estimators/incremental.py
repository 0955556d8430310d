"""The lossless incremental trees. docs/incremental.md describes them."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval

from gputree import tuning
from gputree.engine.host_table import as_table
from gputree.estimators.base import require_one_output
from gputree.estimators.base_batch import BatchTree
from gputree.estimators.cart import (
    CostComplexityTree,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
)
from gputree.estimators.single_tree import TreeClassifier, TreeRegressor
from gputree.schema import TableLike
from gputree.schema.extending import extended
from gputree.schema.schema import named_errors
from gputree.storage.validation import require
from gputree.training import inputs
from gputree.training.batches import declared_classes, places_among, read_ids, united_classes
from gputree.training.costs import classes_named
from gputree.training.data import TrainingData
from gputree.training.incremental_search import IncrementalState, known_classes, regrow
from gputree.training.kept_rows import IdentifiedRows, KeptRows
from gputree.training.kept_rows_record import from_record, to_record
from gputree.training.parameters import common_constraints
from gputree.type_names import CategoricalFeatures, ColumnLike, CostsLike, FittedAttributes


class BaseIncremental(BatchTree, CostComplexityTree):
    _progress_: IncrementalState
    _parameter_constraints: ClassVar = common_constraints(
        "max_depth", "min_samples_split", "min_samples_leaf", "category_penalty"
    ) | {"ccp_alpha": [Interval(Real, 0.0, None, closed="left")]}

    def fit(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike = None,
        check_input: bool = True,
        *,
        ids: ColumnLike = None,
    ) -> Self:
        """Forget all earlier rows, and keep these."""
        return self._fit(X, y, sample_weight, partial(self._grow, ids=ids))

    def update(
        self, ids: ColumnLike, X: TableLike, y: ColumnLike, sample_weight: ColumnLike = None
    ) -> Self:
        """Replace the rows of these ids. Without `sample_weight`, they keep their weights."""
        return self._add(X, y, sample_weight, ids, replaces=True)

    def remove(self, ids: ColumnLike) -> Self:
        """Forget the rows that have these ids."""
        rows = self._kept_rows()
        slots = rows.find(read_ids(ids))
        if len(slots) == rows.n_rows:
            raise ValueError("This would remove every row; a tree needs at least one.")
        return self._change(rows.without(slots).tidied())

    @property
    def ids_(self) -> np.ndarray:
        """The ids of the current rows."""
        if "_progress_" not in vars(self):
            raise AttributeError("The model keeps no rows, so it has no `ids_`.")
        return self._progress_.rows.slots.ids[self._progress_.rows.is_current]

    def _can_resume(self) -> bool:
        return "_progress_" in vars(self)

    def _progress_record(self) -> dict[str, Any]:
        return to_record(self._kept_rows()) | {"declared": self._progress_.declared}

    def _resume(self, record: dict[str, Any]) -> None:
        record["ids"] = read_ids(record["ids"])
        self._progress_ = IncrementalState(from_record(record, self.schema_), record["declared"])
        require(
            (record["classes"] is None) != hasattr(self, "classes_"), "the kept rows do not suit it"
        )

    def _blank_test(self) -> Callable[[int], bool] | None:
        return self._progress_.rows.is_blank if "_progress_" in vars(self) else None

    def _kept_rows(self) -> KeptRows:
        self._check_fitted()
        self._validate_params()
        if "_progress_" not in vars(self):
            raise ValueError(
                "This model was saved without its rows, so it can only predict. To go on changing "
                "a model, save it with resumable=True."
            )
        return self._progress_.rows

    def _grow(
        self,
        data: TrainingData,
        fitted: FittedAttributes,
        ids: ColumnLike = None,
        classes: ColumnLike = None,
    ) -> None:
        table, targets, weights = map(inputs.on_host, (data.table, data.targets, data.weights))
        if table.dtype.kind != "f":  # the backend, which checks floats, never sees these
            as_table(table).check(tuning.NUMPY.block_cells)
        ids = np.arange(len(table)) if ids is None else read_ids(ids, len(table))
        rows = IdentifiedRows(
            table, targets, np.ones((len(table), 1)) if weights is None else weights, ids
        )
        kept = KeptRows.of(data.schema, fitted.get("classes_"), [rows], len(table))
        fitted |= regrow(self, IncrementalState(kept, declared_classes(classes)), None)

    def _partial_fit(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike,
        ids: ColumnLike,
        classes: ColumnLike = None,
    ) -> Self:
        if "schema_" not in vars(self):
            return self._fit(X, y, sample_weight, partial(self._grow, ids=ids, classes=classes))
        return self._add(X, y, sample_weight, ids, replaces=False, declared=classes)

    def _add(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike,
        ids: ColumnLike,
        replaces: bool,
        declared: ColumnLike = None,
    ) -> Self:
        kept, X = self._kept_rows(), self._dense(inputs.on_host(X))
        recoding, table = extended(
            kept.schema, X, type(self).__name__, kept.is_blank, self.categorical_features
        )
        with named_errors(kept.schema):
            as_table(table).check(tuning.NUMPY.block_cells)
        n_rows, classes = len(table), kept.classes
        if classes is None:
            targets = inputs.read_targets(inputs.on_host(y), n_rows, "squared_error")
        else:
            labels = inputs.read_labels(inputs.on_host(y), n_rows)
            classes = united_classes(classes, labels.classes[0])
            targets = places_among(classes, labels.classes[0]).take(labels.numbers, mode="clip")
        require_one_output(self, targets.shape[1], y)
        weights = inputs.read_weights(inputs.on_host(sample_weight), n_rows, may_all_be_zero=True)
        weights = np.ones((n_rows, 1)) if weights is None else weights

        ids = read_ids(
            kept.n_arrived + np.arange(n_rows) if ids is None and not replaces else ids, n_rows
        )
        slots = kept.find(ids) if replaces else np.empty(0, np.intp)
        if not replaces:
            kept.require_new(ids)
        elif sample_weight is None:
            weights = kept.slots.weights[slots]
        rows = kept.without(slots).with_rows(
            IdentifiedRows(table, targets, weights, ids), recoding, classes, n_rows - len(slots)
        )
        return self._change(rows.tidied(), declared_classes(declared))

    def _change(self, rows: KeptRows, declared: np.ndarray | None = None) -> Self:
        before = self._progress_
        if declared is not None and before.declared is not None:
            declared = united_classes(before.declared, declared)
        declared = before.declared if declared is None else declared
        if getattr(self, "costs", None) is not None:  # they outlast their classes' last rows
            named = classes_named(self.costs, known_classes(before))
            declared = named if declared is None else united_classes(declared, named)
            declared = declared if len(declared) else None
        state = IncrementalState(rows, declared)
        fitted = regrow(self, state, before if rows.n_filled is before.rows.n_filled else None)
        self.__dict__.update(fitted)
        return self


class IncrementalTreeClassifier(BaseIncremental, TreeClassifier):
    """After any changes to its rows, the tree that `DecisionTreeClassifier` would fit to them."""

    _parameter_constraints: ClassVar = BaseIncremental._parameter_constraints | {
        name: DecisionTreeClassifier._parameter_constraints[name]
        for name in ("criterion", "costs", "pruning_risk")
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        ccp_alpha: float = 0.0,
        pruning_risk: str = "impurity",
        costs: CostsLike = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        category_penalty: float = 1.0,
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())

    def partial_fit(
        self,
        X: TableLike,
        y: ColumnLike,
        classes: ColumnLike = None,
        sample_weight: ColumnLike = None,
        *,
        ids: ColumnLike = None,
    ) -> Self:
        """Add rows. `classes` keep their place in `classes_` even while no row has them."""
        return self._partial_fit(X, y, sample_weight, ids, classes)


class IncrementalTreeRegressor(BaseIncremental, TreeRegressor):
    """After any changes to its rows, the tree that `DecisionTreeRegressor` would fit to them."""

    _parameter_constraints: ClassVar = BaseIncremental._parameter_constraints | {
        name: DecisionTreeRegressor._parameter_constraints[name]
        for name in ("criterion", "pruning_risk")
    }

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        ccp_alpha: float = 0.0,
        pruning_risk: str = "impurity",
        categorical_features: CategoricalFeatures = "from_dtype",
        category_penalty: float = 1.0,
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())

    def partial_fit(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike = None,
        *,
        ids: ColumnLike = None,
    ) -> Self:
        """Add rows."""
        return self._partial_fit(X, y, sample_weight, ids)
