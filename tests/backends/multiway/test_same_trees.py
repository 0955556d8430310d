"""One tree and the same predictions, wherever the work runs and however it is cut up."""

import numpy as np
import pytest

from gputree import C45Classifier, CHAIDClassifier, CHAIDRegressor, ID3Classifier, tuning
from gputree.training.inputs import on_host
from tests.algorithms.multiway.tables import awkward

TINY = {"memory_budget": 1 << 16, "block_cells": 128}

# Each line is one variant of the kernels. Over 256 rows, C4.5 sorts with a whole block.
SETTINGS = {
    "id3": (ID3Classifier, {"max_depth": 3}, {"n_classes": 3, "weights": "real"}),
    "c45-shared": (C45Classifier, {"max_depth": 4, "pruning": False}, {"n_classes": 3}),
    "c45-counts": (
        C45Classifier,
        {"max_depth": 4, "pruning": False},
        {"n_classes": 2, "gaps": False},
    ),
    "chaid": (CHAIDClassifier, {"alpha_split": 0.5, "max_depth": 3}, {"n_classes": 2}),
    "chaid-f": (CHAIDRegressor, {"max_depth": 3}, {"n_classes": 0, "weights": "whole"}),
}


@pytest.fixture(params=SETTINGS)
def setting(request):
    return SETTINGS[request.param]


def assert_same_answers(model, reference, rows, placed):
    assert reference.get_n_leaves() > 2
    assert model.tree_ == reference.tree_
    for method in ("apply", "predict", "predict_proba"):
        if hasattr(model, method):
            found = on_host(getattr(model, method)(placed))
            np.testing.assert_array_equal(found, getattr(reference, method)(rows))


@pytest.mark.parametrize(("seed", "sizes"), [(1, {}), (2, TINY)], ids=["whole", "in parts"])
def test_the_kernels_agree_with_numpy(put, setting, seed, sizes):
    estimator, options, shape = setting
    table = awkward(seed, 300, **shape)
    reference = table.fit(estimator, backend="numpy", **options)
    with tuning.override(**sizes):
        model = table.fit(estimator, backend="cuda", **options)
    assert_same_answers(model, reference, table.new_rows, put(table.new_rows))


@pytest.mark.parametrize("seed", range(3, 6))
def test_sizes_and_threads_change_nothing(setting, seed):
    estimator, options, shape = setting
    table = awkward(seed, 500, most_levels=100, **shape)
    reference = table.fit(estimator, n_jobs=1, **options)
    with tuning.override(**TINY):
        model = table.fit(estimator, n_jobs=3, **options)
        assert_same_answers(model, reference, table.new_rows, table.new_rows)


@pytest.mark.parametrize("seed", [7, 13])
def test_chaids_statistics_do_not_depend_on_the_batch(seed):
    """NumPy changes its order of adding from eight terms up."""
    table = awkward(seed, 500, n_classes=12, weights="real", most_levels=100)
    reference = table.fit(CHAIDClassifier, alpha_split=1, max_depth=3)
    with tuning.override(**TINY):
        assert table.fit(CHAIDClassifier, alpha_split=1, max_depth=3).tree_ == reference.tree_


def test_device_arrays_are_trained_on_and_answered_in_place(put, setting):
    estimator, options, shape = setting
    X, y, weights, *_ = awkward(6, 200, **shape)
    model = estimator(**options).fit(put(X), put(y * 1.0), weights)
    assert model.backend_ == "cuda"
    assert not isinstance(model.predict(put(X)), np.ndarray)
    reference = estimator(backend="numpy", **options).fit(X, y * 1.0, weights)
    assert_same_answers(model, reference, X, put(X))
