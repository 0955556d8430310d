"""Every backend boosts the same model, bit for bit, whatever its sizes and threads."""

import threading
from itertools import permutations

import numpy as np
import pytest
from scipy import sparse

from gputree import GradientBoostingClassifier, GradientBoostingRegressor, tuning
from gputree.backends import switch
from gputree.backends.numba.boosting import crew
from tests.conftest import open_device

LOSSES = ("squared_error", "absolute_error", "huber", "quantile", "log_loss", "exponential")
OPTIONS = [
    {"max_depth": 7},
    {"max_depth": None, "max_leaf_nodes": 9, "min_samples_leaf": 9},
    {"subsample": 0.6, "n_iter_no_change": 2, "ccp_alpha": 1e-3},
    {"max_depth": 5, "max_features": 3, "min_impurity_decrease": 1e-3},
    {"max_depth": 5, "min_weight_fraction_leaf": 0.02, "monotonic_cst": [1, -1, 0, 1, 0, 0, 0]},
]
SIZES = [
    {},
    {"max_bins": 6, "small_node_rows": 8, "block_cells": 64},
    {"max_bins": 16, "block_cells": 256, "subtract_rows": 400},
    {"memory_budget": 1 << 16, "block_cells": 1024},
]
SERIES = ("train_score_", "validation_score_", "oob_scores_", "oob_improvement_")


def table(rng, n_rows):
    """Distinct values, ties, two unordered columns and gaps; and a target that uses them all."""
    X = rng.normal(size=(n_rows, 7)).astype(np.float32)
    X[:, 3], X[:, 6] = np.rint(X[:, 3] * 3), np.rint(X[:, 6].clip(0) * 100)
    X[:, 4], X[:, 5] = rng.integers(5, size=n_rows), rng.integers(40, size=n_rows)
    y = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 4] % 2 + X[:, 5] % 3 / 2 + rng.normal(size=n_rows)
    X[rng.random(X.shape) < 0.03] = np.nan
    return X, y


def varied(seed, n_rows):
    """An unfitted model, the arguments of its fit, and sizes to fit it with."""
    rng = np.random.default_rng(seed)
    (X, y), loss = table(rng, n_rows), LOSSES[seed % 7 % 6]
    options = OPTIONS[seed % len(OPTIONS)] | {"categorical_features": [4, 5], "random_state": seed}
    if seed % 7 == 6:
        options.pop("monotonic_cst", None)
        model, y = GradientBoostingClassifier(**options), np.digitize(y, [0, 2])
    elif loss in ("log_loss", "exponential"):
        model, y = GradientBoostingClassifier(loss=loss, **options), y > 2
    else:
        model = GradientBoostingRegressor(loss=loss, **options)
        y = y + 1e9 * (rng.random(n_rows) < 0.005 * (seed % 2))  # so that nodes change grids
    arguments = {"X": X, "y": y}
    if rng.integers(2):
        arguments["sample_weight"] = rng.uniform(0.2, 3, n_rows) * (rng.random(n_rows) > 0.1)
    if rng.integers(3) == 0:
        arguments |= {"X_val": X[:50] + (np.arange(7) < 3), "y_val": y[:50]}
    model.set_params(n_estimators=3, learning_rate=0.5, n_jobs=1 + seed % 3)
    return model, arguments, SIZES[rng.integers(len(SIZES))]


def outcome(model, X):
    methods = ("predict", "predict_proba", "decision_function")
    arrays = [getattr(model, name)(X) for name in methods if hasattr(model, name)]
    arrays += [getattr(model, name) for name in SERIES if hasattr(model, name)]
    return model._trees(), [each.tobytes() for each in arrays]


def check(backend, model, arguments, sizes):
    expected = outcome(model.set_params(backend="numpy").fit(**arguments), arguments["X"])
    with tuning.override(**sizes):
        model.set_params(backend=backend).fit(**arguments)
    assert model.backend_ == backend
    assert outcome(model, arguments["X"]) == expected, sizes


@pytest.mark.parametrize("seed", range(35))
def test_compiled_loops(seed):
    check("numba", *varied(seed, 700))


@pytest.mark.parametrize("seed", range(7))
def test_kernels(device, monkeypatch, seed):
    monkeypatch.setattr(switch, "AUTO_MIN_CELLS", 0)
    model, arguments, sizes = varied(seed, 300)
    arguments.pop("X_val", None), arguments.pop("y_val", None)
    arguments["sample_weight"] = None  # each variant of the kernels takes seconds to compile
    model.set_params(n_estimators=2, monotonic_cst=None, min_weight_fraction_leaf=0)
    check("cuda", model, arguments, sizes | {"memory_budget": 1 << 24})


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(14))
def test_a_real_gpu_on_a_larger_table(monkeypatch, seed):
    open_device("gpu")
    monkeypatch.setattr(switch, "AUTO_MIN_CELLS", 0)
    check("cuda", *varied(seed, 20_000)[:2], {})


@pytest.mark.parametrize("form", ["sparse", "few drawn"])
def test_tables_that_the_plain_compiled_grower_takes(form):
    X, y = table(np.random.default_rng(0), 200)
    X = sparse.csr_array(X.clip(0)) if form == "sparse" else np.tile(X, 2)
    model = GradientBoostingRegressor(n_estimators=3, max_features=1, subsample=0.8, random_state=0)
    check("numba", model.set_params(max_leaf_nodes=5), {"X": X, "y": y}, {})


def test_a_deep_tree_with_more_routes_than_there_was_room_for(monkeypatch):
    monkeypatch.setattr(crew, "FIRST_ROUTES", 1)
    monkeypatch.setattr(crew, "CELLS_BETWEEN_PAUSES", 100)
    model, arguments, _ = varied(0, 300)
    check("numba", model.set_params(max_depth=None), arguments, {})


def test_equal_gains_are_split_in_level_order():
    X = np.column_stack([np.arange(64) >> bit & 1 for bit in range(6)]).astype(float)
    for n_leaves in (3, 6, 11):
        model = GradientBoostingRegressor(n_estimators=1, max_depth=None, max_leaf_nodes=n_leaves)
        check("numba", model, {"X": X, "y": np.arange(64.0)}, {})


def test_equal_sets_are_chosen_alike_under_a_monotonic_constraint():
    """Cutting off the lowest level gains as much as cutting off the highest."""
    X = np.column_stack([np.arange(6) % 3, np.zeros(6)])
    model = GradientBoostingRegressor(n_estimators=1, max_depth=1, categorical_features=[0])
    for y in permutations([0.0, 1.0, 2.0]):
        check("numba", model.set_params(monotonic_cst=[0, 1]), {"X": X, "y": np.tile(y, 2)}, {})


def test_an_interrupted_fit_leaves_no_thread_waiting():
    def interrupt(*_):
        raise KeyboardInterrupt

    model, before = GradientBoostingRegressor(backend="numba", n_jobs=3), threading.active_count()
    with tuning.override(block_cells=64), pytest.raises(KeyboardInterrupt):
        model.fit(*table(np.random.default_rng(0), 200), monitor=interrupt)
    assert threading.active_count() == before
