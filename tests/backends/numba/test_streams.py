"""A stream leaves the same tree and histograms, whichever CPU backend learns it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gputree import HoeffdingTreeClassifier


@pytest.mark.parametrize(
    ("criterion", "n_classes", "is_weighted"),
    [("entropy", 2, False), ("entropy", 4, True), ("gini", 2, True), ("gini", 3, False)],
)
def test_same_state_as_numpy(criterion, n_classes, is_weighted):
    random = np.random.default_rng(n_classes)
    X = random.normal(size=(4000, 6))
    X[:, 0], X[:, 1], X[:, 5] = random.integers(9, size=len(X)), X[:, 1] > 0, np.nan
    signal = np.sin(X[:, 0]) + X[:, 1] + X[:, 2] + X[:, 3] * X[:, 4]
    y = np.digitize(signal, np.quantile(signal, np.arange(1, n_classes) / n_classes))
    X[random.random(X.shape) < 0.1 * (y[:, None] == 0)] = np.nan
    X[2000:, 2] += 5
    weights = random.exponential(size=len(X)) if is_weighted else np.ones(len(X))
    states = []
    for backend in "numpy", "numba":
        model = HoeffdingTreeClassifier(
            criterion=criterion, grace_period=40, tie_threshold=0.3, backend=backend
        ).set_params(categorical_features=[0], max_categories=7)
        for rows in np.split(np.arange(len(X)), [1, 2, 500, 2500]):
            model.partial_fit(X[rows], y[rows], sample_weight=weights[rows])
        assert model.backend_ == backend
        states.append(model._stream_.growth)
    expected, found = states
    assert found.tree == expected.tree and found.tree.n_leaves > 10
    assert_array_equal(found.traffic, expected.traffic)
    for name, array in expected.histograms.arrays.items():
        assert_array_equal(found.histograms.arrays[name], array, name)
