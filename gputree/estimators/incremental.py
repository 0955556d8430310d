"""The lossless incremental trees. docs/incremental.md describes them."""

import os
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils._param_validation import Interval

from gputree import tuning
from gputree.algorithms.pruning import prune
from gputree.algorithms.revisit import Remembered, Removal, RevisitingPolicy
from gputree.backends import switch
from gputree.backends.numpy.table import as_table
from gputree.backends.problem import Criterion, Features, Problem
from gputree.backends.protocol import Binned, Roots
from gputree.cells import MAX_ROWS
from gputree.estimators import inputs
from gputree.estimators.base import TrainingData, named_errors
from gputree.estimators.batches import declared_classes, read_ids, united_classes
from gputree.estimators.cart import (
    CostComplexityTree,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
)
from gputree.estimators.kept_rows import KeptRows, Rows
from gputree.estimators.parameters import common_constraints, size_limits
from gputree.estimators.progress import progress_bar
from gputree.estimators.saving import save
from gputree.estimators.single_tree import DenseTree, TreeClassifier, TreeRegressor
from gputree.export.validation import require
from gputree.grower import grow
from gputree.node_targets import ClassWeights
from gputree.schema.extending import extended, trimmed
from gputree.schema.merging import recoded
from gputree.tree import Tree


class LastSearch(NamedTuple):
    settings: tuple[Any, ...]
    remembered: Remembered
    bins: Any


@dataclass(frozen=True)
class Progress:
    rows: KeptRows
    declared: np.ndarray | None
    search: LastSearch | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Bins are chosen from rows that may since have been removed."""
        return Progress, (self.rows, self.declared)


class BaseIncremental(DenseTree, CostComplexityTree):
    _progress_: Progress
    _parameter_constraints: ClassVar = common_constraints(
        "max_depth", "min_samples_split", "min_samples_leaf"
    ) | {"ccp_alpha": [Interval(Real, 0.0, None, closed="left")]}

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        ids: Any = None,
    ) -> Self:
        """Forget all earlier rows, and keep these."""
        return self._fit(X, y, sample_weight, partial(self._grow, ids=ids))

    def update(self, ids: Any, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Replace the rows of these ids. Without `sample_weight`, they keep their weights."""
        return self._add(X, y, sample_weight, ids, replaces=True)

    def remove(self, ids: Any) -> Self:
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

    def save(self, path: str | os.PathLike[str], resumable: bool = False) -> None:
        """Write the tree to a file. With `resumable`, the file holds the current rows too."""
        record = self._kept_rows().to_record() if resumable else None
        save(self, path, record and record | {"declared": self._progress_.declared})

    def _resume(self, record: dict[str, Any]) -> None:
        record["ids"] = read_ids(record["ids"])
        self._progress_ = Progress(KeptRows.from_record(record, self.schema_), record["declared"])
        require(
            (record["classes"] is None) != hasattr(self, "classes_"), "the kept rows do not suit it"
        )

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
        self, data: TrainingData, fitted: dict[str, Any], ids: Any = None, classes: Any = None
    ) -> None:
        table, targets, weights = map(inputs.on_host, (data.table, data.targets, data.weights))
        if table.dtype.kind != "f":  # the backend, which checks floats, never sees these
            as_table(table).check(tuning.NUMPY.block_cells)
        ids = np.arange(len(table)) if ids is None else read_ids(ids, len(table))
        rows = Rows(table, targets, np.ones((len(table), 1)) if weights is None else weights, ids)
        kept = KeptRows.of(data.schema, fitted.get("classes_"), [rows], len(table))
        declared = None if classes is None else declared_classes(classes)
        fitted |= self._searched(Progress(kept, declared), None)

    def _partial_fit(
        self, X: Any, y: Any, sample_weight: Any, ids: Any, classes: Any = None
    ) -> Self:
        if "schema_" not in vars(self):
            return self._fit(X, y, sample_weight, partial(self._grow, ids=ids, classes=classes))
        return self._add(X, y, sample_weight, ids, replaces=False, declared=classes)

    def _add(
        self, X: Any, y: Any, sample_weight: Any, ids: Any, replaces: bool, declared: Any = None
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
            targets = classes.searchsorted(labels.classes[0]).take(labels.numbers, mode="clip")
        self._require_one_output(targets.shape[1], y)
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
            Rows(table, targets, weights, ids), recoding, classes, n_rows - len(slots)
        )
        return self._change(rows.tidied(), None if declared is None else declared_classes(declared))

    def _change(self, rows: KeptRows, declared: np.ndarray | None = None) -> Self:
        before = self._progress_
        progress = Progress(rows, before.declared if declared is None else declared)
        fitted = self._searched(progress, before if rows.n_filled is before.rows.n_filled else None)
        self.__dict__.update(fitted)
        return self

    def _searched(self, progress: Progress, before: Progress | None) -> dict[str, Any]:
        """The fitted attributes. `before` had the same slots, if given."""
        rows, problem = progress.rows, self._problem_of(progress.rows)
        name = self._choose_backend(problem.table)
        settings = name, problem.criterion, problem.limits, tuning.current(tuning.NUMPY)
        last = (
            before.search
            if before and before.search and before.search.settings == settings
            else None
        )
        removed, binned = np.empty(0, np.intp), None
        if before and last:
            removed = np.flatnonzero(before.rows.is_current & ~rows.is_current)
            removed = removed[rows.slots.weights[removed, 0] > 0]
            binned = Binned(last.bins, slice(before.rows.n_used, rows.n_used))
        with (
            progress_bar(bool(self.verbose), 1, problem.limits.max_depth) as follow_tree,
            switch.create_backend(name, self.n_jobs).encode(problem, binned) as encoded,
            np.errstate(all="ignore"),  # cuts that are ruled out may overflow or divide by zero
        ):
            leaves = (
                encoded.leaves(last.remembered.tree, removed) if last and len(removed) else removed
            )
            workspace = encoded.workspace(Roots.of(problem.features, rows.is_current))
            policy = RevisitingPolicy(
                workspace, problem, last and last.remembered, Removal(removed, leaves)
            )
            grow(workspace, policy, follow_tree())
            search = LastSearch(settings, policy.remembered(), encoded.bins)
        fitted = self._published(progress, search.remembered.tree)
        return fitted | {"backend_": name, "_progress_": replace(progress, search=search)}

    def _problem_of(self, rows: KeptRows) -> Problem:
        table, targets, weights, _ = rows.slots
        is_weighted = bool(((weights[:, 0] != 1) & rows.is_current).any())
        if is_weighted and not weights[rows.is_current].any():
            raise ValueError("This would leave only rows of zero weight.")
        if self.criterion == "poisson":
            inputs.read_targets(targets[rows.is_current], rows.n_rows, "poisson")
        n_classes = 0 if rows.classes is None else len(rows.classes)
        criterion = Criterion(
            self.criterion.replace("log_loss", "entropy"), (n_classes,), is_weighted
        )
        sizes = self.min_samples_split, self.min_samples_leaf
        # Whole-number limits must not seem to change with the number of rows.
        n_rows = MAX_ROWS - 1 if all(isinstance(each, Integral) for each in sizes) else rows.n_rows
        limits, features = (
            size_limits(self.max_depth, *sizes, n_rows),
            Features.plain(rows.schema.n_levels),
        )
        return Problem(
            table, targets, weights if is_weighted else None, criterion, limits, features
        )

    def _published(self, progress: Progress, whole: Tree) -> dict[str, Any]:
        rows = progress.rows
        schema, tree = rows.schema.finish(prune(whole, self.ccp_alpha, self.pruning_risk))
        present = trimmed(schema, rows.slots.table, rows.is_current, times_too=False).schema
        tree, fitted = recoded(tree, schema, present), {"ccp_alpha_": float(self.ccp_alpha)}
        if rows.classes is None:
            return fitted | {"schema_": present, "tree_": tree}
        classes = (
            rows.classes
            if progress.declared is None
            else united_classes(rows.classes, progress.declared)
        )
        if classes is not rows.classes:
            assert isinstance(tree.targets, ClassWeights)
            by_class = np.zeros((tree.node_count, len(classes)), tree.targets.by_class.dtype)
            by_class[:, classes.searchsorted(rows.classes)] = tree.targets.by_class
            tree = replace(
                tree, targets=replace(tree.targets, by_class=by_class, n_classes=(len(classes),))
            )
        return fitted | {
            "schema_": present,
            "tree_": tree,
            "classes_": classes.copy(),
            "n_classes_": len(classes),
        }


class IncrementalTreeClassifier(BaseIncremental, TreeClassifier):
    """After any changes to its rows, the tree that `DecisionTreeClassifier` would fit to them."""

    _parameter_constraints: ClassVar = BaseIncremental._parameter_constraints | {
        name: DecisionTreeClassifier._parameter_constraints[name]
        for name in ("criterion", "pruning_risk")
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
        categorical_features: Any = "from_dtype",
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, *, ids: Any = None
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
        categorical_features: Any = "from_dtype",
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, ids: Any = None) -> Self:
        """Add rows."""
        return self._partial_fit(X, y, sample_weight, ids)
