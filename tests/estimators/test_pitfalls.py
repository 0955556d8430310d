"""Inputs that tree libraries are known to get wrong."""

import pickle

import numpy as np
import pytest

from gputree import DecisionTreeClassifier, DecisionTreeRegressor, export_text, tuning

X4, Y4 = np.arange(4.0)[:, None], np.array([0, 0, 1, 1])


@pytest.fixture(autouse=True, params=[256, 1], ids=["sorted", "histogram"])
def _both_paths(request):
    with tuning.override(small_node_rows=request.param):
        yield


def column(values):
    return np.array(values)[:, None]


@pytest.mark.parametrize(
    "values",
    [
        [1e-9, 5e-8],
        [1700000000, 1700000030],
        [1 + 2.0**-52, 1 + 2.0**-51],
        [0.0, 5e-324],
        [-1.7e308, 1.7e308],
        [1.6e308, 1.7e308],
        np.float32([1e-45, 3e-45]),
        np.float32([1, np.nextafter(np.float32(1), 2)]),
    ],
    ids=str,
)
def test_any_two_distinct_values_split(backend, values):
    model = DecisionTreeClassifier(backend=backend).fit(column(values), [0, 1])
    assert values[0] <= model.tree_.threshold[0] < values[1]
    assert list(model.predict(column(values))) == [0, 1]


def test_the_two_zeros_are_one_value(backend):
    assert DecisionTreeClassifier(backend=backend).fit([[-0.0], [0.0]], [0, 1]).get_n_leaves() == 1


def test_prediction_follows_the_stored_threshold(backend):
    model = DecisionTreeClassifier(backend=backend).fit([[0.1], [0.2]], [0, 1])
    threshold = model.tree_.threshold[0]
    for x in (np.float64(0.15), threshold, np.nextafter(threshold, 1), np.float32(0.15)):
        assert model.predict(np.array([[x]]))[0] == (float(x) > threshold)


@pytest.mark.parametrize(
    "y", [Y4 * 1e-9, Y4 + 1e8, Y4 * 1e-300, Y4 * 1e149, Y4 * 0.6 + 0.1], ids=str
)
def test_the_scale_of_a_target_does_not_matter(backend, y):
    model = DecisionTreeRegressor(backend=backend).fit(X4, y)
    assert model.get_n_leaves() == 2
    np.testing.assert_array_equal(model.predict(X4), y)


def test_a_constant_target_is_one_leaf(backend):
    model = DecisionTreeRegressor(backend=backend).fit(
        column(np.arange(100.0)), np.full(100, 1234.56)
    )
    assert model.get_n_leaves() == 1
    assert model.predict([[0]])[0] == 1234.56


def test_one_huge_target_does_not_blur_the_rest(backend):
    x = np.arange(200.0)
    y = np.where(x == 0, 1e30, (x > 120) * 1e-6)
    model = DecisionTreeRegressor(backend=backend).fit(column(x), y)
    assert model.get_n_leaves() == 3
    np.testing.assert_array_equal(model.predict(column(x)), y)


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize("weights", [[1e17, 1, 1, 1], [1e200] * 4, [1e-200] * 4], ids=str)
def test_extreme_weights(backend, estimator, weights):
    model = estimator(backend=backend).fit(X4, Y4, weights)
    assert model.tree_.threshold[0] == 1.5
    assert model.get_n_leaves() == 2
    assert np.isfinite(model.tree_.targets.impurity).all()
    assert list(model.feature_importances_) == [1]


def test_a_positive_weight_never_vanishes(backend):
    model = DecisionTreeClassifier(backend=backend).fit(X4, Y4, [1e200, 1, 1e-50, 1e-90])
    np.testing.assert_array_equal(model.predict(X4), Y4)


def test_a_negative_weight_is_refused(backend):
    with pytest.raises(ValueError, match="negative"):
        DecisionTreeClassifier(backend=backend).fit(X4, Y4, [1, -1, 1, 1])


def test_rows_of_zero_weight_do_not_exist(backend):
    model = DecisionTreeClassifier(backend=backend).fit(X4, Y4, [0, 0, 0, 1])
    assert list(model.predict(X4)) == [1] * 4
    assert (
        DecisionTreeClassifier(backend=backend).fit(X4, Y4, [1, 0, 0, 1]).tree_.threshold[0] == 1.5
    )


def test_identical_columns_give_one_tree(backend):
    fits = [
        DecisionTreeClassifier(backend=backend).fit(X4.repeat(2, axis=1), Y4) for _ in range(20)
    ]
    assert all(fit.tree_ == fits[0].tree_ and fit.tree_.feature[0] == 0 for fit in fits)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_xor_takes_a_split_of_no_gain(backend, criterion):
    X, y = [[0.0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert (
        DecisionTreeClassifier(criterion=criterion, backend=backend).fit(X, y).get_n_leaves() == 4
    )


def test_five_positives_at_the_end_of_ten_thousand(backend):
    x = column(np.arange(10_000.0))
    model = DecisionTreeClassifier(max_depth=1, backend=backend).fit(x, x[:, 0] >= 9995)
    assert list(np.flatnonzero(model.predict(x))) == list(range(9995, 10_000))


@pytest.mark.parametrize("known", [[7, 7], [1, 2]])
def test_being_missing_is_a_split(backend, known):
    X = column([*known, np.nan, np.nan])
    model = DecisionTreeClassifier(backend=backend).fit(X, Y4)
    assert list(model.predict(column([-1e300, 1e300, np.nan]))) == [0, 0, 1]
    assert "feature_0 is missing" in export_text(model)
    assert "inf" not in export_text(model)


def test_a_chain_1499_deep(backend):
    X, y = column(np.arange(1500.0)), np.arange(1500) % 2
    model = pickle.loads(pickle.dumps(DecisionTreeClassifier(backend=backend).fit(X, y)))
    assert model.get_depth() == 1499
    np.testing.assert_array_equal(model.predict(X), y)
    assert export_text(model).count("class:") == 1500
