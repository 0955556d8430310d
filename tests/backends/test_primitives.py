"""Each CUDA primitive beside its NumPy twin, on the same bins."""

from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from gputree import tuning
from gputree.backends.cuda.backend import CudaBackend
from gputree.backends.numpy.backend import NumpyBackend
from gputree.engine.problem import Criterion, Features, Limits, Problem
from gputree.engine.protocols.core import MISSING_BIN
from gputree.engine.thresholds import plan_batch
from gputree.tree import CategoryRoutes
from tests.tables import KINDS, random_problem

N_ROWS, N_FEATURES = 9000, 6
ALL = range(N_FEATURES)
NOTHING = np.empty(0, np.int32)


def as_problem(kind, n_rows):
    X, y, weights = random_problem(kind, 1, n_rows, N_FEATURES)
    y = y.reshape(n_rows, -1) + kind.n_classes * np.arange(kind.n_outputs)
    plain = np.zeros(N_FEATURES, np.int8)
    return Problem(
        X,
        y.astype(np.uint8 if kind.n_classes else np.float64),
        None if weights is None else weights.astype(float),
        Criterion(kind.criterion, (kind.n_classes,) * kind.n_outputs, kind.weighted),
        Limits(max_depth=9, min_split_rows=4, min_leaf_rows=2),
        Features(plain, plain, N_FEATURES),
    )


@contextmanager
def workspaces(device, problem):
    with CudaBackend(device).encode(problem) as cuda, NumpyBackend().encode(problem) as numpy:
        yield cuda.workspace(), numpy.workspace()


def children(workspace, level):
    return workspace.partition(level, 0.0, CategoryRoutes())


@pytest.fixture(params=KINDS, ids=str)
def twins(request, device, monkeypatch):
    monkeypatch.setattr(
        "gputree.backends.cuda.cart.second_histogram.MAX_CHANNELS", 0
    )  # keep to the same bins
    problem = as_problem(request.param, N_ROWS)
    with (
        tuning.override(max_bins=24, small_node_rows=256),
        workspaces(device, problem) as (cuda, numpy),
    ):
        get = cuda.training.runtime.download
        codes, own_bins = get(cuda.training.codes)[:, :N_FEATURES], numpy.training.bins
        shared_bins = replace(
            own_bins,
            codes=codes.T.copy(),
            only_value=np.full_like(own_bins.only_value, np.nan),
        )
        numpy.training = replace(numpy.training, bins=shared_bins)
        yield SimpleNamespace(
            X=problem.table, cuda=cuda, numpy=numpy, get=get, codes=codes, numpy_bins=own_bins
        )


def search_root(workspace):
    level = workspace.root()
    batch = plan_batch(level.large, NOTHING, 0)
    histograms = workspace.histogram(level, batch, None, ALL)
    live = workspace.scan(level, batch, histograms)
    candidates = workspace.refine(level, batch, histograms, live)
    workspace.reduce(level, candidates)
    return SimpleNamespace(level=level, histograms=histograms, live=live, candidates=candidates)


def test_encode_is_monotone_and_even(twins):
    for codes in (twins.codes, twins.numpy_bins.codes.T):
        for values, bins in zip(twins.X.T, codes.T, strict=True):
            known = ~np.isnan(values)
            np.testing.assert_array_equal(bins == MISSING_BIN, ~known)
            order = values[known].argsort()
            steps = np.diff(bins[known][order].astype(int))
            assert (steps >= 0).all()
            assert not steps[np.diff(values[known][order]) == 0].any()
            for crowded in np.flatnonzero(np.bincount(bins[known]) > known.sum() / 5):
                assert len(np.unique(values[bins == crowded])) == 1


def test_summarise(twins):
    cuda, numpy = (each.describe(each.root()) for each in (twins.cuda, twins.numpy))
    for name in ("sums", "statistics", "score_scale", "weight", "is_open"):
        np.testing.assert_array_equal(getattr(cuda, name), getattr(numpy, name))


def test_random_cuts(twins):
    found = []
    for workspace in (twins.cuda, twins.numpy):
        root = workspace.root()
        workspace.random_cuts(root, ALL)
        table = workspace.describe(root)
        found.append((table.feature[0], table.gain[0]))
    assert found[0] == found[1]
    assert found[0][1] > 0


def test_histogram_with_and_without_subtraction(twins):
    results = []
    for workspace in (twins.cuda, twins.numpy):
        root = search_root(workspace)
        level = children(workspace, root.level)
        nodes = np.sort(level.large, order="node")
        for kept in (NOTHING, np.zeros(1, np.int32)):
            results.append(
                workspace.histogram(level, plan_batch(nodes, kept, 0), root.histograms, ALL).sums
            )
    results[:2] = [twins.get(each) for each in results[:2]]
    for result in results[1:]:
        np.testing.assert_array_equal(result, results[0])


def test_scan_marks_the_same_bins(twins):
    cuda, numpy = search_root(twins.cuda), search_root(twins.numpy)
    bits = np.ascontiguousarray(twins.get(cuda.live.scans)["live"]).view(np.uint8)
    on_cuda = {
        (feature, bin_)
        for feature, bin_ in np.argwhere(np.unpackbits(bits, axis=1, bitorder="little"))
    }
    on_numpy = set(zip(numpy.live.feature, numpy.live.bin, strict=True))
    assert on_cuda
    assert on_cuda <= on_numpy
    # The twin was not told which bins hold one value.
    for feature, bin_ in on_numpy - on_cuda:
        assert len(np.unique(twins.X[twins.codes[:, feature] == bin_, feature])) == 1


def test_refine_and_reduce(twins):
    cuda, numpy = search_root(twins.cuda), search_root(twins.numpy)
    assert twins.get(cuda.candidates[-1].splits)["score"].max() == numpy.candidates.score.max()
    assert twins.get(cuda.level.nodes.records)["feature"] == numpy.level.splits[0].feature


def test_partition(twins):
    cuda, numpy = (children(each, search_root(each).level) for each in (twins.cuda, twins.numpy))
    rows, nodes = twins.get(cuda.nodes.rows), twins.get(cuda.nodes.records)
    np.testing.assert_array_equal(nodes["count"], numpy.nodes.count)
    for node, start, count in zip(nodes, numpy.start, numpy.nodes.count, strict=True):
        own = np.sort(rows[node["start"] :][:count])
        np.testing.assert_array_equal(own, numpy.rows[start : start + count])


@pytest.mark.parametrize("n_rows", [4, 8, 9, 31, 64, 129, 256])
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_small_nodes_score_alike(device, kind, n_rows):
    problem = as_problem(kind, n_rows)
    if n_rows == 4 and kind.weighted:  # a row of weight 0 would leave too few to split
        problem = replace(problem, weights=np.where(problem.weights, problem.weights, 1.0))
    with workspaces(device, problem) as (cuda, numpy):
        get = cuda.training.runtime.download
        on_cuda = [
            get(found[0].splits)["score"].max() for found in cuda.small_nodes(cuda.root(), ALL)
        ]
        on_numpy = [found.score.max(initial=-1) for found in numpy.small_nodes(numpy.root(), ALL)]
    assert on_cuda == on_numpy
    assert max(on_numpy) > 0
