"""How good a tree is, worked out in the same way for every contender."""

import numpy as np


def leaf_impurity(leaves: np.ndarray, y: np.ndarray, classes: int | None) -> float:
    """Gini impurity, or variance, of each leaf's rows, weighted by their number."""
    if y.ndim == 2:
        return float(np.mean([leaf_impurity(leaves, output, classes) for output in y.T]))
    sizes = np.maximum(np.bincount(leaves), 1)
    if classes is None:
        means = np.bincount(leaves, y) / sizes
        return float(np.mean((y - means[leaves]) ** 2))
    counts = np.bincount(leaves * classes + y, minlength=len(sizes) * classes).reshape(-1, classes)
    return float(1 - np.sum((counts**2).sum(axis=1) / sizes) / len(y))


def score(predictions: np.ndarray, y: np.ndarray, classes: int | None) -> float:
    """Accuracy, or R squared."""
    if classes is None:
        y = y.astype(np.float64)
        return float(1 - np.mean((y - predictions) ** 2 / y.var(axis=0)))
    return float(np.mean(predictions == y))
