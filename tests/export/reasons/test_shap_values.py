import sys
import threading
import time
from itertools import count
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression

import gputree
from gputree import shap_values
from gputree.backends.numba.shapley import blocks
from tests.export import shipping
from tests.export.reasons.oracle import shapley_values

random = np.random.default_rng(0)
N_ROWS = 300
X = pd.DataFrame(
    {
        "size": random.normal(size=N_ROWS),
        "kind": random.choice(list("abcd"), N_ROWS),
        "shop": random.integers(90, size=N_ROWS).astype(str),  # too many for a mask
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(6, size=N_ROWS), "D"),
    }
)
NUMBER = np.sin(2 * X["size"]) * (1 + (X["kind"] < "c")) + X["shop"].astype(int) % 2
NUMBER = (NUMBER + X["day"].dt.day // 3).to_numpy()
THREE = np.digitize(NUMBER, np.quantile(NUMBER, [0.3, 0.7]))
X.loc[::7, "size"] = X.loc[::11, "kind"] = None
WEIGHTS = random.exponential(size=N_ROWS)
NEW = X[:6].copy()
NEW.loc[1, "kind"] = NEW.loc[2, "shop"] = "unseen"
NEW.loc[3, "day"] = NEW.loc[4, "shop"] = None

SMALL = {"max_depth": 4, "random_state": 0}
CASES = {
    "tree": (gputree.DecisionTreeRegressor(max_depth=6, category_penalty=0), NUMBER),
    "two classes": (gputree.DecisionTreeClassifier(**SMALL), THREE > 0),
    "one class": (gputree.DecisionTreeClassifier(), THREE * 0),
    "outputs": (gputree.DecisionTreeRegressor(**SMALL), np.c_[NUMBER, THREE]),
    "outputs of classes": (gputree.DecisionTreeClassifier(**SMALL), np.c_[THREE, THREE > 1]),
    "medians": (gputree.DecisionTreeRegressor(criterion="absolute_error", **SMALL), NUMBER),
    "forest": (gputree.RandomForestClassifier(2, **SMALL), THREE),
    "extra trees": (gputree.ExtraTreesRegressor(2, **SMALL), NUMBER),
    "boosting": (gputree.GradientBoostingRegressor(n_estimators=2, subsample=0.7, **SMALL), NUMBER),
    "boosted classes": (gputree.GradientBoostingClassifier(n_estimators=2, max_depth=2), THREE),
    "boosted odds": (gputree.GradientBoostingClassifier(n_estimators=2, max_depth=3), THREE > 0),
    "id3": (gputree.ID3Classifier(max_depth=2), THREE),
    "c45": (gputree.C45Classifier(), THREE),
    "chaid": (gputree.CHAIDRegressor(), NUMBER),
}


def explained_output(model, X):
    """What the values add up to, shaped (rows, outputs)."""
    method = "predict_proba" if is_classifier(model) else "predict"
    found = getattr(model, "decision_function", getattr(model, method))(X)
    return np.hstack(found) if isinstance(found, list) else found


def assert_adds_up(model, X, tolerance=1e-11):
    found = shap_values(model, X)
    total = found.base_values + found.values.sum(axis=1)
    np.testing.assert_allclose(total, explained_output(model, X), 0, tolerance, strict=True)
    return found


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize(("model", "y"), CASES.values(), ids=CASES)
def test_equals_the_definition(model, y):
    found = assert_adds_up(model.fit(X, y, sample_weight=WEIGHTS), NEW)
    for row, values, base in zip(model._encode(NEW), found.values, found.base_values, strict=True):
        expected_values, expected_base = shapley_values(model, row.astype(np.float64))
        np.testing.assert_allclose(values.reshape(4, -1), expected_values, atol=1e-12)
        np.testing.assert_allclose(base, expected_base, atol=1e-12)
    assert found.values.any() == (np.ptp(y * 1) > 0)
    assert len(found.output_names or ()) == sum(found.values.shape[2:])


def test_a_tree_from_a_stream_adds_up():
    model = gputree.HoeffdingTreeClassifier(grace_period=30, delta=0.3)
    assert assert_adds_up(model.fit(X[["size", "kind"]], THREE), X[["size", "kind"]]).values.any()


def test_the_result_has_the_given_cells_in_the_order_of_training():
    model = gputree.DecisionTreeClassifier(max_depth=1).fit(X, np.array(list("pqr"))[THREE])
    found = shap_values(model, NEW.iloc[:, ::-1])
    assert (found.feature_names, found.output_names) == (list(X), ["p", "q", "r"])
    assert found.data[1].tolist() == NEW.loc[1].tolist()
    assert (pd.isna(found.data) == NEW.isna()).all(axis=None)
    np.testing.assert_array_equal(found.values, shap_values(model, NEW).values)
    assert shap_values(model, NEW, feature_names=list("wxyz")).feature_names == list("wxyz")


def test_threads_blocks_and_containers_change_no_bit(monkeypatch):
    cells = random.integers(3, size=(150, 5)).astype(np.float32)
    model = gputree.RandomForestRegressor(3, n_jobs=1).fit(cells, cells[:, 0] * cells[:, 1])
    expected = assert_adds_up(model, cells)
    monkeypatch.setattr(blocks, "MIN_SHARED_STEPS", 0)
    monkeypatch.setattr(blocks, "MAX_CALL_STEPS", 1)
    monkeypatch.setattr(blocks, "MAX_TASK_VALUES", 200)
    for same in csr_array(cells), np.asfortranarray(cells, np.int8), cells.tolist():
        found = shap_values(model.set_params(n_jobs=3), same)
        np.testing.assert_array_equal(found.values, expected.values)
        np.testing.assert_array_equal(found.data, cells)


def test_a_long_chain_on_one_feature():
    model, rows = shipping.chain()
    assert_adds_up(model, rows[-70:])


def test_a_deep_path_of_distinct_features_is_shared_equally():
    """The tree is the AND of 60 columns, and its weights make each half of a test as likely."""
    cells = 1 - np.eye(61, 60)
    model = gputree.DecisionTreeRegressor().fit(cells, np.arange(61) == 60)
    tree = model.tree_
    assert tree.max_depth == 60
    depths = tree.compute_node_depths() - 1
    tree.targets.weight[:] = 0.5**depths
    found = assert_adds_up(model, cells[55:])
    np.testing.assert_allclose(found.values[-1], 1 / 60, rtol=1e-11)


def test_an_offset_in_the_targets_costs_no_accuracy():
    y = np.round(NUMBER * 8) / 8
    near, far = (gputree.DecisionTreeRegressor().fit(X, y + offset) for offset in (0, 2.0**40))
    np.testing.assert_allclose(shap_values(far, X).values, shap_values(near, X).values, atol=1e-9)


def test_ctrl_c_stops_the_other_threads(monkeypatch):
    model = gputree.RandomForestRegressor(50, max_depth=1, n_jobs=2).fit(X, NUMBER)
    calls = count()

    def interrupted(work):
        next(calls)
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        time.sleep(0.05)

    monkeypatch.setattr(blocks, "MIN_SHARED_STEPS", 0)
    monkeypatch.setattr(blocks, "MAX_CALL_STEPS", 1)
    monkeypatch.setattr(blocks, "add_shap_values", interrupted)
    with pytest.raises(KeyboardInterrupt):
        shap_values(model, X)
    assert next(calls) < 50


def test_refusals():
    numbers = pd.DataFrame(random.normal(size=(40, 2)), columns=["a", "b"])
    y = numbers.sum(axis=1)
    for model, cause in [
        (gputree.ObliqueTreeRegressor(max_depth=1), "several columns"),
        (gputree.LinearTreeRegressor(max_depth=1), "leaves are equations"),
        (gputree.GradientBoostingRegressor(n_estimators=1, init=LinearRegression()), "`init`"),
    ]:
        with pytest.raises(ValueError, match=cause):
            shap_values(model.fit(numbers, y), numbers)
    with pytest.raises(NotFittedError):
        shap_values(gputree.DecisionTreeRegressor(), numbers)
    with pytest.raises(TypeError, match="Expected a gputree model"):
        shap_values(LinearRegression().fit(numbers, y), numbers)
    model = gputree.DecisionTreeRegressor().fit(numbers, y)
    with pytest.raises(ValueError, match="'b' of X contains infinity"):
        shap_values(model, numbers.assign(b=np.inf))


def test_to_shap_passes_every_field_or_names_the_package(monkeypatch):
    found = shap_values(gputree.DecisionTreeRegressor(max_depth=1).fit(X, NUMBER), X)
    monkeypatch.setitem(sys.modules, "shap", SimpleNamespace(Explanation=dict))
    assert list(found.to_shap()) == [
        "values",
        "base_values",
        "data",
        "feature_names",
        "output_names",
    ]
    assert found.to_shap()["data"][11, 1:].tolist() == [
        "(missing)",
        X.shop[11],
        str(X.day[11].date()),
    ]
    assert np.isnan(found.data[11, 1])
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ImportError, match="pip install shap"):
        found.to_shap()
