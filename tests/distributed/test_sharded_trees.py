"""A tree that grows on shards is the one that grows in one process."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, get_worker

from gputree import BackendUnavailableError, RandomForestClassifier
from gputree import DecisionTreeClassifier as Classifier
from gputree import DecisionTreeRegressor as Regressor
from gputree.backends import switch
from gputree.distributed import subtrees
from gputree.selfcheck import check
from gputree.training import sharded
from tests.distributed.tables import N_ROWS, SIZES, assert_same_model, frame, numbers, split

pytestmark = pytest.mark.usefixtures("client")
X, TARGET, LABELS, WEIGHTS = numbers()
TWO = LABELS.clip(max=1)
CASES = {
    "classes": (Classifier(), LABELS, None),
    "entropy": (Classifier(criterion="entropy", max_depth=7, min_samples_leaf=3), TWO, WEIGHTS),
    "balanced": (Classifier(class_weight="balanced", max_depth=6), LABELS, WEIGHTS),
    "outputs": (
        Classifier(class_weight=[{0: 2.5, 1: 1}, "balanced"], max_depth=5),
        np.column_stack([TWO, LABELS]),
        None,
    ),
    "regression": (Regressor(min_samples_split=4), TARGET, None),
    "outlier": (Regressor(max_depth=8), np.where(np.arange(N_ROWS) == 9, 1e12, TARGET), WEIGHTS),
    "targets": (Regressor(max_depth=6), np.column_stack([TARGET, 1e-6 * LABELS]), None),
    "poisson": (Regressor(criterion="poisson", max_depth=6), TARGET.clip(0), None),
    "drawn": (Classifier(max_features=1, random_state=3, max_depth=8), LABELS, None),
    "random": (Regressor(splitter="random", random_state=1, max_depth=8), TARGET, WEIGHTS),
    "monotonic": (Regressor(monotonic_cst=[1, 0, -1, 1, 1], max_depth=9), TARGET, None),
    "monotonic classes": (Classifier(monotonic_cst=[0, 0, 0, 1, 1], max_depth=8), TWO, None),
    "least weight": (Regressor(min_weight_fraction_leaf=0.004), TARGET, WEIGHTS),
    "least gain": (Regressor(min_impurity_decrease=0.002), TARGET, WEIGHTS),
    "best first": (Classifier(max_leaf_nodes=12), LABELS, None),
}


@pytest.mark.parametrize("case", CASES)
def test_same_tree(case):
    model, y, weights = CASES[case]
    assert assert_same_model(model, X, y, weights).get_n_leaves() > 10


@pytest.mark.parametrize(
    "edges, sizes",
    [
        ([0, N_ROWS], {}),
        ([0, 1, N_ROWS], SIZES | {"block_cells": 512, "memory_budget": 40_000, "max_bins": 4}),
        (range(0, N_ROWS + 1, 100), {}),
    ],
)
def test_any_partitioning_and_budget(edges, sizes):
    assert_same_model(Regressor(max_depth=4), X, TARGET, edges=edges, sizes=sizes)


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_categories_dates_and_wide_integers(splitter):
    table, target, labels = frame()
    options = {"splitter": splitter, "random_state": 0, "max_depth": 7}
    alone = assert_same_model(Regressor(**options), table, target)
    assert {2, 3, 4, 5} <= set(alone.tree_.feature.tolist())
    assert_same_model(Classifier(categorical_features=["key"], **options), table, labels)


def test_sets_are_charged_alike_under_uneven_weights():
    table, _, labels = frame()
    model = Classifier(class_weight="balanced", max_depth=4)
    assert assert_same_model(model, table, labels, WEIGHTS).tree_.level_weight > 1


def test_pruning_by_cross_validation():
    model = Classifier(ccp_alpha="1se", cv=2, max_depth=4)
    assert assert_same_model(model, X, LABELS, WEIGHTS).ccp_alpha_ == model.ccp_alpha_ > 0


def test_y_may_be_partitioned_otherwise_or_not_at_all():
    table, labels = pd.DataFrame(X), pd.Series(LABELS).astype("category")
    expected = Classifier(max_depth=2).fit(X, LABELS, WEIGHTS).tree_
    elsewhere = [0, 100, 200, 300, 400, 500, 600, N_ROWS]
    for given in (
        (split(X).rechunk({1: 2}), split(LABELS, [0, 50, N_ROWS]), list(WEIGHTS)),
        (split(table), split(labels, elsewhere), split(WEIGHTS)),
    ):
        assert Classifier(max_depth=2).fit(*given).tree_ == expected


def test_a_cluster_that_passes_messages_unpickled():
    with Client(processes=False, n_workers=2, dashboard_address=None):
        assert_same_model(Regressor(max_depth=7), X, TARGET)
        assert_same_model(RandomForestClassifier(3, max_depth=4, random_state=0), X, TWO)


def test_subtrees_are_finished_on_every_worker(monkeypatch):
    grow, finished = subtrees._grow, {}

    def record(worker, rows, *others):
        finished[id(worker)] = finished.get(id(worker), 0) + len(rows.table)
        return grow(worker, rows, *others)

    monkeypatch.setattr(subtrees, "_grow", record)
    assert_same_model(Regressor(max_depth=9), X, TARGET)
    assert len(finished) == 3
    assert max(finished.values()) < N_ROWS / 2


@pytest.mark.parametrize("n_failing", [1, 2])
def test_a_worker_whose_gpu_fails_its_self_check_takes_the_cpu(
    gpus, client, n_failing, monkeypatch
):
    failing = sorted(client.nthreads())[-n_failing:]
    monkeypatch.setattr(check, "_failures", {})
    monkeypatch.setattr(switch, "gpu_identity", lambda: get_worker().address)
    failures = dict.fromkeys(failing, "It failed its self-check.")
    monkeypatch.setattr(check, "_first_failure", lambda gpu, *_: failures.get(gpu))
    table, labels = da.from_array(X, 500), da.from_array(TWO, 500)
    for model in (Classifier(max_depth=2), RandomForestClassifier(3, max_depth=2, random_state=0)):
        switch._warn_once.cache_clear()
        with pytest.warns(UserWarning, match="failed its self-check"):
            assert_same_model(model, X, TWO)
        assert model.backend_ == ("cuda" if n_failing == 1 else "numpy")
    assert len(gpus) == 2 - n_failing
    with pytest.raises(BackendUnavailableError, match="failed its self-check"):
        Classifier(backend="cuda").fit(table, labels)


def test_cuda_shards_beside_a_numpy_one(gpus, monkeypatch):
    table, target, _ = frame()
    model = Regressor(max_depth=7, min_impurity_decrease=1e-4)
    assert_same_model(model, table, target, WEIGHTS)
    assert (model.backend_, len(gpus)) == ("cuda", 2)
    assert_same_model(model.set_params(splitter="random", random_state=0), table, target, WEIGHTS)
    monkeypatch.setattr(sharded, "COPIES_TO_HOLD", 2**40)
    forest = RandomForestClassifier(1, max_depth=7, random_state=0)
    assert_same_model(forest, X, TWO)
    only_first = 1.0 * (np.arange(N_ROWS) < 500)  # a shard is left with no rows
    assert_same_model(
        forest.set_params(max_depth=2), X, LABELS % 2, only_first, [0, 500, 1000, 1500]
    )
