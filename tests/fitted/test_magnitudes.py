"""Values and weights at the edge of what an equation in float64 can hold."""

import numpy as np
import pytest

import gputree


@pytest.mark.parametrize(
    ("values", "targets"),
    [([1 + 2**-52, 1 + 2**-51], [0, 1]), ([0, 1e-300], [0, 1e100]), ([0, 1e300], [0, 1e-100])],
)
def test_a_column_whose_slope_would_be_lost_is_split_on(values, targets):
    X, y = np.tile(values, 30)[:, None], np.tile(targets, 30)
    predicted = gputree.LinearTreeRegressor().fit(X, y).predict(X)
    assert np.abs(predicted - y).max() < 1e-4 * targets[1]


@pytest.mark.parametrize("name", ["LinearTreeRegressor", "ObliqueTreeClassifier"])
def test_weights_too_small_to_scale_are_refused(name):
    with pytest.raises(ValueError, match="multiply them all"):
        getattr(gputree, name)().fit(np.eye(2), [0, 1], sample_weight=[1e-310, 1e-310])
