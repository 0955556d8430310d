"""The converted estimator is scikit-learn's own, and predicts as the model does."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from scipy.sparse import csr_array
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_diabetes, load_iris

import gputree
from gputree import DecisionTreeClassifier, DecisionTreeRegressor, to_sklearn
from gputree.tree import Tree
from tests.export import shipping
from tests.export.shipping import FORESTS, case

pytestmark = pytest.mark.filterwarnings("error")
NUMBERS = ("float32", "boolean")


def as_frame(table):
    return table.to_pandas().astype(float)


def assert_agrees(model, X, **options):
    converted = pickle.loads(pickle.dumps(to_sklearn(model, **options)))
    assert type(converted).__module__.startswith("sklearn.")
    for method in ["predict", "predict_proba"][: 1 + is_classifier(model)]:
        expected = getattr(model, method)(X.astype(np.float32))
        np.testing.assert_equal(getattr(converted, method)(X), expected)
    return converted


@pytest.mark.parametrize("kind", ["cart", "regressor", "random"])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_trees(kind, missing):
    model, X = case(kind, *NUMBERS, missing=missing)
    X = as_frame(X)
    converted = assert_agrees(model, X)
    assert np.array_equal(converted.apply(X), model.apply(X))
    assert np.allclose(converted.feature_importances_, model.feature_importances_)
    assert "float32 <=" in sklearn.tree.export_text(converted, feature_names=list(X))


@pytest.mark.parametrize("forest", FORESTS)
def test_forests(forest):
    X, effect = shipping.training_table(NUMBERS)
    model = shipping.fit(forest(n_estimators=5, random_state=0), X, effect)
    converted = assert_agrees(model, as_frame(shipping.probes(model, X)))
    assert len(converted) == 5
    assert np.isclose(converted.feature_importances_.sum(), 1)


@pytest.mark.parametrize(
    ("model", "outputs"),
    [
        (DecisionTreeClassifier(), 2),
        (DecisionTreeRegressor(), 2),
        (DecisionTreeClassifier(class_weight="balanced", ccp_alpha="1se"), 1),
        (DecisionTreeClassifier(monotonic_cst=[1, 0]), 1),
        (DecisionTreeRegressor(criterion="absolute_error", max_leaf_nodes=5), 1),
        (DecisionTreeRegressor(min_samples_split=1000), 1),
    ],
    ids=str,
)
def test_options_carry_over_and_can_be_fitted_again(model, outputs):
    X, effect = shipping.training_table(NUMBERS, missing=0)
    X, y = as_frame(X).to_numpy(), np.column_stack([effect % 2, effect % 5][:outputs]).squeeze()
    converted = assert_agrees(model.fit(X, y), X)
    assert (converted.criterion, converted.monotonic_cst) == (model.criterion, model.monotonic_cst)
    clone(converted).fit(X, y)


def test_a_deep_chain():
    model, X = shipping.chain()
    assert assert_agrees(model, as_frame(X)).get_depth() == 1499


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("values", [[1_700_000_000, 1_700_000_030], [1 + 2**-52, 1 + 2**-51]])
def test_values_that_float32_cannot_tell_apart(values, splitter):
    X = pd.DataFrame({"stamp": values})
    model = DecisionTreeClassifier(splitter=splitter, random_state=0).fit(X, [0, 1])
    with pytest.raises(ValueError, match=r"float32.*'stamp'.*allow_rounding"):
        to_sklearn(model)
    assert_agrees(model, X, allow_rounding=True)


def test_float64_values_that_rounding_leaves_on_their_side():
    X = np.array([[1e-9], [5e-8], [0.1], [0.2]])
    converted = assert_agrees(DecisionTreeClassifier().fit(X, [0, 1, 2, 3]), X)
    assert converted.predict(X).tolist() == [0, 1, 2, 3]


TENTHS = np.arange(1, 7)[:, None] / 10, np.arange(6) // 3


@pytest.mark.parametrize("n_trees", [1, 20])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("X", "y"), [TENTHS, load_iris(return_X_y=True)], ids=["tenths", "iris"])
def test_out_of_bag_rows_on_thresholds_keep_their_side(X, y, dtype, n_trees):
    X = X.astype(dtype).astype(np.float64)
    for seed in range(3):
        model = gputree.RandomForestClassifier(n_trees, random_state=seed).fit(X, y)
        converted = to_sklearn(model)
        assert np.array_equal(converted.apply(X), model.apply(X))
        assert np.array_equal(converted.predict_proba(X), model.predict_proba(X))


def test_a_streams_thresholds_keep_short_decimals_on_their_side():
    X = np.random.default_rng(0).integers(1, 99, (3000, 1)) / 10
    model = gputree.HoeffdingTreeClassifier(tie_threshold=1).fit(X, X[:, 0] // 1)
    assert model.get_n_leaves() > 3
    assert np.array_equal(to_sklearn(model, allow_rounding=True).apply(X), model.apply(X))


@pytest.mark.parametrize("container", [np.asarray, csr_array, pd.DataFrame])
def test_given_rows_keep_their_side_whatever_their_digits(container):
    X, y = load_diabetes(return_X_y=True)
    model = gputree.RandomForestRegressor(5, random_state=0).fit(X, y)
    assert np.array_equal(to_sklearn(model, container(X)).apply(X), model.apply(X))


def test_given_rows_that_float32_joins_across_a_threshold_are_refused():
    model, X = DecisionTreeClassifier().fit([[0], [2]], [0, 1]), [[1], [1 + 1e-12]]
    with pytest.raises(ValueError, match=r"moves row 1 across.*allow_rounding"):
        to_sklearn(model, X)
    assert to_sklearn(model, X, allow_rounding=True).predict(X).tolist() == [0, 0]


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(criterion="absolute_error"),
        gputree.RandomForestRegressor(2, criterion="absolute_error", max_depth=3),
        gputree.RandomForestRegressor(2, monotonic_cst=[1, 0], max_depth=3),
    ],
    ids=str,
)
def test_missing_values_under_every_option(model):
    X, effect = shipping.training_table(NUMBERS)
    assert_agrees(model.fit(as_frame(X), effect), as_frame(X))


@pytest.mark.parametrize("name", ["text", "ordered", "date", "int64"])
def test_other_columns_are_refused(name):
    with pytest.raises(ValueError, match=f"column '{name}' is of kind"):
        to_sklearn(case("regressor", name)[0])


def test_other_trees_are_refused():
    with pytest.raises(ValueError, match="one of two branches"):
        to_sklearn(gputree.C45Classifier().fit([[0], [1]], [0, 1]))
    with pytest.raises(TypeError, match="Expected a gputree model"):
        to_sklearn(sklearn.tree.DecisionTreeClassifier().fit([[0], [1]], [0, 1]))


def test_a_change_in_the_meaning_of_the_state_is_caught(monkeypatch):
    model = case("regressor", "float32")[0]
    monkeypatch.setattr(Tree, "missing_go_to_left", property(lambda tree: tree.missing_child == 1))
    with pytest.raises(ValueError, match="predicts differently"):
        to_sklearn(model)
