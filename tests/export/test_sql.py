"""The SQL gives `predict`'s answer on every row, in the databases themselves."""

import datetime as dt
import sqlite3

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.exceptions import NotFittedError

import gputree
from gputree import DecisionTreeClassifier, DecisionTreeRegressor, export_sql
from gputree.export.sql.dialects import DIALECTS
from tests.export import shipping
from tests.export.databases import SQLite, open_database
from tests.export.shipping import COLUMNS, ESTIMATORS, TEXTS, case


@pytest.fixture(scope="module", params=DIALECTS)
def database(request):
    with open_database(request.param) as opened:
        yield opened


def assert_agrees(database, model, X):
    X = pa.table([database.holdable(column) for column in X.columns], X.column_names)
    assert database.run(export_sql(model, database.dialect), X) == model.predict(X).tolist()


@pytest.mark.parametrize("name", COLUMNS)
def test_every_column_type(database, name):
    for kind, missing in shipping.SINGLE_COLUMN_CASES:
        assert_agrees(database, *case(kind, name, missing=missing))


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("names", shipping.MIXED_COLUMNS, ids=str)
def test_every_kind_of_tree(database, kind, names):
    model, X = case(kind, *names)
    assert model.get_depth() > 1
    assert_agrees(database, model, X)


def test_shared_rows_that_tie_take_the_first_class(database):
    x = np.repeat(["a", "b", "c", "d"], [10, 20, 30, 6])
    model = gputree.C45Classifier().fit(
        pa.table({"TREE_node": x}), np.repeat([2, 1, 0], [30, 30, 6])
    )
    assert_agrees(database, model, pa.table({"TREE_node": [None, "a", "d", "unseen"]}))


def test_a_deep_chain(database):
    assert_agrees(database, *shipping.chain())


def test_a_tree_bushier_than_parsers_allow(database, monkeypatch):
    monkeypatch.setattr("gputree.export.sql.cases.MAX_NESTING", 3)
    X = pa.table({"x": np.arange(128.0)})
    model = DecisionTreeRegressor().fit(X, np.arange(128))
    assert_agrees(database, model, pa.table({"x": [*np.arange(-1, 129, 0.5), None]}))
    assert "\n" + "  " * 4 not in export_sql(model, database.dialect)


def test_size_grows_in_step_with_the_tree():
    def length_per_leaf(n_leaves):
        X = pa.table({"x": 10_000.0 + np.arange(n_leaves)})
        model = DecisionTreeRegressor().fit(X, X["x"])
        assert_agrees(SQLite(), model, X[::7])
        return len(export_sql(model)) / n_leaves

    assert length_per_leaf(8192) < 1.5 * length_per_leaf(1024)


@pytest.mark.parametrize("kind", ["regressor", "c45"])
def test_sqlite_constants_as_large_trees_spell_them(kind, monkeypatch):
    monkeypatch.setattr("gputree.export.sql.dialects.MAX_PLAIN_SQLITE_NODES", 0)
    model, X = case(kind, "float64", "int64", "zoned", "code int")
    assert "ifnull(" in export_sql(model)
    assert_agrees(SQLite(), model, X)


def test_literals_keep_every_bit(database):
    random = np.random.default_rng(0)
    bits = random.integers(0, 2**64, 300, np.uint64).view(np.float64)
    short = random.integers(-(10**6), 10**6, 300) / 10.0 ** random.integers(0, 20, 300)
    numbers = [*bits[np.isfinite(bits)], *short, *random.normal(size=300), 5e-324, 2.0**63, np.inf]
    real = DIALECTS[database.dialect].real
    whens = " ".join(f"WHEN {at} THEN {real(float(x))}" for at, x in enumerate(numbers))
    assert database.run(f"CASE x {whens} END", pa.table({"x": range(len(numbers))})) == numbers


@pytest.mark.parametrize("name", [*filter(None, TEXTS), "`", "select", "a.b", "x" * 70])
def test_names_stay_text(database, name):
    X = pa.table({name: [0.0, 1.0, None]})
    assert_agrees(database, DecisionTreeClassifier().fit(X, [name, "other", name]), X)


@pytest.mark.parametrize(
    "labels",
    [[False, True], [-3, 2**62 + 1], [1.0, 2.0], np.array([5, 7], np.uint8), ["", "NULL"]],
    ids=str,
)
def test_labels_keep_their_values(database, labels):
    X = pa.table({"x": [0.0, 1.0]})
    assert_agrees(database, DecisionTreeClassifier().fit(X, labels), X)


def test_dates_as_labels(database):
    X, days = pa.table({"x": [0.0, 1.0]}), [dt.datetime(1999, 1, 2, 3), dt.datetime(2020, 3, 4)]
    found = database.run(export_sql(DecisionTreeClassifier().fit(X, days), database.dialect), X)
    assert list(map(str, found)) == list(map(str, days))


def test_a_zero_character(database):
    X = pa.table({"x": ["a", "a\0b", "c", "c", "a\0"]})
    model = DecisionTreeClassifier().fit(X, [0, 1, 0, 0, 1])
    assert_agrees(database, model, X.take([0, 2]) if database.dialect == "postgres" else X)
    model.classes_ = np.array(["a", "a\0b"], object)
    with pytest.raises(ValueError, match="postgres cannot hold the class"):
        export_sql(model, "postgres")


def test_a_single_leaf(database):
    X = pa.table({"x": [0.0, None]})
    assert_agrees(database, DecisionTreeRegressor().fit(X, [0.1, 0.1]), X)
    assert_agrees(database, gputree.C45Classifier().fit(X, ["a", "a"]), X)


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_several_outputs(database, estimator):
    X, effect = shipping.training_table(["float64", "text"])
    model = estimator(max_depth=4).fit(X, np.column_stack([effect % 3, effect % 5 + 10]))
    for output, expected in enumerate(model.predict(X).T):
        sql = export_sql(model, database.dialect, output=output)
        assert database.run(sql, X) == expected.tolist()
    for output in (None, 2, -1):
        with pytest.raises(ValueError, match="output must be a number from 0 to 1"):
            export_sql(model, output=output)


def test_tables_that_pandas_writes_to_sqlite():
    X, effect = shipping.training_table(["zoned", "duration", "date", "time", "boolean"])
    model = shipping.fit(DecisionTreeRegressor(), X, effect)
    frame, connection = shipping.probes(model, X).to_pandas(), sqlite3.connect(":memory:")
    with pytest.warns(UserWarning, match="timedelta"):
        frame.to_sql("t", connection)
    found = pd.read_sql(f"SELECT {export_sql(model)} AS y FROM t", connection)["y"]
    connection.close()
    assert found.tolist() == model.predict(frame).tolist()


def test_other_names():
    model, X = DecisionTreeClassifier().fit([[0], [1]], [0, 1]), pa.table({"age": [0, 1]})
    assert SQLite().run(export_sql(model, feature_names=["age"]), X) == [0, 1]
    with pytest.raises(sqlite3.OperationalError, match="no such column: feature_0"):
        SQLite().run(export_sql(model), X)


def test_refusals():
    X = pa.table({"a": [0.0, 1.0], "A": [0.0, 0.0]})
    model = DecisionTreeClassifier().fit(X, [0, 1])
    with pytest.raises(ValueError, match="cannot tell it from another"):
        export_sql(model, "duckdb")
    assert '"a"' in export_sql(model, "postgres")
    with pytest.raises(ValueError, match="dialect must be one of"):
        export_sql(model, "oracle")
    with pytest.raises(ValueError, match="must list 2 different names"):
        export_sql(model, feature_names=["a"])
    with pytest.raises(ValueError, match="no exact counterpart"):
        export_sql(DecisionTreeClassifier().fit([[0], [1]], np.array([b"a", b"b"], object)))
    with pytest.raises(ValueError, match="years run from 1 to 9999"):
        export_sql(DecisionTreeClassifier().fit(np.array([[0], [10**7]], "M8[D]"), [0, 1]))
    with pytest.raises(NotFittedError):
        export_sql(DecisionTreeClassifier())
