"""Unusual targets, labels and parameters: each works, or is refused with advice."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut

import gputree
from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.backends import switch

X4, Y4 = np.arange(4.0)[:, None], np.array([0, 0, 1, 1])
DAYS = pd.Series(pd.date_range("2020-01-01", periods=4))


@pytest.mark.parametrize(
    "times",
    [
        DAYS,
        DAYS.dt.tz_localize("UTC"),
        DAYS.diff(),
        [dt.timedelta(1)] * 4,
        np.array([np.timedelta64(1, "ns")] * 3 + [None], object),
    ],
)
def test_times_are_not_taken_for_numbers(times):
    model = DecisionTreeRegressor().fit(X4, Y4)
    for method in (model.fit, model.score):
        with pytest.raises(ValueError, match=r"y holds dates or durations\. Convert"):
            method(X4, times)
        with pytest.raises(ValueError, match="sample_weight holds dates or durations"):
            method(X4, Y4, times)


@pytest.mark.parametrize("dtype", [float, int])
@pytest.mark.parametrize(
    "labels",
    [
        [2020, 2021],
        [1, 0],
        pd.MultiIndex.from_tuples([("sales", 1), ("sales", 2)]),
        pd.date_range("2020-01-01", periods=2),
    ],
)
def test_labels_that_are_not_strings_are_matched(labels, dtype, tmp_path):
    X = pd.DataFrame(np.c_[X4, -X4].astype(dtype), columns=labels)
    fitted = DecisionTreeClassifier().fit(X, Y4)
    fitted.save(tmp_path / "model")
    for model in (fitted, gputree.load(tmp_path / "model")):
        assert not hasattr(model, "feature_names_in_")
        assert_array_equal(model.predict(X.iloc[:, ::-1]), Y4)
        assert_array_equal(model.predict(X.to_numpy()), Y4)
        assert_array_equal(model.predict(X.set_axis([*map(str, X)], axis=1).iloc[:, ::-1]), Y4)
        with pytest.warns(UserWarning, match="fitted without feature names"):
            assert_array_equal(model.predict(X.set_axis(["feature_0", "feature_1"], axis=1)), Y4)
        with pytest.raises(ValueError, match="now missing"):
            model.predict(X.set_axis([7, 8], axis=1))


def test_default_labels_out_of_order_warn():
    X = pd.DataFrame(np.c_[X4, -X4])
    with pytest.warns(UserWarning, match="out of order"):
        DecisionTreeClassifier().fit(X, Y4).predict(X[[1, 0]])


@pytest.mark.parametrize(
    "y",
    [
        pd.cut([1, 2, 8, 9], 2),
        Y4.astype(object),
        [b"a", b"a", b"b", b"b"],
        [["a", 1], ["a", 2], ["b", 3], ["b", 3]],
    ],
)
def test_score_takes_every_label_that_fit_does(y):
    model = DecisionTreeClassifier().fit(X4, y)
    assert model.score(X4, y) == 1
    assert model.score(X4[[3, 1, 2, 3]], y, sample_weight=[5, 1, 1, 1]) == 3 / 8


@pytest.mark.parametrize(
    ("y", "message"),
    [(list("0011"), "Mix of label"), (np.c_[Y4, Y4], "2 output"), ([0, 1, np.nan, 1], "NaN")],
)
def test_score_refuses_labels_that_cannot_match(y, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier().fit(X4, Y4).score(X4, y)


@pytest.mark.parametrize(
    ("y", "message"),
    [([1, "a", 1, "a"], "mixes"), ([1, b"a"] * 2, "mixes"), (pd.Series([pd.NA] * 4), "no label")],
)
def test_mixed_and_missing_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier().fit(X4, y)


def test_class_weight_finds_labels_that_look_like_numbers():
    model = DecisionTreeClassifier(class_weight={"02": 1, "10": 5}).fit(X4, ["02", "10"] * 2)
    assert_allclose(model.tree_.value[0, 0], [1 / 6, 5 / 6])


@pytest.mark.parametrize("weight", ["balanced", [{0: 2}, {}], [{0: 2, 1: 3, 9: 1}, "balanced"]])
def test_class_weight_means_what_it_does_in_scikit_learn(weight):
    ours, theirs = (
        kind(class_weight=weight).fit(X4, np.c_[Y4, [0, 1, 1, 1]], [1, 2, 3, 4]).tree_
        for kind in (DecisionTreeClassifier, sklearn.tree.DecisionTreeClassifier)
    )
    assert_allclose(ours.value[0], theirs.value[0])
    assert_allclose(ours.weighted_n_node_samples[0], theirs.weighted_n_node_samples[0])


@pytest.mark.parametrize(
    ("parameters", "y", "message"),
    [
        ({"class_weight": [{0: 1}] * 2}, Y4, "one dict for each of the 1 output"),
        ({"class_weight": [1, 5]}, np.c_[Y4, Y4], "one dict for each of the 2 output"),
        ({"class_weight": [{0: 1}]}, np.c_[Y4, Y4], "number of elements in class_weight"),
        ({"class_weight": {0: 1}}, np.c_[Y4, Y4], "should be a list of dicts"),
        ({"class_weight": {0: 1, 2: 1}}, Y4, r"The classes, \[1\], are not in"),
        ({"class_weight": {0: np.nan}}, Y4, "class_weight contains NaN"),
        ({"class_weight": {0: -1}}, Y4, "class_weight must not be negative"),
        ({"class_weight": {0: 0, 1: 0}}, Y4, "class_weight leaves every row"),
        ({"monotonic_cst": {"a": 1}}, Y4, "not be a dict"),
        ({"ccp_alpha": "cv", "cv": []}, Y4, "no fold"),
        ({"ccp_alpha": "cv", "cv": GroupKFold(3)}, Y4, r"list\(cv.split"),
        ({"ccp_alpha": "cv", "cv": LeaveOneGroupOut()}, Y4, r"list\(cv.split"),
    ],
)
def test_unusable_parameters_are_explained(parameters, y, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(**parameters).fit(X4, y)


def test_folds_may_be_an_array():
    folds = [[[0, 2], [1, 3]], [[1, 3], [0, 2]]]
    listed, stacked = (
        DecisionTreeClassifier(ccp_alpha="cv", cv=cv).fit(X4, Y4) for cv in (folds, np.array(folds))
    )
    np.testing.assert_equal(stacked.cv_results_, listed.cv_results_)


@pytest.mark.parametrize("name", ["value", "children_left", "children_right", "threshold"])
def test_derived_arrays_refuse_edits(name):
    with pytest.raises(ValueError, match="read-only"):
        getattr(DecisionTreeClassifier().fit(X4, Y4).tree_, name)[0] = 0


def test_renamed_classes_hold_after_a_prediction():
    model = DecisionTreeClassifier().fit(X4, Y4)
    model.predict(X4)
    model.classes_ = np.array(["a", "b"])
    assert list(model.predict(X4)) == list("aabb")
    model.classes_[0] = "c"
    assert list(model.predict(X4)) == list("ccbb")


def test_logarithms_are_taken_once(monkeypatch):
    model = DecisionTreeClassifier().fit(X4, Y4)
    assert_array_equal(np.exp(model.predict_log_proba(X4)), model.predict_proba(X4))
    monkeypatch.setattr(np, "log", None)
    model.predict_log_proba(X4)


@pytest.mark.parametrize(("n_columns", "counted"), [(50, 4), (51, 0)])
def test_auto_counts_the_stored_entries(n_columns, counted, monkeypatch):
    sizes = []
    monkeypatch.setattr(switch, "resolve_backend", lambda _, n, __: sizes.append(n) or "numpy")
    DecisionTreeClassifier().fit(sparse.eye_array(4, n_columns), Y4)
    assert sizes == [counted]
