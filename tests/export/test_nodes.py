"""The table of nodes, against counts taken row by row."""

import numpy as np
import pandas as pd
import pytest

import gputree
from gputree import DecisionTreeClassifier, DecisionTreeRegressor, export_nodes
from tests.export.wording_oracle import KINDS, fitted, meets

X8 = pd.DataFrame({"x": [0, 0, 1, 1, 2, 2, 2, 2]})
Y8 = ["bad", "bad", "bad", "good", "good", "good", "good", "good"]


def test_gains_as_spss_defines_them():
    table = export_nodes(DecisionTreeClassifier().fit(X8, Y8), target_class="bad").to_pandas()
    assert table.parent.tolist()[1:] == [0, 0, 1, 1]
    leaves = table[table.is_leaf].sort_values("rank")
    assert leaves.rule.tolist() == ["x <= 0.5", "0.5 < x <= 1.5", "x > 1.5"]
    assert (leaves.rows.tolist(), leaves.count_bad.tolist()) == ([2, 2, 4], [2, 1, 0])
    assert leaves.response.tolist() == leaves.share_bad.tolist() == [1, 0.5, 0]
    assert leaves.gain.tolist() == pytest.approx([2 / 3, 1 / 3, 0])
    assert leaves["index"].tolist() == pytest.approx([8 / 3, 4 / 3, 0])
    assert leaves.cumulative_coverage.tolist() == [0.25, 0.5, 1]
    assert leaves.cumulative_gain.tolist() == pytest.approx([2 / 3, 1, 1])
    assert leaves.cumulative_index.tolist() == pytest.approx([8 / 3, 2, 1])


@pytest.mark.parametrize("kind", KINDS)
def test_given_rows_are_counted_in_the_nodes_whose_rules_they_meet(kind):
    model, _, X = fitted(kind, 0)  # only the new rows have gaps, and a new city
    rng, is_classifier = np.random.default_rng(0), "regressor" not in kind
    y = rng.choice(list("abc"), len(X)) if is_classifier else rng.random(len(X))
    table = export_nodes(model, X, y, target_class="b" if is_classifier else None).to_pandas()
    reaches, amount = model.decision_path(X).toarray().T, y == "b" if is_classifier else y
    assert table.rows.tolist() == reaches.sum(axis=1).tolist()
    assert table.gain.tolist() == pytest.approx(reaches @ amount / amount.sum())
    for node in range(1, len(table), 1 + len(table) // 8):
        assert meets(table.rule[node], X).tolist() == reaches[node].astype(bool).tolist()
    last = table.loc[table["rank"].idxmax()]
    assert [last.cumulative_coverage, last.cumulative_gain] == pytest.approx([1, 1])


@pytest.mark.parametrize(
    "name",
    [name for name in gputree.__all__ if name.endswith(("Classifier", "Regressor"))],
)
def test_training_counts_are_those_of_the_training_table(name):
    X = np.random.default_rng(0).integers(4, size=(400, 2)).astype(float)
    y, model = (X[:, 0] > 1 + (X[:, 1] > 2)).astype(int), getattr(gputree, name)()
    if model._is_ensemble:
        with pytest.raises(ValueError, match="This shows one tree"):
            export_nodes(model.set_params(n_estimators=1).fit(X, y))
        return
    options = {"target_class": 1} if "Classifier" in name else {}
    own, given = (export_nodes(model.fit(X, y), *rows, **options) for rows in ((), (X, y)))
    assert own["rows"][0].as_py() == 400
    if "Hoeffding" in name:  # it estimates how a leaf's earlier rows would have split
        assert own["gain"].to_pylist() == pytest.approx(given["gain"].to_pylist(), abs=0.05)
    else:
        pd.testing.assert_frame_equal(own.to_pandas(), given.to_pandas())


def test_new_rows_keep_the_ranks_of_training():
    model = DecisionTreeClassifier().fit(X8, Y8)
    table = export_nodes(model, X8[2:], ["good"] * 2 + ["bad"] * 4, target_class="bad")
    leaves = table.sort_by("rank").to_pydict()
    assert leaves["response"][:3] == [None, 0, 1]
    assert leaves["cumulative_gain"][:3] == [0, 0, 1]


def test_weights_are_called_weights():
    model = DecisionTreeClassifier(class_weight={"bad": 10}).fit(X8, Y8)
    root = export_nodes(model).to_pylist()[0]
    assert (root["rows"], root["weight"], root["weight_bad"]) == (8, 35, 30)
    assert "count_bad" not in root
    assert export_nodes(model, X8, Y8).to_pylist()[0]["count_bad"] == 3
    root = export_nodes(model, X8, Y8, sample_weight=[0, 2] * 4).to_pylist()[0]
    assert (root["rows"], root["weight_bad"]) == (4, 2)


def test_what_is_not_a_mean_or_a_part_of_a_sum_is_left_empty():
    y = np.array([0, 1, 2, 3, 4, 5, 6, 99.0])
    medians = DecisionTreeRegressor(criterion="absolute_error").fit(X8, y)
    assert export_nodes(medians)["mean"][0].as_py() is None
    assert export_nodes(medians, X8, y)["mean"][0].as_py() == 15
    root = export_nodes(DecisionTreeRegressor().fit(X8, y - 5)).to_pylist()[0]
    assert (root["mean"], root["gain"], root["index"]) == (10, None, None)


def test_one_output_of_several():
    model = DecisionTreeClassifier().fit(X8, y := np.column_stack([X8.x, X8.x > 0]))
    for rows in ((), (X8, y)):
        table = export_nodes(model, *rows, output=1, target_class=0)
        assert table.sort_by("rank").to_pylist()[0]["count_0"] == 2


def test_a_new_class_counts_only_as_rows():
    with pytest.warns(UserWarning, match="such as 'new', in 1 row"):
        table = export_nodes(DecisionTreeClassifier().fit(X8, Y8), X8, ["new", *Y8[1:]])
    assert [table[name][0].as_py() for name in ("rows", "count_bad", "count_good")] == [8, 2, 5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": X8}, "y is missing"),
        ({"y": Y8}, "X is missing"),
        ({"X": X8, "y": Y8[1:]}, "each of the 8 rows"),
        ({"X": X8, "y": [0, 1] * 4}, "none of the model's classes"),
        ({"X": X8, "y": [None, *Y8[1:]]}, "missing ones|NaN or None"),
        ({"target_class": "Bad"}, r"target_class .* \['bad', 'good'\]; it is 'Bad'"),
        ({"output": 1}, "has 1 output"),
        ({"class_names": ["a", "a"]}, "same name"),
    ],
)
def test_a_wrong_argument_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        export_nodes(DecisionTreeClassifier().fit(X8, Y8), **options)
