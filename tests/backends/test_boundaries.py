"""Inputs that land exactly on the kernels' boundaries, which random tables seldom do."""

from dataclasses import replace

import numpy as np
import pytest

from gputree import DecisionTreeClassifier, tuning
from gputree.backends.cuda import columns
from gputree.backends.cuda.backend import CudaBackend
from gputree.backends.cuda.keys import values_of
from gputree.backends.cuda.source import SPAN_ROWS, WARP_CELLS
from gputree.tree import CategoryRoutes
from tests.backends.test_primitives import N_FEATURES, as_problem, workspaces
from tests.tables import KINDS


def column(values):
    return np.float32(values)[:, None]


@pytest.mark.parametrize("n_rows", [SPAN_ROWS, SPAN_ROWS + 1, 2 * SPAN_ROWS + 1])
@pytest.mark.parametrize("n_left", [SPAN_ROWS - 1, SPAN_ROWS, SPAN_ROWS + 1])
def test_nodes_that_end_beside_a_span(device, n_rows, n_left):
    X = column(np.arange(n_rows))
    y = (X[:, 0] >= n_left) ^ (X[:, 0] == 7)
    expected = DecisionTreeClassifier(backend="numpy").fit(X, y)
    assert DecisionTreeClassifier(backend="cuda").fit(X, y).tree_ == expected.tree_


@pytest.mark.parametrize("extra", [-1, 0, 1])
@pytest.mark.parametrize("n_pieces", [1, 2])
@pytest.mark.parametrize("key_bits", [8, 9, 16, 17])
def test_bins_that_end_beside_a_piece(device, key_bits, n_pieces, extra):
    """One bin holds each feature, and its keys span exactly `key_bits` bits."""
    rng, n_rows = np.random.default_rng(0), n_pieces * WARP_CELLS + extra
    steps = rng.integers(2**key_bits, size=(n_rows, 4))
    X, y = np.float32(1 + steps * 2.0**-23), rng.integers(2, size=n_rows)
    expected = DecisionTreeClassifier(backend="numpy", max_depth=2).fit(X, y)
    with tuning.override(max_bins=1, small_node_rows=1):
        model = DecisionTreeClassifier(backend="cuda", max_depth=2).fit(X, y)
    assert model.tree_ == expected.tree_


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("cell", [(0, 0), (255, 31), (256, 32), (299, 33)], ids=str)
def test_infinity_is_found_in_any_corner(put, order, cell):
    X, y = np.zeros((300, 34), np.float32, order), np.arange(300) % 2
    model = DecisionTreeClassifier().fit(X, y)
    X[cell] = np.inf
    for call in (lambda: model.predict(put(X)), lambda: model.fit(put(X), y)):
        with pytest.raises(ValueError, match=f"Column {cell[1]} of X contains infinity"):
            call()


def test_as_many_labels_as_the_limit_and_no_more(put, monkeypatch):
    monkeypatch.setattr(columns, "MAX_CLASSES", 5)
    y = np.arange(6.0)
    model = DecisionTreeClassifier().fit(put(column(y[:5])), put(y[:5]))
    assert model.classes_.tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(ValueError, match="distinct labels"):
        model.fit(put(column(y)), put(y))


def test_a_gain_equal_to_the_least_allowed_splits(device):
    with workspaces(device, as_problem(KINDS[0], 200)) as twins:
        for workspace in twins:
            level = workspace.root()
            for found in workspace.small_nodes(level, range(N_FEATURES)):
                workspace.reduce(level, found)
            (gain,) = workspace.describe(level).gain
            assert gain > 0
            assert workspace.partition(level, gain, CategoryRoutes()) is not None
            assert workspace.partition(level, np.nextafter(gain, 1), CategoryRoutes()) is None


def test_a_cut_that_gains_nothing_still_splits(device):
    X, y = np.float32([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]
    assert DecisionTreeClassifier(backend="cuda").fit(X, y).predict(X).tolist() == y


def test_bin_edges_are_the_quantiles_of_the_sample(device):
    """Any edges give the right tree, so a badly sorted sample would only cost time."""
    rng, n_rows = np.random.default_rng(0), 20_000
    X = np.float32(rng.permutation(n_rows * N_FEATURES)).reshape(n_rows, N_FEATURES)
    X[rng.random(X.shape) < np.linspace(0, 0.5, N_FEATURES)] = np.nan
    with CudaBackend(device).encode(replace(as_problem(KINDS[0], n_rows), table=X)) as encoded:
        edges = values_of(encoded.training.runtime.download(encoded.training.edges))
    sampled = np.arange(4096) * 2654435769 % 2**32 * n_rows >> 32
    for own_edges, sample in zip(edges, X[sampled].T, strict=True):
        known = np.sort(sample[~np.isnan(sample)])
        np.testing.assert_array_equal(own_edges[:254], known[np.arange(1, 255) * len(known) // 255])
