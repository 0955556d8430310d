"""A boosted model's file holds all of it, and nothing that could not have been fitted."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from sklearn.base import is_classifier
from sklearn.dummy import DummyRegressor

import gputree
from gputree import GradientBoostingClassifier as Classifier
from gputree import GradientBoostingRegressor as Regressor
from gputree.storage.model_file import read_model_file, write_model_file
from tests.storage.test_released_models import released_table
from tests.storage.test_saving import FIXTURES

SAVED = json.loads((FIXTURES / "boosting-predictions-v1.json").read_text())
ABSENT = object()


def state(model):
    fitted = {name: value for name, value in vars(model).items() if name.endswith("_")}
    members = fitted.pop("estimators_")
    del fitted["schema_"]  # a file lacks the levels that no tree reads
    trees = [(gputree.export_text(each), each.random_state) for each in members.flat]
    X, _ = released_table(model)
    predict = model.predict_proba if is_classifier(model) else model.predict
    return fitted, members.shape, trees, predict(X), model.feature_importances_


@pytest.mark.parametrize(
    "model",
    [
        Classifier(subsample=0.6, max_features=2, random_state=np.random.RandomState(0)),
        Classifier(init="zero", class_weight={"low": 3}, random_state=0),
        Regressor(loss="huber", n_iter_no_change=3, random_state=np.random.RandomState(0)),
        Regressor(loss="quantile", alpha=0.2, max_depth=1, random_state=0),
    ],
    ids=["bags", "from zero", "early stopping", "stumps"],
)
def test_a_loaded_model_is_the_same_and_grows_on_the_same(model, tmp_path):
    X, y = released_table(model)
    model.set_params(n_estimators=2, warm_start=True).fit(X, y).save(tmp_path / "model")
    loaded = gputree.load(tmp_path / "model")
    assert_equal(state(loaded), state(model))
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()
    assert_equal(*(state(each.set_params(n_estimators=4).fit(X, y)) for each in (loaded, model)))


def test_a_model_is_saved_as_it_predicts_after_edits(tmp_path):
    X, y = released_table(Regressor())
    model = Regressor(n_estimators=3).fit(X, y).set_params(learning_rate=1.0, loss="huber")
    model.estimators_ = model.estimators_[:2]
    model.save(tmp_path / "model")
    assert_equal(state(gputree.load(tmp_path / "model")), state(model))


def test_the_users_own_first_model_is_refused_and_nothing_is_lost(tmp_path):
    (X, y), path = released_table(Regressor()), tmp_path / "model"
    model = Regressor(n_estimators=1, init=DummyRegressor()).fit(X, y)
    path.write_text("earlier")
    for init in (DummyRegressor(), None):  # what counts is how it was fitted
        with pytest.raises(ValueError, match=r"`init`, a DummyRegressor.*Use pickle"):
            model.set_params(init=init).save(path)
    assert path.read_text() == "earlier"
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize("name", SAVED)
def test_version_1_files_predict_as_they_did(name):
    model = gputree.load(FIXTURES / f"boosting-{name}-v1.gputree")
    predict = model.predict_proba if is_classifier(model) else model.predict
    assert predict(released_table(model)[0][::6]).tolist() == SAVED[name]["predictions"]
    assert model.validation_score_.tolist() == SAVED[name]["validation_score_"]


@pytest.mark.parametrize(
    ("name", "attribute", "value"),
    [
        ("classifier", "loss_", "huber"),
        ("classifier", "loss_", "exponential"),
        ("classifier", "n_classes_", 2),
        ("classifier", "classes_", np.arange(2)),
        ("classifier", "n_trees_per_iteration_", 1),
        ("classifier", "initial_scores_", np.zeros(1)),
        ("classifier", "initial_scores_", np.array([0, np.nan, 0])),
        ("classifier", "constant_scores_", np.zeros(2)),
        ("classifier", "init_model_", "zero"),
        ("classifier", "oob_scores_", ABSENT),
        ("classifier", "oob_score_", "high"),
        ("classifier", "oob_decision_function_", np.zeros((3, 3))),
        ("regressor", "loss_", "log_loss"),
        ("regressor", "classes_", np.arange(2)),
        ("regressor", "n_outputs_", 2),
        ("regressor", "n_trees_per_iteration_", 3),
        ("regressor", "init_model_", {}),
        ("regressor", "init_model_", ABSENT),
        ("regressor", "learning_rate_", -0.1),
        ("regressor", "learning_rate_", 1e308),
        ("regressor", "learning_rate_", np.nan),
        ("regressor", "n_training_rows_", 0),
        ("regressor", "max_features_", "all"),
        ("regressor", "validation_seed_", -1),
        ("regressor", "train_score_", ABSENT),
        ("regressor", "train_score_", np.zeros(0)),
        ("regressor", "validation_score_", np.zeros(2)),
        ("regressor", "validation_score_", np.full(3, np.inf)),
        ("regressor", "sampling_", (5, 0, None)),
    ],
)
def test_a_malformed_attribute_is_refused(name, attribute, value, tmp_path):
    contents = read_model_file(FIXTURES / f"boosting-{name}-v1.gputree")
    contents.estimator["fitted"][attribute] = value
    if value is ABSENT:
        del contents.estimator["fitted"][attribute]
    write_model_file(tmp_path / "model", contents)
    with pytest.raises(gputree.ModelFileError, match="not a valid model"):
        gputree.load(tmp_path / "model")


def test_other_trees_and_half_a_round_are_refused(tmp_path):
    contents = read_model_file(FIXTURES / "boosting-classifier-v1.gputree")
    of_classes = gputree.DecisionTreeClassifier().fit([[0], [1]], [0, 0]).tree_
    for trees, problem in [
        (contents.trees[:4], "do not make whole rounds"),
        ([*contents.trees[:2], of_classes], "does not suit the estimator"),
    ]:
        contents.estimator["seeds"] = [0] * len(trees)
        write_model_file(tmp_path / "model", contents._replace(trees=trees))
        with pytest.raises(gputree.ModelFileError, match=problem):
            gputree.load(tmp_path / "model")
