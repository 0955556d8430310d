"""Each type of column, from each library."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from gputree.schema import ColumnError, Schema
from gputree.schema.exact import count_below, rounded_up

NAN = np.nan
LIBRARIES = {
    "pandas objects": lambda values: pd.DataFrame({"x": values}, dtype=object),
    "pandas nullable": lambda values: pd.DataFrame({"x": pd.array(values)}),
    "pandas arrow": lambda values: pa.table({"x": values}).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda values: pl.DataFrame({"x": values}),
    "arrow": lambda values: pa.table({"x": values}),
    "arrow chunks": lambda values: pa.concat_tables(
        [pa.table({"x": values})[:1], pa.table({"x": values})[1:]]
    ),
}
HIGH_AND_LOW = [
    ("category", "b", "a"),
    ("number", 1, 0),
    ("number", 1.0, 0.0),
    ("number", Decimal("1.00"), Decimal("0.00")),
    ("boolean", True, False),
    ("integer", 2**62 + 1, 2**62),
    ("date", dt.date(2020, 1, 2), dt.date(1920, 1, 1)),
    ("datetime", dt.datetime(2020, 1, 1, 0, 0, 0, 1), dt.datetime(2020, 1, 1)),
    ("datetime", dt.datetime(2020, 1, 2, tzinfo=dt.UTC), dt.datetime(2020, 1, 1, tzinfo=dt.UTC)),
    ("duration", dt.timedelta(microseconds=1), dt.timedelta(-1)),
    ("time", dt.time(9, 30), dt.time(9)),
]


def learn(values, marks="from_dtype"):
    return Schema.learn(pd.DataFrame({"x": values}), marks)[0]


def encode(schema, values):
    return schema.encode(pd.DataFrame({"x": values}), "Model")[:, 0]


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(("kind", "high", "low"), HIGH_AND_LOW, ids=str)
@pytest.mark.parametrize("is_marked", [False, True])
def test_every_library_gives_the_same_table(library, kind, high, low, is_marked):
    values, expected = [high, None, low, high], [[1], [NAN], [0], [1]]
    schema, table = Schema.learn(LIBRARIES[library](values), ["x"] if is_marked else "from_dtype")
    assert schema.columns[0].kind == ("category" if is_marked else kind)
    assert list(schema.n_levels) == [2 if is_marked or kind == "category" else 0]
    assert_array_equal(table, expected)
    for other in LIBRARIES.values():
        assert_array_equal(schema.encode(other(values), "Model"), expected)
        assert_array_equal(schema.encode(other(values)[1:2], "Model"), [[NAN]])
        assert_array_equal(schema.encode(other([None, None]), "Model"), [[NAN], [NAN]])
    assert_array_equal(encode(schema, [NAN]), [NAN])


def categoricals(values, levels, ordered):
    codes = [None if value is None else levels.index(value) for value in values]
    yield pd.DataFrame({"x": pd.Categorical(values, levels, ordered)})
    arrow = pa.table({"x": pa.DictionaryArray.from_arrays(codes, levels, ordered=ordered)})
    yield arrow
    yield arrow.to_pandas(types_mapper=pd.ArrowDtype)
    yield pl.DataFrame({"x": values}, schema={"x": pl.Enum(levels) if ordered else pl.Categorical})


def test_unordered_levels_are_those_met_and_sorted():
    for X in categoricals(["c", None, "a"], ["unused", "c", "a"], ordered=False):
        schema, table = Schema.learn(X)
        assert list(schema.columns[0].levels) == ["a", "c"]
        assert_array_equal(table[:, 0], [1, NAN, 0])
        assert_array_equal(encode(schema, ["unused", "a", None]), [-1, 0, NAN])


def test_ordered_levels_keep_their_order():
    for X in categoricals(["small", None, "large"], ["small", "medium", "large"], ordered=True):
        schema, table = Schema.learn(X)
        assert (schema.columns[0].kind, schema.n_levels[0]) == ("ordered", 0)
        assert_array_equal(table[:, 0], [0, NAN, 2])
        assert_array_equal(encode(schema, ["medium", "huge"]), [1, NAN])


def test_arrow_chunks_with_dictionaries_of_their_own():
    chunks = [pa.array(values).dictionary_encode() for values in (["b", "a"], ["c", None, "b"])]
    table = Schema.learn(pa.table({"x": pa.chunked_array(chunks)}))[1]
    assert_array_equal(table[:, 0], [1, 0, 2, NAN, 1])


@pytest.mark.parametrize(
    "column",
    [
        pd.cut([1, NAN, 20], [0, 5, 100]),
        pd.Categorical([9, None, 3], [9, 3], ordered=True),
        pd.Categorical([1, None, "2+"]),
        pd.PeriodIndex(["2020-01", None, "2020-02"], freq="M"),
        pd.arrays.SparseArray([0, NAN, 1]),
        pd.Series(["a", pd.NA, "b"], dtype="string[python]"),
        pd.Series(["a", NAN, b"b"], dtype=object),
        pd.Series([pd.Timestamp(1), pd.NaT, pd.Timestamp(2)], dtype=object),
        pd.array([2**64 - 2, None, 2**64 - 1], "UInt64"),
        pl.Series([2**63, None, 2**63 + 1], dtype=pl.Int128),
        pl.Series([b"a", None, b"b"]),
        pa.array([0, None, 86_400_000], pa.date64()),
        pa.array([1, None, 2], pa.time64("ns")),
        pa.array(["a", None, "b"], pa.string_view()),
        pa.array(np.float16([0, NAN, 1])),
    ],
    ids=lambda column: str(getattr(column, "dtype", None) or column.type),
)
def test_rarer_types(column):
    library = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}
    X = library[type(column).__module__.split(".")[0]]({"x": column})
    assert_array_equal(Schema.learn(X)[1][:, 0], [0, NAN, 1])


def test_categories_match_by_value():
    schema = learn([1, 2**60 + 1, 0], ["x"])
    assert_array_equal(encode(schema, [1.0, 1.5, 2.0**60, -0.0]), [1, -1, -1, 0])
    assert_array_equal(encode(schema, np.uint64([2**60 + 1, 2**60])), [2, -1])
    assert_array_equal(encode(schema, [True]), [1])
    assert learn([1.0, NAN, 2.0], ["x"]).columns[0].levels.dtype == np.int64


def test_a_hundred_thousand_levels():
    codes = np.random.default_rng(0).permutation(100_000)
    schema, table = Schema.learn(pl.DataFrame({"x": [f"{code:06}" for code in codes]}))
    assert schema.n_levels[0] == 100_000
    assert_array_equal(table[:, 0], codes)


def test_a_column_that_was_empty_accepts_anything():
    assert_array_equal(encode(learn([None, None]), ["a"]), [NAN])


@pytest.mark.parametrize(
    ("fitted", "given", "message"),
    [
        (pd.Categorical([1, 2]), ["1"], "text, such as '1', but .* numbers"),
        ([1.5], ["1.5"], "text, such as '1.5', but .* numbers"),
        (["1"], [1], "numbers, such as 1, but .* text"),
        (pd.to_datetime([0]), [0], "numbers, .* dates"),
        (
            pd.to_datetime([0], utc=True),
            pd.to_datetime([0]),
            "dates without a time zone, .* with a",
        ),
        (pd.to_datetime([0]), pd.to_timedelta([0]), "durations"),
    ],
)
def test_another_type_at_prediction_is_refused(fitted, given, message):
    with pytest.raises(ColumnError, match=f"Column 'x' of X holds {message}"):
        encode(learn(fitted), given)


def test_decimals_are_the_nearest_floats_unless_two_would_merge():
    assert Schema.learn(pl.DataFrame({"x": [Decimal("0.30")]}))[1][0, 0] == 0.3
    with pytest.raises(ColumnError, match=r"Column 'x' .* cannot tell them apart"):
        learn([Decimal("0.1"), Decimal("0.10000000000000000001")])


@pytest.mark.parametrize(
    ("marks", "kinds"),
    [
        ("from_dtype", "number category category"),
        (None, "number number category"),
        (["code"], "category number category"),
        (pd.Index(["code", "typed"]), "category category category"),
        (np.array([0]), "category number category"),
        ([True, False, False], "category number category"),
        ([], "number number category"),
    ],
)
def test_categorical_features(marks, kinds):
    X = pd.DataFrame({"code": [7, 3], "typed": pd.Categorical([7, 3]), "text": ["7", "3"]})
    schema, table = Schema.learn(X, marks)
    assert [column.kind for column in schema.columns] == kinds.split()
    assert list(table[0]) == [1 if kind == "category" else 7 for kind in kinds.split()]


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ("code", "or a list"),
        (0, "or a list"),
        (["cod"], "Did you mean 'code'"),
        ([2], "index from 0 to 1"),
        ([0.0], "index from 0 to 1"),
        ([True], "mask of 1 booleans"),
    ],
)
def test_bad_categorical_features(marks, message):
    with pytest.raises(ValueError, match=message):
        Schema.learn(pd.DataFrame({"code": [1], "other": [2]}), marks)


def integers_near_limits(dtype):
    limits = np.iinfo(dtype)
    near = {s * 2**p + d for p in (0, 7, 53, 62, 63, 64) for s in (-1, 1) for d in range(-3, 4)}
    return np.array(sorted(n for n in near if limits.min <= n <= limits.max), dtype)


@pytest.mark.parametrize("cut_type", ["i8", "u8"])
@pytest.mark.parametrize("value_type", ["i8", "u8", "i1", "f4", "f8"])
def test_cuts_compare_exactly_with_any_number(cut_type, value_type):
    cuts = integers_near_limits(cut_type)
    values = cuts.astype(value_type) if "f" in value_type else integers_near_limits(value_type)
    expected = [sum(cut < value for cut in cuts.tolist()) for value in values.tolist()]
    assert list(count_below(cuts, values)) == expected


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_wide_integers_round_up(dtype):
    integers = integers_near_limits(dtype)
    for integer, above in zip(integers.tolist(), rounded_up(integers).tolist(), strict=True):
        assert float(np.nextafter(above, -np.inf)) < integer <= above
