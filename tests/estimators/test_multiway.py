"""The four estimators on small tables whose right answer is plain, and on known pitfalls."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.ensemble import AdaBoostClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from gputree import (
    C45Classifier,
    CHAIDClassifier,
    CHAIDRegressor,
    ID3Classifier,
    export_text,
    tuning,
)
from gputree.estimators import chaid
from tests.algorithms.multiway.tables import awkward

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ESTIMATORS = (ID3Classifier, C45Classifier, CHAIDClassifier, CHAIDRegressor)
X4, Y4 = np.arange(4.0)[:, None], np.array([0, 0, 1, 1])
HALVES = np.repeat([0, 1], 20)  # enough rows to be significant


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    return request.param


def column(values, repeats=1):
    return np.repeat(np.array(values), repeats)[:, None]


@parametrize_with_checks([estimator() for estimator in ESTIMATORS])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_id3s_worked_example():
    X, y = [[0, 0, 0], [0, 1, 0], [1, 1, 0], [0, 0, 1], [1, 0, 0]], [0, 1, 1, 2, 0]
    model = ID3Classifier().fit(X, y)
    assert list(model.tree_.feature) == [1, 2, -2, -2, -2]
    assert list(model.predict(X)) == y


@pytest.mark.parametrize(
    "values",
    [
        [1e-9, 5e-8],
        [1700000000, 1700000030],
        [1 + 2.0**-52, 1 + 2.0**-51],
        [0.0, 5e-324],
        [-1.7e308, 1.7e308],
        np.float32([1e-45, 3e-45]),
        [2**62, 2**62 + 1],
        [-(2**63), 2**63 - 1],
        np.uint64([2**64 - 2, 2**64 - 1]),
        np.int8([-128, 127]),
        [False, True],
        np.array([2**60, 2**60 + 1], "M8[ns]"),
        np.array([1, 2], "m8[s]"),
        ["O'H", "R&D<1"],
    ],
    ids=str,
)
def test_any_two_distinct_values_split(estimator, values):
    model = estimator().fit(column(values, 20), HALVES)
    assert model.get_n_leaves() == 2
    assert list(model.predict(column(values))) == [0, 1]


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1.5]], [1]),
        (X4, [1] * 4),
        (column([-0.0, 0.0], 20), HALVES),
        (column([np.nan], 40), HALVES),
        (column([None], 40), HALVES),
        (np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (50, 1)), [0, 1, 1, 0] * 50),
    ],
    ids=["one row", "one class", "two zeros", "all NaN", "all None", "xor"],
)
def test_nothing_to_gain_is_one_leaf(estimator, X, y):
    model = estimator().fit(X, y)
    assert model.tree_.node_count == 1
    assert model.predict(X)[0] == (np.mean(y) if estimator is CHAIDRegressor else y[0])


def test_empty_and_constant_columns_are_passed_over(estimator):
    empty = [None] * 40
    X = pd.DataFrame(
        {
            "ordered": pd.Categorical(empty, ["a"], ordered=True),
            "date": pd.to_datetime(empty),
            "same": "a",
            "flag": pd.array(HALVES == 1),
        }
    )
    assert list(estimator().fit(X, HALVES).feature_importances_) == [0, 0, 0, 1]


def test_prediction_follows_the_stored_threshold(estimator):
    model = estimator().fit(column([0.1, 0.2], 20), HALVES)
    threshold = model.tree_.threshold[0]
    for x in (np.float64(0.15), threshold, np.nextafter(threshold, 1), np.float32(threshold)):
        assert model.predict(np.array([[x]]))[0] == (float(x) > threshold)


def test_a_threshold_is_printed_with_digits_enough(estimator):
    assert "<= 0.704" in export_text(estimator().fit(column([0.7041, 0.7049], 20), HALVES))


@pytest.mark.parametrize("estimator", [ID3Classifier, CHAIDClassifier, CHAIDRegressor])
@pytest.mark.parametrize("known", [7, 7.5])
def test_being_missing_is_a_split(estimator, known):
    model = estimator().fit(column([known, np.nan], 20), HALVES)
    assert list(model.predict(column([known, np.nan]))) == [0, 1]
    assert "is missing" in export_text(model)
    assert "inf" not in export_text(model)


def test_c45_shares_a_missing_value_by_the_known_weights():
    model = C45Classifier().fit(column([1, 2, np.nan], [30, 10, 4]), [0] * 30 + [1] * 14)
    assert model.tree_.targets.by_class[1:].tolist() == [[30, 3], [0, 11]]
    assert model.predict_proba([[np.nan]])[0] == pytest.approx([30 / 44, 14 / 44])
    assert list(model.apply([[np.nan], [1]])) == [0, 1]


def test_c45_finds_five_positives_at_the_end_of_ten_thousand():
    X, y = column(np.arange(10_000.0)), np.arange(10_000) >= 9995
    np.testing.assert_array_equal(C45Classifier().fit(X, y).predict(X), y)


@pytest.mark.parametrize("start", [0, 2**62, np.datetime64(2**60, "ns")], ids=str)
def test_c45_cuts_at_the_whole_tables_last_value_below_the_middle(start):
    """Rows of group 1 lie in the gap from 0 to 10 that group 0 is cut in."""
    x = start + np.repeat([0, 10, 4, 6], 20)
    X = pd.DataFrame({"group": np.repeat(["a", "b"], 40), "x": x})
    model = C45Classifier().fit(X, np.repeat([0, 1, 2], [20, 20, 40]))
    new = pd.DataFrame({"group": "a", "x": start + np.array([4, 5])})
    assert list(model.predict(new)) == [0, 1]


def test_a_chain_1499_deep():
    X, y = column(np.arange(1500.0)), np.arange(1500) % 2
    model = C45Classifier().fit(X, y, np.full(1500, 1e6))
    assert model.get_depth() == 1499
    np.testing.assert_array_equal(model.predict(X), y)


def test_categories_match_by_value_and_an_unseen_one_stops_at_the_test(estimator):
    X = pd.DataFrame({"c": pd.Categorical(np.repeat(["a", "b"], 20)), "same": 0})
    model = estimator().fit(X, HALVES)
    new = pd.DataFrame({"same": 0, "c": pd.Categorical(["a", "b", "z"], ["z", "b", "a"])})
    assert list(model.apply(new)) == [1, 2, 0]
    assert model.decision_path(new).toarray().tolist() == [[1, 1, 0], [1, 0, 1], [1, 0, 0]]
    assert list(model.predict(new)) == [0, 1, 0.5 if estimator is CHAIDRegressor else 0]


@pytest.mark.parametrize(("ordered", "n_leaves"), [(True, 3), (False, 2)])
def test_chaid_merges_ordered_levels_only_with_neighbours(ordered, n_leaves):
    sizes = pd.Categorical.from_codes(np.repeat([0, 2, 3], 20), [*"SMLX"], ordered=ordered)
    X, y = pd.DataFrame({"size": sizes}), np.repeat([0, 1, 0], 20)
    model = CHAIDClassifier().fit(X, y)
    assert (model.get_depth(), model.get_n_leaves()) == (1, n_leaves)
    assert list(model.predict(X)) == list(y)


@pytest.mark.parametrize("n_levels", [255, 256, 257])
def test_missing_is_not_mistaken_for_a_level_at_the_edge_of_a_byte(n_levels):
    X = column([*map(str, range(n_levels)), None], 2)
    y = np.repeat(np.arange(n_levels + 1) % 2, 2)
    assert ID3Classifier().fit(X, y).get_n_leaves() == n_levels + 1


@pytest.mark.parametrize("y", [HALVES * 1e-300, HALVES * 1e149, HALVES + 1e8], ids=str)
def test_the_scale_of_a_target_does_not_matter(y):
    X = column([0, 1], 20)
    np.testing.assert_array_equal(CHAIDRegressor().fit(X, y).predict(X), y)


def test_a_constant_target_is_one_leaf():
    assert CHAIDRegressor().fit(column(range(100)), np.full(100, 1234.56)).get_n_leaves() == 1


@pytest.mark.parametrize("weights", [[1e17, 1, 1, 1], [1e200] * 4], ids=str)
def test_extreme_weights(estimator, weights):
    model = estimator()
    if estimator in (CHAIDClassifier, CHAIDRegressor):  # by default, 1% of the weight
        model.set_params(min_samples_leaf=1)
    model.fit(X4, Y4, weights)
    assert np.isfinite(model.tree_.targets.impurity).all()
    is_below_c45s_least_gain = estimator is C45Classifier and weights[1] == 1
    assert model.predict(X4) == pytest.approx(Y4 * (not is_below_c45s_least_gain))


def test_weights_count_as_rows(estimator):
    table = awkward(0, 300, 0 if estimator is CHAIDRegressor else 3, weights="whole")
    counts = table.weights.astype(int)
    repeated = table._replace(X=table.X.repeat(counts, 0), y=table.y.repeat(counts), weights=None)
    model, expected = table.fit(estimator), repeated.fit(estimator)
    assert list(model.tree_.feature) == list(expected.tree_.feature)
    assert model.predict(table.new_rows) == pytest.approx(expected.predict(table.new_rows))


@pytest.mark.parametrize("weight", [1 / 300, 2.5, 1e-300])
def test_equal_weights_that_are_not_whole_give_the_unweighted_tree(estimator, weight):
    table = awkward(0, 300, 0 if estimator is CHAIDRegressor else 3)
    model = table._replace(weights=np.full(300, weight)).fit(estimator)
    expected = table.fit(estimator)
    assert expected.get_n_leaves() > 2
    assert list(model.tree_.feature) == list(expected.tree_.feature)
    assert list(model.predict(table.new_rows)) == list(expected.predict(table.new_rows))


def test_weights_that_are_not_whole_count_by_their_ratios(estimator):
    table = awkward(0, 300, 0 if estimator is CHAIDRegressor else 3, weights="real")
    table.weights[:20] = 0
    model = table._replace(weights=table.weights / table.weights.sum()).fit(estimator)
    expected = table._replace(weights=table.weights * 1000).fit(estimator)
    assert expected.get_n_leaves() > 2
    assert list(model.tree_.feature) == list(expected.tree_.feature)
    assert model.predict(table.new_rows) == pytest.approx(expected.predict(table.new_rows))


@pytest.mark.parametrize("estimator", [C45Classifier, CHAIDClassifier])
def test_boosting_improves_on_a_stump(estimator):
    X = np.random.default_rng(0).normal(size=(600, 3))
    y, stump = X.sum(axis=1) > 0, estimator(max_depth=1)
    boosted = AdaBoostClassifier(stump, n_estimators=8).fit(X, y)
    assert boosted.score(X, y) > stump.fit(X, y).score(X, y) + 0.08


@pytest.mark.parametrize("weight", [0.1, 1e-300, 1e200])
def test_the_scale_of_weights_moves_no_quantile(weight):
    X, y = column(np.arange(300) + 0.5), np.arange(300) // 60
    assert ID3Classifier().fit(X, y, np.full(300, weight)).score(X, y) == 1


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((X4, Y4, [1, -1, 1, 1]), ValueError, "negative"),
        ((sparse.csr_array(X4), Y4), TypeError, "dense"),
        ((X4, np.c_[Y4, Y4]), ValueError, "only one"),
        ((pd.DataFrame({"age": [1, 2, 3, np.inf]}), Y4), ValueError, "age"),
    ],
)
def test_refusals(estimator, arguments, error, message):
    with pytest.raises(error, match=message):
        estimator().fit(*arguments)


def test_chaids_defaults_part_iris():
    X, y = load_iris(return_X_y=True)
    model = CHAIDClassifier().fit(X, y)
    assert model.score(X, y) > 0.9
    assert model.tree_.n_node_samples.min() >= 7


@pytest.mark.parametrize("estimator", [CHAIDClassifier, CHAIDRegressor])
def test_chaids_leaves_hold_a_hundredth_of_a_large_table(estimator):
    X = np.random.default_rng(0).normal(size=(30_000, 4))
    tree = estimator().fit(X, X.sum(axis=1) > 0).tree_
    assert 20 < tree.n_leaves <= 100
    assert tree.n_node_samples.min() >= 300


def test_chaid_reads_a_table_of_counts_as_its_rows():
    X, y = pd.DataFrame({"c": [*"aabbcc"]}), [0, 1] * 3
    model = CHAIDClassifier().fit(X, y, [900, 100, 500, 500, 0, 15])
    assert model.tree_.targets.by_class[1:].tolist() == [[900, 100], [500, 515]]


def test_chaid_names_a_column_of_too_many_levels(monkeypatch):
    monkeypatch.setattr(chaid, "MAX_MERGED_LEVELS", 3)
    with pytest.raises(ValueError, match=r"'id' .* 4 categories"):
        CHAIDClassifier().fit(pd.DataFrame({"id": [*"abcd"]}), Y4)


def test_c45_keeps_memory_bounded_when_half_of_the_cells_are_missing():
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(4000, 8)).astype(float)
    y = X.sum(axis=1) + rng.normal(size=4000) > 20
    X[rng.random(X.shape) < 0.5] = np.nan
    model = C45Classifier(categorical_features=list(range(8)), n_jobs=1)

    def peak_bytes(budget):
        tracemalloc.start()
        try:
            with tuning.override(memory_budget=budget):
                model.fit(X, y)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak_bytes(8 << 20) < 8 << 20 < peak_bytes(1 << 40) / 2
