"""Every estimator predicts lazily, and those that cannot fit on shards say so."""

import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import gputree
from tests.distributed.tables import frame, numbers, split

X, TARGET, LABELS, WEIGHTS = numbers()
ESTIMATORS = [name for name in gputree.__all__ if name.endswith(("Classifier", "Regressor"))]
EDGES = [0, 0, 900, len(X)]


@pytest.fixture(autouse=True)
def _without_a_cluster():
    with dask.config.set(scheduler="synchronous"):
        yield


def never(*_):
    raise AssertionError("The table was computed.")


def small(name):
    model = getattr(gputree, name)()
    sizes = {"n_estimators": 2, "max_depth": 2}
    return model.set_params(**{key: sizes[key] for key in sizes.keys() & model.get_params().keys()})


@pytest.mark.parametrize("name", ESTIMATORS)
def test_lazy_answers(name):
    model = small(name)
    y = np.array(["a", "b", "c"])[LABELS] if is_classifier(model) else TARGET
    model.fit(X[::5], y[::5])
    for method in ("predict", "predict_proba", "predict_log_proba", "apply"):
        if ask := getattr(model, method, None):
            with dask.config.set(scheduler=never):
                lazy = ask(split(X, EDGES).rechunk({1: 3}))
            expected = ask(X)
            assert (type(lazy), lazy.shape, lazy.dtype) == (
                da.Array,
                expected.shape,
                expected.dtype,
            )
            np.testing.assert_array_equal(lazy.compute(), expected)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_refusals_compute_nothing(name):
    model = small(name)
    if model._fits_on_shards:
        if not is_classifier(model):
            model.set_params(
                **{"loss" if hasattr(model, "loss") else "criterion": "absolute_error"}
            )
            with pytest.raises(ValueError, match="absolute_error"):
                model.fit(split(X), split(TARGET))
        return
    message = f"{name} cannot fit on shards"
    for table in (split(X), split(pd.DataFrame(X))):
        with dask.config.set(scheduler=never), pytest.raises(TypeError, match=message):
            model.fit(table, split(LABELS))
    if hasattr(model, "partial_fit"):
        for _ in range(2):
            with dask.config.set(scheduler=never), pytest.raises(TypeError, match=message):
                model.partial_fit(split(X), split(LABELS))
            model.fit(X[:50], np.arange(50) % 3)


@pytest.mark.parametrize("name", ["C45Classifier", "RandomForestClassifier"])
def test_frames_and_later_fits(name):
    table, _, labels = frame()
    model = small(name).fit(table[:200], labels[:200])
    expected, score = model.predict_proba(table), model.score(table, labels, WEIGHTS)
    lazy = model.predict_proba(split(table[table.columns[::-1]], EDGES))
    assert model.score(split(table, EDGES), split(labels), split(WEIGHTS)) == score
    model.fit(table[-200:], labels[-200:])
    np.testing.assert_array_equal(lazy.compute(), expected)


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "ExtraTreesClassifier"])
def test_several_outputs(name):
    table = pd.DataFrame(X)
    model = small(name).fit(table, np.column_stack([LABELS, X[:, 0] > 0]))
    np.testing.assert_array_equal(model.predict(split(table)).compute(), model.predict(table))
    lazy = dask.compute(*model.predict_proba(split(table)))
    np.testing.assert_array_equal(np.hstack(lazy), np.hstack(model.predict_proba(table)))


def test_other_fits_do_not_import_dask():
    script = (
        "import sys, gputree; gputree.RandomForestClassifier(1).fit([[0], [1]], [0, 1]).score("
        "[[0]], [0]); print(sorted({'dask', 'distributed'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
