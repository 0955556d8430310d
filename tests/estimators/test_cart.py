"""The estimators as scikit-learn's users and tools meet them."""

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from sklearn.datasets import load_diabetes, load_wine
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor, BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.algorithms.cart.policy import CartPolicy

WINE, DIABETES = load_wine(return_X_y=True), load_diabetes(return_X_y=True)
X4, Y4 = np.arange(4.0)[:, None], np.array([0, 0, 1, 1])
PAIRS = [
    (DecisionTreeClassifier, sklearn.tree.DecisionTreeClassifier, WINE),
    (DecisionTreeRegressor, sklearn.tree.DecisionTreeRegressor, DIABETES),
]


@parametrize_with_checks([DecisionTreeClassifier(), DecisionTreeRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("ours", "theirs", "data"), PAIRS)
def test_every_name_and_default_of_scikit_learn_is_here(ours, theirs, data):
    # scikit-learn refuses a column of categories by default; here it just works.
    expected = theirs().get_params() | {"categorical_features": "from_dtype"}
    assert expected.items() <= ours().get_params().items()
    ours, theirs = ours(max_depth=1).fit(*data), theirs(max_depth=1).fit(*data)
    assert {name for name in dir(theirs) if name[0] != "_"} <= set(dir(ours))
    for name in (
        *("children_left", "children_right", "feature", "value", "impurity", "n_node_samples"),
        *("weighted_n_node_samples", "node_count", "capacity", "max_depth", "n_leaves"),
        *("n_features", "n_outputs", "n_classes", "max_n_classes", "threshold"),
    ):
        np.testing.assert_allclose(
            getattr(ours.tree_, name), getattr(theirs.tree_, name), rtol=1e-6
        )


def test_is_categorical_marks_the_unordered_columns():
    X, y = np.array([[0, 5], [1, 6], [2, 7]]), [0, 1, 0]
    assert DecisionTreeClassifier().fit(X, y).is_categorical_ is None
    marked = DecisionTreeClassifier(categorical_features=[1]).fit(X, y)
    assert marked.is_categorical_.tolist() == [False, True]


def test_scikit_learns_own_exporters_read_the_tree():
    model = DecisionTreeClassifier(max_depth=2).fit(*WINE)
    assert sklearn.tree.export_graphviz(model).count("samples = ") == model.tree_.node_count


def test_pipelines_searches_and_ensembles():
    pipeline = make_pipeline(StandardScaler(), DecisionTreeClassifier())
    search = GridSearchCV(pipeline, {"decisiontreeclassifier__max_depth": [1, 4]}, n_jobs=2, cv=3)
    assert search.fit(*WINE).best_params_ == {"decisiontreeclassifier__max_depth": 4}
    stump = DecisionTreeClassifier(max_depth=1)
    boosted = AdaBoostClassifier(stump, n_estimators=30, random_state=0)
    assert boosted.fit(*WINE).score(*WINE) > 0.95 > stump.fit(*WINE).score(*WINE)
    assert (
        BaggingClassifier(DecisionTreeClassifier(), random_state=0).fit(*WINE).score(*WINE) > 0.97
    )
    regressor = AdaBoostRegressor(
        DecisionTreeRegressor(max_depth=3), n_estimators=10, random_state=0
    )
    assert regressor.fit(*DIABETES).score(*DIABETES) > 0.5


def test_decision_path_runs_from_the_root_to_each_leaf():
    model = DecisionTreeRegressor(min_samples_leaf=9).fit(*DIABETES)
    paths = model.decision_path(DIABETES[0])
    np.testing.assert_array_equal(np.ravel(paths.sum(axis=0)), model.tree_.n_node_samples)
    np.testing.assert_array_equal(paths.indices[paths.indptr[1:] - 1], model.apply(DIABETES[0]))


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a"],
        [True, False],
        [-(2**62), 2**62],
        [2.0, -1.0],
        np.uint64([2**64 - 1, 0]),
        np.int8([127, -128]),
        np.array(["b", "a"], object),
        np.array([b"b", b"a"]),
        np.array(["2020-01-01", "2019-01-01"], "datetime64[D]"),
        pd.Series(["b", "a"], dtype="category"),
        pd.Series([7, 3], dtype="Int64"),
    ],
    ids=str,
)
def test_any_label_type_comes_back_as_given(labels):
    model = DecisionTreeClassifier().fit(X4[:2], labels)
    assert list(model.predict(X4[:2])) == list(labels)
    assert list(model.classes_) == sorted(labels)


def test_several_outputs_of_labels():
    y = np.array([["a", "x"], ["a", "y"], ["b", "z"], ["b", "z"]])
    model = DecisionTreeClassifier(class_weight=[{"a": 2}, {"z": 3}]).fit(X4, y)
    np.testing.assert_array_equal(model.predict(X4), y)
    assert [shares.shape for shares in model.predict_proba(X4)] == [(4, 2), (4, 3)]
    assert model.tree_.weighted_n_node_samples[0] == 2 + 2 + 3 + 3


def test_a_few_rows_are_routed_as_many_are():
    X, y = DIABETES[0].copy(), DIABETES[1]
    X[::3, 2] = np.nan
    model = DecisionTreeRegressor().fit(X, y)
    np.testing.assert_array_equal([model.apply(row[None])[0] for row in X], model.apply(X))


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        ([0, 1, None, 1], None, "missing"),
        (["a", "b", np.nan, "a"], None, "missing"),
        (pd.array([0, 1, None, 1]), None, "missing|NaN"),
        (np.ma.masked_equal(Y4, 1), None, "masked"),
        ([0, 0.5, 1, 1], None, "continuous"),
        (Y4[:3], None, "each of the 4 rows"),
        (Y4, [1, 1, np.nan, 1], "sample_weight contains NaN"),
        (Y4, [0] * 4, "zero"),
        (Y4, [1e300] * 4, "beyond"),
    ],
    ids=str,
)
def test_bad_targets_are_refused_and_the_model_is_kept(y, weights, message):
    model = DecisionTreeClassifier().fit(*WINE)
    before = dict(vars(model))
    with pytest.raises(ValueError, match=message):
        model.fit(X4, y, weights)
    assert all(vars(model)[name] is value for name, value in before.items())


def test_infinity_is_refused_by_column_name():
    frame = pd.DataFrame({"fine": [0.0, 1], "bad": [0, np.inf]})
    with pytest.raises(ValueError, match="'bad' of X contains infinity"):
        DecisionTreeClassifier().fit(frame, [0, 1])
    with pytest.raises(ValueError, match="'bad' of X contains infinity"):
        DecisionTreeClassifier().fit(frame.clip(0, 9), [0, 1]).predict(frame)


def test_an_interrupted_fit_leaves_no_model(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(CartPolicy, "close_level", interrupt)
    model = DecisionTreeClassifier()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*WINE)
    with pytest.raises(NotFittedError):
        model.predict(WINE[0])


def test_the_input_is_left_alone():
    X, y, weights = np.float32([[-0.0], [1], [np.nan], [3]]), Y4 * 1.5, np.arange(1.0, 5)
    for array in (X, y, weights):
        array.flags.writeable = False
    np.testing.assert_array_equal(DecisionTreeRegressor().fit(X, y, weights).predict(X), y)


@pytest.mark.parametrize("ccp_alpha", [0.0, "cv"])
def test_verbose_shows_a_bar_and_the_default_is_silent(capsys, ccp_alpha):
    DecisionTreeClassifier(ccp_alpha=ccp_alpha).fit(*WINE)
    assert capsys.readouterr() == ("", "")
    DecisionTreeClassifier(ccp_alpha=ccp_alpha, verbose=1).fit(*WINE)
    assert "100%" in capsys.readouterr().err
