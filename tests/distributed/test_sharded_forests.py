"""A forest is the same in one process, spread over the workers, and on shards."""

import numpy as np
import pytest

from gputree import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from gputree.backends import payback
from gputree.training import sharded
from tests.distributed.tables import assert_same_model, frame, numbers, split

X, TARGET, LABELS, WEIGHTS = numbers()
SMALL = {"n_estimators": 2, "max_depth": 3, "random_state": 0}


@pytest.fixture(params=["spread", "sharded"], autouse=True)
def way(request, client, monkeypatch):
    grow, shares = sharded._WorkerData.encode, []
    monkeypatch.setattr(sharded._WorkerData, "encode", lambda *a: shares.append(1) or grow(*a))
    if request.param == "sharded":
        monkeypatch.setattr(sharded, "COPIES_TO_HOLD", 2**40)
    yield
    assert (len(shares) >= 2) if request.param == "spread" else not shares


def test_weighted_draws_and_out_of_bag_score():
    model = RandomForestClassifier(class_weight="balanced", oob_score=True, **SMALL)
    with pytest.warns(UserWarning, match="OOB"):
        alone = assert_same_model(model.set_params(max_depth=5), X, LABELS, WEIGHTS)
    assert model.oob_score_ == alone.oob_score_
    np.testing.assert_array_equal(model.estimators_samples_, alone.estimators_samples_)


def test_balanced_subsamples():
    assert_same_model(RandomForestClassifier(class_weight="balanced_subsample", **SMALL), X, LABELS)


def test_extra_trees():
    assert_same_model(ExtraTreesRegressor(**SMALL), X, TARGET, WEIGHTS)


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_warm_start_on_dates_and_categories():
    table, target, _ = frame()
    model = RandomForestRegressor(warm_start=True, max_samples=0.5, max_features=3, **SMALL)
    weights = np.arange(len(table)) % 2 / len(table)
    alone = assert_same_model(model, table, target, weights)
    assert len(model.estimators_samples_[0]) == np.count_nonzero(weights) // 2
    model.set_params(n_estimators=3, oob_score=True).fit(split(table), split(target))
    alone.set_params(n_estimators=3, oob_score=True).fit(table, target)
    np.testing.assert_array_equal(model.predict(table), alone.predict(table))
    np.testing.assert_array_equal(model.oob_prediction_, alone.oob_prediction_)
    assert model.oob_score_ == alone.oob_score_


def test_workers_take_compiled_loops_where_they_pay(monkeypatch):
    monkeypatch.setattr(payback, "is_worth_loops", lambda job: job.is_ensemble)
    model = RandomForestClassifier(3, max_depth=4, random_state=0)
    assert_same_model(model, X, np.median(TARGET) < TARGET)
    assert model.backend_ == "numba"
