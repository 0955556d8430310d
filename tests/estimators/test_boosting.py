"""The boosted estimators' inputs, options and errors. Results: tests/algorithms/boosting."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

from gputree import DecisionTreeRegressor, GradientBoostingClassifier
from tests.algorithms.boosting.tables import (
    N_ROWS,
    TARGET,
    WEIGHTS,
    X,
    assert_same_fit,
    model_for,
    raw_frame,
    target_for,
)

TWO, THREE = target_for("log_loss"), target_for("multinomial")
NAMES = np.array(["low", "middle", "high"])[THREE]
FRAME, FRAME_TARGET = raw_frame()
QUICK = {"n_estimators": 2, "learning_rate": 0.8, "max_depth": 2}


@parametrize_with_checks(
    [
        model_for(loss, n_estimators=1, learning_rate=1, max_depth=2)
        for loss in ("log_loss", "squared_error")
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_a_raw_table_needs_no_encoding():
    model = model_for("squared_error", n_estimators=8, learning_rate=0.5).fit(FRAME, FRAME_TARGET)
    table, target = raw_frame(seed=1)
    assert model.score(table, target) > 0.75
    assert model.feature_importances_.min() > 0.1
    reordered = table.astype({"town": pd.CategoricalDtype(["b", "O'H", "a"])}).iloc[:, ::-1]
    for same in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(same.predict(reordered), model.predict(table))
    assert np.isfinite(model.predict(table[:1].assign(town="unseen"))).all()
    steps = [0.5 * tree.predict(table) for [tree] in model.estimators_]
    np.testing.assert_allclose(model.initial_scores_ + sum(steps), model.predict(table))


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix])
def test_a_sparse_table_gives_the_dense_model(form):
    dense = np.where(np.abs(X) > 0.7, X, 0)
    model = model_for("multinomial", subsample=0.7, **QUICK)
    expected = clone(model).fit(dense, NAMES, X_val=dense[:50], y_val=NAMES[:50])
    model.fit(form(dense), NAMES, X_val=form(dense[:50]), y_val=NAMES[:50])
    assert_same_fit(model, expected)
    *_, last = model.staged_predict_proba(form(dense))
    for found in (last, model.predict_proba(form(dense))):
        np.testing.assert_array_equal(found, expected.predict_proba(dense))


@pytest.mark.parametrize("init", [None, GaussianNB()])
def test_device_arrays_in_and_out(put, init):
    model = model_for("log_loss", n_estimators=2, max_depth=2, init=init, warm_start=True)
    data = {"X": X, "y": TWO, "sample_weight": WEIGHTS}
    data |= {"X_val": X[:50], "y_val": TWO[:50], "sample_weight_val": WEIGHTS[:50]}
    expected = clone(model).set_params(backend="numpy").fit(**data)
    for n_rounds in (1, 2):
        model.set_params(n_estimators=n_rounds).fit(**{k: put(v) for k, v in data.items()})
    assert model.backend_ == "cuda"
    assert_same_fit(model, expected)
    for name in ("predict", "predict_proba", "predict_log_proba", "decision_function", "apply"):
        found = getattr(model, name)(put(X)).get()
        np.testing.assert_array_equal(found, getattr(expected, name)(X), strict=True)
    stages = [scores.get() for scores in model.staged_decision_function(put(X))]
    np.testing.assert_array_equal(stages, list(expected.staged_decision_function(X)), strict=True)


@pytest.mark.parametrize("class_weight", ["balanced", {"low": 5, "middle": 0.5, "high": 1}])
def test_class_weights_multiply_the_weights_of_both_tables(class_weight):
    balanced = N_ROWS / (3 * np.bincount(THREE))
    factors = (balanced if class_weight == "balanced" else np.array([5, 0.5, 1]))[THREE]
    held_out = {"X_val": X[:40], "y_val": NAMES[:40]}
    found = model_for("multinomial", class_weight=class_weight, **QUICK)
    expected = model_for("multinomial", **QUICK)
    expected.fit(X, NAMES, factors * WEIGHTS, **held_out, sample_weight_val=factors[:40])
    assert_same_fit(found.fit(X, NAMES, WEIGHTS, **held_out), expected)


def test_a_validation_table_decides_when_to_stop_and_costs_no_rows():
    model = model_for("squared_error", n_estimators=50, n_iter_no_change=2)
    model.fit(X, TARGET, X_val=X, y_val=-TARGET)
    assert model.n_estimators_ == 3
    assert model._trees() == model_for("squared_error", n_estimators=3).fit(X, TARGET)._trees()


def test_lookalike_categories_in_a_validation_table_are_pointed_out():
    shouted = FRAME.assign(town=FRAME["town"].str.upper())
    with pytest.warns(UserWarning, match="Column 'town'"):
        model_for("squared_error").fit(FRAME, FRAME_TARGET, X_val=shouted, y_val=FRAME_TARGET)


def test_a_monitor_sees_the_model_so_far_and_can_stop_it():
    model, seen = model_for("squared_error", subsample=0.5).fit(X, TARGET), []

    def monitor(number, so_far, _):
        assert not hasattr(so_far, "oob_scores_")  # which the earlier fit left
        seen.append(so_far.predict(FRAME))
        assert len(so_far.train_score_) == len(seen) == number + 1
        return number == 2

    model.set_params(subsample=1).fit(FRAME, FRAME_TARGET, monitor=monitor)
    assert model.n_estimators_ == 3
    np.testing.assert_array_equal(seen, list(model.staged_predict(FRAME)))


def test_the_progress_bar_shows_rounds_and_losses(capsys):
    model = model_for("squared_error", n_iter_no_change=9).fit(X, TARGET)
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=1).fit(X, TARGET)
    out, err = capsys.readouterr()
    assert not out
    assert "4/4" in err
    assert f"loss {model.train_score_[-1]:.4g}, held out {model.validation_score_[-1]:.4g}" in err


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_failed_fit_leaves_the_model_as_it_was(warm_start):
    def interrupt(number, *_):
        if number == 5:
            raise KeyboardInterrupt

    model = model_for("squared_error", subsample=0.5, warm_start=warm_start)
    model.fit(FRAME, FRAME_TARGET).set_params(n_estimators=9, learning_rate=0.5)
    before, predicted = pickle.loads(pickle.dumps(model)), model.predict(FRAME)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*raw_frame(seed=1), monitor=interrupt)
    assert_same_fit(model, before)
    np.testing.assert_array_equal(model.predict(FRAME), predicted)


def test_a_warm_start_takes_a_new_rate_and_new_rows():
    model = model_for("squared_error", init="zero", warm_start=True).fit(FRAME, FRAME_TARGET)
    before = model.predict(FRAME)
    model.set_params(learning_rate=0.2).fit(FRAME, FRAME_TARGET)
    np.testing.assert_array_equal(model.predict(FRAME), 2 * before)
    table, target = raw_frame(seed=1)
    model.set_params(n_estimators=5).fit(table.replace({"town": {"a": "A1"}}), target)
    np.testing.assert_array_equal(list(model.staged_predict(FRAME))[3], 2 * before)


def test_a_warm_start_holds_out_the_same_rows_without_a_seed():
    model = model_for("squared_error", random_state=None, n_iter_no_change=9, warm_start=True)
    model.fit(X, TARGET).set_params(n_estimators=5, learning_rate=0).fit(X, TARGET)
    first = model.validation_score_[-1]
    assert model.set_params(n_estimators=6).fit(X, TARGET).validation_score_[-1] == first


def test_init_is_copied_unless_it_is_frozen():
    tree = DecisionTreeRegressor(max_depth=1)
    model = model_for("squared_error", init=tree, n_iter_no_change=9).fit(FRAME, FRAME_TARGET)
    assert model.init_.tree_.n_node_samples[0] == 0.9 * N_ROWS
    assert not hasattr(tree, "tree_")
    model.set_params(init=FrozenEstimator(tree.fit(FRAME, -FRAME_TARGET)), learning_rate=0)
    model.fit(FRAME, FRAME_TARGET, WEIGHTS)
    np.testing.assert_array_equal(model.predict(FRAME), tree.predict(FRAME))


def test_the_criterion_is_deprecated():
    with pytest.warns(FutureWarning, match="criterion"):
        check_is_fitted(model_for("huber", criterion="friedman_mse").fit(X, TARGET))


INFINITE = np.where(np.arange(4) == 3, np.inf, X)
ONE_ROW = np.arange(N_ROWS) == 0
ERRORS = [
    ("exponential", {}, {"y": THREE}, "only suitable for a binary"),
    ("multinomial", {"monotonic_cst": [1, 0, 0, 0]}, {}, "not supported with multiclass"),
    ("log_loss", {}, {"y": 0 * TWO}, "1 class"),
    ("log_loss", {}, {"sample_weight": TWO}, "1 class"),
    ("log_loss", {"class_weight": {0: 0, 1: 1}}, {}, "1 class"),
    ("log_loss", {"init": FrozenEstimator(GaussianNB().fit(X, THREE))}, {}, "each of the 2 cl"),
    ("log_loss", {}, {"X_val": X, "y_val": THREE}, "validation table.*the class 2"),
    (
        "log_loss",
        {"n_iter_no_change": 1},
        {"y": np.where(ONE_ROW, "a", "b")},
        "class 'a'.*1 member",
    ),
    (
        "log_loss",
        {"n_iter_no_change": 1, "validation_fraction": 0.001},
        {},
        "fraction=0.001 of 300",
    ),
    ("huber", {}, {"y": X[:, :2]}, "predicts only one"),
    ("huber", {}, {"sample_weight": -WEIGHTS}, "must not be negative"),
    ("huber", {"n_iter_no_change": 1}, {"sample_weight": ONE_ROW}, "holds out has zero weight"),
    ("huber", {"init": KNeighborsRegressor()}, {"sample_weight": WEIGHTS}, "not support sample w"),
    (
        "huber",
        {"init": make_pipeline(LinearRegression())},
        {"sample_weight": WEIGHTS},
        "Pipeline do",
    ),
    ("huber", {"init": FrozenEstimator(LinearRegression().fit(X, X))}, {}, "one column"),
    ("huber", {}, {"X_val": X}, "both X_val and y_val"),
    ("huber", {}, {"X_val": X[:, :3], "y_val": TARGET}, "validation table.*3 features"),
    ("huber", {}, {"X_val": X, "y_val": TARGET[1:]}, "validation table.*each of the 300 rows"),
    ("huber", {}, {"X_val": INFINITE, "y_val": TARGET}, "validation table.*infinity"),
]


@pytest.mark.parametrize(("loss", "parameters", "arguments", "message"), ERRORS)
def test_errors_name_their_cause(loss, parameters, arguments, message):
    model = model_for(loss, **parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": target_for(loss)} | arguments)
    assert not hasattr(model, "estimators_")


@pytest.mark.parametrize(
    ("parameters", "table", "y", "message"),
    [
        ({"n_estimators": 1}, X, TWO, "larger or equal"),
        ({"loss": "exponential"}, X, TWO, "loss must stay 'log_loss'"),
        ({}, X[:, :3], TWO, "same columns"),
        ({}, X, THREE, "same outputs and classes"),
    ],
)
def test_a_warm_start_refuses_what_the_earlier_trees_do_not_fit(parameters, table, y, message):
    model = model_for("log_loss", n_estimators=2, warm_start=True).fit(X, TWO)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(table, y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_rare_class_does_not_make_the_loss_explode(n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    y = np.where(np.arange(4000) < 4, n_classes - 1, np.arange(4000) % (n_classes - 1))
    model = GradientBoostingClassifier(n_estimators=8, min_samples_leaf=5, learning_rate=0.5)
    baseline = clone(model).set_params(n_estimators=1, learning_rate=0).fit(X, y).train_score_
    assert (np.diff(model.fit(X, y).train_score_, prepend=baseline) < 0).all()
