"""Fitting and predicting on tables as users have them."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from gputree import DecisionTreeClassifier, DecisionTreeRegressor


@pytest.fixture
def fit(backend):
    def fit(x, y=(0, 1), **parameters):
        return DecisionTreeClassifier(backend=backend, **parameters).fit(frame(x), list(y))

    return fit


def frame(x):
    return pd.DataFrame({"x": x})


def predict(model, x):
    return list(model.predict(frame(x)))


def mixed_table(n_rows=300):
    rng = np.random.default_rng(0)

    def with_gaps(values):
        return pa.array(values, mask=rng.random(n_rows) < 0.1)

    return pa.table(
        {
            "city": with_gaps(rng.choice(["Oslo", "Åre", "O'H", "R&D<1", ""], n_rows)),
            "count": with_gaps(rng.integers(0, 9, n_rows)),
            "flag": with_gaps(rng.random(n_rows) < 0.5),
            "share": with_gaps(rng.random(n_rows)),
            "day": with_gaps(rng.integers(0, 20_000, n_rows).astype("M8[D]")),
            "stamp": with_gaps((2**60 + rng.integers(0, 50, n_rows)).astype("M8[ns]")),
            "id": with_gaps(2**62 + rng.integers(0, 50, n_rows)),
        }
    )


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_every_library_gives_the_same_tree(backend, estimator):
    arrow = mixed_table()
    y = np.random.default_rng(1).integers(0, 3, len(arrow))
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    pandas = arrow.to_pandas(types_mapper=nullable.get, strings_to_categorical=True)
    tables = [arrow, pl.from_arrow(arrow), pandas]
    reference = estimator(backend="numpy").fit(arrow, y)
    for X in tables:
        model = pickle.loads(pickle.dumps(estimator(backend=backend).fit(X, y)))
        assert model.tree_ == reference.tree_
        assert list(model.feature_names_in_) == arrow.column_names
        for other in tables:
            assert_array_equal(model.predict(other), y)


def test_categories_match_by_value_not_by_level_order(fit):
    model = fit(pd.Categorical(["a", "b"], ["a", "b"]))
    assert predict(model, pd.Categorical(["a", "b"], ["b", "a"])) == [0, 1]


@pytest.mark.parametrize(("x", "heavier"), [("aab", 0), ("abb", 1)])
def test_an_unseen_category_takes_the_heavier_side(fit, x, heavier):
    model = fit(list(x), [int(value == "b") for value in x])
    assert predict(model, ["z", None]) == [heavier, heavier]


def test_an_unseen_category_is_not_a_missing_one(fit):
    model = fit(["a", "b", None, None, None], [0, 0, 1, 1, 1])
    assert predict(model, ["z", None]) == [0, 1]


def test_unordered_categories_split_by_subset_and_ordered_ones_by_order(fit):
    sizes, y = ["S", "M", "L", "XL"], [0, 1, 0, 1]
    assert fit(sizes, y).get_n_leaves() == 2
    assert fit([1, 2, 3, 4], y, categorical_features=["x"]).get_n_leaves() == 2
    assert fit(pd.Categorical(sizes, sizes, ordered=True), y).get_n_leaves() == 4


def test_a_hundred_thousand_levels():
    codes = np.arange(100_000)
    X, y = pl.DataFrame({"x": codes.astype(str)}), codes % 3 == 0
    model = DecisionTreeClassifier(backend="numpy", category_penalty=0).fit(X, y)
    assert model.get_n_leaves() == 2
    assert_array_equal(model.predict(X), y)


def test_free_cuts_of_many_levels_make_no_chain(backend):
    codes = np.arange(3000)
    X, y = codes[:, None].astype(np.float32), codes % 2
    model = DecisionTreeClassifier(backend=backend, categorical_features=[0]).fit(X, y)
    assert len(model.tree_.categories.keys) < 25 * len(codes)
    assert_array_equal(model.predict(X), y)


def test_named_columns_are_matched_by_name(backend):
    X = pd.DataFrame({"a": [0, 1], "b": [1, 0]})
    model = DecisionTreeClassifier(backend=backend).fit(X, [0, 1])
    assert list(model.predict(X[["b", "a"]])) == [0, 1]
    with pytest.raises(ValueError, match="now missing:\n- a"):
        model.predict(X[["b"]])


@pytest.mark.parametrize(
    "x",
    [
        np.array([1700000000, 1700000030], "M8[s]"),
        np.array([2**60, 2**60 + 1], "M8[ns]"),
        np.array([-(2**60) - 1, -(2**60)], "m8[ns]"),
        np.array([-(2**63), 2**63 - 1]),
        np.array([2**63 - 2, 2**63 - 1]),
        np.array([-(2**63), 1 - 2**63]),
        np.array([2**64 - 2, 2**64 - 1], "u8"),
    ],
    ids=str,
)
def test_any_two_distinct_times_or_integers_split(backend, x):
    model = DecisionTreeClassifier(backend=backend).fit(x[:, None], [0, 1])
    assert x[0] <= model.schema_.columns[0].cuts[0] < x[1]
    assert list(model.predict(x[:, None])) == [0, 1]


def test_a_model_keeps_only_the_cuts_it_uses(fit):
    x = 2**60 + 10 * np.arange(1000)
    model = fit(x, x > x[499])
    assert list(model.schema_.columns[0].cuts) == [2**60 + 4995]
    assert predict(model, [2**60 + 4995, 2**60 + 4996, 0]) == [0, 1, 0]
    assert predict(model, [2.0**60, 1e300, np.nan]) == [0, 1, 1]
    assert len(pickle.dumps(model)) < x.nbytes / 2


@pytest.mark.parametrize("parameters", [{}, {"splitter": "random"}, {"ccp_alpha": 0.004}], ids=str)
def test_wide_integers_route_like_narrow_ones(fit, parameters):
    rng = np.random.default_rng(0)
    x, y = pd.array(np.arange(200) % 40), rng.integers(0, 2, 200)
    x[:30] = None
    narrow, wide = (fit(x + offset, y, random_state=0, **parameters) for offset in (0, 2**62))
    assert_array_equal(wide.apply(frame(x + 2**62)), narrow.apply(frame(x)))


def test_a_wide_value_in_a_column_that_was_narrow(fit):
    model = fit([2.0**60, 2.0**60 + 512])
    assert predict(model, [2**60 + 256, 2**60 + 257]) == [0, 1]


def test_dates_may_have_another_unit_or_zone(fit):
    model = fit(np.array(["2020-01-01", "2020-01-03"], "M8[s]"))
    middle = np.datetime64("2020-01-02", "ns")
    assert predict(model, [middle, middle + np.timedelta64(1, "ns")]) == [0, 1]
    assert predict(model, [dt.date(1, 1, 1), dt.date(9999, 1, 1)]) == [0, 1]

    hours = pd.date_range("2020-01-01", periods=2, freq="h", tz="America/New_York")
    assert predict(fit(hours), hours.tz_convert("Asia/Tokyo").as_unit("ms")) == [0, 1]


@pytest.mark.parametrize(
    "x",
    [
        pd.array([1, 2, None, None]),
        pd.array([True, False, None, None]),
        pd.array(["a", "b", None, None]),
        pd.to_datetime([1, 2, None, None]),
    ],
    ids=lambda x: str(x.dtype),
)
def test_being_missing_splits_any_column(fit, x):
    model = fit(x, [0, 0, 1, 1])
    assert model.get_n_leaves() == 2
    assert predict(model, x) == [0, 0, 1, 1]


def test_errors_name_their_column(fit):
    with pytest.raises(ValueError, match="Column 'x'"):
        fit([1, "?"])
    with pytest.raises(ValueError, match=r"Column 'x' .* infinity"):
        fit([1, np.inf])
    with pytest.raises(ValueError, match=r"Column 'x' .* infinity"):
        predict(fit([0, 2**60]), [np.inf])
    with pytest.raises(ValueError, match=r"Column 'x' .* text"):
        predict(fit([1, 2]), ["1"])


@pytest.mark.parametrize("marks", [None, [1]])
def test_sparse_input_gives_the_dense_tree(backend, marks):
    rng = np.random.default_rng(0)
    X, y = rng.integers(-2, 3, (100, 4)) * (rng.random((100, 4)) < 0.5), rng.integers(0, 2, 100)
    dense, packed = (
        DecisionTreeClassifier(backend=backend, categorical_features=marks).fit(each, y)
        for each in (X, sparse.coo_array(X))
    )
    assert packed.tree_ == dense.tree_
    assert_array_equal(packed.predict(sparse.csc_matrix(X)), dense.predict(X))
