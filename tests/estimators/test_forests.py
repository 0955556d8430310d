"""Forests: each tree is the one that its sample would give alone, wherever it grows."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_wine
from sklearn.metrics import r2_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import gputree
from gputree import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    tuning,
)
from gputree.algorithms.cart.policy import CartPolicy
from gputree.engine.draws import Sampling
from gputree.estimators.saving import ModelFileError
from gputree.storage.model_file import read_model_file, write_model_file
from tests import FIXTURES
from tests.tables import TUNINGS, Kind, random_limits, random_problem

FORESTS = [RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor]
WINE, DIABETES = load_wine(return_X_y=True), load_diabetes(return_X_y=True)
KINDS = [
    Kind("gini", 2, False, "float32"),
    Kind("gini", 11, True, "float64"),
    Kind("squared_error", 0, True, "float32"),
]
HOST_KINDS = [
    Kind("gini", 3, False, "float32"),
    Kind("entropy", 4, False, "float32"),
    Kind("gini", 3, False, "float32", n_outputs=3),
    Kind("poisson", 0, False, "float64", n_outputs=2),
    Kind("absolute_error", 0, False, "float32"),
]


def forest_of(kind, seed, **parameters):
    estimator = FORESTS[2 * (seed % 3 == 2) + (not kind.n_classes)]
    own = {"max_features": (2, 3, None)[seed % 4 % 3], "bootstrap": True, "random_state": seed}
    return estimator(5, criterion=kind.criterion, **own | random_limits(seed) | parameters)


def problem_of(kind, seed, n_rows=400):
    return random_problem(kind, seed, n_rows, 6, levels=(5,))


def trees_of(forest):
    return [each.tree_ for each in forest]


def assert_same_tree(found, expected):
    for name in ("feature", "threshold", "missing_seen", "n_node_samples", "value", "impurity"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
    assert found.categories == expected.categories


def data_for(estimator):
    return WINE if "Classifier" in estimator.__name__ else DIABETES


def excused(estimator):
    reason = "a bootstrap draws by weight, which is the same as repeating rows only on average"
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(checks if estimator.bootstrap else (), reason)


@parametrize_with_checks([each(3) for each in FORESTS], expected_failed_checks=excused)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", FORESTS)
def test_every_name_and_default_of_scikit_learn_is_here(estimator):
    theirs = getattr(sklearn.ensemble, estimator.__name__)
    expected = theirs().get_params() | {"categorical_features": "from_dtype"}
    assert expected.items() <= estimator().get_params().items()
    ours, theirs = (
        each(25, bootstrap=True, oob_score=True, random_state=0).fit(*data_for(estimator))
        for each in (estimator, theirs)
    )
    absent = {name for name in dir(theirs) if name[0] != "_"} - set(dir(ours))
    assert absent <= {"estimator", "estimator_params", "class_weight"}
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.07)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", KINDS + HOST_KINDS, ids=str)
def test_each_tree_is_the_one_that_its_sample_gives(kind, seed):
    X, y, weights = problem_of(kind, seed)
    with tuning.override(**TUNINGS[seed % 4]):
        forest = forest_of(kind, seed, categorical_features=[0]).fit(X, y, weights)
    for member, rows in zip(forest, forest.estimators_samples_, strict=True):
        n_rows = len(X) if weights is None else np.count_nonzero(weights)
        assert (len(rows), rows.dtype) == (n_rows, np.int32)
        assert weights is None or weights[rows].all()
        alone = clone(member).fit(X, y, np.bincount(rows, minlength=len(X)))
        assert_same_tree(member.tree_, alone.tree_)


@pytest.mark.parametrize(
    "options",
    [
        {"max_leaf_nodes": 7},
        {"min_impurity_decrease": 20.0},
        {"min_weight_fraction_leaf": 0.05},
        {"monotonic_cst": [0, 0, 1, 1, 0, 0, -1, 0, 0, 0]},
        {"ccp_alpha": 30.0},
        {"max_samples": 0.2},
    ],
    ids=lambda options: next(iter(options)),
)
def test_tree_options_reach_every_tree(options):
    X, y = DIABETES
    forest = RandomForestRegressor(3, max_features=4, random_state=0, **options).fit(X, y)
    for member, rows in zip(forest, forest.estimators_samples_, strict=True):
        assert len(rows) == int(len(X) * options.get("max_samples", 1))
        assert member.get_params().items() >= options.items() or "max_samples" in options
        assert_same_tree(
            member.tree_, clone(member).fit(X, y, np.bincount(rows, None, len(X))).tree_
        )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_both_backends_give_one_forest(device, put, kind, seed):
    X, y, weights = problem_of(kind, seed, 300)
    model = forest_of(kind, seed, max_depth=5, categorical_features=[0] if seed % 2 else None)
    expected = clone(model).set_params(backend="numpy").fit(X, y, weights)
    with tuning.override(**TUNINGS[seed], forest_rows=1000):
        model.set_params(backend="cuda").fit(X, y, weights)
    assert trees_of(model) == trees_of(expected)
    for method in {"predict", "apply", "predict_proba"} & set(dir(model)):
        found = gputree.training.inputs.on_host(getattr(model, method)(put(X)))
        np.testing.assert_array_equal(found, getattr(expected, method)(X))


@pytest.mark.parametrize("estimator", FORESTS)
def test_threads_and_batches_change_nothing(estimator):
    data, found = data_for(estimator), []
    for n_jobs, forest_rows in ((1, 1), (2, 1000), (3, 10**6)):
        with tuning.override(forest_rows=forest_rows, block_cells=2048):
            found.append(trees_of(estimator(7, n_jobs=n_jobs, random_state=3).fit(*data)))
    assert found[0] == found[1] == found[2]
    assert found[0][0] != found[0][1]


@pytest.mark.parametrize("n_rows", [1, 9, 400, 40_000])
@pytest.mark.parametrize("kind", [KINDS[1], KINDS[2], HOST_KINDS[2]], ids=str)
def test_a_forest_predicts_the_mean_of_its_trees(kind, n_rows):
    X, y, _ = problem_of(kind, 1)
    forest = forest_of(kind, 1, categorical_features=[0], max_depth=None).fit(X, y)
    X = X[np.arange(n_rows) % len(X)]
    method = "predict_proba" if kind.n_classes else "predict"
    mean = sum(np.array(getattr(each, method)(X)) for each in forest) / len(forest)
    np.testing.assert_array_equal(getattr(forest, method)(X), mean)
    np.testing.assert_array_equal(forest.apply(X).T, [each.apply(X) for each in forest])
    if kind.n_classes:
        np.testing.assert_array_equal(forest.predict(X), mean.argmax(axis=-1).T)
    paths, starts = forest.decision_path(X)
    assert (paths[:, starts[1] : starts[2]] != forest[1].decision_path(X)).nnz == 0


def test_editing_the_list_of_trees_takes_effect():
    forest = RandomForestRegressor(4, random_state=0).fit(*DIABETES)
    forest.predict(DIABETES[0])
    forest.estimators_ = forest.estimators_[:1]
    np.testing.assert_array_equal(forest.predict(DIABETES[0]), forest[0].predict(DIABETES[0]))


def test_sparse_input_gives_the_same_forest():
    X, y = np.where(WINE[0] > np.median(WINE[0], axis=0), WINE[0], 0), WINE[1]
    for estimator in (RandomForestClassifier, ExtraTreesClassifier):
        dense, stored = (
            estimator(4, random_state=0).fit(each, y) for each in (X, sparse.csr_array(X))
        )
        np.testing.assert_array_equal(
            stored.predict_proba(sparse.csr_array(X)), dense.predict_proba(X)
        )


def test_draws_follow_the_weights():
    chances = np.cumsum([0, 1, 0, 3, 0]) / 4
    counts = Sampling(5, 100_000, chances).counts(np.uint64(1))
    np.testing.assert_allclose(counts, [0, 25_000, 0, 75_000, 0], rtol=0.02)
    even = Sampling(100_000, 100_000, None).counts(np.uint64(1))
    assert (even > 0).mean() == pytest.approx(1 - np.exp(-1), abs=0.005)


@pytest.mark.parametrize("estimator", [RandomForestClassifier, ExtraTreesClassifier])
def test_rows_of_zero_weight_do_not_exist(estimator):
    X = np.arange(4.0)[:, None]
    assert estimator(5).fit(X, [0, 0, 1, 1], [0, 0, 0, 1]).predict(X).all()


def test_a_node_draws_on_past_constant_features():
    X = np.column_stack([np.zeros((50, 30)), np.arange(50)])
    forest = RandomForestClassifier(5, max_features=1, bootstrap=False).fit(X, np.arange(50) % 2)
    assert forest.score(X, np.arange(50) % 2) == 1
    assert forest.feature_importances_[-1] == 1


@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {0: 1, 1: 9}])
def test_class_weights_even_out_the_classes(class_weight, bootstrap):
    X, y = np.random.default_rng(0).random((1000, 2)), np.arange(1000) % 10 == 0
    forest = RandomForestClassifier(8, class_weight=class_weight, bootstrap=bootstrap, max_depth=1)
    shares = [each.tree_.value[0, 0, 1] for each in forest.set_params(random_state=0).fit(X, y)]
    is_exact = class_weight == "balanced_subsample" or not bootstrap
    assert shares == pytest.approx([0.5] * 8, abs=1e-9 if is_exact else 0.06)


def test_out_of_bag_predictions_use_only_the_trees_that_missed_a_row():
    X, y = DIABETES
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        forest = RandomForestRegressor(4, oob_score=True, random_state=0).fit(X, y)
    missed = np.array([~np.isin(np.arange(len(X)), rows) for rows in forest.estimators_samples_])
    has_score = missed.any(axis=0)
    sums = (np.array([each.predict(X) for each in forest]) * missed).sum(axis=0)
    expected = sums[has_score] / missed.sum(axis=0)[has_score]
    np.testing.assert_allclose(forest.oob_prediction_[has_score], expected)
    assert np.isnan(forest.oob_prediction_[~has_score]).all()
    assert forest.oob_score_ == pytest.approx(r2_score(y[has_score], expected))


def raw_table(seed, n_rows=200):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "day": np.datetime64("2024-01-01") + rng.integers(0, 900, n_rows),
            "town": rng.choice([f"t{at}" for at in range(seed, seed + 6)], n_rows),
            "size": np.where(rng.random(n_rows) < 0.2, np.nan, rng.random(n_rows)),
        }
    )
    X.loc[::9, "day"] = pd.NaT
    return X, np.where((X["town"] > "t2") ^ (X["day"].dt.month > 6), "yes", "no")


def test_warm_start_ends_where_one_fit_would():
    X, y = raw_table(0)
    whole = RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, y)
    stepwise = clone(whole).set_params(n_estimators=25, warm_start=True).fit(X, y)
    stepwise.set_params(n_estimators=30).fit(X, y)
    fresh = raw_table(1)[0]
    np.testing.assert_array_equal(stepwise.predict_proba(fresh), whole.predict_proba(fresh))
    assert stepwise.oob_score_ == whole.oob_score_


def test_warm_start_on_other_rows_leaves_earlier_trees_as_they_were():
    forest = ExtraTreesClassifier(3, warm_start=True, random_state=0).fit(*raw_table(2))
    fresh, other = pd.concat([raw_table(seed)[0] for seed in (0, 5)]), raw_table(0)
    before = forest.apply(fresh)
    forest.set_params(n_estimators=6).fit(*other)
    np.testing.assert_array_equal(forest.apply(fresh)[:, :3], before)
    assert forest[5].score(*other) == 1
    for X, y, message in [
        (other[0].assign(size="big"), other[1], "'size' of X must have the same type"),
        (other[0], other[1] == "yes", "same outputs and classes"),
    ]:
        with pytest.raises(ValueError, match=message):
            forest.set_params(n_estimators=9).fit(X, y)
    assert len(forest) == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bootstrap": False, "oob_score": True}, "only available if bootstrap"),
        ({"bootstrap": False, "max_samples": 5}, "cannot be set"),
        ({"max_samples": 1e9}, "the limit is"),
        ({"ccp_alpha": "1se"}, "ccp_alpha"),
    ],
)
def test_impossible_parameters_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        RandomForestClassifier(**options).fit(*WINE)


def test_an_interrupted_fit_stops_and_leaves_the_model(monkeypatch):
    forest = RandomForestClassifier(3, n_jobs=2, random_state=0).fit(*WINE)
    before, levels = trees_of(forest), []

    def interrupt(self, level):
        levels.append(level)
        raise KeyboardInterrupt

    monkeypatch.setattr(CartPolicy, "open_level", interrupt)
    with tuning.override(forest_rows=1, block_cells=64), pytest.raises(KeyboardInterrupt):
        forest.set_params(n_estimators=200).fit(*WINE)
    assert len(levels) <= 2
    assert trees_of(forest) == before


def test_progress_is_shown(capsys):
    with tuning.override(forest_rows=400):
        RandomForestClassifier(6, verbose=1).fit(*WINE)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("estimator", FORESTS)
def test_saved_forests_come_back_whole(estimator, tmp_path):
    X, y = raw_table(0)
    y = y if "Classifier" in estimator.__name__ else (y == "yes") + X["size"].fillna(0)
    forest = estimator(25, bootstrap=True, oob_score=True, random_state=0).fit(X, y)
    forest.save(tmp_path / "forest")
    loaded = gputree.load(tmp_path / "forest")
    assert trees_of(loaded) == trees_of(forest)
    assert loaded.oob_score_ == forest.oob_score_
    assert loaded[3].get_params() == forest[3].get_params()
    np.testing.assert_array_equal(loaded.estimators_samples_, forest.estimators_samples_)
    np.testing.assert_array_equal(loaded.predict(X), forest.predict(X))


@pytest.mark.parametrize("estimator", FORESTS)
def test_a_forest_takes_half_of_scikit_learns_memory(estimator):
    X, y = np.random.default_rng(0).random((3000, 4), np.float32), np.arange(3000) % 2
    y = y if "Classifier" in estimator.__name__ else X[:, 0] + y
    ours, theirs = (
        each(3, random_state=0).fit(X, y)
        for each in (estimator, getattr(sklearn.ensemble, estimator.__name__))
    )
    ours.predict(X)
    assert len(pickle.dumps(ours)) < 0.51 * len(pickle.dumps(theirs))


@pytest.mark.parametrize("name", ["random-forest", "extra-trees"])
def test_files_of_version_1_still_load(name):
    expected = json.loads((FIXTURES / "forest-predictions-v1.json").read_text())
    X = pd.DataFrame(expected["X"]).astype({"day": "M8[s]"})
    forest = gputree.load(FIXTURES / f"{name}-v1.gputree")
    assert getattr(forest, "predict_proba", forest.predict)(X).tolist() == expected[name]["values"]
    assert forest.estimators_samples_[-1].tolist() == expected[name]["last sample"]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        *(("seeds", [seed] * 12, "seed is malformed") for seed in (-1, 2**32, 1.5, "1")),
        ("sampling_", None, "`sampling_` is malformed"),
        ("sampling_", (40, -1, None), "`sampling_` is malformed"),
        ("sampling_", (2**40, 40, None), "`sampling_` is malformed"),
        ("sampling_", (40, 40, np.ones(3)), "`sampling_` is malformed"),
        ("sampling_", (40, 40, np.linspace(0, 0.5, 40)), "`sampling_` is malformed"),
        ("sampling_", (40, 40, np.linspace(2, 1, 40)), "`sampling_` is malformed"),
        ("earlier_samplings_", [([1], (40, -1, None))], "`earlier_samplings_` is malformed"),
        ("earlier_samplings_", [([[]], (40, 40, None))], "`earlier_samplings_` is malformed"),
        ("oob_decision_function_", np.zeros((39, 2)), "wrong shape"),
        ("oob_decision_function_", np.full((40, 2), 2.0), "out of range"),
        ("oob_prediction_", np.zeros(40), "another estimator"),
        ("oob_score_", "high", "not a number"),
    ],
)
def test_malformed_files_are_refused(tmp_path, name, value, message):
    contents = read_model_file(FIXTURES / "random-forest-v1.gputree")
    (contents.estimator if name == "seeds" else contents.estimator["fitted"])[name] = value
    write_model_file(tmp_path / "forest", contents)
    with pytest.raises(ModelFileError, match=message):
        gputree.load(tmp_path / "forest")


@pytest.mark.parametrize("estimator", FORESTS[:2])
def test_several_outputs_and_an_added_tree_are_saved(estimator, tmp_path):
    X, y = WINE[0], np.column_stack([WINE[1], WINE[1] > 0])
    forest = estimator(25, oob_score=True, random_state=0).fit(X, y)
    forest.estimators_.append(forest.estimator_.set_params(random_state=None).fit(X, y))
    forest.save(tmp_path / "forest")
    np.testing.assert_array_equal(gputree.load(tmp_path / "forest").predict(X), forest.predict(X))
