"""Oblique tests and linear leaves in every export. Printed equations are run, too."""

import re
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import gputree
from gputree import LinearTreeRegressor, ObliqueTreeClassifier, explain, export_rules, export_text
from tests.algorithms.linear.tables import (
    ESTIMATORS,
    fitted_on_frame,
    raw_frame,
    slanted,
    target_for,
)
from tests.export.databases import open_database
from tests.export.test_onnx import assert_agrees

NAMES = list("abcdef")
on_frame = cache(fitted_on_frame)


@cache
def on_numbers(name):
    """One column is far from zero, so that too few digits would show."""
    (X, y), model = slanted(800), ESTIMATORS[name](max_depth=4)
    X = X * [1, 1e-3, 50, 1, 1, 1] + [1e6, 0, 0, 0, 0, 0]
    return model.fit(X, target_for(model, y)), X


def beside_cuts(model, X):
    """Rows moved onto and beside the thresholds of the tests that they reach."""
    tree, paths, moved = model.tree_, model.decision_path(X).tocsc(), []
    for node in np.flatnonzero(~tree.is_leaf):
        rows, first = X[paths[:, [node]].indices[:6]], tree.feature[node]
        rest = 0
        if hasattr(tree, "terms") and tree.is_oblique[node]:
            rest = rows[:, tree.terms.feature[node, 1:]] @ tree.terms.coefficient[node, 1:]
        on = tree.threshold[node] - rest
        for value in (on, np.nextafter(on, np.inf), np.nextafter(on, -np.inf)):
            rows[:, first] = value
            moved.append(rows.copy())
    return np.vstack(moved)


def probes(name):
    """Models, each with rows beside its cuts, far off, missing or unseen."""
    model, X = on_numbers(name)
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)[:200]
    rows = np.vstack([beside_cuts(model, X), gappy, X[:50] * 1e100, X[:50] * -3])
    yield model, pa.table({f"feature_{at}": column for at, column in enumerate(rows.T)}), rows
    frame = pa.table(raw_frame()[0])
    narrow = frame.set_column(0, "age", frame["age"].cast(pa.float32()))
    yield on_frame(name), (whole := narrow.set_column(1, "R&D<1", frame[1].cast(pa.int32()))), whole


def run(text, row):
    return eval(text.replace("always", "True"), dict(zip(NAMES, row.tolist(), strict=True)))


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres"])
def test_sql_gives_predicts_own_bits(name, dialect):
    with open_database(dialect) as database:
        for model, table, X in probes(name):
            found = database.run(gputree.export_sql(model, dialect), table)
            assert found == model.predict(X).tolist()


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_sql_agrees_where_a_sum_overflows(dialect):
    rows = np.random.default_rng(0).choice([-1.7e308, 1.7e308], (40, 6))
    table = pa.table(dict(zip(NAMES, rows.T, strict=True)))
    with open_database(dialect) as database:
        for model, _ in map(on_numbers, ESTIMATORS):
            expression = gputree.export_sql(model, dialect, feature_names=NAMES)
            assert database.run(expression, table) == model.predict(rows).tolist()


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_onnx_gives_predicts_own_bits(name):
    for model, table, _ in probes(name):
        assert_agrees(model, table)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learn_cannot_hold_them(name):
    with pytest.raises(ValueError, match="cannot hold an oblique tree or a model tree"):
        gputree.to_sklearn(on_numbers(name)[0])


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("exact", [False, True])
def test_printed_rules_route_and_predict_as_the_tree_does(name, exact):
    model, X = on_numbers(name)
    X = beside_cuts(model, X) if exact else X
    table = export_rules(model, feature_names=NAMES, exact_thresholds=exact)
    rules = {rule["node"]: rule for rule in table.to_pylist()}
    for row, leaf, value in zip(X, model.apply(X), model.predict(X), strict=True):
        rule = rules[leaf]
        assert run(rule["rule"].replace(" or missing", ""), row)
        if name == "linear":
            found = np.clip(run(rule["equation"], row), rule["lowest"], rule["highest"])
            assert_allclose(
                found, value, 0, 0 if exact else 1e-3 * (rule["highest"] - rule["lowest"])
            )


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_step_of_an_explanation_is_true_of_its_row(name):
    model, X = on_numbers(name)
    rows = beside_cuts(model, X)
    for row, text in zip(rows, explain(model, rows, feature_names=NAMES), strict=True):
        assert run(text.partition(" => ")[0], row)


def test_a_sum_in_words():
    X = np.random.default_rng(0).uniform(0, 10, (300, 2))
    model = ObliqueTreeClassifier(max_depth=1).fit(X, X[:, 1] > 2 * X[:, 0] - 3)
    text = export_text(model, feature_names=["x", "y"])
    assert re.match(r"\|--- x - 0\.[45]\d{0,3} \* y <= 1\.\d{1,3}", text)
    assert "A sum is missing if any of its columns is." in text
    assert re.match(
        r"feature_0 - \S+ \* feature_1 is missing \(goes", explain(model, [[1, np.nan]])[0]
    )
    assert "in 1 of 1 test, with up to 2 columns" in model.describe()


def test_a_linear_leaf_in_words():
    x = np.arange(41.0)[:, None]
    model = LinearTreeRegressor().fit(x, 3 - 2 * x.ravel())
    assert export_text(model, feature_names=["x"]) == (
        "|--- value: 3 - 2 * x (41 rows)\n|    kept within [-97, 23]; if missing, x = 20\n"
    )
    assert explain(model, [[1], [np.nan], [-1e9]], feature_names=["x"]) == [
        "always => value: 1 = 3 - 2 * x (41 rows)",
        "always => value: -37 = 3 - 2 * x, taking missing x = 20 (41 rows)",
        "always => value: 23, the upper bound of 3 - 2 * x (41 rows)",
    ]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_pictures_show_equations_as_text(name):
    from matplotlib.figure import Figure

    model, (X, y) = on_frame(name), raw_frame()
    for page in (gputree.export_graphviz(model), gputree.export_html(model)):
        assert " * " in page
        assert "R&D<1" not in page
    ax = gputree.plot_tree(model, max_leaves=6, ax=Figure().subplots())
    assert any(" * " in text.get_text() for text in ax.texts)
    assert gputree.plot_fit(model, X, target_for(model, y), ax=Figure().subplots()).collections
    if name != "linear":
        assert gputree.plot_pruning(model, ax=Figure().subplots()).lines
