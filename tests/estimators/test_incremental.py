"""Ids, failures and files of the lossless incremental trees."""

import copy
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import gputree
from gputree import (
    DecisionTreeClassifier,
    IncrementalTreeClassifier,
    IncrementalTreeRegressor,
    tuning,
)
from gputree.algorithms.incremental.policy import IncrementalPolicy
from gputree.storage.model_file import read_model_file, write_model_file
from tests import FIXTURES
from tests.storage.test_multiway_trees import fixture_table

FIXTURE = FIXTURES / "incremental-v1.gputree"
X, y = np.arange(8.0)[:, None], np.arange(8) // 4


@parametrize_with_checks([IncrementalTreeClassifier(), IncrementalTreeRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.remove([3, 99]), "no rows with these ids: 99"),
        (lambda model: model.remove([3, 3]), "must not repeat"),
        (lambda model: model.remove(["3"]), "are integers"),
        (lambda model: model.remove([3.0]), "64-bit integers or all be text"),
        (lambda model: model.remove(y > 0), "64-bit integers or all be text"),
        (lambda model: model.remove(range(8)), "every row"),
        (lambda model: model.update([99], X[:1], y[:1]), "no rows with these ids"),
        (lambda model: model.update([1, 2], X[:1], y[:1]), "one for each"),
        (lambda model: model.update(range(8), X, y, np.zeros(8)), "zero weight"),
        (lambda model: model.partial_fit(X[:1], y[:1], ids=[2]), "already has rows"),
        (lambda model: model.partial_fit([[np.inf]], [0]), "infinity"),
        (lambda model: model.partial_fit([["a"]], [0]), "fitted on numbers"),
        (lambda model: model.partial_fit([[1.0]], ["a"]), "cannot be ordered"),
        (lambda model: model.partial_fit([[1.0, 2.0]], [0]), "expecting 1 features"),
    ],
)
def test_a_refused_change_leaves_the_model_as_it_was(call, message):
    model = IncrementalTreeClassifier().fit(X, y)
    before = dict(vars(model))
    with pytest.raises(ValueError, match=message):
        call(model)
    assert all(vars(model)[name] is value for name, value in before.items())
    assert list(model.partial_fit([[-1.0]], [1]).ids_) == list(range(9))


def test_an_interrupted_change_leaves_no_trace(monkeypatch):
    def interrupt(policy):
        raise KeyboardInterrupt

    with tuning.override(small_node_rows=1):
        model = IncrementalTreeClassifier().fit(X, y)
        with monkeypatch.context() as patch:
            patch.setattr(IncrementalPolicy, "reusable_fit", interrupt)
            with pytest.raises(KeyboardInterrupt):
                model.update([0], [[100.0]], [0])
        assert model.remove([7]).tree_ == DecisionTreeClassifier().fit(X[:7], y[:7]).tree_


def test_shallow_copies_do_not_overwrite_each_other():
    first = IncrementalTreeClassifier().fit(X, y)
    second = copy.copy(first)
    first.partial_fit([[20.0]], [0])
    second.partial_fit([[-20.0]], [1])
    assert list(first.remove([0]).predict([[20.0], [-20.0]])) == [0, 0]
    assert list(second.remove([0]).predict([[20.0], [-20.0]])) == [1, 1]


def test_text_ids_and_kept_weights():
    model = IncrementalTreeRegressor().fit(X[:3] * 0, [0, 0, 0], [1, 1, 2], ids=["b", "a", "c"])
    assert model.update(["c", "a"], X[:2] * 0, [8, 4]).predict(X[:1]) == [5]
    assert model.remove("c").predict(X[:1]) == [2]


def test_declared_classes_keep_their_columns():
    model = IncrementalTreeClassifier().partial_fit(X[:1], ["m"], classes=["z", "a", "m"])
    assert model.predict_proba(X[:1]).tolist() == [[0, 1, 0]]
    assert list(model.partial_fit(X[1:2], ["b"]).classes_) == ["a", "b", "m", "z"]


def test_a_column_that_was_blank_takes_its_type_later():
    frame = pd.DataFrame({"note": [None, None, "x", "y"], "n": [1, 1, 1, 1]})
    model = IncrementalTreeClassifier()
    for row in range(4):
        model.partial_fit(frame.iloc[[row], :: (-1) ** row], [max(row, 1)])
    assert list(model.predict(frame)) == [1, 1, 2, 3]


def test_an_ordered_column_refuses_a_category_without_a_place():
    def sizes(values, order):
        return pd.DataFrame({"size": pd.Categorical(values, order, ordered=True)})

    model = IncrementalTreeClassifier().fit(sizes(["S", "L"], ["S", "L"]), [0, 2])
    with pytest.raises(ValueError, match="outside its order"):
        model.partial_fit(pd.DataFrame({"size": ["M"]}), [1])
    model.partial_fit(sizes(["M"], ["S", "M", "L"]), [1])
    assert list(model.predict(pd.DataFrame({"size": ["S", "M", "L"]}))) == [0, 1, 2]


def test_changed_parameters_apply_at_the_next_change():
    model = IncrementalTreeRegressor().fit(X, X[:, 0]).set_params(max_depth=1)
    assert model.remove([0]).get_n_leaves() == 2


def test_a_plain_file_holds_no_rows(tmp_path):
    IncrementalTreeClassifier().fit(X, y).save(tmp_path / "model")
    loaded = gputree.load(tmp_path / "model")
    assert list(loaded.predict(X)) == list(y)
    assert "progress" not in read_model_file(tmp_path / "model").estimator
    with pytest.raises(ValueError, match="resumable=True"):
        loaded.partial_fit(X, y)


def test_a_removed_row_is_gone_from_files_and_pickles(tmp_path):
    secret = pd.DataFrame(
        {"n": [123.456], "name": ["Zebedee"], "at": pd.to_datetime([987654321987])}
    )
    others = pd.DataFrame({"n": X[:, 0], "name": list("abababab"), "at": pd.to_datetime(range(8))})
    model = IncrementalTreeClassifier().fit(
        pd.concat([secret, others]),
        np.array(["Rare", *map(str, y)], object),
        ids=["id-9", *"ABCDEFGH"],
    )
    traces = [
        b"Zebedee",
        b"Rare",
        b"id-9",
        np.float64(123.456).tobytes(),
        np.int64(987654321987).tobytes(),
    ]
    for is_kept in (True, False):
        model.save(tmp_path / "model", resumable=True)
        with zipfile.ZipFile(tmp_path / "model") as archive:
            saved = b"".join(map(archive.read, archive.namelist()))
        for content in (saved, pickle.dumps(model)):
            assert [trace in content for trace in traces] == [is_kept] * len(traces)
        if is_kept:
            model.remove(["id-9"])


def test_resuming_gives_the_same_tree(tmp_path):
    """The version-1 file was fitted on the first 150 rows. Never regenerate it."""
    table, labels = fixture_table()
    model = IncrementalTreeClassifier().fit(table[:150], labels[:150])
    model.save(tmp_path / "model", resumable=True)
    for resumed, penalty in (
        (gputree.load(tmp_path / "model"), 1),
        (gputree.load(FIXTURE), 0),
        (pickle.loads(pickle.dumps(model)), 1),
    ):
        expected = DecisionTreeClassifier(category_penalty=penalty).fit(table[10:], labels[10:])
        resumed.partial_fit(table[150:], labels[150:]).remove(range(10))
        assert (resumed.tree_, resumed.schema_) == (expected.tree_, expected.schema_)
        assert gputree.export_text(resumed) == gputree.export_text(expected)


@pytest.mark.parametrize(
    ("name", "value"), [("table", 1e6), ("targets", 200), ("weights", -1), ("ids", 5)]
)
def test_damaged_rows_are_refused(name, value, tmp_path):
    contents = read_model_file(FIXTURE)
    contents.estimator["progress"][name][0] = value
    write_model_file(tmp_path / "model", contents)
    with pytest.raises(gputree.ModelFileError, match="not a valid model"):
        gputree.load(tmp_path / "model")
