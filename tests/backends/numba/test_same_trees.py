"""The compiled grower and NumPy grow the same trees, whatever the problem and the sizes."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import gputree
from gputree import tuning
from tests.algorithms.cart.oracle import check_every_node
from tests.tables import KINDS, TUNINGS, Kind, random_limits, random_problem

ALL_KINDS = [
    *KINDS,
    Kind("gini", 40, True, "float32"),
    Kind("entropy", 30, False, "float32"),
    Kind("entropy", 2, True, "float32", n_outputs=2),
    Kind("squared_error", 0, False, "float64", n_outputs=10),
]
SIZES = [*TUNINGS, {"subtract_rows": 8, "small_node_rows": 40, "block_cells": 160}]
OPTIONS = [
    {},
    {"max_features": 0.4},
    {"splitter": "random"},
    {"splitter": "random", "max_features": 1},
    {"max_leaf_nodes": 13},
    {"min_weight_fraction_leaf": 0.03},
    {"min_impurity_decrease": 1e-3},
    {"category_penalty": 0},
]
LEVELS = [(), (), (3, 9), (40,), (2, 13, 150)]
N_SEEDS = 24


def varied(kind, seed):
    """A problem, and the parameters and sizes to fit it with."""
    rng = np.random.default_rng([seed, 1])
    levels, n_rows = LEVELS[rng.integers(len(LEVELS))], rng.choice([160, 700])
    X, y, weights = random_problem(kind, seed, n_rows, levels=levels)
    parameters = random_limits(seed) | OPTIONS[seed % len(OPTIONS)] | {"random_state": seed}
    if levels:
        parameters["categorical_features"] = list(range(len(levels)))
    elif rng.integers(3) == 0:
        X = sparse.csr_array(np.where(rng.random(X.shape) < rng.random(X.shape[1]), X, 0))
    return (X, y, weights), parameters | {"n_jobs": 1 + seed % 3}, SIZES[rng.integers(len(SIZES))]


def check_one_tree(kind, seed):
    problem, parameters, sizes = varied(kind, seed)
    expected = kind.model(backend="numpy", **parameters).fit(*problem)
    with tuning.override(**sizes):
        model = kind.model(backend="numba", **parameters).fit(*problem)
    assert model.tree_ == expected.tree_, (seed, parameters, sizes)
    assert model.tree_.nbytes == expected.tree_.nbytes


@pytest.mark.parametrize("kind", ALL_KINDS, ids=str)
def test_one_tree(kind):
    for seed in range(N_SEEDS):
        check_one_tree(kind, seed)


@pytest.mark.parametrize("kind", ALL_KINDS, ids=str)
def test_a_forest(kind):
    for seed in range(N_SEEDS // 5):
        problem, parameters, sizes = varied(kind, seed)
        family = "ExtraTrees" if parameters.pop("splitter", None) else "RandomForest"
        forest = getattr(gputree, family + ("Classifier" if kind.n_classes else "Regressor"))
        if kind.n_classes and seed == 1:
            parameters["class_weight"] = "balanced_subsample"
        parameters |= {"criterion": kind.criterion, "bootstrap": seed != 2}
        expected = forest(3, backend="numpy", **parameters).fit(*problem)
        with tuning.override(**sizes):
            model = forest(3, backend="numba", **parameters).fit(*problem)
        assert [each.tree_ for each in model] == [each.tree_ for each in expected], (seed, sizes)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_every_node_is_the_best_split(kind):
    for seed in range(3):
        problem = random_problem(kind, seed, n_rows=100)
        with tuning.override(**SIZES[seed + 1]):
            model = kind.model(backend="numba", **random_limits(seed)).fit(*problem)
        check_every_node(model, *problem)


@pytest.mark.parametrize("kind", [KINDS[0], KINDS[6]], ids=str)
def test_the_loops_that_users_get(kind):
    """With no bounds checks, and compiled for one kind of problem."""
    code = f"from {__name__} import *; check_dense_trees({kind!r})"
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"NUMBA_BOUNDSCHECK": "0"}, check=True
    )


def check_dense_trees(kind):
    for seed in range(N_SEEDS):
        problem, parameters, _ = varied(kind, seed)
        if not (sparse.issparse(problem[0]) or "splitter" in parameters):
            check_one_tree(kind, seed)


def test_a_tree_stops_between_nodes_when_it_is_interrupted(monkeypatch):
    """The compiled loop returns to Python, where Ctrl-C is seen, after so many cells."""
    monkeypatch.setattr("gputree.backends.numba.cart.grower.CELLS_BETWEEN_PAUSES", 1000)
    X, y, _ = random_problem(KINDS[0], 0, 2000, n_features=4)
    done = []

    def interrupt(growing, rows_done):
        done.append(rows_done)
        if len(done) == 3:
            raise KeyboardInterrupt

    model = KINDS[0].model(backend="numba")
    assert model.fit(X, y).tree_ == KINDS[0].model(backend="numpy").fit(X, y).tree_
    monkeypatch.setattr("gputree.backends.numba.cart.trees.Growing._on_pause", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert sum(done) < len(y) / 2
