"""Files as people save them give the clean file's values, or a message that names the cause."""

import gzip
import io
import sys
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

from gputree.cli.arguments import build_parser
from gputree.cli.reading import csv_file
from gputree.cli.reading.column import Spelling
from gputree.cli.reading.dataset import load_dataset
from gputree.cli.reading.table_file import open_table

CLEAN = "a,b,y\n1.5,10,no\n2.5,20,yes\n-3,30,no\n"
LONG = "a,b,y\n" + "1,2,no\n3,4,yes\n" * 15_000


def load(path, *arguments):
    options = build_parser().parse_args(["train", str(path), "--target", "y", *arguments])
    with open_table(options.file, Spelling().overridden_by(options), options.sheet) as table:
        return load_dataset(table, options, options.task)


def one_column(cells):
    return "a\ty\n" + "".join(f"{cell}\tno\n" for cell in cells)


def assert_is_clean_table(dataset):
    assert dataset.features.to_pydict() == {"a": [1.5, 2.5, -3], "b": [10, 20, 30]}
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
    "blank lines": CLEAN.replace("yes\n", "yes\n\n  \n") + "\n",
    "mixed line ends": CLEAN.replace("yes\n", "yes\r\n"),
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


def test_file_name_is_not_a_pattern(write):
    write("a,b,y\n7,7,other\n", "it's 1.csv")
    assert_is_clean_table(load(write(CLEAN, "it's [1].csv")))


def test_column_names_are_kept_as_written(write):
    dataset = load(write('"O\'H ""x"", z",c0,A,a,y\n1,2,3,4,no\n'))
    assert dataset.features.to_pylist()[0] == {
        'O\'H "x", z': 1,
        "c0": 2,
        "A": 3,
        "a": 4,
    }


def test_decimal_commas_need_their_option(write, train):
    content = CLEAN.replace(",", ";").replace(".", ",")
    assert "'1,5' is not a number; pass --decimal-comma" in train(content).error
    assert_is_clean_table(load(write(content), "--decimal-comma"))


def test_thousands_point_is_not_taken_for_a_decimal_point(train):
    error = train("a;y\n1,5;no\n1.234;yes\n", "--decimal-comma").error
    assert "data row 2, column 'a': '1.234' is not a number" in error


@pytest.mark.parametrize("mark", ["", "NA", " n/a ", "?", "#N/A", "NaN", "NULL"])
def test_missing_marks(write, mark):
    dataset = load(write(CLEAN.replace("2.5", mark)))
    assert dataset.features["a"].to_pylist() == [1.5, None, -3]
    named = [f"Took {mark.strip()!r} as a missing value in 'a' (see --missing)."] * bool(mark)
    assert dataset.notes == ["Kept 1 missing value, in 'a'.", *named]


def test_chosen_missing_marks_replace_the_usual_ones(write):
    dataset = load(write("a,y\n-999.0,NA\nnone,EU\n1,nan\n"), "--missing", "-999", "None")
    assert dataset.features["a"].to_pylist() == [None, None, 1]
    assert dataset.target.values.tolist() == ["NA", "EU", "nan"]


def test_rows_without_a_target_are_dropped_from_every_column(write):
    dataset = load(write(CLEAN.replace("2.5", "8,8,\n,,\n9,9,NA\n2.5")))
    assert_is_clean_table(dataset)
    assert dataset.notes[0].startswith("Dropped 3 rows with no target")


@pytest.mark.parametrize("lookalike", ["Sí", "sí."])
def test_lookalike_labels_are_pointed_out(write, lookalike):
    dataset = load(write(f"a,y\n1,sí\n2,no\n3,{lookalike}\n"))
    assert dataset.notes == [
        f"Kept values of 'y' apart although they look alike: 'sí', '{lookalike}'."
    ]


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["TRUE", "false", ""], "boolean", [True, False, None]),
        (["007", "120", "NA"], "category", ["007", "120", None]),
        (["0", "05", "0.5"], "number", [0, 5, 0.5]),
        ([2**60, 2**60 + 1, ""], "number", [2**60, 2**60 + 1, None]),
        (["1st", "2nd", " 3rd "], "category", ["1st", "2nd", "3rd"]),
        (["18-24", "10.0.0.1", "1.2.3"], "category", ["18-24", "10.0.0.1", "1.2.3"]),
        (["s\u00ed", "si\u0301"], "category", ["sí", "sí"]),
    ],
)
def test_kinds(write, cells, kind, values):
    dataset = load(write(one_column(cells)))
    assert dataset.kinds == {"a": kind}
    assert dataset.features["a"].to_pylist() == values


@pytest.mark.parametrize(
    "layout",
    ["%F", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"],
)
def test_spellings_of_dates(write, layout):
    days = [date(2024, 2, 1), date(2024, 1, 31)]
    dataset = load(write(one_column([*(day.strftime(layout) for day in days), "NA"])))
    assert dataset.features["a"].to_pylist() == [*days, None]


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31 13:05",
        "2024-01-31T13:05:00Z",
        "2024-01-31T15:05:00.000+02:00",
        "1/31/2024 1:05 PM",
        "31.01.2024, 13:05:00",
    ],
)
def test_spellings_of_times(write, text):
    assert load(write(one_column([text]))).features["a"][0].as_py() == datetime(2024, 1, 31, 13, 5)


@pytest.mark.parametrize(
    ("order", "day"), [("dmy", (2003, 2, 1)), ("mdy", (2003, 1, 2)), ("ymd", (2001, 2, 3))]
)
def test_date_order(write, order, day):
    dataset = load(write(one_column(["01/02/03"])), "--date-order", order)
    assert dataset.features["a"].to_pylist() == [date(*day)]


def test_chosen_kinds(write):
    path = write("a,b,c,y\n007,1,2024-01-31,no\n010,2+,never,no\n")
    options = "--as-number a --as-category b --as-date c --missing never"
    assert load(path, *options.split()).features.to_pydict() == {
        "a": [7, 10],
        "b": ["1", "2+"],
        "c": [date(2024, 1, 31), None],
    }


def test_identifiers_and_empty_columns_are_left_out(write):
    path = write("id,void,a,y\n" + "".join(f"C{row},,{row},no\n" for row in range(10)))
    dataset = load(path)
    assert dataset.kinds == {"a": "number"}
    assert dataset.notes[0].startswith("Left out 'id', whose values mostly differ")
    assert dataset.notes[1] == "Left out 'void', which has no values."
    assert load(path, "--as-category", "id").kinds == {"id": "category", "a": "number"}


@pytest.mark.parametrize(
    ("name", "numbers", "is_kept"),
    [
        *((name, range(12), False) for name in ("Id", "order_id", "PassengerId", "rownames")),
        ("id", range(2**60, 2**60 + 12), False),
        ("paid", range(12), True),
        ("store_id", [1, 2, 3] * 4, True),
        ("pipe ID", [at / 8 for at in range(12)], True),
    ],
)
def test_a_column_that_numbers_the_rows_is_left_out(write, name, numbers, is_kept):
    path = write(f"{name},a,y\n" + "".join(f"{number},1,no\n" for number in numbers))
    assert (name in load(path).kinds) == is_kept
    assert name in load(path, "--as-number", name).kinds


def test_totals_row_gets_a_warning(write):
    with pytest.warns(UserWarning, match="looks like totals"):
        load(write("town,y\nOslo,1\nRome,2\nTotal,3\n"))


@pytest.mark.parametrize("oddity", ["  \n3,x\n", '3,"two\nlines"\n'])
def test_no_row_is_lost_or_repeated_where_the_careful_reader_takes_over(write, monkeypatch, oddity):
    monkeypatch.setattr(csv_file, "_BLOCK_BYTES", 64)
    dataset = load(write("a,y\n" + "1,x\n\n2,x\n" * 50 + oddity + "4,x\n" * 50))
    assert dataset.features["a"].to_pylist() == [1, 2] * 50 + [3] + [4] * 50


def test_category_with_very_many_values_gets_a_note(write):
    path = write(one_column([f"v{row // 3}" for row in range(900)]))
    assert not load(path).notes  # CART charges them for chance
    [note] = load(path, "--algorithm", "id3").notes
    assert note.startswith("Kept 'a' with its 300 categories")


def test_line_break_in_the_last_column_is_text(write):
    assert load(write('y,a\nno,"a,\nb"\n')).features["a"].to_pylist() == ["a,\nb"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input(monkeypatch, pack):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(CLEAN.encode()))))
    assert_is_clean_table(load("-"))


def test_saved_row_index_is_left_out(write):
    dataset = load(write(",a,b,y\n0,1.5,10,no\n1,2.5,20,yes\n2,-3,30,no\n"))
    assert_is_clean_table(dataset)
    assert dataset.notes == ["Left out column 1, which has no name."]


def test_types_come_from_the_whole_file(write):
    assert load(write(LONG + "0.25,4,yes\n")).features["a"][-1].as_py() == 0.25


def test_parquet(cli, tmp_path):
    path = tmp_path / "table.parquet"
    columns = {
        "a": pa.array([0.5, None], pa.float32()),
        "price": [Decimal("0.10"), None],
        "flag": [True, None],
        "day": [date(2020, 1, 1), None],
        "wait": [timedelta(1), None],
        "code": pa.array(["1", "2"]).dictionary_encode(),
    }
    pyarrow.parquet.write_table(pa.table(columns | {"tags": [[1], []], "y": [7, 8]}), path)
    dataset = load(path, "--ignore", "tags", "--decimal-comma")
    assert dataset.features.to_pydict() == pa.table(columns | {"price": [0.1, None]}).to_pydict()
    assert dataset.target.values.tolist() == [7, 8]
    assert "column 'tags' has the type list" in cli("train", path, "--target", "y").error


def test_workbook(cli, tmp_path):
    path = tmp_path / "table.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as workbook:
        workbook.add_worksheet("Notes").write_column(0, 0, ["y", "no"])
        sheet = workbook.add_worksheet("Data")
        sheet.write(0, 0, "Report")
        sheet.write_row(2, 0, ["a", "code", "day", "flag", "y"])
        sheet.write_row(3, 0, [1.5, "007", date(2024, 2, 1), True, 1])
        sheet.write_row(4, 0, [None, 120, date(2024, 2, 2), False, 2])
    for options in ([], ["--decimal-comma"]):
        assert load(path, "--sheet", "Data", *options).features.to_pydict() == {
            "a": [1.5, None],
            "code": ["007", "120"],
            "day": [date(2024, 2, 1), date(2024, 2, 2)],
            "flag": [True, False],
        }
    assert "(its first sheet, 'Notes') has no column" in cli("train", path, "--target", "a").error
    assert "it has 'Notes', 'Data'" in cli("train", path, "--target", "y", "--sheet", "x").error


REFUSED = {
    "empty": ("", "is empty"),
    "header only": ("a,y\n", "has a header but no rows"),
    "one column": ("y\n1\n2\n", "no column left"),
    "short row": (CLEAN + "1,2\n", "line 5: fewer cells than the header's 3"),
    "long last rows": (CLEAN + "1,2,no,4\n" * 2, "line 5: more cells than the header's 3"),
    "late long row": (LONG + "1,2,no,4\n", "line 30002: more cells"),
    "open quote": (CLEAN.replace("yes", '"yes'), "line 3: a quoted cell"),
    "open quote before another": (CLEAN.replace("yes", '"yes') + '1,2,"no"\n', "line 3: a quoted"),
    "utf-16": (CLEAN.encode("utf-16"), "not UTF-8"),
    "late latin-1": ((LONG + "1,2,sí\n").encode("latin-1"), "not UTF-8"),
    "latin-1 in a short row": ((LONG + "é,2\n").encode("latin-1"), "not UTF-8"),
    "stray word": (CLEAN.replace("20", "n.d."), "data row 2, column 'b': 'n.d.' is not a number"),
    "late stray word": (LONG + "true,2,no\n", "data row 30001, column 'a': 'true'"),
    "spreadsheet error": (CLEAN.replace("2.5", "#DIV/0!"), "'#DIV/0!' is not a number"),
    "currency": ("a,y\n$5,no\n$6,yes\n", "no units or thousands separators"),
    "infinity": (CLEAN.replace("20", "inf"), "data row 2, column 'b': 'inf' is infinite"),
    "stray word in target": ("a,y\n1,1.5\n2,oops\n3,2.5\n", "data row 2, column 'y': 'oops'"),
    "decimal commas in target": ("a;y\n1;1,5\n2;2,5\n", "--decimal-comma"),
    "word in most rows": (one_column(["none"] * 9 + [1.5, 2.5]), "'none' is not a number"),
    "units": (one_column(["1.5kg", "2 kg"]), "'1.5kg' is not a number; write it like -1234.5"),
    "brackets": (one_column(["(1.50)", "(2.00)", 3]), "'(1.50)' is not a number"),
    "thousands": (one_column(["1,234.5", "2,000.0"]), "remove any thousands separators"),
    "ambiguous dates": (one_column(["01/02/2024", "03/04/2024"]), "pass --date-order"),
    "short years": (one_column(["24/01/31"]), "'24/01/31' is an ambiguous date"),
    "both date orders": (one_column(["31/01/2024", "01/31/2024"]), "row 2, column 'a': '01/31"),
    "no such day": (one_column(["2024-01-01", "2024-02-30"]), "'2024-02-30' is not a date"),
    "word among dates": (one_column(["2024-01-01"] * 2 + ["soon"]), "'soon' is not a date"),
    "date target": ("a,y\n1,2024-01-01\n", "the target 'y' holds dates"),
    "name target": ("a,y\n" + "".join(f"1,n{i}\n" for i in range(20)), "is it the right column"),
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
        ("cut.parquet", b"PAR1" + bytes(40)),
        ("cut.xlsx", b"PK\x03\x04" + bytes(40)),
    ],
    ids=["cut gzip", "cut parquet", "cut workbook"],
)
def test_damaged_file(cli, write, name, content):
    path = write(content, name)
    assert f"cannot read {path}" in cli("train", path, "--target", "y").error
