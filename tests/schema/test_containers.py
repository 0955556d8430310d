"""Arrays, frames and sparse matrices: what is copied, what is refused."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from gputree.schema import Schema


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize("order", "CF")
def test_plain_numbers_are_the_callers_own(dtype, order):
    X = np.arange(6).reshape(3, 2).astype(dtype, order=order)
    schema, table = Schema.learn(X)
    assert table is X
    assert schema.encode(X, "Model") is X
    assert schema == Schema.of_numbers(2)
    assert schema.is_numeric


@pytest.mark.parametrize(
    "X",
    [
        [[0, 1], [1, 0]],
        ((False, True), (True, False)),
        np.array([[0, 1], [1, 0]], object),
        *(np.array([[0, 1], [1, 0]], dtype) for dtype in ("?", "f2", ">f8", ">i4", np.longdouble)),
    ],
)
def test_other_numbers_are_converted(X):
    schema, table = Schema.learn(X)
    assert schema.is_numeric
    assert table.dtype.isnative and table.dtype in ("u1", "i4", "i8", "f4", "f8")
    assert_array_equal(table, [[0, 1], [1, 0]])


def test_a_list_keeps_each_columns_own_type():
    schema, table = Schema.learn([["b", 1.5, 2**60], ["a", None, 2**60 + 1]])
    assert [column.kind for column in schema.columns] == ["category", "number", "integer"]
    assert_array_equal(table, [[1, 1.5, 0], [0, np.nan, 1]])
    assert_array_equal(Schema.learn([[0.5, 2**60], [0.5, 2**60 + 1]])[1][:, 1], [0, 1])


@pytest.mark.parametrize("dtype", ["i8", "f4", "?", "U1", "S1", "T", "O", "M8[D]", "m8[h]"])
def test_masked_cells_are_missing(dtype):
    X = np.ma.array(np.array([[0], [1], [1]]).astype(dtype), mask=[[0], [1], [0]])
    assert_array_equal(Schema.learn(X)[1], [[0], [np.nan], [1]])


def test_a_table_has_the_narrowest_exact_type():
    def type_for(values):
        return Schema.learn(pd.DataFrame({"text": ["a", "b"], "x": values}))[1].dtype

    assert type_for([1, 2**24]) == type_for([0.5, np.nan]) == np.float32
    assert type_for([1, 2**24 + 1]) == type_for([0.1, 1]) == type_for([1e300, 0]) == np.float64


def test_a_frame_of_floats_costs_at_most_one_copy():
    X = np.random.default_rng(0).random((100_000, 8))
    assert np.shares_memory(Schema.learn(pd.DataFrame(X, copy=False))[1], X)
    halves = [pa.table(dict(zip("abcdefgh", half.T, strict=True))) for half in np.split(X, 2)]
    for frame in (pa.concat_tables(halves), pl.DataFrame(X)):
        tracemalloc.start()
        table = Schema.learn(frame)[1]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert_array_equal(table, X)
        assert peak < 1.5 * X.nbytes


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("dtype", ["?", "i8", "f4", "f8", np.longdouble])
def test_sparse_input_becomes_csr(layout, dtype):
    dense = np.array([[0, 2, 0], [1, 0, 3]], dtype)
    table = Schema.learn(sparse.csr_matrix(dense).asformat(layout))[1]
    assert isinstance(table, sparse.csr_array) and table.has_canonical_format
    assert table.dtype in (np.float32, np.float64)
    assert_array_equal(table.toarray(), dense)


def test_duplicate_entries_are_added_in_a_copy():
    X = sparse.csr_array(([1.0, 2.0, 4.0], [2, 0, 2], [0, 3]), shape=(1, 3))
    table = Schema.learn(X)[1]
    assert (list(table.indices), list(table.data)) == ([0, 2], [2, 5])
    assert (list(X.indices), list(X.data)) == ([2, 0, 2], [1, 2, 4])


def test_a_sparse_matrix_too_large_to_densify():
    X = sparse.eye_array(300_000, format="csr")
    schema, table = Schema.learn(X)
    assert np.shares_memory(table.data, X.data)
    assert schema.encode(X, "Model").nnz == 300_000


def test_sparse_columns_are_recoded_like_dense_ones():
    dense = np.array([[0, 2**60, 5, 1], [1, 0, -3, 0], [0, 2**60 + 1, 0, 0]])
    schema, table = Schema.learn(sparse.csc_array(dense), [2])
    assert schema == Schema.learn(dense, [2])[0]
    assert table.has_canonical_format
    assert_array_equal(table.toarray(), schema.encode(dense, "Model"))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.empty((0, 3)), r"0 sample\(s\)"),
        (np.empty((3, 0)), r"0 feature\(s\) \(shape=\(3, 0\)\)"),
        (pd.DataFrame({"a": []}), r"0 sample\(s\)"),
        (sparse.csr_array((0, 3)), r"0 sample\(s\)"),
        ([], "Expected 2D array"),
        ({"a": [1, 2]}, "Expected 2D array.* got dict"),
        ([[np.datetime64(1, "ns")], [np.datetime64("9999-01-01")]], "9999-01-01, .* cannot reach"),
        (np.arange(3.0), "Reshape your data"),
        (pd.Series(["a", "b"]), "Reshape your data"),
        (sparse.coo_array(np.ones(3)), "Expected 2D"),
        (np.ones((2, 2, 2)), "dim 3"),
        ([[1, 2], [3]], "same length"),
        (np.ones((2, 2)) * 1j, "Complex data not supported"),
        (sparse.csr_array(np.ones((2, 2)) * 1j), "Complex data not supported"),
        ([[1, {"a": 1}]], "Column 1 .* dict, .* argument must be .* string.* number"),
        (pl.DataFrame({"tags": [[1], [2]]}), "Column 'tags' .*List"),
        (pa.table({"point": [{"x": 1}]}), "Column 'point' .*Struct"),
        (pd.DataFrame({"age": [31, "?"]}), r"Column 'age' .* numbers \(31\) and text \('\?'\)"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "unique"),
        (pd.DataFrame([[1, 2]], columns=["1", 1]), "unique"),
        (pl.LazyFrame({"a": [1]}), "collect"),
        ([[10**400]], "Column 0 .* beyond the range"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tables_are_refused(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Schema.learn(X)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_columns_are_matched_by_name(library):
    schema, table = Schema.learn(library({"a": [1.0], "b": [2]}))
    assert schema.names == ("a", "b")
    assert_array_equal(schema.encode(library({"id": [[0]], "b": [2], "a": [1]}), "Model"), table)
    with pytest.raises(ValueError, match=r"unseen at fit time:\n- B\n.*now missing:\n- b\n"):
        schema.encode(library({"a": [1], "B": [2]}), "Model")


def test_without_names_on_both_sides_position_counts():
    named, unnamed = pd.DataFrame({"a": [1.0], "b": [2.0]}), np.array([[1.0, 2.0]])
    assert Schema.learn(pd.DataFrame(unnamed))[0].names is None
    with pytest.warns(UserWarning, match="but Model was fitted with feature names"):
        Schema.learn(named)[0].encode(unnamed, "Model")
    with pytest.warns(UserWarning, match="but Model was fitted without feature names"):
        Schema.learn(unnamed)[0].encode(named, "Model")
    with pytest.raises(ValueError, match="X has 2 features, but Model is expecting 3 features"):
        Schema.of_numbers(3).encode(unnamed, "Model")
