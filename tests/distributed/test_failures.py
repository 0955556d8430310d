"""Bad input and lost workers give clear errors, and leave nothing behind."""

import gc
import weakref

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, Worker

from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.backends.numpy import backend
from gputree.distributed import WorkerLostError
from gputree.distributed.cluster import LOOPBACK
from gputree.distributed.team import Team
from tests.distributed.tables import N_ROWS, numbers, split

X, TARGET, LABELS, WEIGHTS = numbers()
EDGES = [0, 700, N_ROWS]


def changed(array, at, value):
    array = array.astype(float)
    array[at] = value
    return array


@pytest.mark.parametrize(
    "table, y, weights, message",
    [
        (pd.DataFrame(changed(X, (900, 2), np.inf), columns=[*"abcde"]), LABELS, None, "'c' of X"),
        (X, changed(LABELS, 900, np.nan), None, "y contains NaN"),
        (X, LABELS, changed(WEIGHTS, 900, -1), "must not be negative"),
        (X, LABELS, 0 * WEIGHTS, "Every sample_weight is zero"),
        (X, None, None, "requires y"),
    ],
)
def test_bad_input(client, table, y, weights, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier().fit(*(split(each, EDGES) for each in (table, y, weights)))


def test_tables_that_do_not_fit_together(client):
    model = DecisionTreeRegressor()
    with pytest.raises(ValueError, match="each of the 1500 rows"):
        model.fit(split(X), split(TARGET)[:-1])
    with pytest.raises(ValueError, match="must have rows"):
        model.fit(split(X)[:0], split(TARGET)[:0])
    with pytest.raises(TypeError, match="two-dimensional"):
        model.fit(split(TARGET), split(TARGET))
    parts = [dask.delayed(pd.DataFrame({"a": cells})) for cells in ([1, 2], ["x", "y"])]
    with pytest.raises(ValueError, match=r"'a' of X holds .* in one partition"):
        model.fit(dd.from_delayed(parts, {"a": int}, verify_meta=False), [1, 2, 3, 4])


def test_a_table_too_large_for_the_workers(client, monkeypatch):
    monkeypatch.setattr("gputree.distributed.team.MEMORY_LIMIT", 30_000)
    with pytest.raises(MemoryError, match="use more workers"):
        DecisionTreeRegressor().fit(split(X), split(TARGET))


def assert_released(client, held):
    assert held
    assert not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    gc.collect()
    assert not any(each() for each in held)


@pytest.fixture
def shards(monkeypatch):
    """Weak references to each worker's table."""
    make, held = backend.NumpyShard, []

    def spy(problem, *others):
        held.append(weakref.ref(problem.table))
        return make(problem, *others)

    monkeypatch.setattr(backend, "NumpyShard", spy)
    return held


def test_memory_is_released(client, shards):
    DecisionTreeRegressor(max_depth=2).fit(split(X), split(TARGET))
    assert_released(client, shards)


@pytest.mark.parametrize("method, turn", [("run", 7), ("receive", 1)])
def test_a_lost_worker(shards, monkeypatch, method, turn):
    model, call, calls = DecisionTreeRegressor().fit(X[:9], TARGET[:9]), Team._call, []
    before = model.tree_

    def stop_a_worker(team, name, arguments):
        calls.append(name)
        if name == method and calls.count(name) == turn:
            cluster.sync(Worker.close, cluster.workers[0])
        return call(team, name, arguments)

    monkeypatch.setattr("gputree.distributed.worker.POLL_SECONDS", 0.05)
    with (
        LocalCluster(n_workers=2, processes=False, memory_limit=0, **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        with monkeypatch.context() as patch:
            patch.setattr(Team, "_call", stop_a_worker)
            with pytest.raises(WorkerLostError, match="Dask worker"):
                model.fit(split(X), split(TARGET))
        assert model.tree_ is before
        shards.clear()
        model.set_params(max_depth=2).fit(split(X), split(TARGET))
        assert model.tree_ == DecisionTreeRegressor(max_depth=2).fit(X, TARGET).tree_
        assert_released(client, shards)


def test_without_a_client_a_cluster_comes_and_goes():
    model = DecisionTreeClassifier(max_depth=2).fit(split(X), split(LABELS))
    assert model.tree_ == DecisionTreeClassifier(max_depth=2).fit(X, LABELS).tree_
    with pytest.raises(ValueError, match="No clients found"):
        Client.current()
