"""A boosted model is the same in one process and on shards."""

import dask
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from gputree import tuning
from gputree.distributed import scores, subtrees
from gputree.distributed.table import ShardedTable
from tests.algorithms.boosting.tables import assert_same_fit, model_for
from tests.distributed.tables import SIZES, frame, numbers, split
from tests.distributed.test_predictions import never

X, TARGET, LABELS, WEIGHTS = numbers()
TWO = LABELS.clip(max=1)
SMALL = {"n_estimators": 2, "max_depth": 2, "learning_rate": 0.5}


def assert_same_on_shards(model, *data, **validation):
    alone = clone(model).set_params(backend="numpy").fit(*data, **validation)
    with tuning.override(**SIZES):
        model.fit(*map(split, data), **validation)
    assert_same_fit(model, alone)
    return alone


def test_rows_stay_on_the_workers_and_a_round_takes_few_messages(client, monkeypatch):
    messages, run = [], scores._run
    monkeypatch.setattr(ShardedTable, "column", pytest.fail)
    ask = ShardedTable.ask
    monkeypatch.setattr(ShardedTable, "ask", lambda *a: messages.append(a[1] is run) or ask(*a))
    model = model_for("multinomial", class_weight="balanced", subsample=0.6, **SMALL)
    assert_same_on_shards(model.set_params(max_depth=1), X, LABELS, WEIGHTS)
    # A round draws its bag, sums each tree's leaves and takes new gradients. Starting takes 4.
    assert sum(messages) <= 2 * (1 + 3 + 1) + 4


def test_subtrees_that_one_worker_finishes(client, monkeypatch):
    finished, grow = [], subtrees._grow
    monkeypatch.setattr(subtrees, "_grow", lambda *a: finished.append(1) or grow(*a))
    options = {"max_depth": 5, "ccp_alpha": 1e-4, "subsample": 0.7, "max_features": 3}
    model = model_for("log_loss", monotonic_cst=[0, 0, 0, 1, 1], **SMALL | options)
    assert_same_on_shards(model, X, TWO)
    assert finished


def test_early_stopping_and_a_limit_on_leaves(client):
    options = {"n_estimators": 9, "n_iter_no_change": 1, "tol": 1, "max_leaf_nodes": 3}
    model = model_for("exponential", **SMALL | options)
    assert assert_same_on_shards(model, X, TWO, WEIGHTS).n_estimators_ == 2


def test_a_raw_table_with_a_validation_table_and_a_warm_start(client):
    (table, target, _), (other, other_target, _) = frame(), frame(seed=1)
    table, other = (each[["town", "when", "key"]] for each in (table, other))
    model = model_for("squared_error", subsample=0.2, warm_start=True, **SMALL)
    whole = clone(model).fit(table, target, X_val=other, y_val=other_target)
    model.set_params(n_estimators=1).fit(table, target, X_val=other, y_val=other_target)
    model.set_params(n_estimators=2)
    model.fit(split(table), split(target), X_val=split(other), y_val=split(other_target))
    assert_same_fit(model, whole)


def test_workers_with_and_without_gpus(gpus):
    model = model_for("log_loss", subsample=0.7, n_iter_no_change=5, **SMALL)
    assert_same_on_shards(model.set_params(max_depth=4), X, TWO, WEIGHTS)
    assert model.backend_ == "cuda"
    assert gpus


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("loss", "absolute_error"),
        ("loss", "huber"),
        ("loss", "quantile"),
        ("init", LinearRegression()),
    ],
)
def test_what_needs_all_rows_in_one_place_is_refused_at_once(parameter, value):
    model = model_for("squared_error").set_params(**{parameter: value})
    with dask.config.set(scheduler=never), pytest.raises(ValueError, match=f"{parameter}.*Dask"):
        model.fit(split(X), split(TARGET))


def test_stages_leaves_and_an_init_model_are_lazy():
    table, target, labels = frame()
    table, lazy = table[["x", "flag"]], split(table[["x", "flag"]], [0, 0, 900, len(table)])
    classifier = model_for("log_loss", **SMALL).fit(table, labels)
    regressor = model_for("huber", init=LinearRegression(), **SMALL).fit(table, target)

    def answers(X):
        stages = *classifier.staged_decision_function(X), *regressor.staged_predict(X)
        return *stages, classifier.apply(X), regressor.predict(X)

    with dask.config.set(scheduler=never):
        found = answers(lazy)
    for each, expected in zip(dask.compute(*found, scheduler="sync"), answers(table), strict=True):
        np.testing.assert_allclose(each, expected, rtol=1e-12, strict=True)
