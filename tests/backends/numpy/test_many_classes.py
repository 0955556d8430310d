"""NumPy's shortcuts for many classes and many categories give what the plain ways give."""

import numpy as np
import pytest

import gputree
from gputree import tuning
from gputree.backends.numpy import category_lookup
from gputree.backends.numpy.cart import class_sums, cuts
from gputree.tree import CategoryRoutes
from tests.tables import TUNINGS, Kind, random_problem


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_bootstrapped_trees(criterion, seed, monkeypatch):
    X, y, _ = random_problem(Kind(criterion, 15, False, "float32"), seed, 200)
    forest = gputree.RandomForestClassifier(
        2, criterion=criterion, min_samples_leaf=1 + seed // 2, random_state=seed, backend="numpy"
    )
    with tuning.override(**TUNINGS[-(seed // 2)]):
        quick = [each.tree_ for each in forest.fit(X, y)]
    monkeypatch.setitem(cuts.MANY_TERMS, criterion, 100)
    assert quick == [each.tree_ for each in forest.fit(X, y)]


@pytest.mark.parametrize("seed", range(6))
def test_c45(seed, monkeypatch):
    X, y, weights = random_problem(Kind("entropy", 15, seed > 3, "float64"), seed, 200)
    quick = gputree.C45Classifier(pruning=False).fit(X, y, weights).tree_
    monkeypatch.setattr(class_sums, "ROUNDING", 100.0)  # so that every cut gets its exact gain
    assert quick == gputree.C45Classifier(pruning=False).fit(X, y, weights).tree_


@pytest.mark.parametrize("leaf_rows", [1, 2, 30])
def test_a_forest_averages_its_trees(leaf_rows):
    X, y, _ = random_problem(Kind("gini", 15, False, "float32"), 0, 600, n_features=4)
    forest = gputree.ExtraTreesClassifier(
        3, min_samples_split=1 + leaf_rows, random_state=0, n_jobs=1
    ).fit(X, y)
    assert np.array_equal(
        forest.predict_proba(X), sum(each.predict_proba(X) for each in forest) / 3
    )


def test_categories_too_scattered_for_a_table(monkeypatch):
    monkeypatch.setattr(category_lookup, "MIN_TABLE_ENTRIES", 0)
    rng = np.random.default_rng(0)
    keys = np.unique(CategoryRoutes.key_of(rng.integers(9, size=500), rng.integers(5000, size=500)))
    routes, default = (
        CategoryRoutes(keys, rng.integers(200, size=len(keys))),
        rng.integers(-1, 2, 9),
    )
    node, category = np.arange(9).repeat(5001), np.tile(np.arange(-1, 5000), 9)
    lookup = category_lookup.CategoryLookup(routes, default)
    assert lookup._table is None
    assert np.array_equal(
        lookup.children(node, category * 1.0), routes.children(node, category, default[node])
    )
