"""Fitting a boosted model. docs/boosting.md describes the parameters."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state, metadata_routing
from sklearn.utils._param_validation import Hidden, Interval, StrOptions

from gputree.algorithms.boosting.early_stopping import EarlyStopping
from gputree.algorithms.boosting.rounds import Settings
from gputree.backends import payback
from gputree.distributed import is_dask
from gputree.engine import losses
from gputree.engine.losses import Loss
from gputree.engine.problem import Criterion, Problem
from gputree.engine.protocols.boosting import HELD_OUT, ScoredRows
from gputree.estimators.base import require_one_output
from gputree.estimators.base_boosting import BaseBoosting, by_round
from gputree.estimators.base_ensemble import ensemble_constraints
from gputree.estimators.cart import DecisionTreeRegressor
from gputree.schema import Schema, TableLike
from gputree.selfcheck import trials
from gputree.training import inputs, parameters
from gputree.training.boosting.first_model import fit_first_model, is_model
from gputree.training.boosting.history import History
from gputree.training.boosting.rows import TrainingRows, all_held_out
from gputree.training.boosting.running import Plan, run_rounds
from gputree.training.boosting.validation import (
    ValidationTable,
    held_out_mask,
    read_validation_table,
)
from gputree.training.data import TrainingData
from gputree.training.progress import each_round
from gputree.type_names import ColumnLike, FittedAttributes
from gputree.warning import warn

# Is given the round's number, the model so far and an empty dict. It returns True to stop.
type Monitor = Callable[[int, Any, dict[str, Any]], object]

MAX_SEED = 2**31 - 1
LOSSES_ON_SHARDS = ("log_loss", "exponential", "squared_error")  # whose leaves are sums
CONSTRAINTS = ensemble_constraints(DecisionTreeRegressor) | {
    "criterion": [
        StrOptions({"squared_error"}),
        Hidden(StrOptions({"deprecated", "friedman_mse"})),
    ],
    "learning_rate": [Interval(Real, 0.0, None, closed="left")],
    "subsample": [Interval(Real, 0.0, 1.0, closed="right")],
    "validation_fraction": [Interval(Real, 0.0, 1.0, closed="neither")],
    "n_iter_no_change": [Interval(Integral, 1, None, closed="left"), None],
    "tol": [Interval(Real, 0.0, None, closed="left")],
}


class BoostingFit(BaseBoosting):
    __metadata_request__fit: ClassVar = {"monitor": metadata_routing.UNUSED}

    def fit(  # type: ignore[override]
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike = None,
        monitor: Monitor | None = None,
        *,
        X_val: TableLike = None,
        y_val: ColumnLike = None,
        sample_weight_val: ColumnLike = None,
    ) -> Self:
        """`X_val` and `y_val` are scored after each round, and then early stopping goes by them.

        If this fails or is interrupted, the model stays as it was.
        """
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("A validation table needs both X_val and y_val.")
        if not (monitor is None or callable(monitor)):
            raise TypeError(f"monitor must be a function, not {type(monitor).__name__}.")
        table = None if X_val is None else ValidationTable(X_val, y_val, sample_weight_val)

        def grow(data: TrainingData, fitted: FittedAttributes) -> None:
            require_one_output(self, len(data.classes_per_output), y)
            self._grow(data, fitted, table, monitor)

        self._fit(X, y, sample_weight, grow)
        self._forget_packed()  # a warm start can change the learning rate and add no tree
        return self

    def _read(
        self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike, fitted: FittedAttributes
    ) -> AbstractContextManager[TrainingData]:
        if self.criterion != "deprecated":
            message = "The parameter `criterion` is deprecated, and has no effect; leave it out."
            warn(message, FutureWarning)
        if is_dask(X) and self.loss not in LOSSES_ON_SHARDS:
            raise ValueError(
                f"loss={self.loss!r} cannot fit on a Dask collection, as quantiles need all of a "
                "leaf's rows in one place. Use loss='squared_error', or pass X.compute()."
            )
        if is_dask(X) and is_model(self.init_model_ if self._earlier_count() else self.init):
            raise ValueError(
                "An `init` estimator cannot fit on a Dask collection, as it needs the whole table "
                "in one place. Leave `init` out, or pass X.compute()."
            )
        return super()._read(X, y, sample_weight, fitted)

    def _grow(
        self,
        data: TrainingData,
        fitted: FittedAttributes,
        table: ValidationTable | None = None,
        monitor: Monitor | None = None,
    ) -> None:
        if n_kept := self._earlier_count():
            self._check_warm_start(data.finish([])[0], fitted)
        plan = self._plan(data, table, fitted)
        history = History(self.__dict__, n_kept, self.subsample < 1, plan.has_held_out_rows)
        stopping = self.n_iter_no_change and EarlyStopping(self.n_iter_no_change, self.tol)
        with (
            each_round(bool(self.verbose), len(plan.seeds)) as report,
            closing(run_rounds(plan, self.n_jobs)) as rounds,
        ):
            for number, latest in enumerate(rounds, n_kept):
                history.add(latest)
                report(history.latest())
                if monitor:
                    so_far = self._fitted_as(self._finished(plan, history, fitted))
                    if monitor(number, so_far, {}):
                        break
                if stopping and stopping.should_stop(latest.losses[HELD_OUT]):
                    break
        fitted |= self._finished(plan, history, fitted)

    def _check_warm_start(self, schema: Schema, fitted: FittedAttributes) -> None:
        super()._check_warm_start(schema, fitted)
        if self.loss != self.loss_:
            raise ValueError(f"With warm_start, loss must stay {self.loss_!r}.")

    def _plan(
        self, data: TrainingData, table: ValidationTable | None, fitted: FittedAttributes
    ) -> Plan:
        """Settle all that comes before the first round, and add that to the fitted attributes."""
        n_classes, generator = data.classes_per_output[0], check_random_state(self.random_state)
        loss = self._loss_for(self.loss, n_classes)
        n_columns = n_classes if loss.kind == losses.MULTINOMIAL else 1
        seeds = generator.randint(MAX_SEED, size=(self.n_estimators, n_columns))
        seeds, held_out = seeds[self._earlier_count() :], None
        if self.n_iter_no_change is not None and table is None:
            fitted["validation_seed_"] = seed = self._validation_seed(generator)
            held_out = held_out_mask(data, fitted.get("classes_"), self.validation_fraction, seed)
        rows = TrainingRows(data, held_out)

        problem = self._problem(data, rows.n_kept, n_columns)
        # All that a Dask worker grows in compiled loops are subtrees, as plain trees.
        compiled = replace(problem, n_scores=0) if is_dask(data.source) else problem
        job = payback.ensemble(compiled, seeds.size)
        data = data.checked(self.backend, problem, trials.boosting)
        data = data.with_cpu_backend(self.backend, job)

        fitted |= self._first_scores(data, rows, loss, n_columns)
        fitted |= {"backend_": data.backend, "loss_": self.loss, "n_training_rows_": rows.n_active}
        fitted |= {"learning_rate_": float(self.learning_rate), "n_trees_per_iteration_": n_columns}
        fitted["max_features_"] = parameters.count_features(self.max_features, data.table.shape[1])
        bag_rows = max(int(self.subsample * rows.n_active), 1)
        settings = Settings(loss, fitted["learning_rate_"], self.ccp_alpha, rows.n_active, bag_rows)
        own = rows.scored(data, self._start(data.source, loss, fitted))
        others = table and self._validation_rows(table, data, loss, fitted)
        return Plan(data, problem, job, settings, seeds, own, others)

    def _validation_seed(self, generator: np.random.RandomState) -> int:
        """A warm start holds out the same rows again, as the earlier trees have seen the others."""
        if self._earlier_count() and hasattr(self, "validation_seed_"):
            return self.validation_seed_
        is_fixed = isinstance(self.random_state, Integral)
        return int(self.random_state if is_fixed else generator.randint(MAX_SEED))

    def _problem(self, data: TrainingData, n_rows: int, n_columns: int) -> Problem:
        """What every tree solves. Its targets are empty, as each tree brings its gradients."""
        if self.monotonic_cst is not None and data.classes_per_output[0] > 2:
            raise ValueError(parameters.NO_MULTICLASS_CONSTRAINTS)
        template = self._tree_estimator(**self._tree_parameters()).set_params(random_state=0)
        template.class_weight = getattr(self, "class_weight", None)  # see `level_weight`
        criterion = Criterion("squared_error", (0,), data.weights is not None)
        limits = parameters.limits_of(template, n_rows, criterion)
        features = parameters.features_of(template, data, criterion)
        rows = data.table, np.empty((0, 1)), data.weights
        return Problem(*rows, criterion, limits, features, n_scores=n_columns)

    def _first_scores(
        self, data: TrainingData, rows: TrainingRows, loss: Loss, n_columns: int
    ) -> FittedAttributes:
        """`init_model_` is None where the model starts from `constant_scores_`, the best constant.

        Those are kept in any case, as the baseline that reports compare the model with.
        """
        names = ("init_model_", "initial_scores_", "constant_scores_")
        if self._earlier_count():
            return {name: getattr(self, name) for name in names}
        model, constant = self.init, rows.best_constant(loss)
        if is_model(model):
            model = fit_first_model(model, data, rows.held_out)
        start = constant if model is None else np.zeros(n_columns)
        return dict(zip(names, (model, start, constant), strict=True))

    def _start(self, X: TableLike, loss: Loss, fitted: FittedAttributes) -> np.ndarray:
        """The scores before this fit's first round, as `ScoredRows.start`."""
        init, n_columns = fitted["init_model_"], fitted["n_trees_per_iteration_"]
        if self._earlier_count():  # as in scikit-learn, a new learning rate applies to every tree
            earlier = self._with({"learning_rate_": fitted["learning_rate_"]})
            return earlier._scores_as_in_training(X).reshape(-1, n_columns)
        if is_model(init):
            return self._scores_by(init, inputs.computed(X), loss, n_columns)
        return fitted["initial_scores_"][None]

    def _validation_rows(
        self, table: ValidationTable, data: TrainingData, loss: Loss, fitted: FittedAttributes
    ) -> ScoredRows:
        settings = fitted.get("classes_"), getattr(self, "class_weight", None), type(self).__name__
        columns = read_validation_table(table, data, *settings)
        return all_held_out(*columns, self._start(table.X, loss, fitted))

    def _finished(self, plan: Plan, history: History, fitted: FittedAttributes) -> FittedAttributes:
        """All the fitted attributes, for a model that ends with the rounds so far."""
        fitted, (schema, trees) = fitted | history.attributes(), plan.data.finish(history.trees)
        seeds = plan.seeds.ravel()[: len(trees)].tolist()
        members = self._after_earlier_trees(schema, trees, seeds, fitted)
        return fitted | {"estimators_": by_round(members, plan.seeds.shape[1])}

    def _fitted_as(self, fitted: FittedAttributes) -> Self:
        """A model with these fitted attributes, and none that an earlier fit left."""
        model = self._with({})
        model._keep(fitted)
        return model
