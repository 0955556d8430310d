"""Categories in a model tree's equations."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gputree import LinearTreeRegressor
from gputree.backends import switch
from gputree.training.inputs import on_host
from tests.algorithms.linear.tables import shops


def additive(n_rows, n_levels, noise=0.0, seed=0):
    """A kink, plus an effect of each of some text columns. The effects are the same every time."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"x": random.normal(size=n_rows)})
    y = 2 * X["x"].abs().to_numpy() + noise * random.normal(size=n_rows)
    for at, count in enumerate(n_levels):
        level = random.integers(count, size=n_rows)
        X[f"c{at}"] = level.astype(str)
        y += np.random.default_rng(at).normal(size=count)[level]
    return X, y


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def test_effects_add_up_without_splits():
    levels = [3, 5, 8, 12, 30]
    (X, y), fresh = additive(1500, levels, noise=0.1), additive(1000, levels, seed=1)
    model = LinearTreeRegressor().fit(X, y)
    assert model.get_n_leaves() == 2
    assert error(model, *fresh) < 0.04
    assert (model.feature_importances_ > 0.01).all()
    old = LinearTreeRegressor(category_effects=False, max_depth=4).fit(X, y)
    assert old.tree_.effects is None
    assert error(old, *fresh) > 1


def test_a_number_that_goes_with_a_category_keeps_its_own_slope():
    random = np.random.default_rng(0)
    level = random.integers(6, size=300)
    jitter, idle = random.normal(size=(2, 300))
    X = pd.DataFrame({"x": level + jitter, "c": level.astype(str), "idle": idle})
    tree = LinearTreeRegressor().fit(X, X["x"] - 3 * level + 5 * (level % 2)).tree_
    assert (tree.n_leaves, list(tree.term_features)) == (1, [0, 1])
    assert_allclose(tree.models.coefficient, 1, atol=1e-3)


def test_a_leaf_scales_or_cancels_the_effects():
    X, y = additive(2000, [10])
    y = np.where(X["x"] > 0, y - 2 * X["x"].abs(), 7)
    model = LinearTreeRegressor().fit(X, y)
    assert error(model, X, y) < 0.1 * y.std()
    assert_array_equal(model.predict(X[X["x"] < -0.1]), 7)


def test_no_leaf_scales_effects_that_are_nearly_equal():
    n = np.arange(600)
    X = pd.DataFrame({"x": n % 2 * 1.0, "c": np.array([*"abc"])[n % 3]})
    y = 9 * (n % 3 > 0) + (n % 3 == 1) * (X["x"] - 0.499) + n * 17 % 29 / 290
    effects = LinearTreeRegressor().fit(X, y).tree_.effects
    assert np.abs(effects.scale).max() < 2


@pytest.mark.parametrize("n_levels", [50, 500, 5000])
@pytest.mark.parametrize("law", ["even", "mostly rare", "even, with uneven weights"])
def test_a_column_of_noise_is_not_used(n_levels, law):
    (X, y), random = additive(1500, [6], noise=1), np.random.default_rng(n_levels)
    level = random.zipf(1.3, len(y)) if law == "mostly rare" else random.integers(1e9, size=len(y))
    weights = random.lognormal(size=len(y)) if "weights" in law else None
    model = LinearTreeRegressor().fit(X.assign(noise=(level % n_levels).astype(str)), y, weights)
    assert 2 not in {*model.tree_.term_features, *model.tree_.feature}


@pytest.mark.parametrize("n_levels", [50, 500])
def test_far_out_targets_do_not_make_noise_look_useful(n_levels):
    for seed in range(8):
        X, random = additive(700, [], seed=seed)[0], np.random.default_rng([seed, n_levels])
        y = np.exp(0.6 * X["x"]) * random.lognormal(size=700)
        X["noise"] = random.integers(n_levels, size=700).astype(str)
        assert LinearTreeRegressor().fit(X, y).feature_importances_[1] < 0.02


def test_rare_levels_are_shrunk_as_far_as_their_noise_calls_for():
    (X, y), fresh = additive(1500, [500], noise=1.5), additive(1500, [500], seed=1)
    # At three rows a level, plain means would err by about 1, as would no effects at all.
    assert error(LinearTreeRegressor().fit(X, y), *fresh) < 0.8


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_unseen_and_missing_categories(ordered, has_gaps):
    def frame(values, levels):
        return pd.DataFrame({"c": pd.Categorical(values, levels, ordered)})

    X = frame(["a", "b", "c", None][: 3 + has_gaps] * 20, [*"abc"])
    model = LinearTreeRegressor().fit(X, [0, 9, 3, 20][: 3 + has_gaps] * 20)
    average, missing = (8, 20) if has_gaps else (4, 4)
    found = model.predict(frame(["a", "b", None, "z"], [*"abcz"]))
    assert_allclose(found, [0, 9, missing, missing if ordered else average], atol=1e-6)


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e8)])
def test_the_unit_of_a_target_does_not_matter(scale, offset):
    X, y = additive(300, [4], noise=0.3)
    plain, moved = (LinearTreeRegressor().fit(X, each) for each in (y, y * scale + offset))
    assert_allclose((moved.predict(X) - offset) / scale, plain.predict(X), atol=1e-3)


def test_one_huge_target_does_not_become_its_levels_effect():
    X, y = additive(600, [4])
    X.loc[:1, "c0"], y[0] = "rare", 1e30
    assert np.median(np.abs(LinearTreeRegressor().fit(X, y).predict(X) - y)) < 0.1


def test_whole_weights_are_repeated_rows():
    X, y = additive(300, [4, 9], noise=0.3)
    times = np.arange(300) % 4
    weighted = LinearTreeRegressor().fit(X, y, times)
    repeated = LinearTreeRegressor().fit(X.loc[X.index.repeat(times)], y.repeat(times))
    assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-6)


def test_nodes_describe_the_target_itself_and_beat_its_mean():
    X, y = shops()
    model = LinearTreeRegressor(pruning=False, max_depth=4).fit(X, y)
    is_inside = model.decision_path(X).toarray().astype(bool)
    values, tree = (
        np.ma.array(np.tile(y, (model.tree_.node_count, 1)).T, mask=~is_inside),
        model.tree_,
    )
    assert_allclose(tree.value[:, 0, 0], values.mean(axis=0))
    assert_allclose(tree.impurity, values.var(axis=0))
    own = (model.predict(X) - y) ** 2 @ is_inside / tree.n_node_samples
    assert (own <= tree.impurity * (1 + 1e-9)).all()


def test_the_kernels_agree_with_numpy(put):
    X, y = additive(300, [4, 9], noise=0.3)
    X = X.to_numpy(np.float64)
    X[::7, 1] = np.nan
    model, reference = (
        LinearTreeRegressor(max_depth=1, categorical_features=[1, 2], backend=each).fit(X, y)
        for each in ("cuda", "numpy")
    )
    assert list(model.tree_.effect_terms) == [1, 2]
    assert model.tree_ == reference.tree_
    X[::5, 2] = 99
    table = model.schema_.encode(X, "model")
    found = switch.cuda_backend().evaluate(model.tree_, table)
    assert_array_equal(on_host(found), reference.predict(X))
