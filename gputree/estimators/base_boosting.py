"""A boosted model as it is once fitted: its trees, and the scores that they add up to."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from gputree.distributed import is_dask
from gputree.engine import losses
from gputree.engine.losses import Loss
from gputree.engine.protocols.backend import Backend
from gputree.estimators.base_ensemble import BaseEnsemble, finding_leaves
from gputree.estimators.cart import BaseDecisionTree, DecisionTreeRegressor
from gputree.export.fitted import class_costs
from gputree.schema import TableLike
from gputree.schema.schema import EncodedTable
from gputree.storage.boosting_validation import validate_boosting
from gputree.training import inputs
from gputree.training.boosting.first_model import is_model
from gputree.tree import Tree
from gputree.tree.baseline import Baseline
from gputree.tree.boosted import Boosted
from gputree.type_names import FittedAttributes, HeldTable, Predictions


class BaseBoosting(BaseEnsemble):
    _tree_estimator = DecisionTreeRegressor
    _noun: ClassVar = "boosted model"
    _is_boosted: ClassVar = True
    estimators_: np.ndarray  # (rounds, trees of a round)

    def _tree_parameters(self) -> dict[str, Any]:
        return super()._tree_parameters() | {"criterion": "squared_error"}

    @abstractmethod
    def _loss_for(self, name: str, n_classes: int) -> Loss: ...

    @abstractmethod
    def _scores_by(
        self, model: BaseEstimator, X: TableLike, loss: Loss, n_columns: int
    ) -> np.ndarray:
        """The scores that the user's `init` gives, shaped (rows, columns)."""

    def _with(self, fitted: FittedAttributes) -> Self:
        model = object.__new__(type(self))
        model.__dict__.update(vars(self) | fitted)
        return model

    def _members(self, trees: list[Tree], seeds: Any, fitted: FittedAttributes) -> np.ndarray:
        """Check the trees and seeds from a model file, and return them as estimators."""
        validate_boosting(trees, seeds, fitted, self._parameter_constraints["loss"][0].options)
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
        shape = self.estimators_.shape
        if not is_dask(leaves):
            return leaves.reshape((leaves.shape[0], *shape))
        # Block by block, as a frame's partitions have unknown lengths.
        chunks, meta = (leaves.chunks[0], *shape), np.empty((0, 0, 0), leaves.dtype)
        return leaves.map_blocks(np.reshape, (-1, *shape), new_axis=2, chunks=chunks, meta=meta)

    def _sampling(self) -> tuple[int, int, None]:
        return self.n_training_rows_, 0, None

    def _baseline(self) -> Baseline:
        loss, value = self._loss(), self.constant_scores_
        if is_classifier(self):
            [value] = losses.probabilities(loss.kind, value[None])
        statistic = "median" if loss.kind in (losses.ABSOLUTE, losses.HUBER) else "mean"
        if loss.kind == losses.QUANTILE:
            statistic = f"{loss.parameter:g} quantile"
        return Baseline(value, statistic)

    def _how_to_pick_a_tree(self) -> str:
        n_rounds, n_columns = self.estimators_.shape
        rounds = f"the round i from 0 to {n_rounds - 1}"
        if n_columns == 1:
            return f"`model.estimators_[i, 0]` with {rounds}"
        return f"`model.estimators_[i, k]` with {rounds} and the class k from 0 to {n_columns - 1}"

    def _packed(self, trees: list[Tree]) -> Boosted:
        return Boosted(trees, self.initial_scores_, self.learning_rate_, class_costs(self))

    def _loss(self) -> Loss:
        self._check_fitted()
        return self._loss_for(self.loss_, getattr(self, "n_classes_", 0))

    def _scores(
        self, X: TableLike, loss: int | None = None, labels: np.ndarray | None = None
    ) -> Predictions:
        """As `Backend.boost`."""
        model = cast(Boosted, self._forest())
        if not is_model(self.init_model_):
            return self._call_backend(X, partial(_boost, model, loss), labels)
        if is_dask(X):
            from gputree.distributed.lazy import by_partition

            example = losses.outcomes(model.start[None], loss, labels)
            return by_partition(X, partial(self._scores, loss=loss, labels=labels), example)
        steps = inputs.on_host(self._call_backend(X, partial(_boost, model, None), None))
        scores = self._scores_of_init(X) + steps.reshape(-1, model.n_columns)
        return inputs.placed_like(losses.outcomes(scores, loss, labels, model.costs), X)

    def _scores_of_init(self, X: TableLike) -> np.ndarray | float:
        if not is_model(self.init_model_):
            return 0.0
        n_columns = self.n_trees_per_iteration_
        return self._scores_by(self.init_model_, inputs.computed(X), self._loss(), n_columns)

    def _scores_as_in_training(self, X: TableLike) -> np.ndarray:
        """On the host. A fit adds the scores of `init` first, and `_scores` adds them last."""
        if not is_model(self.init_model_):
            return inputs.computed(self._scores(X))
        X = inputs.computed(X)  # a validation table may be lazy
        *_, scores = self._running_sums(X, self._scores_of_init(X))
        return scores

    def _staged_scores(
        self,
        X: TableLike,
        loss: int | None = None,
        labels: np.ndarray | None = None,
        keeps_axis: bool = False,
    ) -> Iterator[Predictions]:
        """`_scores` after each round. With `keeps_axis`, a single score is still a column."""
        self._check_fitted()
        rounds = self.estimators_
        axes = np.s_[:, None] if keeps_axis and rounds.shape[1] == 1 else np.s_[:]
        if is_dask(X):
            for n_rounds in range(1, len(rounds) + 1):
                yield self._with({"estimators_": rounds[:n_rounds]})._scores(X, loss, labels)[axes]
            return
        sums, first = self._running_sums(X, self.initial_scores_), self._scores_of_init(X)
        for scores in sums:
            outcomes = losses.outcomes(first + scores, loss, labels, class_costs(self))
            yield inputs.placed_like(outcomes[axes], X)

    def _running_sums(self, X: TableLike, start: np.ndarray | float) -> Iterator[np.ndarray]:
        """Adds one round at a time to the array that it yields. X is encoded only once."""
        model, table = cast(Boosted, self._forest()), inputs.on_host(self._encode(X))
        scores = np.full((table.shape[0], model.n_columns), start)
        for members in self.estimators_:
            for column, member in enumerate(members):
                leaves = member.apply(EncodedTable(table))
                scores[:, column] += model.steps(member.tree_).take(leaves)
            yield scores


def by_round(members: list[BaseDecisionTree], n_columns: int) -> np.ndarray:
    return np.fromiter(members, object).reshape(-1, n_columns)


def _boost(
    model: Boosted, loss: int | None, backend: Backend, table: HeldTable, labels: np.ndarray | None
) -> Predictions:
    return backend.boost(model, table, loss, labels)
