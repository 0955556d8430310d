"""What oblique trees and model trees promise, and the inputs that could upset them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.utils.estimator_checks import parametrize_with_checks

from gputree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    LinearTreeRegressor,
    ObliqueTreeClassifier,
    ObliqueTreeRegressor,
)
from tests.algorithms.linear.tables import ESTIMATORS, slanted, target_for

X4, Y4 = np.arange(4.0)[:, None], np.array([0, 0, 1, 1])


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    return ESTIMATORS[request.param]


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@parametrize_with_checks([estimator() for estimator in ESTIMATORS.values()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(3))
def test_a_slanted_boundary_takes_one_test_of_its_own_columns(seed):
    X = np.random.default_rng(seed).uniform(0, 10, (8000, 10))
    y = X[:, 1] > 2 * X[:, 0] + 3
    model = ObliqueTreeClassifier(max_depth=1).fit(X[:3000], y[:3000])
    assert y.mean() < 0.15
    assert model.score(X[3000:], y[3000:]) >= 0.99
    assert list(np.flatnonzero(model.feature_importances_)) == [0, 1]


def test_an_upright_boundary_keeps_its_plain_test():
    X, _ = slanted(2000)
    model = ObliqueTreeClassifier().fit(X, X[:, 1] > 0.3)
    assert model.get_n_leaves() == 2
    assert not model.tree_.is_oblique.any()


def test_one_term_is_cart():
    X, y = slanted(300, gaps=0.1)
    model, cart = ObliqueTreeRegressor(max_terms=1).fit(X, y), DecisionTreeRegressor().fit(X, y)
    assert_array_equal(model.apply(X), cart.apply(X))


def test_pruned_oblique_trees_are_smaller_and_better():
    X, y = slanted(3000)
    oblique, cart = (
        each(ccp_alpha="1se", pruning_risk="error", cv=3, random_state=0).fit(
            X[:1000], y[:1000] > 3
        )
        for each in (ObliqueTreeClassifier, DecisionTreeClassifier)
    )
    assert oblique.get_n_leaves() < cart.get_n_leaves()
    assert oblique.score(X[1000:], y[1000:] > 3) > cart.score(X[1000:], y[1000:] > 3)


def test_training_rows_are_predicted_into_the_leaves_that_counted_them(estimator):
    X, y = slanted(5000, gaps=0.05)
    model = estimator(categorical_features=[5]).fit(X, target_for(estimator(), y))
    tree = model.tree_
    reached = np.bincount(model.apply(X), minlength=tree.node_count)
    assert_array_equal(reached, tree.n_node_samples * tree.is_leaf)


def test_a_columns_unit_does_not_change_predictions(estimator):
    X, y = slanted(1500, gaps=0.03)
    rescaled, y = (
        X * [1e-9, 3.7, 1e12, 1, 0.3, 1] + [0, 1e4, 0, 0, -7, 0],
        target_for(estimator(), y),
    )
    first, second = (
        estimator(max_depth=5).fit(each[:1000], y[:1000]).predict(each[1000:])
        for each in (X, rescaled)
    )
    assert_allclose(first, second, atol=1e-8)


def test_whole_weights_are_repeated_rows(estimator):
    X, y = slanted(300)
    y, times = target_for(estimator(), y), np.arange(300) % 4
    weighted = estimator(max_depth=4).fit(X, y, times)
    repeated = estimator(max_depth=4).fit(X.repeat(times, axis=0), y.repeat(times))
    assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-8)


@pytest.mark.parametrize("weights", [[1e17, 1, 1, 1], [1e200] * 4, [1e-200] * 4], ids=str)
def test_extreme_weights(estimator, weights):
    X, y = np.arange(40.0)[:, None] * [1, -1], Y4.repeat(10)
    predicted = estimator().fit(X, y, np.tile(weights, 10)).predict(X)
    assert_allclose(predicted[:16], 0, atol=1e-3)
    assert_allclose(predicted[24:], 1, atol=1e-3)


@pytest.mark.parametrize(
    "values", [[1e-9, 5e-8], [1.7e9, 1.7e9 + 30], [-1.7e308, 1.7e308]], ids=str
)
def test_any_two_distinct_values_are_told_apart(estimator, values):
    X, y = np.repeat(values, 20)[:, None] * [1, 1], Y4.repeat(10)
    assert_allclose(estimator().fit(X, y).predict(X), y, atol=1e-6)


def test_being_missing_is_a_split(estimator):
    X, _ = slanted(400, n_columns=9)
    X[::3, 7] = np.nan
    model = estimator().fit(X, np.isnan(X[:, 7]) * 1)
    assert model.get_n_leaves() == 2
    assert_allclose(model.predict(X), np.isnan(X[:, 7]), atol=1e-9)


def test_a_table_too_wide_for_every_column_to_be_a_term(estimator):
    X, y = slanted(600, n_columns=100)
    X, y = X[:, ::-1], target_for(estimator(), X[:, 0] + X[:, 1], 2)
    assert estimator(max_depth=3).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.9


def test_a_table_with_no_numbers(estimator):
    X, y = np.array([["a"], ["b"], ["c"]] * 20, object), np.array([0, 1, 0] * 20)
    assert_allclose(estimator().fit(X, y).predict(X), y)


@pytest.mark.parametrize("n_levels", [200, 5000])
def test_a_many_levelled_column_of_noise_wins_no_split_unless_it_is_free(estimator, n_levels):
    X, y = slanted(600, noise=4)
    X[:, 4], y = np.random.default_rng(1).integers(n_levels, size=600), target_for(estimator(), y)
    charged, free = (
        estimator(max_depth=2, categorical_features=[4], **options).fit(X, y)
        for options in ({}, {"category_penalty": 0})
    )
    assert free.tree_.feature[0] == 4
    assert 4 not in charged.tree_.feature
    assert charged.feature_importances_[4] == 0


def test_many_levels_that_matter_still_win_a_split(estimator):
    X, _ = slanted(1000)
    X[:, 4] = np.random.default_rng(1).integers(60, size=1000)
    y = target_for(estimator(), (X[:, 4] % 2) * (3 + X[:, 0]) + X[:, 1] / 4, 2)
    assert estimator(max_depth=1, categorical_features=[4]).fit(X, y).tree_.feature[0] == 4


def test_a_curve_is_followed_far_better_than_by_steps():
    x, fresh = np.linspace(0, 10, 200)[:, None], np.random.default_rng(0).uniform(0, 10, (999, 1))
    y, truth = ((0.3 * each + np.sin(each)).ravel() for each in (x, fresh))
    lines, steps = (
        rmse(each(max_depth=4).fit(x, y), fresh, truth)
        for each in (LinearTreeRegressor, DecisionTreeRegressor)
    )
    assert lines <= steps / 3


@pytest.mark.parametrize("n_rows", [40, 201, 2000, 20_000])
@pytest.mark.parametrize("law", ["normal", "logistic"])
def test_a_kink_takes_two_leaves(n_rows, law):
    x = getattr(np.random.default_rng(n_rows), law)(size=(n_rows, 1))
    model = LinearTreeRegressor().fit(x, np.abs(x).ravel())
    assert model.get_n_leaves() == 2
    assert_allclose(model.predict(x), np.abs(x).ravel(), atol=1e-3)


def test_a_jump_in_a_large_table_is_cut_exactly():
    X, _ = slanted(20_000)
    model = LinearTreeRegressor().fit(X, X[:, 0] + 5 * (X[:, 3] > 0.7))
    assert model.get_n_leaves() == 2
    assert model.tree_.low[0] <= 0.7 < model.tree_.high[0]


@pytest.mark.parametrize(("n_rows", "noise"), [(100, 0), (100, 1), (10_000, 0), (10_000, 1)])
def test_a_linear_target_takes_one_leaf(n_rows, noise):
    X, _ = slanted(n_rows)
    y = 3 + 2 * X[:, 0] - X[:, 4] + noise * np.random.default_rng(1).normal(size=n_rows)
    tree = LinearTreeRegressor().fit(X, y).tree_
    assert (tree.n_leaves, list(tree.regressors)) == (1, [0, 4])
    assert_allclose(tree.models.coefficient[0], [2, -1], atol=1e-4 + 0.3 * noise)


def test_one_far_out_target_earns_no_steep_equation():
    X, y = slanted(1000, seed=13)[0], np.append(20, np.random.default_rng(22).normal(size=499))
    discounted, chased = (
        rmse(LinearTreeRegressor(discount_outliers=each).fit(X[:500], y), X[500:], 0)
        for each in (True, False)
    )
    assert discounted < 0.2 < 0.6 < chased


def test_a_far_out_target_on_the_line_costs_no_term():
    X = slanted(200)[0]
    X[0, 0] = 300
    tree = LinearTreeRegressor().fit(X, X[:, 0] + X[:, 1]).tree_
    assert (tree.n_leaves, list(tree.regressors)) == (1, [0, 1])


def test_many_noisy_columns_are_not_fitted():
    X, y = make_friedman1(4000, 30, noise=3, random_state=0)
    model = LinearTreeRegressor().fit(X[:2000], y[:2000])
    assert model.get_n_leaves() < 20
    assert rmse(model, X[2000:], y[2000:]) < 3.6


@pytest.mark.parametrize(
    "options", [{}, {"pruning": False}, {"pruning": False, "min_samples_leaf": 1}], ids=str
)
def test_collinear_columns_tiny_leaves_and_far_rows_give_nothing_wild(options):
    X, y = slanted(400)
    X = np.column_stack([X, X[:, 0], X[:, 0] + 1e-9 * X[:, 3], X[:, 0] - X[:, 1], np.full(400, 7)])
    model = LinearTreeRegressor(**options).fit(X[:200], y[:200])
    # A leaf of one row is a constant, which errs as any other row's target would at worst.
    most = y.std() * (0.6 if model.min_samples_leaf > 1 else np.sqrt(2))
    assert rmse(model, X[200:] + 1e-3 * X[:200], y[200:]) < most
    for far in (X * 1e6, np.sign(X) * 1.7e308, X * np.nan):
        assert np.abs(model.predict(far) - y.mean()).max() < 1.5 * np.ptp(y)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e100, 0), (1, 1e8)])
def test_the_unit_of_a_target_does_not_matter(scale, offset):
    X, y = slanted(300)
    plain, moved = (LinearTreeRegressor().fit(X, each) for each in (y, y * scale + offset))
    assert_allclose((moved.predict(X) - offset) / scale, plain.predict(X), atol=1e-3)


def test_a_constant_target_is_one_exact_leaf():
    model = LinearTreeRegressor().fit(slanted(100)[0], np.full(100, 1234.56))
    assert (model.get_n_leaves(), model.predict(np.zeros((1, 6)))[0]) == (1, 1234.56)


@pytest.mark.parametrize("spoilt", ["column", "target"])
def test_one_huge_value_does_not_blur_the_rest(spoilt):
    x = np.linspace(-1, 1, 1000)[:, None]
    y = np.abs(x).ravel()
    (x if spoilt == "column" else y)[0] = -1e30
    assert rmse(LinearTreeRegressor().fit(x, y), x[20:], y[20:]) < 0.01


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (X4 + np.inf, Y4, "inf"),
        (X4, np.c_[Y4, Y4], "predicts only one"),
        (X4, Y4[:3], "rows|samples"),
    ],
)
def test_refusals(estimator, X, y, message):
    with pytest.raises(ValueError, match=message):
        estimator().fit(X, y)
