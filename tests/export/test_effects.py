"""A model tree's category effects in every export."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gputree
from gputree import LinearTreeRegressor, explain, export_rules, export_text
from tests.algorithms.linear.tables import new_shops, shops
from tests.export.databases import open_database
from tests.export.test_onnx import assert_agrees


@pytest.fixture(scope="module")
def model():
    model = LinearTreeRegressor().fit(*shops())
    assert list(model.tree_.effect_terms) == [0, 2, 3]
    assert np.ptp(model.tree_.effects.scale[model.tree_.is_leaf, 0]) > 0.3
    return model


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres"])
def test_sql_gives_predicts_own_bits_and_lists_each_effect_once(model, dialect):
    expression, X = gputree.export_sql(model, dialect), new_shops()
    assert expression.count("WHEN 'M' THEN") == 1
    with open_database(dialect) as database:
        assert database.run(expression, pa.table(X)) == model.predict(X).tolist()


def test_onnx_gives_predicts_own_bits(model):
    assert_agrees(model, pa.table(new_shops()))


def test_an_explanation_adds_up_to_its_prediction(model):
    X = new_shops().dropna(subset="area")
    for area, value, text in zip(X["area"], model.predict(X), explain(model, X), strict=True):
        effects = dict(re.findall(r"effect\((\w+)\) = (\S+) for", text))
        equation = re.sub(
            r"effect\((\w+)\)",
            r"float(effects['\1'])",
            re.search(r"value: \S+ = (.+), where", text)[1],
        )
        assert eval(equation, {"area": area, "effects": effects}) == pytest.approx(value, abs=0.01)


def test_effects_in_words():
    X = pd.DataFrame({"city": ["Oslo", "O'H", "Rome", None] * 10})
    model = LinearTreeRegressor().fit(X, [0, 9, 3, 20] * 10)
    table = """1 for "O'H", -5 for 'Rome', -8 for 'Oslo', 12 for a missing value; otherwise 0"""
    assert export_text(model) == (
        "|--- value: 8 + effect(city) (40 rows)\n"
        "|    kept within [-5, 25]\n"
        f"effect(city) = {table}\n"
    )
    assert "= -8 for 'Oslo', ... 2 smaller, 12 for" in export_text(model, max_categories=1)
    assert export_rules(model)["effect(city)"].to_pylist() == [table]
    where = "8 + effect(city), where effect(city) ="
    assert explain(model, pd.DataFrame({"city": ["Oslo", "Bern", None]})) == [
        f"always => value: 0 = {where} -8 for 'Oslo' (40 rows)",
        f"always => value: 8 = {where} 0 for an unseen category (40 rows)",
        f"always => value: 20 = {where} 12 for a missing value (40 rows)",
    ]


def test_pictures_show_effects_as_text(model):
    for page in (gputree.export_graphviz(model), gputree.export_html(model, max_rules=1)):
        assert "effect(city)" in page
        assert "'<b>'" not in page
    assert "with up to 4 columns" in model.describe()
