"""Entropy of contingency tables, in nats times weight."""

import numpy as np

_TABULATED = 1 << 16
_X_LOG_X = np.arange(_TABULATED) * np.log(np.maximum(np.arange(_TABULATED), 1))


def entropy(parts: np.ndarray) -> np.ndarray:
    """Return the total weight times the entropy of the parts, which lie along the first axis."""
    total = parts.sum(axis=0)
    if parts.dtype.kind == "i" and total.max(initial=0) < _TABULATED:
        return _X_LOG_X.take(total) - _X_LOG_X.take(parts).sum(axis=0)
    # No term is negative, so a light part is not lost in the rounding of a heavy one.
    return (parts * np.log1p((total - parts) / np.where(parts > 0, parts, 1))).sum(axis=0)


def information_gain(by_class: np.ndarray) -> np.ndarray:
    """`by_class` is (classes, groups, pairs)."""
    return entropy(by_class.sum(axis=1)) - entropy(by_class).sum(axis=0)
