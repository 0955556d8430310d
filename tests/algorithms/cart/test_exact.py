"""The promise: the best split at every node, and one tree however the work is done."""

import numpy as np
import pytest

from gputree import DecisionTreeClassifier, tuning
from gputree.engine.thresholds import Batch
from tests.algorithms.cart.oracle import check_every_node
from tests.tables import HOST_KINDS, KINDS, TUNINGS, Kind, random_limits, random_problem


def fit(kind, problem, sizes, **parameters):
    with tuning.override(**sizes):
        return kind.model(**parameters).fit(*problem)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", KINDS + HOST_KINDS, ids=str)
def test_every_node_is_the_best_split_on_every_path(kind, seed):
    problem, limits = random_problem(kind, seed, n_rows=100), random_limits(seed)
    models = [fit(kind, problem, sizes, backend="numpy", **limits) for sizes in TUNINGS]
    check_every_node(models[1], *problem)
    assert all(model.tree_ == models[0].tree_ for model in models)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_cuda_grows_numpys_tree(device, kind, seed):
    problem, limits = random_problem(kind, seed, n_rows=(300, 1500)[seed // 4]), random_limits(seed)
    expected = fit(kind, problem, {}, backend="numpy", **limits)
    model = fit(kind, problem, TUNINGS[seed % 4], backend="cuda", **limits)
    assert model.backend_ == "cuda"
    assert model.tree_ == expected.tree_


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_crowded_bins_and_many_tiles(device, kind):
    problem = random_problem(kind, 1, n_rows=12_000, n_features=3)
    expected = fit(kind, problem, {}, backend="numpy", max_depth=3)
    assert fit(kind, problem, {"max_bins": 3}, backend="cuda", max_depth=3).tree_ == expected.tree_


@pytest.mark.parametrize("sizes", TUNINGS)
@pytest.mark.parametrize("n_classes", [6, 40, 400])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_many_classes_are_counted_as_a_few_are(criterion, n_classes, sizes, monkeypatch):
    kind = Kind(criterion, n_classes, False, "float32")
    problem = random_problem(kind, n_classes + 1, n_rows=500, n_features=3)
    model = fit(kind, problem, sizes, backend="numpy", max_depth=7)
    monkeypatch.setattr("gputree.backends.numpy.cart.cuts.MANY_TERMS", {criterion: 10**6})
    assert model.tree_ == fit(kind, problem, {}, backend="numpy", max_depth=7).tree_


@pytest.mark.parametrize("kind", [KINDS[0], KINDS[1], KINDS[5]], ids=str)
def test_noise_takes_a_second_histogram(backend, kind, monkeypatch):
    X, y, weights = random_problem(kind, 1, n_rows=20_000, n_features=5)
    problem = X, np.random.default_rng(0).permutation(y), weights
    expected = fit(kind, problem, {"small_node_rows": len(y)}, backend="numpy", max_depth=3)
    batches, built_whole = [], Batch.built_whole
    monkeypatch.setattr(
        Batch, "built_whole", lambda nodes: batches.append(nodes) or built_whole(nodes)
    )
    sizes = {"max_bins": 16, "small_node_rows": 16, "memory_budget": 1 << 24}
    assert fit(kind, problem, sizes, backend=backend, max_depth=3).tree_ == expected.tree_
    assert batches or backend != "cuda"  # on a CPU, the live bins are sorted however many


@pytest.mark.parametrize(
    ("kind", "n_features"),
    [(KINDS[0], 101), (KINDS[6], 53), (Kind("gini", 300, False, "float32"), 5)],
    ids=str,
)
def test_more_features_or_classes_than_one_block_holds(backend, kind, n_features):
    problem = random_problem(kind, 5, n_rows=700, n_features=n_features)
    expected = fit(kind, problem, {}, backend="numpy", max_depth=4)
    model = fit(kind, problem, {"small_node_rows": 100}, backend=backend, max_depth=4)
    assert model.tree_ == expected.tree_


def test_a_level_of_thousands_of_nodes(device):
    kind = KINDS[5]
    problem = random_problem(kind, 2, n_rows=6000, n_features=2)[0], np.arange(6000.0)
    problem[0][:, 0] = problem[1]
    expected = fit(kind, problem, {}, backend="numpy")
    assert expected.get_n_leaves() == 6000
    assert fit(kind, problem, {}, backend="cuda").tree_ == expected.tree_


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_threads_and_row_order_change_nothing(kind):
    X, y, weights = random_problem(kind, 7, n_rows=5000)
    order = np.random.default_rng(0).permutation(len(y))
    shuffled = X[order], y[order], None if weights is None else weights[order]
    one = fit(kind, (X, y, weights), {}, backend="numpy", n_jobs=1, max_depth=9)
    many = fit(
        kind,
        shuffled,
        {"block_cells": 4096, "small_node_rows": 300},
        backend="numpy",
        n_jobs=4,
        max_depth=9,
    )
    assert one.tree_ == many.tree_


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.weighted], ids=str)
def test_whole_weights_act_as_repeated_rows(kind):
    X, y, _ = random_problem(kind, 3, n_rows=300)
    repeats = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = kind.model().fit(X, y, repeats).tree_
    repeated = kind.model().fit(X.repeat(repeats, axis=0), y.repeat(repeats, axis=0)).tree_
    np.testing.assert_array_equal(weighted.feature, repeated.feature)
    np.testing.assert_array_equal(weighted.threshold, repeated.threshold)
    np.testing.assert_allclose(weighted.targets.value, repeated.targets.value, atol=1e-12)


@pytest.mark.parametrize("sizes", TUNINGS)
def test_ties_go_to_the_lowest_feature_then_threshold_then_missing_left(backend, sizes):
    def root(X, y):
        with tuning.override(**sizes):
            tree = DecisionTreeClassifier(backend=backend).fit(np.float32(X), y).tree_
        return tree.feature[0], tree.threshold[0], tree.missing_child[0]

    assert root([[5, 3, 0], [5, 2, 1], [5, 1, 2], [5, 0, 3]], [0, 1, 1, 0])[:2] == (1, 0.5)
    assert root([[0], [1], [np.nan], [np.nan]], [0, 1, 0, 1]) == (0, 0.5, 0)


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["gpu"], indirect=True)
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_a_big_tree_is_the_same_run_after_run(device, kind):
    problem = random_problem(kind, 5, n_rows=200_000, n_features=9)
    expected = fit(kind, problem, {}, backend="numpy", max_depth=24).tree_
    assert all(
        fit(kind, problem, {}, backend="cuda", max_depth=24).tree_ == expected for _ in range(3)
    )
