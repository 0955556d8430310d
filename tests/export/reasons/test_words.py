"""`explain` for forests and boosted models."""

import re

import numpy as np
import pandas as pd
import pytest

import gputree
from gputree import explain
from gputree.export.reasons import words
from tests.export import shipping

X = pd.DataFrame({"age": [20, 20, None, None], "city": ["Oslo", "Lima"] * 2, "own": True})
SAME_TREES = {"n_estimators": 2, "bootstrap": False, "max_features": None}


def test_a_number():
    model = gputree.RandomForestRegressor(**SAME_TREES).fit(X, [0, 2, 10, 12])
    assert explain(model, X[1:3]) == [
        "age = 20 (-5), city = 'Lima' (+1) => value: 2 (from a base of 6)",
        "age is missing (+5), city = 'Oslo' (-1) => value: 10 (from a base of 6)",
    ]
    assert explain(model, X[:1], max_reasons=1, decimals=1, feature_names=["a\n", "b", "c"]) == [
        "'a\\n' = 20 (-5.0), 1 other column (-1.0) => value: 0.0 (from a base of 6.0)"
    ]
    assert explain(model.fit(X, [3] * 4), X[:1]) == ["always => value: 3 (from a base of 3)"]


def test_reasons_speak_for_the_predicted_class():
    y = ["no", "yes", "no", "yes"]
    forest = gputree.RandomForestClassifier(**SAME_TREES).fit(X, y)
    assert explain(forest, X[:2], class_names=["N", "Y"]) == [
        "city = 'Oslo' (+50.0%) => class: N (100.0%, from a base of 50.0%)",
        "city = 'Lima' (+50.0%) => class: Y (100.0%, from a base of 50.0%)",
    ]
    wary = gputree.RandomForestClassifier(**SAME_TREES, costs=[[0, 1], [9, 0]])
    rows = pd.DataFrame({"x": [0, 0, 0, 0, 1]})
    assert explain(wary.fit(rows, ["no"] * 3 + ["yes"] * 2), rows[:1]) == [
        "x = 0 (-15.0%) => class: yes (25.0%, from a base of 40.0%)"
    ]
    boosted = gputree.GradientBoostingClassifier(n_estimators=1, learning_rate=1).fit(X, y)
    assert explain(boosted, X[:2]) == [
        "city = 'Oslo' (+2) => class: no (88.1%; score 2, from a base of 0)",
        "city = 'Lima' (+2) => class: yes (88.1%; score 2, from a base of 0)",
    ]
    with pytest.warns(UserWarning, match="city"):
        assert explain(forest, X.assign(city="Pune"))[0].startswith("city = 'Pune' (+50.0%)")


def test_each_output_has_a_sentence():
    y = [["p", "u"], ["q", "u"], ["p", "v"], ["q", "v"]]
    assert explain(gputree.RandomForestClassifier(**SAME_TREES).fit(X, y), X[1:2]) == [
        "city = 'Lima' (+50.0%) => class: q (100.0%, from a base of 50.0%); "
        "age = 20 (+50.0%) => class: u (100.0%, from a base of 50.0%)"
    ]


@pytest.mark.parametrize("names", [*shipping.MIXED_COLUMNS, ("int64", "duration", "date")])
def test_the_words_are_the_largest_values_in_any_batch(names, monkeypatch):
    table, effect = shipping.training_table(names)
    model = shipping.fit(gputree.GradientBoostingClassifier(n_estimators=2), table, effect)
    table = table[:30]
    texts, predicted = explain(model, table, max_reasons=None, decimals=9), model.predict(table)
    values = gputree.shap_values(model, table).values
    for text, own, label in zip(texts, values, predicted, strict=True):
        own = own[:, list(model.classes_).index(label)]
        shown = [float(each) for each in re.findall(r"\(([+-][\d.]+)\)", text)]
        assert shown == pytest.approx(sorted(own[own != 0], key=abs, reverse=True), abs=1e-9)
        assert text.startswith(names[np.abs(own).argmax()])
    monkeypatch.setattr(words, "MAX_VALUES_AT_ONCE", 100)
    assert explain(model, table, max_reasons=None, decimals=9) == texts


def test_a_bad_count_is_refused():
    model = gputree.RandomForestRegressor(1).fit(X, [0, 2, 10, 12])
    with pytest.raises(ValueError, match="max_reasons must be a whole number, 1 or more"):
        explain(model, X, max_reasons=0)
