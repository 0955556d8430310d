"""A shipped model holds no value of a column that it does not read, and predicts the same."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import gputree
from gputree.estimators.saving import ESTIMATORS
from gputree.export.fitted import fitted_trees
from gputree.storage.archive import read_archive
from tests.export import shipping
from tests.export.test_onnx import assert_agrees

pytestmark = pytest.mark.filterwarnings("error")
AGE = np.arange(60.0) % 20
PEOPLE = pd.DataFrame(
    {
        "age": AGE,
        "email": [f"secret{row % 3}@example.org" for row in range(60)],
        "rank": pd.Categorical.from_codes(np.arange(60) // 20, ["secret", "b", "a"], ordered=True),
    }
)
STUMP = {"max_depth": 1, "max_features": None, "n_estimators": 2, "random_state": 0}


def stump(name, X=PEOPLE, y=AGE // 10):
    model = getattr(gputree, name)()
    wanted = STUMP | {"grace_period": 20, "tie_threshold": 1, "warm_start": True}
    model.set_params(**{key: wanted[key] for key in wanted.keys() & model.get_params().keys()})
    return model.fit(X, y)


def shipped(model, folder):
    """The model as its file gives it, and all that the file holds."""
    model.save(folder / "model", **({"resumable": False} if hasattr(model, "partial_fit") else {}))
    return gputree.load(folder / "model"), b"".join(read_archive(folder / "model").values())


def exported(model):
    texts = [model.describe()]
    if not hasattr(model, "estimators_"):
        exports = gputree.export_html, gputree.export_graphviz, gputree.export_sql
        texts += [str(export(model)) for export in (*exports, gputree.export_rules)]
    return "".join(texts).encode() + gputree.export_onnx(model).SerializeToString()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_no_export_holds_an_unread_column(name, tmp_path):
    model = stump(name)
    loaded, content = shipped(model, tmp_path)
    assert b"secret" not in content + exported(model)
    assert_array_equal(loaded.predict(PEOPLE), model.predict(PEOPLE))
    assert loaded.describe() == model.describe()
    assert b"secret" in pickle.dumps(model)  # saving took nothing from the model itself


@pytest.mark.parametrize("name", ["IncrementalTreeClassifier", "HoeffdingTreeClassifier"])
def test_a_resumable_file_keeps_every_level(name, tmp_path):
    model = stump(name)
    model.save(tmp_path / "model", resumable=True)
    assert gputree.load(tmp_path / "model").schema_ == model.schema_


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "RandomForestRegressor"])
def test_a_test_for_missing_values_needs_no_levels(name, tmp_path):
    X = PEOPLE.assign(email=PEOPLE["email"].replace("secret0@example.org", "NA").mask(AGE % 2 > 0))
    model = stump(name, X, AGE % 2)
    loaded, content = shipped(model, tmp_path)
    assert b"secret" not in content + exported(model) + exported(loaded)
    assert loaded.schema_.columns[1].levels.tolist() == ["NA"]
    assert_array_equal(loaded.predict(X), AGE % 2)
    assert fitted_trees(loaded) == fitted_trees(model)
    assert_agrees(loaded, pa.table(X.astype({"rank": str})))


def test_every_type_of_column_is_withheld_and_keeps_its_type(tmp_path):
    X, _ = shipping.training_table(shipping.COLUMNS)
    effect = np.arange(len(X)) % 2.0
    X = X.append_column("signal", [effect])
    model = shipping.fit(gputree.DecisionTreeRegressor(max_depth=1), X, effect)
    loaded, _ = shipped(model, tmp_path)
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_agrees(model, X)
    for own, before in zip(loaded.schema_.columns, model.schema_.columns, strict=True):
        assert (own.kind, own.expects) == (before.kind, before.expects)
        assert len(getattr(own, "levels", ())) == 0


def test_one_tree_of_a_forest_holds_no_dates_of_the_others(tmp_path):
    X = pd.DataFrame({"age": AGE, "born": pd.to_datetime(AGE, unit="D")})
    forest = gputree.RandomForestClassifier(8, max_depth=1, max_features=1, random_state=0)
    on_age = next(each for each in forest.fit(X, AGE // 10) if each.tree_.feature[0] == 0)
    assert len(on_age.schema_.columns[1].cuts) > 0
    assert len(shipped(on_age, tmp_path)[0].schema_.columns[1].cuts) == 0


def test_a_pruned_sum_leaves_no_value_behind():
    X = np.random.default_rng(0).normal(size=(200, 2))
    tree = gputree.ObliqueTreeClassifier(max_depth=1).fit(X, X.sum(axis=1) > 0).tree_
    assert tree.terms.size.any()
    assert not tree.pruned(np.zeros(tree.node_count, bool)).terms.size.any()


@pytest.mark.parametrize("gaps", [False, True])
def test_a_loaded_forest_learns_the_levels_again(gaps, tmp_path):
    X = PEOPLE.assign(email=PEOPLE["email"].mask(gaps & (AGE % 2 > 0)))
    model = stump("RandomForestClassifier", X, AGE % 2 if gaps else AGE // 10)
    loaded, _ = shipped(model, tmp_path)
    for each in (model, loaded):
        each.set_params(n_estimators=4).fit(PEOPLE, np.arange(60) % 3 // 2)
    assert loaded.schema_ == model.schema_
    assert_array_equal(shipped(loaded, tmp_path)[0].predict_proba(X), model.predict_proba(X))


def test_a_plot_takes_the_levels_from_its_rows(tmp_path):
    axes = gputree.plot_fit(shipped(stump("DecisionTreeClassifier"), tmp_path)[0], PEOPLE)
    assert "secret1@example.org" in str(axes.get_yticklabels())
