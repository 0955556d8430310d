"""Small tables for boosting, and a model for each loss."""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

import gputree

N_ROWS = 300
SERIES = ("train_score_", "validation_score_", "oob_scores_", "oob_improvement_")
REGRESSION_LOSSES = ("squared_error", "absolute_error", "huber", "quantile")
LOSSES = (*REGRESSION_LOSSES, "log_loss", "exponential", "multinomial")

_rng = np.random.default_rng(0)
X = _rng.normal(size=(N_ROWS, 4)).astype(np.float32)
TARGET = X[:, 0] + X[:, 1] * X[:, 2] + _rng.normal(size=N_ROWS) / 2
WEIGHTS = _rng.uniform(0.2, 3, N_ROWS)


def model_for(loss, library=gputree, **parameters):
    parameters = {"n_estimators": 4, "random_state": 0} | parameters
    if loss in REGRESSION_LOSSES:
        return library.GradientBoostingRegressor(loss=loss, **parameters)
    return library.GradientBoostingClassifier(
        loss=loss.replace("multinomial", "log_loss"), **parameters
    )


def target_for(loss, target=TARGET):
    if loss in REGRESSION_LOSSES:
        return target
    return np.digitize(target, [-0.5, 0.5] if loss == "multinomial" else [0])


def scores_of(model, table):
    return model.decision_function(table) if is_classifier(model) else model.predict(table)


def raw_frame(seed=0):
    """Gaps, text and unevenly spread dates, and a target that depends on each."""
    rng = np.random.default_rng(seed)
    days, town = rng.exponential(size=N_ROWS) ** 3, rng.choice(["a", "b", "O'H", None], N_ROWS)
    x = np.where(rng.random(N_ROWS) < 0.2, np.nan, rng.normal(size=N_ROWS))
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta((days * 86_400).round(), "s")
    table = pd.DataFrame({"x": x, "town": town, "when": when.where(rng.random(N_ROWS) < 0.95)})
    effects = np.nan_to_num(x, nan=2) + 2 * (town == "b") + 2 * np.sin(np.log(days))
    return table, effects + rng.normal(size=N_ROWS) / 2 - 0.5


def assert_same_fit(found, expected):
    assert found._trees() == expected._trees()
    assert found.schema_ == expected.schema_
    assert vars(found).keys() == vars(expected).keys()
    for name in ("initial_scores_", *SERIES):
        np.testing.assert_array_equal(getattr(found, name, 0), getattr(expected, name, 0))
