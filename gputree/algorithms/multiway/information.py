"""Entropy of contingency tables, in nats times weight."""

import numpy as np

_TABULATED = 1 << 16
_X_LOG_X = np.arange(_TABULATED) * np.log(np.maximum(np.arange(_TABULATED), 1))


def x_log_x(weight: np.ndarray) -> np.ndarray:
    if weight.dtype.kind == "i" and weight.max(initial=0) < _TABULATED:
        return _X_LOG_X.take(weight)
    return weight * np.log(np.maximum(weight, np.finfo(np.float64).tiny))


def entropy(parts: np.ndarray) -> np.ndarray:
    """Of the parts along the first axis."""
    return x_log_x(parts.sum(axis=0)) - x_log_x(parts).sum(axis=0)


def information_gain(by_class: np.ndarray) -> np.ndarray:
    """`by_class` is (classes, groups, pairs)."""
    return entropy(by_class.sum(axis=1)) - entropy(by_class).sum(axis=0)
