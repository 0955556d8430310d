"""The forest regressors' quantiles."""

import numpy as np
import pandas as pd
import pytest

import gputree
from gputree import ExtraTreesRegressor, RandomForestRegressor

INTERVAL = [0.05, 0.95]


def noisy(seed, n_rows):
    """The noise is five times as wide where the first column is positive."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, 10 + 2 * X[:, 0] + rng.normal(size=n_rows) * np.where(X[:, 0] > 0, 2.5, 0.5)


@pytest.fixture(scope="module")
def model():
    return RandomForestRegressor(8, random_state=0).fit(*noisy(0, 200))


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        (RandomForestRegressor, {}),
        (RandomForestRegressor, {"min_samples_leaf": 20}),
        (ExtraTreesRegressor, {}),
        (RandomForestRegressor, {"min_samples_leaf": 20, "criterion": "poisson"}),
        (RandomForestRegressor, {"min_samples_leaf": 20, "criterion": "absolute_error"}),
    ],
)
def test_an_interval_covers_its_share_and_follows_the_noise(kind, parameters):
    (X, y), (X_new, y_new) = noisy(0, 1000), noisy(1, 2000)
    forest = kind(20, random_state=0, **parameters).fit(X, y.clip(0))
    low, high = forest.predict_quantiles(X_new, INTERVAL).T
    assert 0.87 <= np.mean((low <= y_new) & (y_new <= high)) <= 0.95
    width = high - low
    assert width[X_new[:, 0] > 0.5].mean() > 2 * width[X_new[:, 0] < -0.5].mean()


def test_quantiles_rise_and_stay_within_the_training_targets(model):
    X, y = noisy(0, 200)
    found = model.predict_quantiles(3 * X, np.linspace(0, 1, 21))
    assert found.shape == (200, 21)
    assert (np.diff(found) >= 0).all()
    assert y.min() <= found.min() and found.max() <= y.max()
    assert np.array_equal(model.predict_quantiles(3 * X[7:8], 0.5), found[7:8, 10:11])


@pytest.mark.parametrize("factor", [2.0**-400, 2.0**400])
def test_they_scale_with_the_target(model, factor):
    X, y = noisy(0, 200)
    scaled = RandomForestRegressor(8, random_state=0).fit(X, y * factor)
    expected = model.predict_quantiles(X, INTERVAL)
    assert np.array_equal(scaled.predict_quantiles(X, INTERVAL), expected * factor)


def test_a_target_without_noise_has_an_interval_of_no_width():
    X = pd.DataFrame({"size": ["small", "large", None] * 40})
    forest = RandomForestRegressor(3, random_state=0).fit(X, [1.0, 5.0, 3.0] * 40)
    assert forest.predict_quantiles(X[:3], INTERVAL).tolist() == [[1, 1], [5, 5], [3, 3]]


def test_a_saved_model_gives_the_same(model, tmp_path):
    X = noisy(1, 20)[0]
    model.save(tmp_path / "model")
    found = gputree.load(tmp_path / "model").predict_quantiles(X, INTERVAL)
    assert np.array_equal(found, model.predict_quantiles(X, INTERVAL))


def test_a_dask_array_gives_a_lazy_result(model):
    X = noisy(1, 20)[0]
    lazy = model.predict_quantiles(
        pytest.importorskip("dask.array").from_array(X, (8, 3)), INTERVAL
    )
    assert np.array_equal(lazy.compute(scheduler="sync"), model.predict_quantiles(X, INTERVAL))


@pytest.mark.parametrize("quantiles", [[5, 95], [], [[0.5]], "median", [np.nan], None])
def test_bad_quantiles_are_refused(model, quantiles):
    with pytest.raises(ValueError, match="from 0 to 1"):
        model.predict_quantiles(np.zeros((1, 3)), quantiles)


def test_several_outputs_are_refused():
    X, y = noisy(0, 20)
    with pytest.raises(ValueError, match="one output"):
        RandomForestRegressor(2).fit(X, np.c_[y, y]).predict_quantiles(X, INTERVAL)
