"""A forest's draws and out-of-bag scores, with weights and across warm starts."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score

import gputree
from gputree import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor

pytestmark = pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")

RNG = np.random.default_rng(0)
X, COINS = RNG.random((300, 3)), RNG.integers(0, 2, 300)
SIGNAL = (X[:, 0] > 0.5).astype(int)
IS_ODD = np.arange(300) % 2


def forest(estimator=RandomForestClassifier, n_trees=10, **options):
    own = {"bootstrap": True, "oob_score": True, "warm_start": True, "random_state": 0}
    return estimator(n_trees, n_jobs=1, **own | options)


def mean_of_the_trees_that_missed(model):
    missed = np.array([~np.isin(np.arange(len(X)), rows) for rows in model.estimators_samples_])
    sums = (np.array([each.predict_proba(X)[:, 1] for each in model]) * missed).sum(axis=0)
    return sums / np.where(missed.any(axis=0), missed.sum(axis=0), np.nan)


@pytest.mark.parametrize(
    ("n_rows", "weights", "options"),
    [
        (250, None, {}),
        (300, 1 + 3 * IS_ODD, {}),
        (300, None, {"max_samples": 0.5}),
        (300, None, {"class_weight": "balanced_subsample", "ccp_alpha": 0.005}),
        (250, None, {"bootstrap": False, "oob_score": False}),
    ],
)
def test_a_kept_tree_keeps_its_own_sample(n_rows, weights, options, tmp_path):
    model = forest(**options).fit(X[:n_rows], COINS[:n_rows], weights)
    samples = model.estimators_samples_
    for n_trees in (12, 14):
        model.set_params(**forest(n_trees=n_trees).get_params()).fit(X, COINS)
        model.save(tmp_path / "forest")
        model = gputree.load(tmp_path / "forest")
    np.testing.assert_array_equal(model.estimators_samples_[:10], samples)
    expected = mean_of_the_trees_that_missed(model)
    np.testing.assert_allclose(model.oob_decision_function_[:, 1], expected)
    assert model.oob_score_ == pytest.approx(0.5, abs=0.1)
    model.estimators_.reverse()
    np.testing.assert_array_equal(model.estimators_samples_[-1], samples[0])


def test_a_warm_start_after_dropping_trees_grows_no_copies():
    model = forest().fit(X, COINS)
    del model.estimators_[:3]
    assert len({each.random_state for each in model.fit(X, COINS)}) == 10


@pytest.mark.parametrize("estimator", [RandomForestClassifier, ExtraTreesClassifier])
@pytest.mark.parametrize("rows", [slice(None, None, -1), slice(50, None)])
def test_trees_of_other_rows_are_left_out_of_the_score(estimator, rows):
    model = forest(estimator).fit(X, COINS)
    with pytest.warns(UserWarning, match="leave out 10 of the 14 trees"):
        model.set_params(n_estimators=14).fit(X[rows], COINS[rows])
    assert model.oob_score_ == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("estimator", [RandomForestClassifier, RandomForestRegressor])
@pytest.mark.parametrize("options", [{}, {"max_samples": 0.8}, {"oob_score": r2_score}])
def test_a_forest_is_the_one_without_its_rows_of_weight_zero(estimator, options):
    model, kept = forest(estimator, **options), IS_ODD == 1
    without = clone(model).fit(X[kept], SIGNAL[kept])
    model.fit(X, np.where(kept, SIGNAL, 1 - SIGNAL), IS_ODD)
    assert [each.tree_ for each in model] == [each.tree_ for each in without]
    assert model.oob_score_ == pytest.approx(without.oob_score_)
    assert model.oob_score_ > 0.85


def test_the_score_follows_sample_weights_but_not_class_weights():
    y, weights = np.where(IS_ODD, SIGNAL, 1 - SIGNAL), np.where(IS_ODD, 1, 1e-9)
    assert forest().fit(X, y, weights).oob_score_ > 0.95
    plain, given = (
        forest(class_weight={0: 1, 1: 3}, oob_score=metric).fit(X, COINS).oob_score_
        for metric in (True, accuracy_score)
    )
    assert plain == given


@pytest.mark.parametrize(
    ("weights", "class_weight", "n_draws"),
    [
        (np.full(300, 1 / 300), None, 240),
        (np.full(300, 1000.5), None, 240),
        (IS_ODD / 150, None, 120),
        (1 + 2 * IS_ODD, None, 480),
        (1 + 2 * IS_ODD, "balanced", 480),
        (None, {0: 0.001, 1: 0.002}, 240),
        (None, {0: 1, 1: 100}, 240),
    ],
)
def test_only_whole_sample_weights_count_as_rows(weights, class_weight, n_draws):
    model = RandomForestClassifier(1, max_depth=1, max_samples=0.8, class_weight=class_weight)
    assert len(model.fit(X, COINS, weights).estimators_samples_[0]) == n_draws


def test_rows_of_weight_zero_change_no_charge_for_categories():
    table = np.column_stack([X, RNG.integers(0, 12, 300)])
    model, kept = forest(n_trees=3, categorical_features=[3]), IS_ODD == 1
    without = clone(model).fit(table[kept], COINS[kept])
    model.fit(table, COINS, IS_ODD)
    np.testing.assert_array_equal(model.predict_proba(table), without.predict_proba(table))
