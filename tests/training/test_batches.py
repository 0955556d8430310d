"""Batches whose types differ from those before them, in both kinds of tree that take batches."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import gputree
from gputree import IncrementalTreeClassifier

BIG = 2**60
X = np.array([[0.0], [1.0]])


@pytest.fixture(params=["incremental", "hoeffding"])
def model(request):
    if request.param == "incremental":
        return IncrementalTreeClassifier()
    return gputree.HoeffdingTreeClassifier(grace_period=4, delta=0.5, tie_threshold=1)


def column(values, dtype=None):
    return np.array(values, dtype)[:, None]


@pytest.mark.parametrize(
    ("first", "later", "united", "counts"),
    [
        (np.array([BIG, BIG + 1]), np.array([3, BIG + 1], "u8"), [3, BIG, BIG + 1], [1, 1, 2]),
        (np.array([BIG, BIG + 1]), np.array([3.0, 3.0]), [3, BIG, BIG + 1], [2, 1, 1]),
        (np.array([*"ab"], "T"), ["a", "long"], ["a", "b", "long"], [2, 1, 1]),
        (np.array([0, 1], "M8[s]"), np.array([0, 5], "M8[ns]"), [0, 5, 10**9], [2, 1, 1]),
    ],
)
def test_labels_of_another_type_stay_distinct(model, first, later, united, counts):
    model.fit(X, first).partial_fit(X + 2, later)
    assert model.classes_.tolist() == united
    assert model.tree_.targets.by_class[0].tolist() == counts


@pytest.mark.parametrize(
    ("first", "later"),
    [(np.array([0, 1], "M8[ns]"), [0, 1]), ([-1, 0], np.array([2**63 + 1, 0], "u8"))],
)
def test_labels_that_no_type_unites_are_refused(model, first, later):
    with pytest.raises(ValueError, match="cannot be ordered"):
        model.fit(X, first).partial_fit(X, later)


def test_declared_classes_add_up(model):
    for classes in ({5}, [], [6], None):
        model.partial_fit(X, [0, 1], classes=classes)
    assert model.classes_.tolist() == [0, 1, 5, 6]


@pytest.mark.parametrize("classes", [3, [[0, 1], [2, 3]], [0, np.nan]])
def test_bad_declared_classes_are_named(model, classes):
    with pytest.raises(ValueError, match=r"^classes must"):
        model.partial_fit(X, [0, 1], classes=classes)


def test_large_codes_stay_distinct(model):
    model.set_params(categorical_features=[0]).fit(column([BIG, BIG + 1]), [0, 1])
    with pytest.raises(ValueError, match="no one type"):
        model.partial_fit([[0.5]], [1])
    model.partial_fit(column([2**63 + 1], "u8"), [1])
    assert model.schema_.columns[0].levels.tolist() == [BIG, BIG + 1, 2**63 + 1]


def test_far_dates_survive_a_finer_unit(model):
    far = column(["1500-01-01", "2020-01-01"] * 20, "M8[s]")
    model.fit(far, [0, 1] * 20).partial_fit(column(["2021-01-01"], "M8[ns]"), [1])
    with pytest.raises(ValueError, match="no one type"):
        model.partial_fit(column([1], "M8[ns]"), [1])
    assert list(model.predict(far[:2])) == [0, 1]


def test_infinity_among_large_integers_is_refused(model):
    with pytest.raises(ValueError, match="Column 0"):
        model.fit(column([1, BIG]), [0, 1]).partial_fit([[np.inf]], [1])


@pytest.mark.parametrize("dtype", [int, float])
def test_booleans_become_numbers_when_others_arrive(model, dtype):
    model.fit(column([True, False]), [0, 0]).partial_fit(column([0, 1], dtype), [0, 0])
    assert model.schema_.columns[0].kind == "boolean"
    model.partial_fit(column([5, 7] * 60, dtype), [0, 1] * 60)
    query = f"SELECT {gputree.export_sql(model)} FROM (SELECT ? AS feature_0)"
    with closing(sqlite3.connect(":memory:")) as database:
        assert [database.execute(query, [x]).fetchone()[0] for x in (5, 7)] == [0, 1]


def test_a_blank_column_becomes_boolean(model):
    model.fit(pd.DataFrame({"a": [np.nan]}), [0]).partial_fit(pd.DataFrame({"a": [True]}), [1])
    assert model.schema_.columns[0].kind == "boolean"


def test_a_batch_that_first_fills_a_column_can_be_predicted(model):
    blank = pd.DataFrame({"note": np.nan, "x": [0.0, 1.0] * 20})
    model.fit(blank, [0, 1] * 20)
    assert list(model.predict(blank[:2].assign(note="text"))) == [0, 1]
    with pytest.raises(ValueError, match="Column 'x' of X holds text"):
        model.predict(blank.assign(note="text", x="text"))


def test_ids_must_line_up_with_their_rows():
    model = IncrementalTreeClassifier().fit(np.arange(6.0)[:, None], np.arange(6) % 2)
    with pytest.raises(ValueError, match="no order"):
        model.update({3, 1}, X, [0, 1])
    with pytest.raises(ValueError, match="masked"):
        model.remove(np.ma.array([1, 2], mask=[False, True]))
    model.remove({0, 1}).remove({2: "gone"}.keys()).remove(iter([3]))
    assert model.ids_.tolist() == [4, 5]


def test_a_warm_forest_takes_numbers_after_booleans():
    forest = gputree.RandomForestClassifier(1, warm_start=True, bootstrap=False)
    forest.fit(column([False, True]), [0, 1]).set_params(n_estimators=2).fit(X + 5, [0, 1])
    assert "5.5" in gputree.export_text(forest.estimators_[1], exact_thresholds=True)
