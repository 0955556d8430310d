"""Where every value has its own bin, each peer must find the CART tree."""

import numpy as np
import pytest

from benchmarks import UnavailableError, quality
from benchmarks.contenders import CONTENDERS
from benchmarks.contenders.base import Setup
from benchmarks.tables import synthetic
from benchmarks.tables.registry import TABLES


def fit(name, table, max_depth, threads=2):
    contender = CONTENDERS[name](Setup(max_depth, threads))
    try:
        return contender, contender.fit(table.X, table.y, table.classes)
    except UnavailableError as reason:
        pytest.skip(str(reason))


def impurity_and_score(name, table, max_depth, threads=2):
    contender, model = fit(name, table, max_depth, threads)
    leaves = contender.apply(model, table.X).astype(np.intp).ravel()
    return (
        quality.leaf_impurity(leaves, table.y, table.classes),
        quality.score(contender.predict(model, table.X), table.y, table.classes),
    )


@pytest.fixture(params=["continuous", "regression", "many_classes"])
def coarse(request):
    table = TABLES[request.param](3000, 8)
    table.X[:] = np.rint(table.X * 10)
    return table


@pytest.mark.parametrize("name", ["inexact-numba", "xgboost", "lightgbm"])
def test_peer_equals_scikit_learn(name, coarse):
    expected = impurity_and_score("scikit-learn", coarse, 4)
    assert impurity_and_score(name, coarse, 4) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("threads", [1, 3])
def test_numba_small_nodes_equal_scikit_learn(threads):
    table = synthetic.regression(3000, 8)  # float targets, so that different splits do not tie
    table.X[:] = np.rint(table.X * 10)
    expected = impurity_and_score("scikit-learn", table, 9)
    assert impurity_and_score("inexact-numba", table, 9, threads) == pytest.approx(expected)


def test_numba_grows_until_leaves_are_pure():
    table = synthetic.continuous(3000, 8)
    assert impurity_and_score("inexact-numba", table, None) == pytest.approx((0, 1))


def test_leaf_impurity_is_scikit_learns(coarse):
    _, model = fit("scikit-learn", coarse, 4)
    tree = model.tree_
    expected = np.average(tree.impurity, weights=tree.n_node_samples * (tree.children_left < 0))
    assert impurity_and_score("scikit-learn", coarse, 4)[0] == pytest.approx(expected)
