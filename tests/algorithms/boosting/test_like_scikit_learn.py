"""Where no tie or draw decides, the model is scikit-learn's."""

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

from tests.algorithms.boosting.tables import (
    LOSSES,
    REGRESSION_LOSSES,
    WEIGHTS,
    X,
    model_for,
    scores_of,
    target_for,
)

pytestmark = pytest.mark.parametrize("loss", LOSSES)


def both(loss, **parameters):
    parameters = {"n_estimators": 3, "max_depth": 2, "min_samples_leaf": 15} | parameters
    return model_for(loss, **parameters), model_for(loss, ensemble, **parameters)


def assert_alike(ours, theirs, y, weights):
    for model in (ours, theirs):
        model.fit(X, y, weights)
    assert ours.estimators_.shape == theirs.estimators_.shape
    for name in ("n_estimators_", "n_trees_per_iteration_", "max_features_", "train_score_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9)
    np.testing.assert_allclose(scores_of(ours, X), scores_of(theirs, X), atol=1e-9)


def test_the_parameters_and_defaults(loss):
    ours, theirs = (type(model)().get_params() for model in both(loss))
    assert theirs.items() <= ours.items()


def test_every_method(loss):
    ours, theirs = both(loss)
    assert_alike(ours, theirs, target_for(loss), None)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert ours.apply(X).shape == theirs.apply(X).shape
    first = "predict_proba" if is_classifier(ours) else "predict"
    np.testing.assert_allclose(getattr(ours.init_, first)(X), getattr(theirs.init_, first)(X))
    for name in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        if hasattr(theirs, name):
            found = getattr(ours, name)(X)
            np.testing.assert_allclose(found, getattr(theirs, name)(X), atol=1e-9, strict=True)
        if hasattr(theirs, staged := f"staged_{name}"):
            stages = list(getattr(ours, staged)(X))
            expected = list(getattr(theirs, staged)(X))
            np.testing.assert_allclose(stages, expected, atol=1e-9, strict=True)
            np.testing.assert_array_equal(stages[-1].ravel(), found.ravel())


def test_weights_and_limits(loss):
    limits = {"max_depth": None, "max_leaf_nodes": 5, "min_weight_fraction_leaf": 0.08}
    weights = WEIGHTS * (np.arange(len(X)) % 9 > 0)
    assert_alike(*both(loss, ccp_alpha=1e-3, **limits), target_for(loss), weights)


def test_early_stopping(loss):
    ours, theirs = both(loss, n_estimators=30, n_iter_no_change=2, tol=0.04, learning_rate=0.5)
    assert_alike(ours, theirs, target_for(loss), WEIGHTS)
    assert 2 < ours.n_estimators_ == len(ours.validation_score_) < 30


@pytest.mark.parametrize("is_zero", [False, True])
def test_init_and_a_warm_start_at_a_new_rate(loss, is_zero):
    init = "zero" if is_zero else LinearRegression() if loss in REGRESSION_LOSSES else GaussianNB()
    ours, theirs = both(loss, n_estimators=2, init=init, warm_start=True)
    assert_alike(ours, theirs, target_for(loss), WEIGHTS)
    for model in (ours, theirs):
        model.set_params(n_estimators=3, learning_rate=0.3, max_depth=1)
    assert_alike(ours, theirs, target_for(loss), WEIGHTS)
