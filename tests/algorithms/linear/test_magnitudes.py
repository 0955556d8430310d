"""Values and weights at the edge of what an equation in float64 can hold."""

import numpy as np
import pytest

import gputree


@pytest.mark.parametrize(
    ("values", "targets"),
    [
        ([1 + 2**-52, 1 + 2**-51], [0, 1]),
        ([0, 1e-300], [0, 1e100]),
        ([0, 1e300], [0, 1e-100]),
        ([0, 1e-310], [0, 1]),
        ([0, 5e-324], [0, 1]),
    ],
)
def test_a_column_whose_slope_would_be_lost_is_split_on(values, targets):
    X, y = np.tile(values, 30)[:, None], np.tile(targets, 30)
    predicted = gputree.LinearTreeRegressor().fit(X, y).predict(X)
    assert np.abs(predicted - y).max() < 1e-4 * targets[1]


@pytest.mark.parametrize("name", ["LinearTreeRegressor", "ObliqueTreeClassifier"])
def test_weights_too_small_to_scale_are_refused(name):
    with pytest.raises(ValueError, match="multiply them all"):
        getattr(gputree, name)().fit(np.eye(2), [0, 1], sample_weight=[1e-310, 1e-310])


@pytest.mark.parametrize("value", [1.0, 0.1, -7.3, 1e9])
@pytest.mark.parametrize("n_rows", [30, 100, 130])
def test_a_constant_with_gaps_is_split_on(value, n_rows):
    X, y = np.repeat([value, np.nan], n_rows)[:, None], np.repeat([10, 0], n_rows)
    model = gputree.LinearTreeRegressor().fit(X, y)
    assert model.predict([[value], [np.nan], [value + 1]]).tolist() == [10, 0, 10]


def test_a_value_that_is_its_columns_mean_is_told_from_a_gap():
    X = np.repeat([-0.3, 0.1, 0.2, 0, np.nan], 70)[:, None]
    model = gputree.LinearTreeRegressor().fit(X, np.repeat([0, 0, 0, 0, 10], 70))
    assert model.predict([[0], [np.nan], [0.01]]).tolist() == [0, 10, 0]


def test_an_oblique_sum_has_no_term_for_a_rounding_step():
    random = np.random.default_rng(0)
    x, is_on = random.normal(size=(400, 2)), random.random(400) < 0.5
    X = np.column_stack([x, np.where(is_on, 0.1 + 0.2, 0.3)])
    model = gputree.ObliqueTreeRegressor(max_depth=3).fit(X, x.sum(axis=1) + is_on)
    assert 0 < np.abs(model.tree_.terms.coefficient).max() < 100


def test_weights_too_light_to_code_do_not_move_a_leaf_off_its_mean():
    y, weights = np.append(np.ones(999), 0), np.append(np.full(999, 1e-12), 1)
    model = gputree.LinearTreeRegressor().fit(np.zeros((1000, 1)), y, weights)
    assert model.predict([[0]]) == pytest.approx(999e-12, rel=1e-3)


@pytest.mark.parametrize("pruning", [True, False])
def test_no_leaf_is_worse_on_its_own_rows_than_their_mean(pruning):
    for seed in range(6):
        random = np.random.default_rng(seed)
        level = random.integers(4, size=(120, 3))
        value = random.choice([1, 0.1, 1e9, -3e-7], 3)
        choices = [value, np.nextafter(value, 9), random.choice([np.nan, 5], 3), value * 2]
        X = np.choose(level % random.integers(2, 5, 3), choices)
        y = random.normal(size=(4, 4))[level[:, 0], level[:, 1]] + random.normal(size=120) / 4
        model = gputree.LinearTreeRegressor(pruning=pruning, max_depth=3).fit(X, y)
        leaf = model.apply(X)
        own, of_mean = (
            np.bincount(leaf, (predicted - y) ** 2)
            for predicted in (model.predict(X), model.tree_.value[leaf, 0, 0])
        )
        assert (own <= of_mean * (1 + 1e-6)).all()
