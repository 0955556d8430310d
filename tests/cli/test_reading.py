"""Files as people save them give the clean file's values, or a message that names the cause."""

import datetime
import gzip

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from gputree.cli.arguments import MISSING_WORDS
from gputree.cli.dataset import load_dataset
from gputree.cli.table_file import Spelling, TableFile

CLEAN = "a,b,y\n1.5,10,no\n2.5,20,yes\n-3,30,no\n"
LONG = "a,b,y\n" + "1,2,no\n3,4,yes\n" * 15_000


def load(path, ignore=(), missing=MISSING_WORDS, decimal_comma=False):
    return load_dataset(TableFile(path, Spelling(missing, decimal_comma)), "y", ignore, None)


def assert_is_clean_table(dataset):
    assert {name: values.tolist() for name, values in dataset.features.items()} == {
        "a": [1.5, 2.5, -3],
        "b": [10, 20, 30],
    }
    assert dataset.target.values.tolist() == ["no", "yes", "no"]


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "windows with a BOM": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "padded cells": CLEAN.replace(",", " , "),
    "quoted": '"a","b","y"\n"1.5","10","no"\n"2.5","20","yes"\n"-3","30","no"\n',
    "empty rows": CLEAN.replace("yes\n", "yes\n\n  \n,,\n") + ",,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_spellings_of_one_table(write, content):
    dataset = load(write(content))
    assert_is_clean_table(dataset)
    assert dataset.notes == []


@pytest.mark.parametrize("title", ["Report\n\n", "Report,,\n,,\n", '"Two\nlines"\n', "sep=,\n\n"])
def test_title_is_skipped_and_reported(write, title):
    dataset = load(write(title + CLEAN))
    assert_is_clean_table(dataset)
    assert dataset.notes == ["Skipped 2 lines above the header."]


def test_gzip(write):
    assert_is_clean_table(load(write(gzip.compress(CLEAN.encode()), "table.CSV.GZ")))


def test_file_name_is_neither_a_pattern_nor_sql(write):
    write("a,b,y\n7,7,other\n", "it's 1.csv")
    assert_is_clean_table(load(write(CLEAN, "it's [1].csv")))


def test_column_names_are_kept_as_written(write):
    dataset = load(write('"O\'H ""x"", z",c0,A,a,y\n1,2,3,4,no\n'))
    assert {name: values[0] for name, values in dataset.features.items()} == {
        'O\'H "x", z': 1,
        "c0": 2,
        "A": 3,
        "a": 4,
    }


def test_decimal_commas_need_their_option(write, train):
    content = CLEAN.replace(",", ";").replace(".", ",")
    assert "'1,5' is not a number; pass --decimal-comma" in train(content).error
    assert_is_clean_table(load(write(content), decimal_comma=True))


def test_thousands_point_is_not_taken_for_a_decimal_point(train):
    error = train("a;y\n1,5;no\n1.234;yes\n", "--decimal-comma").error
    assert "data row 2, column 'a': '1.234' is not a number" in error


@pytest.mark.parametrize("mark", ["", "NA", " n/a ", "?", "#N/A", "NaN", "NULL"])
def test_missing_marks(write, mark):
    dataset = load(write(CLEAN.replace("2.5", mark)))
    assert_array_equal(dataset.features["a"], [1.5, np.nan, -3])
    assert dataset.notes == ["Kept 1 missing value, in 'a'."]


def test_chosen_missing_marks_replace_the_usual_ones(write):
    dataset = load(write("a,y\n-999.0,NA\nnone,EU\n1,nan\n"), missing=["-999", "None"])
    assert_array_equal(dataset.features["a"], [np.nan, np.nan, 1])
    assert dataset.target.values.tolist() == ["NA", "EU", "nan"]


def test_rows_without_a_target_are_dropped_from_every_column(write):
    dataset = load(write(CLEAN.replace("2.5", "8,8,\n9,9,NA\n2.5")))
    assert_is_clean_table(dataset)
    assert dataset.notes[0].startswith("Dropped 2 rows with no target")


@pytest.mark.parametrize("lookalike", ["Sí", "sí.", "si\u0301"])
def test_lookalike_labels_are_pointed_out(write, lookalike):
    dataset = load(write(f"a,y\n1,sí\n2,no\n3,{lookalike}\n"))
    assert dataset.notes == [
        f"Kept labels that look alike as separate classes: 'sí', '{lookalike}'."
    ]


def test_booleans(write):
    dataset = load(write("a,y\nTRUE,x\nfalse,x\n,x\n"))
    assert_array_equal(dataset.features["a"], [1, 0, np.nan])


def test_saved_row_index_is_left_out(write):
    dataset = load(write(",a,b,y\n0,1.5,10,no\n1,2.5,20,yes\n2,-3,30,no\n"))
    assert_is_clean_table(dataset)
    assert dataset.notes == ["Left out column 1, which has no name."]


def test_types_come_from_the_whole_file(write):
    assert load(write(LONG + "0.25,4,yes\n")).features["a"][-1] == 0.25


def test_parquet(tmp_path):
    pl.DataFrame(
        {
            "a": pl.Series([0.1, None, 3], dtype=pl.Float32),
            "b": [1, 2, None],
            "flag": [True, None, False],
            "day": [datetime.date(2020, 1, 1)] * 3,
            "y": [7, 8, 7],
        }
    ).write_parquet(tmp_path / "table.parquet")
    dataset = load(tmp_path / "table.parquet", ignore=["day"])
    assert_array_equal(
        dataset.matrix(np.arange(3)),
        [[np.float32(0.1), 1, 1], [np.nan, 2, np.nan], [3, np.nan, 0]],
    )
    assert dataset.target.values.tolist() == [7, 8, 7]


REFUSED = {
    "empty": ("", "is empty"),
    "header only": ("a,y\n", "has a header but no rows"),
    "one column": ("y\n1\n2\n", "has no header of two or more names"),
    "short row": (CLEAN + "1,2\n", "line 5: fewer cells than the header's 3"),
    "long last rows": (CLEAN + "1,2,no,4\n" * 2, "line 5: more cells than the header's 3"),
    "late long row": (LONG + "1,2,no,4\n", "line 30002: more cells"),
    "open quote": (CLEAN.replace("yes", '"yes'), "line 3: a quoted cell"),
    "mixed line ends": (CLEAN.replace("yes\n", "yes\r\n"), "mixes Windows and Unix line ends"),
    "utf-16": (CLEAN.encode("utf-16"), "not UTF-8"),
    "late latin-1": ((LONG + "1,2,sí\n").encode("latin-1"), "line 30002: not UTF-8"),
    "stray word": (CLEAN.replace("20", "n.d."), "data row 2, column 'b': 'n.d.' is not a number"),
    "late stray word": (LONG + "true,2,no\n", "data row 30001, column 'a': 'true'"),
    "spreadsheet error": (CLEAN.replace("2.5", "#DIV/0!"), "'#DIV/0!' is not a number"),
    "currency": ("a,y\n$5,no\n$6,yes\n", "no units or thousands separators"),
    "infinity": (CLEAN.replace("20", "inf"), "data row 2, column 'b': the value is infinite"),
    "stray word in target": ("a,y\n1,1.5\n2,oops\n3,2.5\n", "data row 2, column 'y': 'oops'"),
    "decimal commas in target": ("a;y\n1;1,5\n2;2,5\n", "--decimal-comma"),
    "empty target": ("a,y\n1,\n2,NA\n", "'y' has no values"),
    "repeated feature": ("a,a,y\n1,2,3\n", "2 columns named 'a'"),
    "repeated target": ("a,y,y\n1,2,3\n", "2 columns named 'y'"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_refusal_names_the_file_and_the_cause(train, content, cause):
    error = train(content).error
    assert "table.csv" in error
    assert cause in error


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.csv.gz", gzip.compress(CLEAN.encode())[:-12]),
        ("plain.csv.gz", CLEAN),
        ("plain.parquet", CLEAN),
    ],
    ids=["cut gzip", "not gzip", "not parquet"],
)
def test_damaged_file(cli, write, name, content):
    path = write(content, name)
    assert f"cannot read {path}" in cli("train", path, "--target", "y").error


def test_text_and_date_features_come_with_a_fix_that_works(train):
    content = "home town,day,a,y\nOslo,2020-01-01,1,no\nRome,2020-01-02,2,yes\n"
    assert train(content).error.endswith("--ignore 'home town' day\n")
    assert "2 rows, 1 feature." in train(content, "--ignore", "home town", "day").report
