"""A set of categories is charged for what chance would gain from so many levels."""

import numpy as np
import pandas as pd
import pytest

import gputree
from gputree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier
from tests.algorithms.cart.oracle import all_splits, goes_left, risk
from tests.tables import HOST_KINDS, KINDS, random_problem


def charge(model, y, weights, n_levels, row_weight):
    """In the oracle's units, from the formula in docs/estimators.md."""
    whole = risk(model.criterion, y, weights)
    if model.criterion == "entropy":
        whole = weights.sum()
    elif model.criterion == "gini":
        shares = np.concatenate([np.bincount(own, weights) for own in y.T]) / weights.sum()
        whole = min(whole, 2 * (shares * (1 - shares)).max() * weights.sum())
    rows = weights.sum() / row_weight / model.category_penalty
    return whole * max(n_levels - 6, 0) / max(rows - n_levels, 1)


@pytest.mark.parametrize("kind", [*KINDS[:7], *KINDS[8:10]], ids=str)
def test_the_root_takes_the_best_split_after_the_charge(kind):
    winners = set()
    for seed in range(4):
        X, y, weights = random_problem(kind, seed, 90, n_features=2, levels=(7,))
        X[:, 1] = np.sign(X[:, 1] - np.nanmedian(X[:, 1]))
        model = kind.model(max_depth=1, categorical_features=[0], category_penalty=0.2 + seed**2)
        tree = model.fit(X, y, weights).tree_
        w = np.ones(len(X)) if weights is None else weights.astype(float)
        X, y, w = X[w > 0].astype(float), y.reshape(len(X), -1)[w > 0], w[w > 0]
        groups = np.nan_to_num(X[:, 0], nan=99)
        row_weight = 1 if (w == w.round()).all() else w @ w / w.sum()
        owed, whole = charge(model, y, w, len(set(groups)), row_weight), risk(kind.criterion, y, w)

        def net_gain(feature, left, y=y, w=w, groups=groups, owed=owed, whole=whole):
            gain = whole - sum(risk(kind.criterion, y[side], w[side]) for side in (left, ~left))
            low, high = sorted((groups[left], groups[~left]), key=min)
            return gain if feature or low.max() < high.min() else max(gain - owed, 0)

        best = max(net_gain(*split) for split in all_splits(X, {0}) if not split[1].all())
        feature = tree.feature[0]
        found = net_gain(feature, goes_left(tree, 0, X[:, feature]))
        assert found == pytest.approx(best, abs=1e-9 * whole)
        importance = tree.compute_feature_importances(normalize=False)[feature]
        assert importance == pytest.approx(found / w.sum(), abs=1e-9 * whole / w.sum())
        winners.add(feature)
    assert 0 in winners


def table_with_noise(n_levels, share=0.3, n_rows=2000):
    rng = np.random.default_rng(n_levels)
    X = np.column_stack([rng.integers(n_levels, size=n_rows), rng.random(n_rows)])
    return X, rng.random(n_rows) < np.where(X[:, 1] > 0.5, 1.4, 0.6) * share


@pytest.mark.parametrize("n_levels", [200, 5000])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(criterion="entropy"),
        DecisionTreeClassifier(class_weight="balanced"),
        DecisionTreeRegressor(),
        DecisionTreeRegressor(criterion="poisson"),
        gputree.IncrementalTreeClassifier(),
        RandomForestClassifier(5, max_features=None, random_state=0),
        RandomForestClassifier(5, max_features=None, random_state=0, class_weight="balanced"),
        RandomForestClassifier(
            5, max_features=2, random_state=0, class_weight="balanced_subsample"
        ),
    ],
    ids=lambda model: " ".join(repr(model).split()),
)
def test_levels_of_noise_lose_to_a_real_signal(model, n_levels):
    X, y = table_with_noise(n_levels, share=0.15)

    def roots(penalty):
        model.set_params(max_depth=1, categorical_features=[0], category_penalty=penalty).fit(X, y)
        return {each.tree_.feature[0] for each in getattr(model, "estimators_", [model])}

    assert (roots(1), roots(0)) == ({1}, {0})


@pytest.mark.parametrize("kind", [KINDS[0], KINDS[5], HOST_KINDS[0]], ids=str)
def test_many_levels_with_a_real_signal_are_still_split_as_a_set(kind):
    X, y = table_with_noise(200)
    is_high = X[:, 0] % 3 == 0
    y = is_high if kind.n_classes else y + 5.0 * is_high
    model = kind.model(max_depth=1, categorical_features=[0]).fit(X, y)
    np.testing.assert_array_equal(model.apply(X) == 1, is_high)


@pytest.mark.parametrize("kind", [KINDS[5], HOST_KINDS[0]], ids=str)
def test_a_cut_in_the_order_of_the_levels_is_free(kind):
    X, y = table_with_noise(5000, n_rows=300)
    y = y + 3.0 * (X[:, 0] > 2500)
    model = kind.model(max_depth=1, categorical_features=[0]).fit(X, y)
    np.testing.assert_array_equal(model.apply(X) == 2, X[:, 0] > 2500)
    assert not model.tree_.chance_gains().any()


def test_the_order_in_which_a_dtype_lists_its_levels_does_not_matter():
    X, y = table_with_noise(40, n_rows=300)
    words = pd.Series(X[:, 0].astype(str), dtype="category")
    backwards = words.cat.reorder_categories(words.cat.categories[::-1])
    first, second = (
        DecisionTreeClassifier(max_depth=4).fit(pd.DataFrame({"word": each}), y).tree_
        for each in (words, backwards)
    )
    assert first == second


def test_a_lopsided_cut_in_that_order_is_charged():
    X, _ = table_with_noise(40, n_rows=400)
    for last_on_the_left, is_charged in ((3, True), (4, False), (34, False), (35, True)):
        model = DecisionTreeClassifier(categorical_features=[0]).fit(X, X[:, 0] > last_on_the_left)
        assert (model.get_n_leaves(), model.tree_.chance_gains().any()) == (2, is_charged)


def test_a_whole_tree_still_fits_its_rows():
    X, y = table_with_noise(5000, n_rows=200)
    X[:, 0] = np.arange(200)
    assert DecisionTreeClassifier(categorical_features=[0]).fit(X[:, :1], y).score(X[:, :1], y) == 1


def test_pruning_keeps_the_signal_beside_levels_of_noise():
    X, y = table_with_noise(500)
    model = DecisionTreeClassifier(ccp_alpha="1se", cv=3, max_depth=6, categorical_features=[0])
    assert model.fit(X, y).feature_importances_.tolist() == [0, 1]


def test_whole_weights_are_charged_as_repeated_rows_and_others_by_their_ratios():
    X, y = table_with_noise(40, n_rows=300)
    counts = np.random.default_rng(0).integers(1, 5, len(y))
    model = DecisionTreeClassifier(max_depth=4, categorical_features=[0])

    def shares(*data):
        return model.fit(*data).predict_proba(X)

    np.testing.assert_allclose(shares(X, y, counts), shares(X.repeat(counts, 0), y.repeat(counts)))
    np.testing.assert_allclose(shares(X, y, counts / 8), shares(X, y, counts / 1024))


def test_a_saved_model_keeps_its_importances(tmp_path):
    X, y = table_with_noise(40)
    forest = RandomForestClassifier(3, max_depth=5, categorical_features=[0], random_state=0)
    forest.fit(X, y ^ (X[:, 0] % 3 == 0)).save(tmp_path / "model")
    loaded = gputree.load(tmp_path / "model")
    assert loaded[0].tree_.chance_gains().any()
    np.testing.assert_array_equal(loaded.feature_importances_, forest.feature_importances_)
