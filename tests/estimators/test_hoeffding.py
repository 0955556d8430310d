"""The estimator's interface, its memory cap, failed calls, and saving."""

import copy
import gc
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import gputree
from gputree import HoeffdingTreeClassifier, ModelFileError
from gputree.algorithms.hoeffding.journal import Journal
from gputree.storage.model_file import read_model_file, write_model_file
from tests.algorithms.hoeffding.streams import eager, fed, numbers, raw


@parametrize_with_checks([HoeffdingTreeClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def saved_bytes(model, tmp_path):
    model.save(tmp_path / "model")
    return (tmp_path / "model").read_bytes()


@pytest.mark.parametrize("stop", [1, 20, 1500])
def test_a_saved_model_resumes_with_the_same_result(stop, tmp_path):
    X, y = raw(5000)
    model = eager(max_memory_mb=0.15).partial_fit(X[:stop], y[:stop])
    model.save(tmp_path / "first")
    twins = [gputree.load(tmp_path / "first"), pickle.loads(pickle.dumps(model)), copy.copy(model)]
    expected = saved_bytes(fed(model, X[stop:], y[stop:], 2500), tmp_path)
    for twin in twins:
        assert saved_bytes(fed(twin, X[stop:], y[stop:], 2500), tmp_path) == expected


def test_a_file_without_histograms_only_predicts(tmp_path):
    X, y = numbers(500)
    model = eager().fit(X, y)
    model.save(tmp_path / "model", resumable=False)
    loaded = gputree.load(tmp_path / "model")
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="resumable=False"):
        loaded.partial_fit(X, y)


@pytest.mark.parametrize(
    "damage",
    [
        lambda record: record["slot"].fill(0),
        lambda record: record["low"].fill(7),
        lambda record: record["histograms"]["edges"].fill(0),
        lambda record: record["histograms"]["sums"].fill(-1),
        lambda record: record["histograms"].update(due=np.zeros(1, np.int64)),
    ],
)
def test_damaged_state_is_refused(damage, tmp_path):
    model = eager().fit(*numbers(500))
    model.save(tmp_path / "model")
    contents = read_model_file(tmp_path / "model")
    damage(contents.estimator["progress"])
    write_model_file(tmp_path / "model", contents)
    with pytest.raises(ModelFileError):
        gputree.load(tmp_path / "model")


@pytest.mark.parametrize("more", [slice(900, 1200), slice(900, 4000)], ids=["small", "new class"])
def test_an_interrupted_call_leaves_the_model_as_it_was(more, monkeypatch, tmp_path):
    X, y = raw(4000)
    model, n_left = eager().fit(X[:900], y[:900]), [0]
    before = saved_bytes(model, tmp_path)
    expected = copy.deepcopy(model).partial_fit(X[more], y[more])

    def interrupted(method):
        def call(*arguments):
            method(*arguments)
            n_left[0] -= 1
            if not n_left[0]:
                raise KeyboardInterrupt

        return call

    for name in ("write", "add"):
        monkeypatch.setattr(Journal, name, interrupted(getattr(Journal, name)))
    for n_left[0] in (1, 3, 9, 20):
        with pytest.raises(KeyboardInterrupt):
            model.partial_fit(X[more], y[more])
        assert saved_bytes(model, tmp_path) == before
    assert model.partial_fit(X[more], y[more]).tree_ == expected.tree_


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[0, np.inf, 0, 0]], [0], "infinity"),
        ([[0, 0]], [0], "expecting 4"),
        ([[0, 0, 0, 0]], ["text"], "cannot be ordered"),
        ([[0, "a", 0, 0]], [0], "Column 1"),
        (np.zeros((4000, 4)), np.arange(4000) // 2, "max_memory_mb=0.25 is too little"),
    ],
)
def test_bad_batches_are_refused_whole(X, y, message, tmp_path):
    model = eager(max_memory_mb=0.25).fit(*numbers(500))
    before = saved_bytes(model, tmp_path)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(X, y)
    assert saved_bytes(model, tmp_path) == before


def test_a_small_batch_does_not_copy_the_histograms():
    X, y = numbers(6000, 60)
    model = eager().fit(X, y)
    tracemalloc.start()
    model.partial_fit(X[:1], y[:1])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < model._stream_.growth.histograms.sums.nbytes / 4


def test_the_cap_holds_with_endless_categories_and_times():
    def batch(number):
        X, y = numbers(1500, seed=number)
        serial = number * len(y) + np.arange(len(y))
        texts = {"id": [f"row {each:0200}" for each in serial], "kind": (serial % 5).astype(str)}
        return pd.DataFrame(X).assign(**texts, at=serial.astype("M8[s]")), y ^ (serial % 5 == 0)

    cap, model = 0.4, eager(max_memory_mb=0.4)
    tracemalloc.start()
    for number in range(8):
        model.partial_fit(*batch(number))
    model.set_params(tie_threshold=1.0).partial_fit(*batch(8)).partial_fit(*batch(9))
    model.predict_log_proba(batch(0)[0]), model.feature_importances_
    pickled, n_leaves = len(pickle.dumps(model)), model.get_n_leaves()
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    del model
    gc.collect()
    held -= tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert n_leaves > 30
    assert max(held, pickled) < cap * 2**20


def test_a_full_tree_stops_growing_until_the_cap_is_raised():
    X, y = numbers(12_000)
    model = eager(max_memory_mb=0.08, tie_threshold=1.0).fit(X, y)
    n_leaves = model.get_n_leaves()
    assert model.partial_fit(X, y).get_n_leaves() == n_leaves
    assert model.tree_.n_node_samples[0] == 24_000
    assert (
        model.set_params(max_memory_mb=1).partial_fit(X[:2000], y[:2000]).get_n_leaves() > n_leaves
    )


def test_few_histograms_go_to_the_leaves_that_need_them():
    X, y = numbers(60_000, 40)
    model = HoeffdingTreeClassifier(max_memory_mb=0.2, tie_threshold=0.1).fit(X, y)
    assert len(model._stream_.growth.histograms) <= 3 < model.get_n_leaves() / 3
    assert model.score(X, y) > 0.78


def test_the_first_categories_are_the_ones_kept():
    X = pd.DataFrame({"text": [*"zyzxabc"]})
    for size in (1, 7):
        model = fed(HoeffdingTreeClassifier(max_categories=3), X, np.zeros(7), size)
        assert model.schema_.columns[0].levels.tolist() == [*"xyz"]


def test_declared_classes_come_before_their_rows():
    model = HoeffdingTreeClassifier().partial_fit([[0]], ["b"], classes=["c", "a"])
    assert model.predict_proba([[0]]).tolist() == [[0, 1, 0]]


def test_text_and_exports():
    X, y = raw(3000)
    model = eager().fit(X, y)
    for export in (gputree.export_text, gputree.export_graphviz, gputree.export_sql):
        assert "city" in export(model)
    assert "3,000 rows" in model.describe()
    X, y = numbers(2000)
    X = X.astype(np.float32)
    model = eager().fit(X, y)
    assert np.array_equal(gputree.to_sklearn(model).predict(X), model.predict(X))


@pytest.mark.parametrize(("marked", "kind"), [("from_dtype", "number"), ([0], "category")])
def test_a_first_none_does_not_decide_a_columns_type(marked, kind):
    model = HoeffdingTreeClassifier(categorical_features=marked).partial_fit([[None]], [0])
    assert model.partial_fit([[2.5]], [0]).schema_.columns[0].kind == kind
