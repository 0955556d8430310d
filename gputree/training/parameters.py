"""scikit-learn's parameters: what they may be, and what they mean for one table."""

import math
import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from gputree.algorithms.cart.cross_validation import RULES
from gputree.backends.switch import BACKENDS
from gputree.engine.problem import Criterion, Features, Limits, Problem
from gputree.schema import Schema
from gputree.training.data import TrainingData
from gputree.tree.chance import row_weight
from gputree.type_names import RandomStateLike

CONSTRAINTS: dict[str, list[Any]] = {
    "splitter": [StrOptions({"best", "random"})],
    "max_depth": [Interval(Integral, 1, None, closed="left"), None],
    "min_samples_split": [
        Interval(Integral, 2, None, closed="left"),
        Interval(RealNotInt, 0.0, 1.0, closed="right"),
    ],
    "min_samples_leaf": [
        Interval(Integral, 1, None, closed="left"),
        Interval(RealNotInt, 0.0, 1.0, closed="neither"),
    ],
    "min_weight_fraction_leaf": [Interval(Real, 0.0, 0.5, closed="both")],
    "max_features": [
        Interval(Integral, 1, None, closed="left"),
        Interval(RealNotInt, 0.0, 1.0, closed="right"),
        StrOptions({"sqrt", "log2"}),
        None,
    ],
    "random_state": ["random_state"],
    "max_leaf_nodes": [Interval(Integral, 2, None, closed="left"), None],
    "min_impurity_decrease": [Interval(Real, 0.0, None, closed="left")],
    "ccp_alpha": [Interval(Real, 0.0, None, closed="left"), StrOptions(set(RULES))],
    "monotonic_cst": ["array-like", None],
    "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
    "category_penalty": [Interval(Real, 0.0, None, closed="left")],
    "cv": ["cv_object"],
    "backend": [StrOptions(set(BACKENDS))],
    "n_jobs": [
        Interval(Integral, 1, None, closed="left"),
        Interval(Integral, None, -1, closed="right"),
        None,
    ],
    "verbose": ["verbose"],
}


NO_MULTICLASS_CONSTRAINTS = (
    "Monotonicity constraints are not supported with multiclass classification"
)
N_BINS = [Interval(Integral, 2, 4096, closed="both")]


class CategorySettings(Protocol):
    @property
    def category_penalty(self) -> float: ...


class CartSettings(CategorySettings, Protocol):
    """The parameters of a CART estimator that define its `Problem`."""

    criterion: str
    splitter: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    random_state: RandomStateLike
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    monotonic_cst: ArrayLike | None


def common_constraints(*others: str) -> dict[str, list[Any]]:
    """The constraints of the parameters that every estimator has, and of these others."""
    names = ("categorical_features", "backend", "n_jobs", "verbose", *others)
    return {name: CONSTRAINTS[name] for name in names}


def cart_problem(model: CartSettings, data: TrainingData) -> Problem:
    name = model.criterion.replace("log_loss", "entropy")
    criterion = Criterion(name, data.classes_per_output, data.weights is not None)
    limits = limits_of(model, data.table.shape[0], criterion)
    features = features_of(model, data, criterion)
    return Problem(data.table, data.targets, data.weights, criterion, limits, features)


def size_limits(max_depth: int | None, min_split: float, min_leaf: float, n_rows: int) -> Limits:
    def rows(limit: float) -> int:
        return int(limit) if isinstance(limit, Integral) else math.ceil(limit * n_rows)

    min_leaf_rows = min(rows(min_leaf), n_rows)
    return Limits(
        max_depth=min(int(max_depth or n_rows), n_rows),
        min_split_rows=min(max(rows(min_split), 2 * min_leaf_rows), n_rows + 1),
        min_leaf_rows=min_leaf_rows,
    )


def limits_of(model: CartSettings, n_rows: int, criterion: Criterion) -> Limits:
    return replace(
        size_limits(model.max_depth, model.min_samples_split, model.min_samples_leaf, n_rows),
        min_gain=model.min_impurity_decrease / criterion.gain_unit,
        min_weight_fraction=model.min_weight_fraction_leaf,
        max_leaves=model.max_leaf_nodes and int(model.max_leaf_nodes),
    )


def count_features(max_features: float | str | None, n_features: int) -> int:
    if max_features is None or isinstance(max_features, Integral):
        return int(max_features or n_features)
    if isinstance(max_features, str):
        return max(int((math.sqrt if max_features == "sqrt" else math.log2)(n_features)), 1)
    return max(int(max_features * n_features), 1)


class _Reused(threading.local):
    @cached_property
    def generator(self) -> np.random.RandomState:
        """Making one takes far longer than seeding it."""
        return np.random.RandomState()


_PER_THREAD = _Reused()


def path_seeds(random_states: Iterable[RandomStateLike]) -> np.ndarray:
    """For each `random_state`, the path of a tree's root, from which all its draws follow."""
    reused, seeds = _PER_THREAD.generator, []
    for state in random_states:
        if isinstance(state, Integral):
            reused.seed(int(state))
        generator = reused if isinstance(state, Integral) else check_random_state(state)
        seeds.append(generator.randint(2**63, dtype=np.uint64))
    return np.array(seeds, np.uint64)


def features_of(model: CartSettings, data: TrainingData, criterion: Criterion) -> Features:
    schema = data.schema
    n_drawn = min(count_features(model.max_features, schema.n_features), schema.n_features)
    random_cuts, seed = model.splitter == "random", 0
    if random_cuts or n_drawn < schema.n_features:
        seed = int(path_seeds([model.random_state])[0])
    directions = _directions(model.monotonic_cst, schema, criterion)
    # A random set is not the best of many, so its levels gain it nothing by chance.
    charge = 0.0 if random_cuts else level_weight(model, data)
    return Features(schema.n_levels, directions, n_drawn, random_cuts, seed, charge)


def level_weight(model: CategorySettings, data: TrainingData) -> float:
    """What `category_penalty` charges for each level of a set, in the units of the weights."""
    if not (model.category_penalty and data.schema.n_levels.any()):
        return 0.0
    weights = None if data.weights is None else data.to_host(data.weights)
    are_given = getattr(model, "class_weight", None) is None
    return float(model.category_penalty * row_weight(weights, are_given))


def _directions(
    monotonic_cst: ArrayLike | None, schema: Schema, criterion: Criterion
) -> np.ndarray:
    if monotonic_cst is None:
        return np.zeros(schema.n_features, np.int8)
    if isinstance(monotonic_cst, Mapping):
        raise ValueError(
            "monotonic_cst must list -1, 0 or 1 for every column, not be a dict; "
            "pass [constraints.get(name, 0) for name in X.columns]."
        )
    directions = np.asarray(monotonic_cst)
    if criterion.n_outputs > 1:
        raise ValueError("Monotonicity constraints are not supported with multiple outputs.")
    if directions.shape != (schema.n_features,):
        raise ValueError(
            f"monotonic_cst has shape {' x '.join(map(str, directions.shape))} but the input data "
            f"X has {schema.n_features} features."
        )
    if not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(
            "monotonic_cst must be None or an array-like of -1, 0 or 1, "
            f"but got {np.unique(directions)}"
        )
    if criterion.n_classes > 2:
        raise ValueError(NO_MULTICLASS_CONSTRAINTS)
    for at in np.flatnonzero((directions != 0) & (schema.n_levels > 0)).tolist():
        raise ValueError(
            f"Column {schema.names[at] if schema.names else at!r} is an unordered category, so it "
            "cannot have a monotonic constraint; make it an ordered one."
        )
    return directions.astype(np.int8) * (criterion.n_classes != 1)
