"""What the tree learns, however the rows come."""

import numpy as np
import pandas as pd
import pytest

from gputree import HoeffdingTreeClassifier, export_text
from gputree.algorithms.hoeffding.edges import with_new_outer_bin
from gputree.backends import switch
from gputree.engine.protocols.hoeffding import LEAF_BINS, N_EDGES, RoutedRows, n_places
from gputree.storage.validation import validate_schema, validate_tree
from tests.algorithms.hoeffding.streams import eager, fed, numbers, raw


@pytest.mark.parametrize("criterion", ["entropy", "gini"])
def test_batch_size_does_not_change_the_tree(criterion):
    X, y = numbers(900)
    whole = eager(criterion=criterion).fit(X, y)
    assert whole.get_n_leaves() > 3
    assert whole.tree_.n_node_samples[0] == 900
    assert whole.tree_.targets.by_class[0].tolist() == np.bincount(y).tolist()
    for size in (1, 77):
        assert fed(eager(criterion=criterion), X, y, size).tree_ == whole.tree_


def test_a_split_waits_for_the_bound():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 3300))
    clear = HoeffdingTreeClassifier().fit(np.c_[noise, x][:229], x[:229] > 0)
    assert clear.get_n_leaves() == 1
    assert clear.partial_fit([[0.0, 1.0]], [True]).tree_.feature[0] == 1
    # Between equals, the bound falls below 0.05 at 3,224 counted rows; 30 are sampled first.
    tied = HoeffdingTreeClassifier().fit(np.c_[x, x][:3253], x[:3253] > 0)
    assert tied.get_n_leaves() == 1
    assert tied.partial_fit([[1.0, 1.0]], [True]).tree_.feature[0] == 0


@pytest.mark.parametrize(
    "later",
    [
        lambda z: z + 1e6,
        lambda z: z * 1e-9 + 0.3,
        lambda z: -np.exp(8 * z),
        lambda z: np.where(np.arange(len(z)) % 50, z, np.sign(z) * 1e308),
    ],
    ids=["far", "narrow", "heavy tail", "outliers"],
)
def test_values_unlike_the_first_get_useful_splits(later):
    rng = np.random.default_rng(1)
    model = HoeffdingTreeClassifier().fit(rng.random((500, 2)), np.zeros(500, bool))
    z = rng.normal(size=(12_000, 2))
    X, y = np.c_[later(z[:, 0]), z[:, 1]], z[:, 0] > 0.5
    assert fed(model, X[:10_000], y[:10_000], 2500).score(X[10_000:], y[10_000:]) > 0.97


@pytest.mark.parametrize("sign", [1, -1])
def test_a_column_that_only_moves_one_way_can_split(sign):
    x = np.arange(30_000.0)
    X, y = np.c_[np.random.default_rng(0).random(len(x)), sign * x], x > 20_000
    assert HoeffdingTreeClassifier().fit(X, y).score(X, y) > 0.94


@pytest.mark.parametrize("common", [0.0, 1.0])
def test_a_flag_that_the_sample_missed_can_split(common):
    is_rare = np.arange(4000) % 50 == 49
    X = np.where(is_rare, 1 - common, common)[:, None]
    assert HoeffdingTreeClassifier().fit(X, is_rare).score(X, is_rare) == 1


def test_missing_values_split_off_or_join_a_side():
    x = np.random.default_rng(0).integers(3, size=2000)
    X = np.where(x == 2, np.nan, x)[:, None]
    for y in (x == 2, x == 1, x == 0):
        model = HoeffdingTreeClassifier().fit(X, y)
        assert (model.get_n_leaves(), model.score(X, y)) == (2, 1)


@pytest.mark.parametrize("size", [150, 6000])
def test_raw_tables_with_late_categories_and_classes(size):
    X, y = raw(8000)
    model = fed(eager(), X[:6000], y[:6000], size)
    assert model.classes_.tolist() == ["gap", "no", "yes"]
    assert model.schema_.columns[1].levels.tolist() == [*"abcdef"]
    assert set(model.tree_.feature) >= {0, 1, 2, 3, 4}
    assert model.score(X[6000:], y[6000:]) > 0.7
    validate_schema(model.schema_)
    validate_tree(model.tree_, model.schema_)


def test_columns_may_start_blank_and_orders_may_grow():
    rng = np.random.default_rng(0)
    model = HoeffdingTreeClassifier()
    model.partial_fit(pd.DataFrame({"text": [None], "day": [None], "size": [None]}), [False])
    for order in (["M", "XL"], ["S", "M", "L", "XL"]):
        size = pd.Categorical(rng.choice(order, 3000), order, ordered=True)
        X = pd.DataFrame({"text": "a", "day": pd.Timestamp("2020-01-01"), "size": size})
        assert model.partial_fit(X, size > "M").score(X, size > "M") == 1
    assert [column.kind for column in model.schema_.columns] == ["category", "datetime", "ordered"]


def test_times_one_tick_apart_split_in_any_unit():
    model = HoeffdingTreeClassifier().fit(np.array([["2024-01-01"]], "M8[D]"), [0])
    y = np.arange(1000) % 2
    X = (np.datetime64("2024-02-01", "ns") + y.astype("m8[ns]"))[:, None]
    assert model.partial_fit(X, y).score(X, y) == 1


def test_many_categories_of_noise_do_not_win():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(500, size=3000), rng.normal(size=3000)]
    model = HoeffdingTreeClassifier(categorical_features=[0])
    assert set(model.fit(X, X[:, 1] + rng.normal(size=3000) > 0).tree_.feature) == {-2, 1}


def test_weights_count_by_their_ratios():
    X, y = numbers(2000)
    weights = np.random.default_rng(0).integers(3, size=2000) * 1.0
    plain = eager().fit(X[weights > 0], y[weights > 0], weights[weights > 0])
    for scale in (2.0**-600, 2.0**600):
        scaled = fed(eager(), X, y, 500, weights * scale)
        assert np.array_equal(scaled.tree_.threshold, plain.tree_.threshold)
    assert plain.tree_.weighted_n_node_samples[0] == pytest.approx(weights.sum())
    assert eager().fit(X, y, np.where(y, 50, 1)).predict(X).mean() > plain.predict(X).mean() + 0.1


def test_one_huge_weight_does_not_stop_learning():
    X, y = numbers(4000)
    weights = np.where(np.arange(4000) == 50, 1e200, 1)
    model = fed(eager(), X, y, 500, weights).partial_fit(X[:5], y[:5], sample_weight=0)
    assert model.get_n_leaves() > 5
    validate_tree(model.tree_, model.schema_)


def test_max_depth():
    assert eager(max_depth=2).fit(*numbers(4000)).get_depth() == 2


def test_stretching_keeps_every_count_on_its_side():
    rng = np.random.default_rng(0)
    for n_finite in (0, 5, N_EDGES):
        edges = np.r_[np.sort(rng.normal(size=n_finite)), np.full(N_EDGES - n_finite, np.inf)]
        values = rng.normal(size=200)
        for value in (9.0, -9.0)[: 1 + bool(n_finite)]:
            before = np.bincount(edges.searchsorted(values), minlength=N_EDGES + 1)
            [new], [after] = with_new_outer_bin(
                edges[None], before[None, :, None], np.array([value])
            )
            assert np.isclose(new, value).any()
            assert np.array_equal(after[:, 0], np.bincount(new.searchsorted(values), None, 31))


def test_stream_histogram_against_a_plain_loop(backend):
    rng, n_levels = np.random.default_rng(0), np.array([0, 3, 0])
    edges = np.sort(rng.integers(-9, 9, (4, 3, LEAF_BINS)) * 5e-324)
    edges[..., N_EDGES:] = edges[:, 1] = np.inf
    table = rng.integers(-10, 10, (300, 3)) * 5e-324
    table[:, 1] = rng.integers(-1, 3, 300)
    table[rng.random(table.shape) < 0.1] = np.nan
    slot, label, amount = (
        rng.integers(1, 4, 300),
        rng.integers(2, size=300),
        rng.integers(1 << 40, size=300),
    )
    expected = np.zeros((4, n_places(n_levels), 2), np.int64)
    for (row, feature), value in np.ndenumerate(table):
        own = LEAF_BINS - 1 if np.isnan(value) else (edges[slot[row], feature] < value).sum()
        is_level = n_levels[feature] and value >= 0
        place = 3 * LEAF_BINS + int(value) if is_level else feature * LEAF_BINS + own
        expected[slot[row], place, label[row]] += amount[row]
    found, rows = (
        np.zeros(expected.size, np.int64),
        RoutedRows(table, slot, label, amount, edges, n_levels, 2),
    )
    np.add.at(found, *switch.create_backend(backend, None).stream_histogram(rows))
    assert np.array_equal(found, expected.ravel())


def test_both_backends_give_one_model(device, put):
    X, y = raw(2000)
    weights = np.random.default_rng(0).uniform(0.1, 3, 2000)
    first, second = (fed(eager(backend=name), X, y, 700, weights) for name in ("numpy", "cuda"))
    assert second.backend_ == "cuda"
    assert first.get_n_leaves() > 4
    assert (first.tree_, first.schema_) == (second.tree_, second.schema_)
    sums = [model._stream_.growth.histograms.sums for model in (first, second)]
    assert np.array_equal(*sums)

    X, y = numbers(400)
    lent = eager(backend="cuda").partial_fit(put(X), y).partial_fit(put(X), y)
    assert lent.tree_ == eager().fit(X, y).partial_fit(X, y).tree_


@pytest.mark.parametrize("share", [0.02, 0.1, 0.5, 0.9, 0.98])
@pytest.mark.parametrize("seed", range(3))
def test_a_column_of_zeros_and_ones_is_cut_at_a_half(share, seed):
    x = (np.random.default_rng(seed).random(1000) < share).astype(int)
    model = eager().fit(x[:, None], x)
    assert model.tree_.threshold[0] == 0.5
    assert export_text(model).split()[:4] == ["|---", "feature_0", "<=", "0.5"]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("n_blank", [0, 40])
def test_no_threshold_is_a_floats_width_from_zero(sign, n_blank):
    """Also where the leaf sampled only gaps, and must add its edges as values come."""
    x = sign * np.r_[[np.nan] * n_blank, [5] * 50, [0] * 200, np.tile([0, 0, -1, -2], 200)]
    model = eager().fit(x[:, None], sign * x < 0)
    thresholds = model.tree_.threshold[~model.tree_.is_leaf]
    assert len(thresholds) and ((thresholds == 0) | (abs(thresholds) > 1e-3)).all()


def test_weights_that_sum_to_one_give_the_unweighted_splits():
    X, y = numbers(2000)
    plain, weighted = (eager().fit(X, y, weights) for weights in (None, np.full(2000, 1 / 2000)))
    assert plain.get_n_leaves() > 3
    assert list(weighted.tree_.threshold) == list(plain.tree_.threshold)
