"""A shuffled table gives the same tree."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gputree.algorithms.linear.row_order import sorted_rows
from tests.algorithms.linear.tables import ESTIMATORS, slanted, target_for


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8])
def test_rows_are_sorted_by_target_columns_and_weight(dtype):
    random = np.random.default_rng(0)
    cells = random.integers(-1, 2, (500, 6)) * random.choice([-1.0, 1.0], (500, 6))
    if dtype != np.int8:
        cells[:, 1:-1][random.random((500, 4)) < 0.2] = np.nan
    cells[:, -1] = np.abs(cells[:, -1]) * random.integers(1, 3, 500)
    order = sorted_rows(cells[:, 1:-1].astype(dtype), cells[:, 0], cells[:, -1])
    kept = cells[cells[:, -1] > 0]
    assert_array_equal(cells[order], kept[np.lexsort(kept.T[::-1])])


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("kind", ["plain", "weighted", "repeated rows"])
def test_a_shuffle_changes_nothing(name, kind):
    (X, y), random = slanted(17_000, gaps=0.03), np.random.default_rng(0)
    weights = random.uniform(0, 3, len(y)) * (np.arange(len(y)) % 9 > 0)
    if kind == "repeated rows":
        X, y = X.round().clip(-1, 1), y.round()
    y, trees = target_for(ESTIMATORS[name](), y), []
    for rows in (np.arange(len(y)), random.permutation(len(y))):
        model = ESTIMATORS[name](max_depth=2, categorical_features=[5])
        trees.append(
            model.fit(X[rows], y[rows], weights[rows] if kind == "weighted" else None).tree_
        )
    assert trees[0].n_leaves > 1
    assert trees[0] == trees[1]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_sample_does_not_depend_on_a_columns_unit(name):
    (X, y), model = slanted(5000), ESTIMATORS[name](max_depth=2)
    y = target_for(model, y)
    first, second = (model.fit(each, y).predict(each) for each in (X, X * 3.7 + 11))
    assert_allclose(first, second, atol=1e-8)
