"""The scores that boosting starts from: the constant with the least loss, or a model's."""

import numpy as np
from sklearn.dummy import DummyRegressor

from gputree.engine import losses
from gputree.engine.formulas import portable_log
from gputree.engine.losses import Loss

LEAST_PROBABILITY = float(np.finfo(np.float64).eps)


def constant_regressor(loss: Loss) -> DummyRegressor:
    if loss.kind == losses.SQUARED:
        return DummyRegressor()
    quantile = loss.parameter if loss.kind == losses.QUANTILE else 0.5
    return DummyRegressor(strategy="quantile", quantile=quantile)


def scores_of(kind: int, probabilities: np.ndarray) -> np.ndarray:
    """The inverse of `losses.probabilities`."""
    shares = np.clip(probabilities, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY, dtype=np.float64)
    if kind == losses.MULTINOMIAL:
        logarithms = portable_log(shares)
        return logarithms - logarithms.mean(axis=1, keepdims=True)
    log_odds = portable_log(shares[:, 1:] / (1 - shares[:, 1:]))
    return log_odds / 2 if kind == losses.EXPONENTIAL else log_odds
