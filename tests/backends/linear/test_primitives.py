"""Each backend's primitives for fitted trees against plain arithmetic on the rows."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gputree.backends import switch
from gputree.engine.problem import Criterion, Features, Problem
from gputree.engine.protocols.linear import (
    MAX_RESIDUAL,
    RESIDUAL_SHIFT,
    CutWindows,
    MarginFilter,
    Projections,
    QuantizationPlan,
    ResidualBands,
    code_scale,
    codes_of,
)
from gputree.training.parameters import size_limits
from gputree.tree import CategoryRoutes
from tests.algorithms.linear.tables import slanted

ROOT, N_ROWS = np.zeros(1, np.intp), 1200
HASHES = np.random.default_rng(0).integers(2**32, size=N_ROWS, dtype=np.uint32)
PLAN = QuantizationPlan(np.array([0, 1, 2, 5]), np.array([0.1, 0.2, 0.3, 1.5]), 1000.0, HASHES)


@pytest.fixture
def opened(backend):
    """Opens the root of a weighted table with gaps."""
    X, y = slanted(N_ROWS, gaps=0.04)
    weights = np.random.default_rng(0).uniform(0.1, 60, N_ROWS)

    def open_root(n_classes=0):
        targets = (y.astype(np.int32) % n_classes if n_classes else y)[:, None]
        criterion = Criterion("gini" if n_classes else "squared_error", (n_classes,), True)
        limits, features = size_limits(None, 2, 1, N_ROWS), Features.plain(np.zeros(6, np.intp))
        problem = Problem(X, targets, weights, criterion, limits, features)
        with switch.create_backend(backend, 1).encode(problem) as encoded:
            workspace = encoded.workspace()
            yield SimpleNamespace(
                workspace=workspace, level=workspace.root(), X=X, y=targets[:, 0], weights=weights
            )

    return open_root


def coded(root, share=1.0):
    """Quantized rows, and the rows, codes and weights that they should hold."""
    quantized = root.workspace.quantize_rows(root.level, ROOT, np.array([share]), PLAN)
    rows = np.flatnonzero(share * 2**32 >= HASHES)
    cells = root.X[rows][:, PLAN.columns]
    values = np.column_stack([np.where(np.isnan(cells), PLAN.fill, cells), root.y[rows]])
    lowest, highest = values.min(axis=0), values.max(axis=0)
    assert_array_equal(quantized.lowest[0, :-1], lowest[:-1])
    assert_array_equal(quantized.highest[0, :-1], highest[:-1])
    assert_array_equal(quantized.has_missing, [[True] * 4 + [False]])
    codes = codes_of(values, lowest, code_scale(lowest, highest))
    codes = np.column_stack([np.ones(len(rows)), codes]).astype(np.int64)
    return quantized, rows, codes, np.rint(root.weights[rows] * PLAN.weight_scale).astype(np.int64)


def products(codes, weights):
    return (codes.T * weights) @ codes


@pytest.mark.parametrize("share", [1.0, 0.3])
def test_moments(opened, share):
    for root in opened():
        quantized, rows, codes, weights = coded(root, share)
        assert quantized.n_rows[0] == len(rows) == pytest.approx(share * N_ROWS, rel=0.15)
        assert_array_equal(
            root.workspace.moments(quantized, ROOT, None)[0], products(codes, weights)
        )


def test_moments_within_margins(opened):
    for root in opened(n_classes=3):
        quantized, _, codes, weights = coded(root)
        codes[:, -1], normal = np.where(root.y == 2, 1, -1), np.array([900, 3, -2, 0, 1])
        is_near = codes[:, :-1] @ normal * codes[:, -1] < 5000
        margins = MarginFilter(np.array([2]), normal[None], np.array([5000]))
        found = root.workspace.moments(quantized, ROOT, margins)[0]
        assert_array_equal(found, products(codes, weights * is_near))


@pytest.mark.parametrize("share", [1.0, 0.1], ids=["large windows", "small windows"])
@pytest.mark.parametrize(
    ("feature", "start", "end"), [(1, 0, 2**32), (1, 10**5, 10**6), (5, 0, 2**32)]
)
def test_moments_along(opened, share, feature, start, end):
    for root in opened():
        quantized, rows, codes, weights = coded(root, share)
        windows = CutWindows(ROOT, *np.array([[feature], [start], [end]]))
        [found], [highest] = root.workspace.moments_along(quantized, windows, 6)
        values = root.X[rows, feature]
        twice_middle = (values < values[:, None]) @ weights + (values <= values[:, None]) @ weights
        span = min(end, weights[~np.isnan(values)].sum()) - start
        group = np.where(np.isnan(values), 6, ((twice_middle - 2 * start) * 3 // span).clip(0, 5))
        assert_array_equal(found, [products(codes, weights * (group == at)) for at in range(7)])
        for at in set(group) - {6}:
            assert highest[at] == values[group == at].max()


def test_residual_sums(opened):
    for root in opened():
        quantized, _, codes, weights = coded(root)
        normal = np.array([1 << 24, 9000, -7000, 0, 31, 20_000])
        low, high = np.sort(
            np.random.default_rng(0).integers(-30_000, 30_000, (2, 1, 3, 4)), axis=0
        )
        [found] = root.workspace.residual_sums(
            quantized, ResidualBands(normal[None], low.astype("i2"), high.astype("i2"))
        )
        residual = codes @ normal >> RESIDUAL_SHIFT
        terms = codes * residual.clip(-MAX_RESIDUAL, MAX_RESIDUAL)[:, None]
        terms[:, -1] = 1
        is_inside = (codes[:, None, 1:-1] >= low) & (codes[:, None, 1:-1] <= high)
        assert_array_equal(found, np.einsum("rbc,r,rs->bcs", is_inside * 1, weights, terms))


def test_sides(opened):
    for root in opened():
        found, x = (
            root.workspace.count_sides(root.level, ROOT, np.array([2]), np.array([0.4])),
            root.X[:, 2],
        )
        assert np.ravel(found).tolist() == [x[x <= 0.4].max(), sum(x <= 0.4), sum(np.isnan(x))]


@pytest.mark.parametrize("lead", [1.0, 100.0])
def test_a_projection_is_cut_exactly_if_it_leads_by_what_is_demanded(opened, lead):
    for root in opened():
        workspace, level = root.workspace, root.level
        workspace.search_thresholds(level, range(6))
        workspace.raise_score_to_beat(level, ROOT, lead, np.zeros(1))
        terms, frame = (np.array([[[1, 0]]]), np.array([[[1, 0.5]]])), np.array([[[0.25]], [[2e5]]])
        combined, own_level = workspace.project(level, Projections(ROOT, *terms, *frame))
        combined.search_thresholds(own_level, range(1))
        n_left = workspace.describe(workspace.partition(level, 0.0, CategoryRoutes())).count[0]

        x = np.rint((root.X[:, 1] + 0.5 * root.X[:, 0] - 0.25) * 2e5) if lead == 1 else root.X[:, 1]
        lefts = np.vstack([x <= x[:, None], ~(x > x[:, None])])
        weight = lefts @ root.weights
        total = lefts @ (root.weights * (root.y - np.average(root.y, weights=root.weights)))
        gain = total**2 / np.maximum(weight * (root.weights.sum() - weight), 1e-3)
        assert n_left == lefts[gain.argmax()].sum()
