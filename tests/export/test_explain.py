import re

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csc_matrix

import gputree
from gputree import DecisionTreeClassifier, explain
from tests.export.wording_oracle import KINDS, chain, fitted, meets


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("kind", KINDS)
def test_every_step_is_true_of_its_row_and_the_end_is_its_prediction(kind, gaps):
    model, _, X = fitted(kind, gaps)
    ends, rows_of_step = model.apply(X), {}
    n_steps = model.tree_.compute_node_depths()[ends] - model.tree_.is_leaf[ends]
    for row, (text, predicted) in enumerate(zip(explain(model, X), model.predict(X), strict=True)):
        path, outcome = re.fullmatch(r"(.*) => \w+: (\S+) \(.*\)", text).groups()
        assert outcome == predicted or float(outcome) == pytest.approx(predicted, 1e-5)
        steps = path.split(" and ")
        assert len(steps) == n_steps[row]
        for step in steps:
            rows_of_step.setdefault(step.replace("unseen", "not missing"), []).append(row)
    for step, rows in rows_of_step.items():
        assert meets(re.sub(r"(missing) \(.*", r"\1", step), X)[rows].all()


def test_rows_on_and_beside_a_threshold():
    model = DecisionTreeClassifier().fit([[0.6], [0.7]], ["low", "high"])
    assert explain(model, [[0.6499999999999999], [0.65], [0.651], [np.nan]]) == [
        "feature_0 <= 0.65 => class: low (100.0% of 1 row)",
        "feature_0 > 0.6499999999999999 => class: high (100.0% of 1 row)",
        "feature_0 > 0.65 => class: high (100.0% of 1 row)",
        "feature_0 is missing (goes with feature_0 > 0.65) => class: high (100.0% of 1 row)",
    ]


def test_a_row_is_explained_alike_in_any_company():
    model, _, X = fitted("cart", 0)
    assert explain(model, X)[:10] == [explain(model, X[at : at + 1])[0] for at in range(10)]


def test_rows_that_reach_no_leaf():
    X, y = pd.DataFrame({"sky": ["sun"] * 6 + ["rain"] * 4}), ["out"] * 6 + ["in"] * 4
    new = pd.DataFrame({"sky": ["fog", None]})
    assert explain(gputree.ID3Classifier().fit(X, y), new) == [
        "sky is unseen (no branch takes it) => class: out (60.0% of 10 rows)",
        "sky is missing (no branch takes it) => class: out (60.0% of 10 rows)",
    ]
    assert explain(gputree.C45Classifier().fit(X, y), new)[1] == (
        "sky is missing (shared among branches) => class: out (60.0% over all branches)"
    )


@pytest.mark.parametrize("form", [csc_matrix, np.float32, np.ndarray.tolist, np.asfortranarray])
def test_any_input_of_predict(form):
    X = np.random.default_rng(0).integers(4, size=(50, 3))
    model = DecisionTreeClassifier().fit(X, np.column_stack([X.sum(axis=1) % 2, X[:, 0]]))
    assert explain(model, form(X)) == explain(model, X)


def test_a_warning_comes_once():
    model = DecisionTreeClassifier().fit(pd.DataFrame({"a": [0, 1]}), [0, 0])
    with pytest.warns(UserWarning, match="feature names") as caught:
        assert explain(model, [[1]]) == ["always => class: 0 (100.0% of 2 rows)"]
    assert len(caught) == 1


def test_a_chain():
    model, X = chain()
    assert max(text.count("feature_0") for text in explain(model, X[[0, 1, 750, -2, -1]])) == 1499


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, gputree.C45Classifier])
def test_rows_on_a_device(put, estimator):
    X = np.random.default_rng(0).random((60, 3), np.float32)
    model = estimator().fit(X, X.sum(axis=1) > 1.5)
    X[::7, 0] = np.nan
    assert explain(model, put(X)) == explain(model, X)


def test_a_test_of_two_categories_names_the_rows_own():
    model = gputree.DecisionTreeClassifier().fit(
        pd.DataFrame({"x": ["no", "no", "yes"]}), [0, 0, 1]
    )
    told = gputree.explain(model, pd.DataFrame({"x": ["no", "no", "yes", "new"]}))
    steps = [text.partition(" =>")[0] for text in told]
    assert steps == ["x = no", "x = no", "x = yes", "x not in {'yes'}"]
