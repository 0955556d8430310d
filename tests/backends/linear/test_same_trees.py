"""One tree and the same predictions, wherever the work runs and however it is cut up."""

import numpy as np
import pytest

from gputree import tuning
from gputree.training.inputs import on_host
from tests.algorithms.linear.tables import ESTIMATORS, slanted, target_for

TINY = {"memory_budget": 1 << 16, "block_cells": 256, "small_node_rows": 64}


def fit(name, n_rows, weighted=True, **options):
    (X, y), model = (
        slanted(n_rows, gaps=0.04),
        ESTIMATORS[name](categorical_features=[5], **options),
    )
    weights = np.random.default_rng(0).uniform(0, 3, n_rows) * (np.arange(n_rows) % 9 > 0)
    return model.fit(X, target_for(model, y), weights if weighted else None)


def assert_same(model, reference, put=np.asarray):
    assert reference.get_n_leaves() > 1
    assert model.tree_ == reference.tree_
    rows = slanted(200, seed=1, gaps=0.1)[0] * [1, 1, 3, 1, 1, 2]
    for method in ("apply", "predict"):
        found = on_host(getattr(model, method)(put(rows)))
        np.testing.assert_array_equal(found, getattr(reference, method)(rows))


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("sizes", [{}, TINY], ids=["whole", "in parts"])
def test_the_kernels_agree_with_numpy(put, name, sizes):
    reference = fit(name, 300, max_depth=3, backend="numpy")
    with tuning.override(**sizes):
        assert_same(fit(name, 300, max_depth=3, backend="cuda"), reference, put)


@pytest.mark.parametrize("name", ["oblique-regressor", "linear"])
def test_the_kernels_agree_on_a_node_that_is_sampled(put, name):
    model, reference = (fit(name, 3000, max_depth=1, backend=each) for each in ("cuda", "numpy"))
    assert_same(model, reference, put)


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("weighted", [False, True])
def test_sizes_and_threads_change_nothing(name, weighted):
    reference = fit(name, 2500, weighted, max_depth=4, n_jobs=1)
    with tuning.override(**TINY):
        assert_same(fit(name, 2500, weighted, max_depth=4, n_jobs=3), reference)
