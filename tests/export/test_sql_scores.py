"""Probabilities, leaves and ensembles in SQL, against the model's own answers."""

import datetime as dt
import sqlite3
from contextlib import closing
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
from sklearn.base import is_classifier
from sklearn.dummy import DummyRegressor

import gputree
from gputree import DecisionTreeClassifier, RandomForestClassifier, export_sql
from gputree import GradientBoostingClassifier as Classifier
from gputree import GradientBoostingRegressor as Regressor
from gputree.export.sql.dialects import DIALECTS
from tests.export import shipping
from tests.export.databases import SQLite, open_database
from tests.export.test_boosting_exports import KINDS, boosted
from tests.export.test_forest_exports import EFFECT, X

pytestmark = pytest.mark.filterwarnings("ignore:.*not seen in training")


@pytest.fixture(scope="module", params=DIALECTS)
def database(request):
    with open_database(request.param) as opened:
        yield opened


@cache
def rows():
    """With gaps, text, dates and unseen categories."""
    return shipping.probes(boosted("squared"), X)[:100]


@cache
def forest(estimator):
    return shipping.fit(estimator(3, max_depth=4, random_state=0), X, EFFECT)


def assert_same_bits(database, model, table):
    assert database.run(export_sql(model, database.dialect), table) == model.predict(table).tolist()
    if is_classifier(model):
        sql = export_sql(model, database.dialect, probability_of=model.classes_[1])
        assert database.run(sql, table) == model.predict_proba(table)[:, 1].tolist()


@pytest.mark.parametrize("kind", ["cart", "id3", "c45", "chaid"])
def test_a_trees_probabilities_and_leaves(database, kind):
    model, table = shipping.case(kind, *shipping.MIXED_COLUMNS[1])
    sql = export_sql(model, database.dialect, leaf=True)
    assert database.run(sql, table) == model.apply(table).tolist()
    sql = export_sql(model, database.dialect, probability_of=model.classes_[2])
    found, tolerance = database.run(sql, table), 1e-14 if kind == "c45" else 0
    np.testing.assert_allclose(found, model.predict_proba(table)[:, 2], rtol=0, atol=tolerance)


def test_a_class_that_no_branch_of_a_shared_row_holds(database):
    table = pa.table({"a": ["p"] * 20 + ["q"] * 20, "b": ["u", "v"] * 20})
    model = gputree.C45Classifier().fit(table, [0] * 20 + [1, 2] * 10)
    sql = export_sql(model, database.dialect, probability_of=0)
    assert database.run(sql, pa.table({"a": ["q", None], "b": [None, "u"]})) == [0, 0.5]


def test_a_model_trees_leaves():
    x = np.arange(200.0)
    table = pa.table({"x": x})
    model = gputree.LinearTreeRegressor().fit(table, abs(x - 90))
    assert model.get_n_leaves() > 1
    assert SQLite().run(export_sql(model, leaf=True), table) == model.apply(table).tolist()


@pytest.mark.parametrize("estimator", shipping.FORESTS)
def test_forests(database, estimator):
    assert_same_bits(database, forest(estimator), rows())


@pytest.mark.parametrize("kind", KINDS)
def test_every_loss(database, kind):
    """One kind's scores are so far apart that their exponentials would overflow."""
    assert_same_bits(database, boosted(kind), rows())


def test_sums_and_maxima_in_several_parts(database, monkeypatch):
    monkeypatch.setattr("gputree.export.sql.stages.MAX_STAGE_LENGTH", 1)
    monkeypatch.setattr("gputree.export.sql.dialects.MAX_ARGUMENTS", 3)
    names = ["tree_sum1_0", "TREE__score1_0", "total"]  # like the expression's own
    for model in (boosted("four classes"), forest(gputree.RandomForestRegressor)):
        sql = export_sql(model, database.dialect, feature_names=names)
        assert database.run(sql, rows().rename_columns(names)) == model.predict(rows()).tolist()


def test_more_rounds_than_sqlite_allows_terms():
    model = Regressor(n_estimators=1, max_depth=1).fit([[0], [1]] * 20, [0, 0.1] * 20)
    model.estimators_ = np.tile(model.estimators_, (1100, 1))
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.setlimit(sqlite3.SQLITE_LIMIT_EXPR_DEPTH, 1000)  # its default
        found = connection.execute(f"SELECT -{export_sql(model)} FROM (SELECT 1 AS feature_0)")
        assert found.fetchall() == [(-model.predict([[1]]).item(),)]


@pytest.mark.parametrize("estimator", [RandomForestClassifier, Classifier])
def test_costs_and_ties(database, estimator):
    table = pa.table({"x": [0.0, 1.0, 2.0] * 12})
    y = np.array([[0, 0, 2]] * 6 + [[1, 0, 2]] * 4 + [[1, 1, 0]] * 2).ravel()
    options = {"bootstrap": False} if estimator is RandomForestClassifier else {}
    found = []
    for costs in (None, [[0, 1, 9], [30, 0, 9], [1, 1, -1]]):
        model = estimator(n_estimators=2, min_samples_leaf=1, costs=costs, **options).fit(table, y)
        found.append(database.run(export_sql(model, database.dialect), table))
        assert found[-1] == model.predict(table).tolist()
    assert found[0] != found[1]


def test_a_forest_with_several_outputs(database):
    y = np.column_stack([EFFECT % 3, EFFECT % 2 + 10])
    model = RandomForestClassifier(2, max_depth=3, random_state=0).fit(X, y)
    sql = export_sql(model, database.dialect, output=1)
    assert database.run(sql, rows()) == model.predict(rows())[:, 1].tolist()
    sql = export_sql(model, database.dialect, output=1, probability_of=11)
    assert database.run(sql, rows()) == model.predict_proba(rows())[1][:, 1].tolist()
    sql = export_sql(model[0], database.dialect, leaf=True)
    assert database.run(sql, rows()) == model.apply(rows())[:, 0].tolist()


def test_a_forest_of_one_class_and_no_tests(database):
    table = pa.table({"x": [0.0, None]})
    model = RandomForestClassifier(2).fit(table, ["a", "a"])
    assert database.run(export_sql(model, database.dialect), table) == ["a", "a"]


def test_a_class_repeats_only_the_paths_to_it():
    table = pa.table({"x": np.arange(640.0)})
    model = RandomForestClassifier(1, bootstrap=False, criterion="entropy")
    model.fit(table, np.arange(640) // 20)
    assert_same_bits(SQLite(), model, table)
    assert export_sql(model).count("WHEN") < 32 * 8  # where 32 whole trees have 32 * 31


@pytest.mark.parametrize(
    ("labels", "chosen"),
    [
        ([False, True], False),
        (["", "a"], ""),
        ([0.0, 1.0], 0),
        (np.array(["2020-01-01", "2021-01-01"], "M8[s]"), dt.datetime(2020, 1, 1)),
    ],
    ids=str,
)
def test_any_label_names_a_class(labels, chosen):
    table = pa.table({"x": [0.0, 1.0]})
    sql = export_sql(DecisionTreeClassifier().fit(table, labels), probability_of=chosen)
    assert SQLite().run(sql, table) == [1, 0]


def test_refusals(monkeypatch):
    model = boosted("four classes")
    for wrong in ("e", 1, ["a"]):
        with pytest.raises(ValueError, match=r"classes \['a', 'b', 'c', 'd'\]"):
            export_sql(model, probability_of=wrong)
    with pytest.raises(ValueError, match="probability_of needs a classifier"):
        export_sql(boosted("huber"), probability_of=1)
    with pytest.raises(ValueError, match="not both"):
        export_sql(model, probability_of="a", leaf=True)
    with pytest.raises(ValueError, match="leaf must be True or False"):
        export_sql(model, leaf="no")
    with pytest.raises(ValueError, match="which SQL cannot include"):
        export_sql(Regressor(n_estimators=1, init=DummyRegressor()).fit([[0], [1]], [0, 1]))
    monkeypatch.setattr("gputree.export.sql.ensembles.MAX_CLASSES", 3)
    for ensemble in (model, forest(RandomForestClassifier)):
        with pytest.raises(ValueError, match=r"compare 4 classes, .* room for 3"):
            export_sql(ensemble)
    monkeypatch.setattr("gputree.export.sql.dialects.Dialect.max_bytes", 100)
    with pytest.raises(ValueError, match="bytes, but postgres allows a statement 100"):
        export_sql(boosted("huber"), "postgres")
