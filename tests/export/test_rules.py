import numpy as np
import pandas as pd
import pytest

import gputree
from gputree import DecisionTreeClassifier, DecisionTreeRegressor, export_rules
from tests.export.wording_oracle import KINDS, chain, fitted, meets


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("exact", [False, True])
def test_a_row_meets_the_rule_of_its_leaf_and_no_other(kind, gaps, exact):
    model, training, new = fitted(kind, gaps)
    X = new if exact else training
    rules = export_rules(model, **({} if exact else {"exact_thresholds": False})).to_pylist()
    reached, predicted = model.apply(X), model.predict(X)
    assert len(rules) == model.get_n_leaves() > 5
    for rule in rules[:: 1 + len(rules) // 25]:
        is_met = meets(rule["rule"], X)
        assert list(is_met) == list(reached == rule["node"])
        assert set(predicted[is_met]) <= {rule["prediction"]}
        if not exact and not (kind == "c45" and gaps):
            assert rule["rows"] == rule["weight"] == is_met.sum()


def test_rules_hold_on_and_beside_every_threshold():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.integers(100, size=60) / 10})
    model = DecisionTreeRegressor().fit(X, rng.random(60))
    cuts = model.tree_.threshold[~model.tree_.is_leaf]
    new = pd.DataFrame({"x": np.r_[cuts, np.nextafter(cuts, np.inf), cuts.round(2)]})
    reached = model.apply(new)
    for rule in export_rules(model).to_pylist():
        assert list(meets(rule["rule"], new)) == list(reached == rule["node"])


def test_conditions_are_merged():
    X = pd.DataFrame({"age": [20, 20, 20, 40, 50, 50]})
    model = DecisionTreeClassifier().fit(X, list("aaabcc"), sample_weight=[2, 1, 1, 1, 1, 1])
    assert export_rules(model).to_pydict() == {
        "node": [1, 3, 4],
        "rule": ["age <= 30 or missing", "30 < age <= 45", "age > 45"],
        "rows": [3, 1, 2],
        "weight": [4, 1, 2],
        "prediction": ["a", "b", "c"],
        "probability": [1, 1, 1],
    }


def test_otherwise_tells_of_values_that_reach_no_leaf():
    X = pd.DataFrame({"sky": ["sun"] * 4 + ["rain"] * 3})
    y = ["out"] * 4 + ["in"] * 3
    id3 = export_rules(gputree.ID3Classifier().fit(X, y)).to_pydict()
    assert id3["rule"] == ["sky is 'rain'", "sky is 'sun'"]
    assert id3["otherwise"] == ["sky is unseen or missing => out"] * 2
    c45 = export_rules(gputree.C45Classifier().fit(X, y)).to_pydict()
    assert c45["otherwise"][0] == "sky is missing => shared among branches; sky is unseen => out"


def test_one_leaf_and_several_outputs():
    X = np.zeros((3, 1))
    [numbers] = export_rules(DecisionTreeRegressor().fit(X, [[1, 5]] * 3)).to_pylist()
    assert (numbers["rule"], numbers["prediction_0"], numbers["prediction_1"]) == ("always", 1, 5)
    model = DecisionTreeClassifier().fit(X, [[0, 7], [0, 8], [1, 8]])
    [labels] = export_rules(model).to_pylist()
    assert (labels["prediction_1"], labels["probability_1"]) == (8, 2 / 3)
    named = export_rules(model, class_names=[["no", "yes"], ["seven", "eight"]])
    assert named["prediction_1"].to_pylist() == ["eight"]


def test_the_rules_of_a_chain_stay_short():
    rules = export_rules(chain()[0])["rule"].to_pylist()
    assert len(rules) == 1500
    assert max(map(len, rules)) < 50
