"""What the two boosted models share. docs/boosting.md describes their parameters."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_random_state, metadata_routing
from sklearn.utils._param_validation import Hidden, Interval, StrOptions

from gputree.algorithms.boosting.early_stopping import EarlyStopping
from gputree.algorithms.boosting.first_scores import best_constant
from gputree.algorithms.boosting.rounds import Booster, Settings
from gputree.backends import payback
from gputree.distributed import is_dask
from gputree.engine import losses
from gputree.engine.draws import mix
from gputree.engine.losses import Loss
from gputree.engine.problem import Criterion, Problem
from gputree.engine.protocols.backend import Backend
from gputree.engine.protocols.boosting import HELD_OUT, ScoredRows
from gputree.estimators.base import require_one_output
from gputree.estimators.base_ensemble import BaseEnsemble, ensemble_constraints, finding_leaves
from gputree.estimators.cart import BaseDecisionTree, DecisionTreeRegressor
from gputree.schema import TableLike
from gputree.schema.schema import EncodedTable
from gputree.selfcheck import trials
from gputree.training import inputs, parameters
from gputree.training.boosting_history import History
from gputree.training.boosting_rows import TrainingRows, all_held_out
from gputree.training.data import TrainingData
from gputree.training.progress import each_round, no_progress
from gputree.training.validation_rows import ValidationTable, held_out_mask, read_validation_table
from gputree.tree import Tree
from gputree.tree.boosted import Boosted
from gputree.type_names import ColumnLike, FittedAttributes, HeldTable, Predictions

# Is given the round's number, the model so far and an empty dict. It returns True to stop.
type Monitor = Callable[[int, Any, dict[str, Any]], object]

MAX_SEED = 2**31 - 1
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


class BaseBoosting(BaseEnsemble):
    __metadata_request__fit: ClassVar = {"monitor": metadata_routing.UNUSED}

    _tree_estimator = DecisionTreeRegressor
    _noun: ClassVar = "boosted model"
    estimators_: np.ndarray  # (rounds, trees of a round)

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
        table = None if X_val is None else ValidationTable(X_val, y_val, sample_weight_val)

        def grow(data: TrainingData, fitted: FittedAttributes) -> None:
            require_one_output(self, len(data.classes_per_output), y)
            self._grow(data, fitted, table, monitor)

        return self._fit(X, y, sample_weight, grow)

    def _tree_parameters(self) -> dict[str, Any]:
        return super()._tree_parameters() | {"criterion": "squared_error"}

    @abstractmethod
    def _loss_for(self, name: str, n_classes: int) -> Loss: ...

    @abstractmethod
    def _scores_by(self, model: BaseEstimator, X: TableLike, loss: Loss) -> np.ndarray:
        """The scores that the user's `init` gives, shaped (rows, columns)."""

    def _grow(
        self,
        data: TrainingData,
        fitted: FittedAttributes,
        table: ValidationTable | None = None,
        monitor: Monitor | None = None,
    ) -> None:
        n_classes, n_kept = data.classes_per_output[0], self._earlier_count()
        loss = self._loss_for(self.loss, n_classes)
        n_columns = n_classes if loss.kind == losses.MULTINOMIAL else 1
        if n_kept:
            self._check_warm_start(data.finish([])[0], fitted)
            if self.loss != self.loss_:
                raise ValueError(f"With warm_start, loss must stay {self.loss_!r}.")
        generator = check_random_state(self.random_state)
        seeds = generator.randint(MAX_SEED, size=(self.n_estimators, n_columns))[n_kept:]
        rows = TrainingRows(data)
        if self.n_iter_no_change is not None and table is None:
            fitted["validation_seed_"] = seed = self._validation_seed(generator, n_kept)
            labels = rows.targets if n_classes else None
            rows.held_out = held_out_mask(len(rows.targets), labels, self.validation_fraction, seed)
        n_rows = rows.count_kept()
        problem = self._problem(data, len(rows.kept_targets), n_columns)
        job = payback.ensemble(problem, seeds.size)
        data = data.checked(self.backend, problem, trials.boosting)
        data = rows.data = data.with_cpu_backend(self.backend, job)

        fitted |= self._first_scores(rows, loss, n_classes, n_columns)
        fitted |= {"backend_": data.backend, "loss_": self.loss, "n_training_rows_": n_rows}
        fitted |= {"learning_rate_": float(self.learning_rate), "n_trees_per_iteration_": n_columns}
        fitted["max_features_"] = parameters.count_features(self.max_features, data.table.shape[1])
        own = rows.scored(self._start(data.source, loss, fitted))
        others = table and self._other_rows(table, data, loss, fitted)
        bag_rows = n_rows if self.subsample == 1 else max(int(self.subsample * n_rows), 1)
        settings = Settings(loss, float(self.learning_rate), self.ccp_alpha, n_rows, bag_rows)
        history = History(
            self.__dict__, n_kept, self.subsample < 1, bool(others or "validation_seed_" in fitted)
        )
        stopping = self.n_iter_no_change and EarlyStopping(self.n_iter_no_change, self.tol)

        problem = replace(data.attach_to(problem), targets=problem.targets)
        with (
            payback.counting_time(job, data.backend),
            data.encode(problem, self.n_jobs) as encoded,
            each_round(bool(self.verbose), len(seeds)) as report,
        ):
            booster = Booster(data.trainer(problem, encoded, no_progress), settings, own, others)
            for number, paths in enumerate(mix(seeds), n_kept):
                with np.errstate(
                    all="ignore"
                ):  # sums on a scale that does not suit are taken again
                    latest = booster.round(paths)
                history.add(latest)
                report(history.latest())
                if monitor and monitor(number, self._so_far(data, history, seeds, fitted), {}):
                    break
                if stopping and stopping.should_stop(latest.losses[HELD_OUT]):
                    break
        self._finish(data, history, seeds, fitted)

    def _validation_seed(self, generator: np.random.RandomState, n_kept: int) -> int:
        """A warm start holds out the same rows again, as the earlier trees have seen the others."""
        if n_kept and hasattr(self, "validation_seed_"):
            return self.validation_seed_
        is_fixed = isinstance(self.random_state, Integral)
        return int(self.random_state if is_fixed else generator.randint(MAX_SEED))

    def _problem(self, data: TrainingData, n_rows: int, n_columns: int) -> Problem:
        template = self._tree_estimator(**self._tree_parameters()).set_params(random_state=0)
        template.class_weight = getattr(self, "class_weight", None)
        if self.monotonic_cst is not None and data.classes_per_output[0] > 2:
            raise ValueError(parameters.NO_MULTICLASS_CONSTRAINTS)
        criterion = Criterion("squared_error", (0,), data.weights is not None)
        limits = parameters.limits_of(template, n_rows, criterion)
        features = parameters.features_of(template, data, criterion)
        rows = data.table, np.empty((0, 1)), data.weights
        return Problem(*rows, criterion, limits, features, n_scores=n_columns)

    def _first_scores(
        self, rows: TrainingRows, loss: Loss, n_classes: int, n_columns: int
    ) -> FittedAttributes:
        """`init_model_` is None where the model starts from the best constant."""
        if n_classes:
            totals = np.bincount(rows.kept_targets, rows.kept_weights)
            if (n_present := np.count_nonzero(totals)) < 2:
                raise ValueError(
                    f"y contains {n_present} class after sample_weight trimmed classes with zero "
                    "weights, while a minimum of 2 classes are required."
                )
        if self._earlier_count():
            return {"init_model_": self.init_model_, "initial_scores_": self.initial_scores_}
        if self.init is None:
            scores = best_constant(loss, rows.kept_targets, rows.kept_weights, n_classes)
            return {"init_model_": None, "initial_scores_": scores}
        model = "zero" if isinstance(self.init, str) else rows.fit_first_model(self.init)
        return {"init_model_": model, "initial_scores_": np.zeros(n_columns)}

    def _start(self, X: TableLike, loss: Loss, fitted: FittedAttributes) -> np.ndarray:
        """The scores before this fit's first round."""
        if self._earlier_count():  # as in scikit-learn, a new learning rate applies to every tree
            earlier = self._with({"learning_rate_": fitted["learning_rate_"]})
            scores = inputs.computed(earlier._scores(X))
            return scores.reshape(len(scores), -1)
        if _is_model(fitted["init_model_"]):
            return self._scores_by(fitted["init_model_"], inputs.computed(X), loss)
        return fitted["initial_scores_"][None]

    def _other_rows(
        self, table: ValidationTable, data: TrainingData, loss: Loss, fitted: FittedAttributes
    ) -> ScoredRows:
        settings = fitted.get("classes_"), getattr(self, "class_weight", None), type(self).__name__
        columns = read_validation_table(table, data, *settings)
        return all_held_out(*columns, self._start(table.X, loss, fitted))

    def _finish(
        self, data: TrainingData, history: History, seeds: np.ndarray, fitted: FittedAttributes
    ) -> None:
        schema, trees = data.finish(history.trees)
        members = self._after_earlier_trees(
            schema, trees, seeds.ravel()[: len(trees)].tolist(), fitted
        )
        fitted["estimators_"] = by_round(members, seeds.shape[1])
        fitted |= history.attributes()

    def _so_far(
        self, data: TrainingData, history: History, seeds: np.ndarray, fitted: FittedAttributes
    ) -> Self:
        self._finish(data, history, seeds, fitted := fitted.copy())
        return self._with(fitted)

    def _with(self, fitted: FittedAttributes) -> Self:
        model = object.__new__(type(self))
        model.__dict__.update(vars(self) | fitted)
        return model

    def _members(self, trees: list[Tree], seeds: Any, fitted: FittedAttributes) -> np.ndarray:
        """Check the trees and seeds from a model file, and return them as estimators."""
        return by_round(self._as_estimators(trees, seeds, fitted), fitted["n_trees_per_iteration_"])

    @property
    def n_estimators_(self) -> int:
        """How many rounds the model has. Early stopping can make that fewer than `n_estimators`."""
        self._check_fitted()
        return len(self.estimators_)

    @property
    def feature_importances_(self) -> np.ndarray:
        trees = self._forest().each_tree()
        total = sum(tree.compute_feature_importances(normalize=False) for tree, _ in trees)
        return np.asarray(total) / (np.sum(total) or 1.0)

    def apply(self, X: TableLike) -> Predictions:
        """The leaf that each row reaches in each tree, laid out as `estimators_` is."""
        leaves = self._call_backend(X, finding_leaves(self._forest()), None)
        if not is_classifier(self):
            return leaves
        return leaves.reshape((leaves.shape[0], *self.estimators_.shape))

    def _sampling(self) -> tuple[int, int, None]:
        return self.n_training_rows_, 0, None

    def _packed(self, trees: list[Tree]) -> Boosted:
        return Boosted(trees, self.initial_scores_, self.learning_rate_)

    def _loss(self) -> Loss:
        self._check_fitted()
        return self._loss_for(self.loss_, getattr(self, "n_classes_", 0))

    def _scores(
        self, X: TableLike, loss: int | None = None, labels: np.ndarray | None = None
    ) -> Predictions:
        """As `Backend.boost`."""
        model = cast(Boosted, self._forest())
        if not _is_model(self.init_model_):
            return self._call_backend(X, partial(_boost, model, loss), labels)
        if is_dask(X):
            raise TypeError("A model with an `init` estimator cannot predict on Dask; compute X.")
        steps = self._call_backend(X, partial(_boost, model, None), None)
        scores = self._scores_by(self.init_model_, inputs.on_host(X), self._loss())
        scores = scores + inputs.on_host(steps).reshape(scores.shape)
        return inputs.placed_like(losses.outcomes(scores, loss, labels), steps)

    def _staged_scores(
        self, X: TableLike, loss: int | None = None, labels: np.ndarray | None = None
    ) -> Iterator[Predictions]:
        """`_scores` after each round. The table is encoded once, and walked a round at a time."""
        model, X = cast(Boosted, self._forest()), inputs.computed(X) if is_dask(X) else X
        table = EncodedTable(self._encode(X))
        scores = np.tile(model.start, (table.table.shape[0], 1))
        first = (
            self._scores_by(self.init_model_, inputs.on_host(X), self._loss())
            if _is_model(self.init_model_)
            else 0.0
        )
        for members in self.estimators_:
            for column, member in enumerate(members):
                scores[:, column] += model.steps(member.tree_).take(
                    inputs.on_host(member.apply(table))
                )
            yield inputs.placed_like(losses.outcomes(first + scores, loss, labels), X)


def by_round(members: list[BaseDecisionTree], n_columns: int) -> np.ndarray:
    return np.fromiter(members, object).reshape(-1, n_columns)


def _is_model(init: BaseEstimator | str | None) -> bool:
    return not isinstance(init, str | None)


def _boost(
    model: Boosted, loss: int | None, backend: Backend, table: HeldTable, labels: np.ndarray | None
) -> Predictions:
    return backend.boost(model, table, loss, labels)
