"""Accents, codes such as NA and two-digit years mean the same in every command and in Python."""

import sqlite3
import unicodedata
from datetime import date

import pyarrow as pa
import pytest

import gputree
from tests.cli.reading.test_files import load, one_column

WHOLE = ("--prune", "none")
ALGORITHMS = [
    WHOLE,
    ("--algorithm", "incremental"),
    ("--algorithm", "hoeffding", "--grace-period", "20", "--tie-threshold", "1"),
]
BIRTHS = ["05-Jun-68", "05-Jun-40", "29-Feb-00", "05-Jun-90"]


def rows(*pairs, times=1):
    return "a,y\n" + "".join(f"{cell},{label}\n" for cell, label in pairs) * times


def cities(form):
    return [unicodedata.normalize(form, city) for city in ("São Paulo", "Zürich", "서울")]


@pytest.mark.parametrize("options", ALGORITHMS)
@pytest.mark.parametrize(("form", "other"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_levels_and_classes_are_saved_as_typed(train, predict, model, options, form, other):
    typed = cities(form)
    assert train(rows(*zip(typed, typed, strict=True), times=100), *options).report
    loaded = gputree.load(model)
    assert loaded.predict(pa.table({"a": typed})).tolist() == typed
    query = f"SELECT {gputree.export_sql(loaded)} FROM (SELECT ? AS a)"
    database = sqlite3.connect(":memory:")
    assert [database.execute(query, [city]).fetchone()[0] for city in typed] == typed
    database.close()
    assert predict("\n".join(["a", *cities(other)])).report.splitlines()[1:] == typed
    assert not loaded.notes_["spelling"]["forms_seen"]


def test_a_model_with_decomposed_text_is_updated_from_composed_text(cli, write, model):
    known = cities("NFD")
    tree = gputree.IncrementalTreeClassifier().fit(pa.table({"a": known}), known, ids=known)
    tree.save(model, resumable=True)
    table = write("id,a,y\n" + "".join(f"{city},{city},{city}\n" for city in cities("NFC")))
    report = cli("update", model, table, "--correct", "--id", "id", "--target", "y").report
    assert "Corrected 3 rows" in report
    assert "New among" not in report


@pytest.mark.parametrize("options", ALGORITHMS)
@pytest.mark.filterwarnings("ignore:2 rows have no value")
def test_na_is_a_category_among_codes(train, predict, options):
    pairs = ("NA", "namibia"), ("", "gap"), ("?", "gap"), ("DE", "other"), ("US", "other")
    report = train(rows(*pairs, times=100), *options).report
    assert "Kept 'NA' as a category of 'a'" in report
    assert "Took '?' as a missing value in 'a'" in report
    assert "Took 'NA'" not in report
    predicted = predict("a,b\nNA,1\n NA ,1\n,1\nn/a,1\n").report
    assert predicted.split()[1:] == ["namibia", "namibia", "gap", "gap"]


@pytest.mark.parametrize(
    ("cells", "options", "is_kept"),
    [
        (["NAN", "JFK", "LAX"], [], True),
        (["NA", "DE", "US", "other"], [], True),
        (["NA", "JFK", "LAX"], [], False),
        (["NA", "YES", "NO"], [], False),
        (["NA", "de", "us"], [], False),
        (["NaN", "JFK", "LAX"], [], False),
        (["NA", "DE", "US"], ["--missing", "NA"], False),
        (["NA", "DE", "US"], ["--missing", "-1"], True),
    ],
)
def test_only_codes_like_it_keep_a_missing_word(write, cells, options, is_kept):
    first = load(write(one_column(cells)), *options).features["a"][0].as_py()
    assert first == (cells[0] if is_kept else None)


@pytest.mark.parametrize(("others", "n_rows"), [(["EU", "AS", "SA"], 4), (["OK", "NG"], 2)])
def test_na_is_a_class_among_several_codes(write, others, n_rows):
    dataset = load(write(rows(*enumerate(["NA", *others]))))
    assert len(dataset.target.values) == n_rows
    assert ("Kept 'NA'" if n_rows == 4 else "Took 'NA'") in dataset.notes[-1]


def test_na_may_first_come_in_an_update(train, cli, write, model):
    assert train(rows(("DE", 0), ("US", 0), ("", 1)), "--algorithm", "incremental").report
    assert "categories of 'a': 'NA'" in cli("update", model, write(rows(("NA", 0)))).report


@pytest.mark.parametrize(
    ("cells", "options"),
    [(BIRTHS, []), (["Jun 5, 68"], []), (["05/06/68 10:30"], ["--date-order", "dmy"])],
)
def test_a_two_digit_year_is_not_put_in_the_future(train, cells, options):
    error = train(one_column(cells), *options).error
    assert "data row 1, column 'a'" in error
    assert "1968 or 2068; pass --earliest-year" in error


def test_the_earliest_year_settles_the_century(write, train, predict):
    days = load(write(one_column(BIRTHS)), "--earliest-year", "1940").features["a"].to_pylist()
    assert days == [date(1968, 6, 5), date(1940, 6, 5), date(2000, 2, 29), date(1990, 6, 5)]
    table = rows(*zip(BIRTHS, ["old", "old", "young", "young"], strict=True))
    assert "two-digit" not in train(table, "--earliest-year", "1940").report
    assert predict("a\n1950-01-01\n1-Jan-50\n1-Jan-39\n").report.split()[1:] == [
        "old",
        "old",
        "young",
    ]


def test_an_assumed_century_is_reported(train, predict):
    assert "years of 'a' as 1969 or later" in train(rows(("1-Jan-70", 0), ("1-Jan-24", 1))).report
    assert train(rows(("1920-01-01", 0), ("1925-01-01", 1))).report
    with pytest.warns(UserWarning, match="years of 'a' as 1969 or later"):
        predict("a\n1-Jan-20\n")


def test_a_model_from_before_the_option_reads_years_as_it_did(train, predict, model):
    assert train(rows(("1970-01-01", "early"), ("2020-01-01", "late"))).report
    older = gputree.load(model)
    older.notes_["spelling"] = {"missing": ["NA"], "decimal_comma": False, "date_order": None}
    older.save(model)
    assert predict("a\n05-Jun-68\n").report.split()[1:] == ["late"]


def test_predict_points_out_a_lookalike_once(train, predict):
    assert train(rows(("yes", 1), ("no", 0))).report
    with pytest.warns(
        UserWarning, match="3 rows .* 'YES' in 'a', which looks like 'yes'"
    ) as caught:
        predict("a\nmaybe\nYES\nNO\n")
    assert len(caught) == 1
