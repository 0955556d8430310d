"""Sets of categories that the device chooses are the host's, and stay on the device."""

import numpy as np
import pytest

from gputree import ExtraTreesRegressor, RandomForestClassifier, tuning
from gputree.backends.cuda.cart import category_sets
from tests.tables import KINDS, random_limits, random_problem

LEVELS = (3, 12, 13, 150)
MARKED = {"categorical_features": list(range(len(LEVELS)))}
# Small nodes alone; all three sizes of node; and those a few at a time.
SIZES = [{}, {"small_node_rows": 20, "block_cells": 512}]
SIZES.append(SIZES[-1] | {"memory_budget": 20_000})


def fit_both(model, X, y, weights=None):
    for backend in ("numpy", "cuda"):
        model.set_params(backend=backend).fit(X, y, weights)
        yield [each.tree_ for each in getattr(model, "estimators_", [model])]


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_every_size_of_node_finds_the_hosts_sets(device, kind):
    for seed, sizes in enumerate(SIZES, KINDS.index(kind)):
        X, y, weights = random_problem(kind, seed, 400, n_features=5, levels=LEVELS)
        model = kind.model(**MARKED, **random_limits(seed) | {"max_depth": 5})
        with tuning.override(**sizes):
            expected, found = fit_both(model, X, y, weights)
        assert found == expected
        assert expected[0].is_categorical.any()


def test_sets_that_outgrow_shared_memory(device, monkeypatch):
    for name in ("FOR_SMALL", "FOR_MEDIUM", "FOR_SUMMED"):
        team = getattr(category_sets, name)._replace(shared_bytes=256)
        monkeypatch.setattr(category_sets, name, team)
    X, y, _ = random_problem(KINDS[0], 1, 3000, n_features=3, levels=(700, 40))
    model = KINDS[0].model(categorical_features=[0, 1], max_depth=5)
    with tuning.override(block_cells=512):
        expected, found = fit_both(model, X, y)
    assert found == expected


@pytest.mark.parametrize(
    ("forest", "kind"), [(RandomForestClassifier, KINDS[0]), (ExtraTreesRegressor, KINDS[5])]
)
def test_each_tree_of_a_forest_gets_its_own_routes(device, forest, kind):
    X, y, _ = random_problem(kind, 1, 300, n_features=5, levels=LEVELS)
    model = forest(6, max_features=2, max_depth=7, random_state=0, **MARKED)
    with tuning.override(**SIZES[1]):
        expected, found = fit_both(model, X, y)
    assert found == expected
    assert all(tree.is_categorical.any() for tree in expected)


@pytest.mark.parametrize("kind", [KINDS[0], KINDS[5]], ids=str)
def test_nothing_is_copied_for_each_node(executor, kind):
    X, y, _ = random_problem(kind, 2, 3000, n_features=5, levels=LEVELS)
    depth = 10
    tree = kind.model(backend="cuda", max_depth=depth, **MARKED).fit(X, y).tree_
    assert np.count_nonzero(tree.is_categorical) > 100
    assert executor.launches.total() <= 32 * (depth + 1)
    assert executor.syncs <= 3 * (depth + 1) + 10  # the tree comes back in eight copies
    assert executor.bytes_out <= tree.nbytes + 500 * (depth + 1)
    assert executor.bytes_in <= X.nbytes + 8 * len(y) + 1000 * (depth + 1)
