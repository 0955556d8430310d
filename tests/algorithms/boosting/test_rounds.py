"""What holds for every loss, whatever the rows."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.metrics import log_loss, mean_squared_error

from gputree import GradientBoostingClassifier, GradientBoostingRegressor
from tests.algorithms.boosting.tables import (
    LOSSES,
    N_ROWS,
    REGRESSION_LOSSES,
    TARGET,
    WEIGHTS,
    X,
    assert_same_fit,
    model_for,
    raw_frame,
    scores_of,
    target_for,
)

X4, Y4 = np.arange(4.0)[:, None], np.array([0, 0, 1, 1])
FRAME, FRAME_TARGET = raw_frame()


@pytest.mark.parametrize("loss", LOSSES)
def test_a_warm_start_is_one_long_fit(loss):
    options = {"subsample": 0.5, "max_features": 2, "n_iter_no_change": 9, "warm_start": True}
    y, model = (
        target_for(loss, FRAME_TARGET),
        model_for(loss, n_estimators=3, learning_rate=0.8, **options),
    )
    whole = clone(model).fit(FRAME, y, WEIGHTS)
    for n_rounds in (2, 2, 3):
        model.set_params(n_estimators=n_rounds).fit(FRAME, y, WEIGHTS)
    assert_same_fit(model, whole)


def test_a_warm_start_from_an_init_model_is_too():
    model = model_for("squared_error", init=DummyRegressor(), warm_start=True)
    whole = clone(model).fit(X, TARGET)
    for n_rounds in (3, 4):
        model.set_params(n_estimators=n_rounds).fit(X, TARGET)
    assert_same_fit(model, whole)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_order_of_the_rows_does_not_matter(loss):
    order, y = np.random.default_rng(1).permutation(N_ROWS), target_for(loss)
    shuffled = model_for(loss, n_estimators=2).fit(X[order], y[order], WEIGHTS[order])
    assert_same_fit(shuffled, model_for(loss, n_estimators=2).fit(X, y, WEIGHTS))


@pytest.mark.parametrize("loss", LOSSES)
def test_rows_of_zero_weight_do_not_exist(loss):
    exists, y = np.arange(N_ROWS) % 3 > 0, target_for(loss)
    wrong = np.where(exists, y, 1e100 if loss in REGRESSION_LOSSES else 0)
    found = model_for(loss, n_estimators=2).fit(X, wrong, WEIGHTS * exists)
    expected = model_for(loss, n_estimators=2).fit(X[exists], y[exists], WEIGHTS[exists])
    np.testing.assert_allclose(scores_of(found, X), scores_of(expected, X), atol=1e-9)
    np.testing.assert_allclose(found.train_score_, expected.train_score_, rtol=1e-9)


@pytest.mark.parametrize("loss", LOSSES[:-1])
def test_monotonic_constraints_hold(loss):
    rng, steps = np.random.default_rng(2), np.linspace(-3, 3, 40, dtype=np.float32)
    y = target_for(loss, np.sin(3 * X[:, 0]) + X[:, 0] - X[:, 1] + 3 * TARGET * X[:, 3])
    table = np.where(rng.random(X.shape) < 0.05, np.nan, X)
    options = {"max_depth": 5, "learning_rate": 0.7, "subsample": 0.8, "max_leaf_nodes": 14}
    model = model_for(loss, monotonic_cst=[1, -1, 0, 0], **options).fit(table, y, WEIGHTS)
    for column, direction in enumerate((1, -1)):
        sweeps = table.repeat(len(steps), axis=0)
        sweeps[:, column] = np.tile(steps, N_ROWS)
        rises = direction * np.diff(scores_of(model, sweeps).reshape(N_ROWS, -1))
        assert rises.min() == 0 < rises.max()


@pytest.mark.parametrize("loss", ["squared_error", "multinomial"])
def test_the_losses_of_a_validation_table_are_those_of_the_predictions(loss):
    (table, target), weights = raw_frame(seed=1), WEIGHTS[::-1]
    y = target_for(loss, target)
    table.loc[:9, "town"] = "new"
    validation = {"X_val": table[["when", "x", "town"]], "y_val": y, "sample_weight_val": weights}
    model = model_for(loss, max_depth=5, subsample=0.5)
    model.fit(FRAME, target_for(loss, FRAME_TARGET), **validation)
    if loss == "multinomial":
        found = [log_loss(y, p, sample_weight=weights) for p in model.staged_predict_proba(table)]
    else:
        found = [
            mean_squared_error(y, p, sample_weight=weights) for p in model.staged_predict(table)
        ]
    np.testing.assert_allclose(model.validation_score_, found, rtol=1e-12)


def test_a_bag_has_about_its_share_of_the_rows_and_is_never_empty():
    model = model_for("squared_error", n_estimators=8, max_depth=1, subsample=0.3).fit(X, TARGET)
    sizes = [tree.n_node_samples[0] for tree in model._trees()]
    assert len(set(sizes)) > 1
    assert np.mean(sizes) == pytest.approx(0.3 * N_ROWS, rel=0.1)
    np.testing.assert_array_equal(model.oob_improvement_[1:], -np.diff(model.oob_scores_))
    assert model.oob_score_ == model.oob_scores_[-1]
    assert np.isfinite(model.set_params(subsample=1e-9).fit(X4, Y4).oob_scores_).all()


@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
@pytest.mark.parametrize("y", [Y4 * 1e-9, Y4 + 1e8, Y4 * 1e-300, Y4 * 1e149], ids=str)
def test_the_scale_of_a_target_does_not_matter(loss, y):
    model = model_for(loss, n_estimators=1, learning_rate=1, alpha=0.5).fit(X4, y)
    np.testing.assert_allclose(model.predict(X4), y, rtol=0, atol=1e-9 * np.ptp(y))


@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
def test_a_constant_target_is_predicted_exactly(loss):
    model = model_for(loss).fit(X, np.full(N_ROWS, 1234.56), WEIGHTS)
    assert [tree.node_count for tree in model._trees()] == [1] * 4
    assert model.predict(X[:1]) == 1234.56
    assert not model.feature_importances_.any()


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "log_loss", "exponential"])
@pytest.mark.parametrize("weight", [1e200, 1e-200])
def test_the_scale_of_the_weights_does_not_matter(loss, weight):
    y = target_for(loss)
    found = model_for(loss, n_estimators=2).fit(X, y, WEIGHTS * weight)
    expected = model_for(loss, n_estimators=2).fit(X, y, WEIGHTS)
    np.testing.assert_allclose(scores_of(found, X), scores_of(expected, X), atol=1e-9)
    np.testing.assert_allclose(found.train_score_, expected.train_score_, rtol=1e-9)


@pytest.mark.parametrize(
    "x",
    [[1e-9, 5e-8], [1700000000, 1700000030], [1 + 2.0**-52, 1 + 2.0**-51], [7, np.nan]],
    ids=str,
)
def test_any_two_distinct_values_split(x):
    table = np.array(x)[:, None]
    assert GradientBoostingClassifier(n_estimators=1).fit(table, [0, 1]).score(table, [0, 1]) == 1


def test_xor_a_rare_class_and_a_huge_weight():
    model = GradientBoostingClassifier(n_estimators=2, learning_rate=1)
    corners, line = [[0, 0], [0, 1], [1, 0], [1, 1]], np.arange(10_000)[:, None]
    for table, y in ((corners, [0, 1, 1, 0]), (line, line[:, 0] >= 9995)):
        assert model.fit(table, y).score(table, y) == 1
    model = GradientBoostingRegressor(n_estimators=1, learning_rate=1).fit(X4, Y4, [1e17, 1, 1, 1])
    np.testing.assert_allclose(model.predict(X4), Y4, atol=1e-12)


@pytest.mark.parametrize("loss", ["log_loss", "exponential", "multinomial"])
def test_separable_classes_keep_their_scores_finite(loss):
    y = target_for(loss, X4[:, 0] - 1.2)
    model = model_for(loss, n_estimators=12, learning_rate=100).fit(X4, y)
    np.testing.assert_allclose(model.predict_proba(X4), np.eye(y.max() + 1)[y], atol=1e-30)
    assert np.isfinite(model.train_score_).all()


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        model_for("squared_error", learning_rate=1e60).fit(X4, Y4)
