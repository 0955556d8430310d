"""What the exports ask of a fitted model, be it one tree or an ensemble of them."""

import reprlib
from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, Protocol, TypeGuard

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gputree.engine.losses import Loss
from gputree.schema import Schema, TableLike
from gputree.schema.numpy_values import read_array
from gputree.schema.values import ColumnError, Values
from gputree.tree import Tree
from gputree.tree.baseline import Baseline
from gputree.tree.boosted import Boosted
from gputree.tree.forest import Forest
from gputree.tree.targets import ClassWeights

UNKNOWN_CLASS = -1

type ClassNames = Sequence[Any]  # labels of any type; for several outputs, a sequence for each


class FittedModel(Protocol):
    """A fitted estimator, which the exports cannot import since they lie below it."""

    _noun: ClassVar[str]  # what messages call it, such as "tree" or "forest"
    _is_ensemble: ClassVar[bool]
    _is_boosted: ClassVar[bool]

    schema_: Schema
    backend_: str
    n_jobs: int | None
    n_features_in_: int
    n_outputs_: int

    # Only a classifier has these. With several outputs, each has an entry for each output.
    classes_: Any
    n_classes_: int | np.ndarray

    # Only a tree that is pruned by cost-complexity has these; the last, if it was cross-validated.
    pruning_risk: str
    ccp_alpha_: float
    cv_results_: dict[str, np.ndarray]

    @property
    def feature_importances_(self) -> np.ndarray: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...

    def predict(self, X: TableLike) -> Any: ...

    def predict_proba(self, X: TableLike) -> Any: ...

    def apply(self, X: TableLike) -> Any: ...

    def _encode(self, X: TableLike) -> Any:
        """The table of numbers that the trees test."""

    def _read_observed(
        self, y: Any, sample_weight: Any, n_rows: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Checked labels or numbers, shaped (rows, outputs), and the rows' weights."""

    def _trees(self) -> list[Tree]: ...

    def _baseline(self) -> Baseline: ...

    def _sampling(self) -> tuple[int, int, np.ndarray | None]:
        """The training rows, how many each tree drew (0 for no drawing), and any uneven chances."""


class FittedEnsemble(FittedModel, Protocol):
    estimators_: Any  # a forest's list, or a boosted model's array with a row for each round

    def _forest(self) -> Forest: ...

    def _tree_estimators(self) -> list[FittedModel]:
        """The entries of `estimators_`, in the order of `_trees`."""

    def _tree_parameters(self) -> dict[str, Any]:
        """The parameters that the ensemble gives its trees."""

    def _how_to_pick_a_tree(self) -> str: ...


class FittedBoosting(FittedEnsemble, Protocol):
    loss_: str
    learning_rate_: float
    initial_scores_: np.ndarray
    init_model_: object  # None for the best constant, "zero", or the user's estimator
    train_score_: np.ndarray

    @property
    def init_(self) -> object: ...

    def _loss(self) -> Loss: ...

    def _packed(self, trees: list[Tree]) -> Boosted: ...


def is_ensemble(model: FittedModel) -> TypeGuard[FittedEnsemble]:
    return model._is_ensemble


def is_boosted(model: FittedModel) -> TypeGuard[FittedBoosting]:
    return model._is_boosted


def require_fitted(model: FittedModel) -> None:
    if isinstance(model, np.ndarray):
        raise TypeError(
            "Expected a gputree model, got an array. A boosted model's `estimators_[i]` holds the "
            "trees of round i; one tree is `estimators_[i, k]`."
        )
    check_is_fitted(model)
    if not hasattr(model, "schema_"):
        raise TypeError(f"Expected a gputree model, got {type(model).__module__} {model!r}.")


def fitted_trees(model: FittedModel) -> list[Tree]:
    require_fitted(model)
    return model._trees()


def single_tree(model: FittedModel) -> Tree:
    require_fitted(model)
    if is_ensemble(model):
        raise ValueError(
            f"This shows one tree, but the {type(model).__name__} is a {model._noun}. Pass one of "
            f"its trees, as {model._how_to_pick_a_tree()}."
        )
    return model._trees()[0]


def refuse_init_estimator(model: FittedModel, product: str, advice: str = "") -> None:
    """Without the user's own estimator, which is arbitrary code, the trees predict wrongly."""
    if is_boosted(model) and not isinstance(model.init_model_, str | None):
        raise ValueError(
            f"This model's trees correct its `init`, a {type(model.init_model_).__name__}, which "
            f"{product} cannot include. {advice or 'Fit with init=None.'}"
        )


def class_costs(model: FittedModel) -> np.ndarray | None:
    """The `costs` that tree/decision.py takes; None if the model predicts its likeliest class."""
    return getattr(model, "costs_", None)


def training_rows(model: FittedModel) -> int:
    return model._sampling()[0]


def weighted_nodes(tree: Tree) -> np.ndarray:
    """Whether each node's shares or mean may differ from those of its rows counted once each."""
    targets, n_rows = tree.targets, tree.n_node_samples
    found = ~np.isclose(targets.weight, n_rows, rtol=1e-9, atol=0)
    if isinstance(targets, ClassWeights) and targets.by_class.dtype.kind == "f":
        is_whole = np.isclose(targets.by_class, np.rint(targets.by_class), rtol=1e-9, atol=0)
        # Balanced weights give the root as much weight as rows, so a lone leaf may hide them.
        found |= ~is_whole.all(axis=1) | (tree.node_count == 1)
    if n_rows[tree.is_leaf].sum() > n_rows[0]:  # C4.5 has shared rows, which only some nodes hold
        return found
    return np.full(tree.node_count, found.any())


def had_weights(model: FittedModel) -> bool:
    """Whether the user's weights shaped the baseline. A forest's bootstrap counts are not those."""
    tree, (_, n_draws, chances) = fitted_trees(model)[0], model._sampling()
    if n_draws:
        return chances is not None or getattr(model, "class_weight", None) is not None
    return weighted_nodes(tree).item(0)


def column_names(schema: Schema, given: Sequence[str] | None) -> list[str]:
    """The given names, or else those of the training table. Nothing in them is escaped."""
    if given is None:
        defaults = (f"feature_{at}" for at in range(schema.n_features))
        return list(schema.names or schema.labels or defaults)
    if isinstance(given, str) or not len(given) == len(set(given)) == schema.n_features:
        raise ValueError(
            f"feature_names must list {schema.n_features} different names, one per feature."
        )
    return list(map(str, given))


def check_output(model: FittedModel, output: int) -> None:
    if not (isinstance(output, Integral) and 0 <= output < model.n_outputs_):
        raise ValueError(f"output is {output!r}, but the model has {model.n_outputs_} output(s).")


def output_classes(model: FittedModel, output: int) -> np.ndarray:
    return np.asarray(model.classes_ if model.n_outputs_ == 1 else model.classes_[output])


def class_labels(model: FittedModel, output: int) -> Values:
    """One output's classes as text, numbers, booleans or times; `data` has one for each class."""
    classes = output_classes(model, output)
    try:
        values = read_array(classes)
        if values.is_rounded or any(isinstance(label, bytes) for label in classes):
            raise ColumnError
    except ColumnError:
        raise ValueError(
            f"Classes such as {classes[0]!r} have no exact counterpart in the export; set "
            "`classes_` to text, numbers, booleans or times."
        ) from None
    data = values.data if values.codes is None else values.data[values.codes]
    return Values(values.kind, data, zone=values.zone)


def class_position(model: FittedModel, label: Any, argument: str, output: int = 0) -> int:
    """Where the class that the user gave as `argument` is among one output's `classes_`."""
    classes = output_classes(model, output)
    if (position := class_number(classes, label)) != UNKNOWN_CLASS:
        return position
    listed = reprlib.Repr(maxlist=20).repr(classes.tolist())
    raise ValueError(f"{argument} must be one of the classes {listed}; it is {label!r}.")


def class_number(classes: np.ndarray, label: Any) -> int:
    found = np.flatnonzero(np.ndim(label) == 0 and classes == label)
    return int(found[0]) if len(found) else UNKNOWN_CLASS
