"""The tree that learns from a stream in bounded memory. docs/streams.md describes it."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval

from gputree import tuning
from gputree.algorithms.hoeffding.budget import MIB, Budget
from gputree.algorithms.hoeffding.histograms import MAX_COUNTED_ROWS, StreamRows
from gputree.algorithms.hoeffding.learner import Growth, Learner
from gputree.algorithms.hoeffding.splits import MAX_GRACE_PERIODS, Rules
from gputree.backends import payback, switch
from gputree.engine.host_table import as_table
from gputree.estimators.base import require_one_output
from gputree.estimators.base_batch import BatchTree
from gputree.estimators.cart import DecisionTreeClassifier
from gputree.estimators.single_tree import TreeClassifier
from gputree.ranges import slices
from gputree.schema import Schema, TableLike
from gputree.schema.bounded import (
    for_prediction,
    schema_bytes,
    value_bytes,
    within_limits,
    without_values,
)
from gputree.schema.exact import narrowest_float
from gputree.schema.extending import extended
from gputree.schema.schema import named_errors
from gputree.selfcheck import trials
from gputree.selfcheck.check import checked_backend
from gputree.training import inputs
from gputree.training.batches import declared_classes, places_among, united_classes
from gputree.training.costs import COSTS_CONSTRAINT
from gputree.training.data import TrainingData
from gputree.training.parameters import common_constraints
from gputree.training.stream_state import StreamState
from gputree.type_names import CategoricalFeatures, ColumnLike, CostsLike, FittedAttributes

BLOCK_CELLS = 1 << 20  # of a batch, learned at once; this bounds a call's working memory


class HoeffdingTreeClassifier(BatchTree, TreeClassifier):
    """Keeps histograms and no rows, and splits a leaf once the Hoeffding bound allows it."""

    _stream_: StreamState
    _resumable_by_default: ClassVar = True
    _parameter_constraints: ClassVar = {
        name: allowed
        for name, allowed in common_constraints("max_depth").items()
        if name != "verbose"
    } | {
        "criterion": DecisionTreeClassifier._parameter_constraints["criterion"],
        **COSTS_CONSTRAINT,
        "grace_period": [
            Interval(Integral, 1, MAX_COUNTED_ROWS // MAX_GRACE_PERIODS, closed="both")
        ],
        "delta": [Interval(Real, 0.0, 1.0, closed="neither")],
        "tie_threshold": [Interval(Real, 0.0, 1.0, closed="both")],
        "max_memory_mb": [Interval(Real, 0.0, 1 << 40, closed="right")],
        "max_categories": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        *,
        criterion: str = "entropy",
        max_depth: int | None = None,
        grace_period: int = 200,
        delta: float = 1e-7,
        tie_threshold: float = 0.05,
        max_memory_mb: float = 100.0,
        max_categories: int = 1000,
        costs: CostsLike = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        backend: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # a few hundred rows prove few splits
        return tags

    def __copy__(self) -> Self:
        """Histograms change in place, so two models cannot share them."""
        twin = type(self).__new__(type(self))
        twin.__dict__.update(vars(self))
        if "_stream_" in vars(self):
            twin._stream_ = copy.deepcopy(self._stream_)
        return twin

    def partial_fit(
        self,
        X: TableLike,
        y: ColumnLike,
        classes: ColumnLike = None,
        sample_weight: ColumnLike = None,
    ) -> Self:
        """Learn from more rows. `classes` get their place in `classes_` before any row has them."""
        if "schema_" not in vars(self):
            return self._fit(X, y, sample_weight, partial(self._grow, classes=classes))
        self._validate_params()
        state, X = self._state(), self._dense(inputs.on_host(X))
        recoding, table = extended(
            state.schema, X, type(self).__name__, state.is_blank.item, self.categorical_features
        )
        labels = inputs.read_labels(inputs.on_host(y), len(table))
        require_one_output(self, len(labels.classes), y)
        weights = inputs.read_weights(inputs.on_host(sample_weight), len(table), True)
        data = TrainingData(
            self._choose_backend(table), recoding.schema, table, labels.numbers, weights, (), X
        )
        try:
            with named_errors(state.schema):
                self.__dict__.update(self._learned(state, data, labels.classes[0], classes))
        finally:
            self._stream_.rolled_back()  # a new state has nothing to undo
        return self

    def _can_resume(self) -> bool:
        return "_stream_" in vars(self)

    def _progress_record(self) -> dict[str, Any]:
        return self._state().to_record()

    def _resume(self, record: dict[str, Any]) -> None:
        self._stream_ = StreamState.from_record(record, self.schema_, self.tree_)

    def _blank_test(self) -> Callable[[int], bool] | None:
        return self._stream_.is_blank.item if "_stream_" in vars(self) else None

    def _state(self) -> StreamState:
        if "_stream_" not in vars(self):
            raise ValueError(
                "This model was saved with resumable=False, so it has no histograms and can only "
                "predict."
            )
        return self._stream_.rolled_back()

    def _grow(
        self, data: TrainingData, fitted: FittedAttributes, classes: ColumnLike = None
    ) -> None:
        schema, met = without_values(data.schema), fitted["classes_"]
        growth = Growth.start(schema.n_levels, len(met), self._rules().criterion)
        state = StreamState(schema, np.ones(schema.n_features, bool), True, met, growth)
        fitted |= self._learned(state, data, met, classes)

    def _rules(self) -> Rules:
        return Rules(
            self.criterion.replace("log_loss", "entropy"),
            *(int(self.grace_period), float(self.delta), float(self.tie_threshold)),
            self.max_depth and int(self.max_depth),
        )

    def _learned(
        self, state: StreamState, data: TrainingData, met: np.ndarray, declared: ColumnLike
    ) -> FittedAttributes:
        """Learn these rows, and return the fitted attributes. The targets index into `met`."""
        table, targets, weights = map(inputs.on_host, (data.table, data.targets, data.weights))
        as_table(table).check(tuning.NUMPY.block_cells)
        classes = united_classes(state.classes, met)
        if (declared := declared_classes(declared)) is not None:
            classes = united_classes(classes, declared)
        costs = self._costs_for(classes)["costs_"]
        budget = Budget(int(self.max_memory_mb * MIB), int(self.max_categories))
        limited = within_limits(
            state.schema, data.schema, table, budget.max_categories, budget.for_schema
        )
        schema, label_of = limited.schema, places_among(classes, met)
        backend = checked_backend(data.backend, self.backend, trials.STREAM, trials.stream)
        job = payback.stream(table.size)
        if backend == "numpy":
            backend = switch.cpu_backend_for(self.backend, job)
        learner = Learner(
            state.growth,
            self._rules(),
            replace(budget, schema_bytes=_bytes_of(schema, classes)),
            switch.create_backend(backend, self.n_jobs),
            state.journal,
        )
        is_blank = state.is_blank.copy()
        # Infinite edges and empty sides are masked afterwards.
        with np.errstate(all="ignore"), payback.counting_time(job, backend):
            old_classes = places_among(classes, state.classes)
            learner.widen(schema.n_levels, limited.places, len(classes), old_classes)
            for block in slices(len(table), BLOCK_CELLS // schema.n_features):
                cells, label = limited.recoded(table[block]), label_of.take(targets[block, 0])
                is_blank[is_blank] = np.isnan(cells[:, is_blank]).all(axis=0)
                if weights is None:
                    learner.learn(StreamRows(cells, label, np.ones(len(label))))
                else:
                    rows = StreamRows(cells, label, weights[block, 0])
                    learner.learn(rows.take(np.flatnonzero(rows.weight)))
        is_narrow = state.is_narrow and narrowest_float([table]) is np.float32
        shown_schema, tree = for_prediction(schema, learner.growth.tree, is_narrow)
        return {
            "schema_": shown_schema,
            "tree_": tree.with_costs(costs),
            "costs_": costs,
            "classes_": classes.copy(),
            "n_classes_": len(classes),
            "backend_": backend,
            "_stream_": StreamState(schema, is_blank, is_narrow, classes, learner.growth),
        }


def _bytes_of(schema: Schema, classes: np.ndarray) -> int:
    return schema_bytes(schema) + int(value_bytes(classes).sum())
