"""With `costs`, every classifier and every export takes the class of least expected cost."""

import pickle
from copy import copy
from fractions import Fraction
from functools import cache

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone

import gputree
from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    HoeffdingTreeClassifier,
    IncrementalTreeClassifier,
    RandomForestClassifier,
)
from gputree.export.colours import node_bars
from gputree.tree.decision import predicted_class
from tests.export.databases import open_database
from tests.export.test_onnx import assert_agrees

pytestmark = pytest.mark.filterwarnings("ignore:X has feature names")

NAMES = [name for name in gputree.__all__ if name.endswith("Classifier")]
BLENDING = ["C45Classifier", "RandomForestClassifier", "GradientBoostingClassifier"]
CLASSES = np.array(["a", "b", "c"])
COSTS = np.array([[0, 1, 2], [3, -1, 1], [6, 2, 0]])

_random = np.random.default_rng(0)
X = _random.integers(4, size=(300, 3)).astype(float)
Y = CLASSES[np.digitize(X[:, 0] + X[:, 1] / 2 + _random.normal(size=len(X)), [2.5, 4])]
X[_random.random(X.shape) < 0.1] = np.nan
TABLE = pa.table({f"feature_{at}": pa.array(own, from_pandas=True) for at, own in enumerate(X.T)})


def small(name, **parameters):
    model = getattr(gputree, name)(**parameters)
    sizes = {"n_estimators": 4, "max_depth": 3, "random_state": 0, "pruning": False}
    sizes |= {"learning_rate": 0.5, "grace_period": 20, "tie_threshold": 1.0}
    return model.set_params(**{key: sizes[key] for key in sizes.keys() & model.get_params()})


@cache
def fitted(name):
    return small(name, costs=COSTS).fit(X, Y)


def cheapest(probabilities, costs=COSTS):
    return CLASSES[(probabilities @ costs).round(12).argmin(axis=1)]


def test_the_rule_equals_exact_arithmetic_ties_included():
    random, n_ties = np.random.default_rng(0), 0
    for n_classes in (2, 3, 5):
        costs = random.integers(-2, 6, (n_classes, n_classes))
        counts = random.integers(1, 7, (400, n_classes))
        exact = counts @ costs
        n_ties += np.sum((exact == exact.min(axis=1, keepdims=True)).sum(axis=1) > 1)
        for scale in (1, 0.1, 1e90, 1e-90):
            found = predicted_class(counts / counts.sum(axis=1, keepdims=True), costs * scale)
            np.testing.assert_array_equal(found, exact.argmin(axis=1))
    assert n_ties > 10


@pytest.mark.parametrize("name", NAMES)
def test_only_the_decision_changes(name, tmp_path):
    model, plain = fitted(name), small(name).fit(X, Y)
    expected = cheapest(plain.predict_proba(X))
    assert (expected != plain.predict(X)).any()
    if name == "C45Classifier":  # which always drops the tests that save no cost
        expected = cheapest(model.predict_proba(X))
    else:
        np.testing.assert_array_equal(model.predict_proba(X), plain.predict_proba(X))
    model.save(tmp_path / "model")
    for each in (model, gputree.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(each.predict(X), expected)
        np.testing.assert_array_equal([each.costs, each.costs_], [COSTS, COSTS])
    with dask.config.set(scheduler="synchronous"):
        np.testing.assert_array_equal(model.predict(da.from_array(X, (200, 3))), expected)


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize("name", ["DecisionTreeClassifier", *BLENDING])
def test_both_cpu_backends_decide_alike(name, backend):
    model = copy(fitted(name)).set_params(backend=backend)
    np.testing.assert_array_equal(model.predict(X), cheapest(fitted(name).predict_proba(X)))


@pytest.mark.parametrize("name", BLENDING)
def test_device_arrays(name, put):
    np.testing.assert_array_equal(fitted(name).predict(put(X)), fitted(name).predict(X))


@pytest.mark.parametrize("name", NAMES)
def test_onnx(name):
    assert_agrees(fitted(name), TABLE)


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres"])
def test_sql(dialect):
    with open_database(dialect) as database:
        for model in map(fitted, ["DecisionTreeClassifier", *BLENDING]):
            found = database.run(gputree.export_sql(model, dialect), TABLE)
            assert found == model.predict(X).tolist()


@pytest.mark.parametrize("name", BLENDING)
@pytest.mark.parametrize("n_rare", [1, 5])
def test_all_twins_give_a_tie_to_the_first_class(name, n_rare, put):
    """In floats, 5 * (1 / 6) is less than 5 / 6."""
    x, y = np.repeat([0.0, 1.0], 60)[:, None], np.tile(np.arange(6) < n_rare, 20).astype(int)
    model = small(name, costs={1: 6 - n_rare, 0: n_rare})
    model.set_params(**{"bootstrap": False} if "Forest" in name else {}).fit(x, y)
    rows = np.array([[0.0], [np.nan]])
    table = pa.table({"feature_0": [0.0, None]})
    model.classes_ = CLASSES[:2]
    assert model.predict(rows).tolist() == model.predict(put(rows)).tolist() == ["a", "a"]
    assert_agrees(model, table)
    with open_database("sqlite") as database:
        assert database.run(gputree.export_sql(model), table) == ["a", "a"]


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "C45Classifier"])
def test_the_exports_that_people_read(name):
    model = fitted(name)
    said = [text.split("class: ")[1][0] for text in gputree.explain(model, X)]
    assert said == model.predict(X).tolist()
    of_leaves = cheapest(model.tree_.targets.value)[model.tree_.is_leaf]
    written = [text[0] for text in gputree.export_text(model).split("class: ")[1:]]
    assert sorted(written) == sorted(of_leaves)
    bars, predicted = node_bars(model.tree_), cheapest(model.tree_.targets.value)
    assert CLASSES[bars.predicted].tolist() == predicted.tolist()
    assert list(map(str, gputree.export_nodes(model)["prediction"])) == predicted.tolist()
    assert "c predicted as a: 6" in model.describe()


def test_scikit_learn_cannot_follow_costs():
    with pytest.raises(ValueError, match="cannot follow this model's `costs`"):
        gputree.to_sklearn(fitted("DecisionTreeClassifier"))


def test_stages_members_and_out_of_bag_rows():
    booster = fitted("GradientBoostingClassifier")
    for labels, shares in zip(
        booster.staged_predict(X), booster.staged_predict_proba(X), strict=True
    ):
        np.testing.assert_array_equal(labels, cheapest(shares))
    forest = RandomForestClassifier(20, max_depth=2, oob_score=True, costs=COSTS, random_state=0)
    forest.fit(X, Y)
    assert forest.oob_score_ == np.mean(cheapest(forest.oob_decision_function_) == Y)
    said = [text.split("class: ")[1][0] for text in gputree.explain(forest, X)]
    assert said == forest.predict(X).tolist()
    forest.set_params(warm_start=True, n_estimators=21, costs=COSTS.T).fit(X, Y)
    for model in (forest, forest[0], forest[20]):
        np.testing.assert_array_equal(model.predict(X), cheapest(model.predict_proba(X), COSTS.T))


@pytest.mark.parametrize(
    "costs",
    [
        [[0, 1, 1], [2, 0, 2], [5, 1, -1]],
        {("c", "a"): 5, ("c", "c"): -1, "b": 2},
        {"c": {"a": Fraction(5), "c": -1}, "b": np.float32(2)},
        {("c", "b"): 1, "c": 5, ("c", "c"): -1, "b": 2},
        pd.DataFrame([[-1, 5, 1], [2, 2, 0], [1, 0, 1]], [*"cba"], [*"cab"]),
    ],
)
def test_the_forms_of_costs(costs, tmp_path):
    model = DecisionTreeClassifier(max_depth=1, costs=costs).fit(X, Y)
    model.save(tmp_path / "model")
    for each in (model, clone(gputree.load(tmp_path / "model")).fit(X, Y)):
        assert each.costs_.tolist() == [[0, 1, 1], [2, 0, 2], [5, 1, -1]]


@pytest.mark.parametrize(
    ("costs", "cause"),
    [
        (
            [[0, 1], [5, 0]],
            r"\['a', 'b', 'c'\], so the shape \(3, 3\), but it has the shape \(2, 2",
        ),
        ([[0, 1, 1], [1], []], "the shape"),
        ({"A": 5}, "names 'A', which is not among"),
        ({"a": {0: 5}}, "names 0, which is not among"),
        ({("a", "b", "c"): 5}, "a mapping must be"),
        *[
            ({"a": cost}, "must be a finite number")
            for cost in (np.nan, np.inf, 10**400, "5", None)
        ],
        (np.ones((3, 3)), "every prediction cost the same"),
        ("balanced", "'costs' parameter"),
    ],
)
def test_bad_costs(costs, cause):
    with pytest.raises(ValueError, match=cause):
        DecisionTreeClassifier(costs=costs).fit(X, Y)


def test_several_outputs_are_refused():
    with pytest.raises(ValueError, match="costs needs a single output"):
        RandomForestClassifier(costs=COSTS).fit(X, np.column_stack([Y, Y]))


def test_pruning_by_error_minimises_the_cost():
    costs = COSTS - COSTS.min(axis=1, keepdims=True)
    model = DecisionTreeClassifier(costs=costs, pruning_risk="error")
    path = model.cost_complexity_pruning_path(X, Y)
    for alpha, risk in zip(path.ccp_alphas, path.impurities, strict=True):
        predicted = model.set_params(ccp_alpha=alpha).fit(X, Y).predict(X)
        assert costs[
            CLASSES.searchsorted(Y), CLASSES.searchsorted(predicted)
        ].mean() == pytest.approx(risk)
    incremental = IncrementalTreeClassifier(costs=costs, pruning_risk="error", ccp_alpha=0.01)
    assert incremental.fit(X, Y).tree_ == model.set_params(ccp_alpha=0.01).fit(X, Y).tree_

    train, test = np.arange(200), np.arange(200, 300)
    results = model.set_params(ccp_alpha="cv", cv=[(train, test)]).fit(X, Y).cv_results_
    predicted = model.set_params(ccp_alpha=0.0).fit(X[train], Y[train]).predict(X[test])
    held_out = costs[CLASSES.searchsorted(Y[test]), CLASSES.searchsorted(predicted)]
    assert results["cv_error"][0] == pytest.approx(held_out.mean())


@pytest.mark.parametrize(
    "model", [C45Classifier(), DecisionTreeClassifier(pruning_risk="error", ccp_alpha="1se")]
)
def test_pruning_keeps_a_split_that_only_the_costs_make_useful(model):
    x, y = np.arange(400)[:, None] % 2, np.arange(400) % 8 == 1
    assert clone(model).fit(x, y).get_n_leaves() == 1
    costly = clone(model).set_params(costs={True: 5}).fit(x, y)
    assert costly.predict([[0], [1]]).tolist() == [False, True]


def test_equal_costs_prune_as_c45_does():
    plain, priced = (C45Classifier(costs=own).fit(X, Y) for own in (None, 7 - 7 * np.eye(3)))
    assert priced.tree_.with_costs(None) == plain.tree_


@pytest.mark.parametrize("kind", [HoeffdingTreeClassifier, IncrementalTreeClassifier])
def test_classes_that_arrive_later(kind, tmp_path):
    is_early = Y != "c"
    with pytest.raises(ValueError, match="Give `partial_fit` the `classes`"):
        kind(costs={"c": 5}).partial_fit(X[is_early], Y[is_early])
    for model, classes in [(kind(costs={"b": 9}), None), (kind(costs=COSTS), CLASSES)]:
        model.partial_fit(X[is_early], Y[is_early], classes).save(tmp_path / "m", resumable=True)
        model = gputree.load(tmp_path / "m").partial_fit(X[~is_early], Y[~is_early])
        expected = cheapest(model.predict_proba(X), model.costs_)
        np.testing.assert_array_equal(model.predict(X), expected)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="a row and a column for each"):
        model.partial_fit(X[:1], ["d"])
    np.testing.assert_array_equal(model.predict_proba(X), before)


def test_a_class_with_a_cost_outlasts_its_rows():
    model = IncrementalTreeClassifier(costs={"c": 5}).fit(X, Y)
    assert model.remove(np.flatnonzero(Y != "a")).classes_.tolist() == ["a", "c"]
