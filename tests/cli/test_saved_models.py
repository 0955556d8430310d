"""`predict`, `evaluate` and `show`, on models from `train` and from Python."""

import csv
import io
import os

import numpy as np
import pandas as pd
import pytest

import gputree
from gputree.cli.reading import csv_file

CODES = "code,size,y\n007,1,spy\n7,1,clerk\n010,1,clerk\n"


def predictions(outcome):
    header, *rows = outcome.report.splitlines()
    assert header == "prediction"
    return rows


def test_columns_go_by_name_and_keep_the_models_types(train, predict):
    train(CODES)
    assert predictions(predict("Size,other,code\n1,x,7\n1,x,007\n")) == ["clerk", "spy"]
    assert predictions(predict("size,code\n1,7\n")) == ["clerk"]
    assert "no column 'code'; did you mean 'cod'?" in predict("size,cod\n1,7\n").error


def test_probabilities_and_columns_kept_as_written(train, predict):
    train("a,y\n1,no\n1,yes\n1,yes\n1,yes\n2,no\n")
    outcome = predict(
        'id,a\n007,1.00\n NA ,2\n"x,""y""",2\n', "--keep", "id", "a", "--probabilities"
    )
    assert outcome.report == (
        "id,a,prediction,probability_no,probability_yes\n"
        "007,1.00,yes,0.25,0.75\n"
        " NA ,2,no,1,0\n"
        '"x,""y""",2,no,1,0\n'
    )


def test_text_never_starts_a_formula(train, predict):
    train("a,y\n1,=A1\n")
    risky, safe = ["=1+1", "@x", "+x", "-1+1", " =x", "\tx"], ["-1.5", "-1e-3", "-", "a\r=b"]
    content = "=id,a\n" + "".join(f'"{text}",1\n' for text in risky + safe)
    rows = list(csv.reader(io.StringIO(predict(content, "--keep", "=id").report, newline="")))
    assert [row[0] for row in rows] == ["'=id", *(f"'{text}" for text in risky), *safe]
    assert rows[1][1] == "'=A1"


def test_regression_keeps_every_digit_and_sign(train, predict):
    train("a,y\n1,-0.30000000000000004\n2,2.5\n")
    assert predictions(predict("a\n1\n2\n")) == ["-0.30000000000000004", "2.5"]
    assert "no probabilities" in predict("a\n1\n", "--probabilities").error


@pytest.mark.parametrize("content", ["a,b\n1,\n,\nNA,\n\n", "a\n1\n\nNA\n", 'a\n1\n""\nNA\n'])
def test_rows_of_missing_values_get_a_prediction(train, predict, content):
    train("a,y\n1,there\n,gone\n")
    with pytest.warns(UserWarning, match="2 rows have no value in any"):
        assert predictions(predict(content)) == ["there", "gone", "gone"]


def test_no_rows(train, predict):
    train(CODES)
    assert predictions(predict("code,size")) == predictions(predict("code,size\n\n")) == []


@pytest.mark.filterwarnings("ignore:1 row has no value")
def test_spelling_is_that_of_training_unless_overridden(train, predict):
    train("a;y\n1,5;low\n2,5;high\n-;gone\n", "--decimal-comma", "--missing", "-")
    assert predictions(predict("a;b\n1,6;\n2,4;\n-;\n")) == ["low", "high", "gone"]
    assert "pass --no-decimal-comma" in predict("a\n1.6\n").error
    assert predictions(predict("a\n1.6\n", "--no-decimal-comma")) == ["low"]


@pytest.mark.filterwarnings("ignore:2 rows have no value")
def test_missing_marks_add_to_those_of_training(train, predict):
    train("a,y\n1,low\n2,high\n-999,gone\n", "--missing", "-999")
    outcome = predict("a\n-999\nunknown\n1\n", "--missing", "unknown")
    assert predictions(outcome) == ["gone", "gone", "low"]


def test_date_order_is_that_of_training_unless_overridden(train, predict):
    assert "in the order dmy" in train("a,y\n13/01/2024,early\n13/07/2024,late\n").report
    assert predictions(predict("a\n01/12/2024\n2024-01-12 08:00\n")) == ["late", "early"]
    assert predictions(predict("a\n01/12/2024\n", "--date-order", "mdy")) == ["early"]
    assert "'01/31/2024' is not a date in the order dmy" in predict("a\n01/31/2024\n").error


def test_unseen_categories_are_counted(train, predict):
    train(CODES)
    with pytest.warns(UserWarning, match="2 rows have a value not seen .* '8' in 'code'"):
        assert predictions(predict("code,size\n8,1\n9,1\n,1\n")) == ["clerk"] * 3


def test_batches_keep_their_order_and_a_late_error_keeps_the_old_output(
    train, predict, write, monkeypatch
):
    train("a,y\n1,x\n2,z\n")
    monkeypatch.setattr(csv_file, "_BLOCK_BYTES", 256)
    content, output = "a\n" + "1\n2\n2\n" * 300, write("old", "out.csv")
    before = set(output.parent.iterdir())
    assert "data row 901, column 'a': 'oops'" in predict(content + "oops\n", "-o", output).error
    assert output.read_text() == "old"
    assert predict(content, "-o", output).report == ""
    assert output.read_text() == "prediction\n" + "x\nz\nz\n" * 300
    assert {path.name for path in set(output.parent.iterdir()) - before} == {"new.csv"}


def test_outputs_that_are_refused(train, predict, model, tmp_path):
    train(CODES)
    predict(CODES)
    os.link(tmp_path / "new.csv", tmp_path / "alias.csv")
    for output in (model, tmp_path / "new.csv", tmp_path / "alias.csv"):
        assert "is also an input" in predict(CODES, "-o", output).error
    assert "is a folder" in predict(CODES, "-o", tmp_path).error
    assert "plain CSV" in predict(CODES, "-o", tmp_path / "out.parquet").error


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_pipe_as_output_is_written_to_and_not_replaced(train, predict, tmp_path):
    train(CODES)
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        predict(CODES, "-o", tmp_path / "pipe")
        assert pipe.read() == "prediction\nspy\nclerk\nclerk\n"


def test_evaluate(cli, train, write, model):
    train("a,y\n1,1\n2,2\n2,2\n")
    report = cli("evaluate", model, write("a,y\n1,1\n2,1.0\n2,2\n1,1\n2,NA\n")).report
    assert "Dropped 1 row with no target." in report
    assert "On 4 rows: accuracy 75.0% (baseline 25.0%, always predicting 2)." in report
    assert [line.split() for line in report.splitlines()[-2:]] == [
        ["3", "66.7%", "100.0%", "'1'"],
        ["1", "100.0%", "50.0%", "'2'"],
    ]
    assert "no row with a value of 'y'" in cli("evaluate", model, write("a,y\n1,\n")).error


def test_evaluate_regression_with_another_target_name(cli, train, write, model):
    train("a,y\n1,0.5\n2,2.5\n")
    report = cli("evaluate", model, write("a,truth\n1,3.5\n"), "--target", "truth").report
    assert report == "On 1 row: RMSE 3 (baseline 2, always predicting the mean, 1.5).\n"


def test_show(cli, iris, model):
    trained = cli("train", iris, "--target", "species", "-o", model).report
    shown = cli("show", model).report
    assert "classification of 'species' into 'setosa', 'versicolor', 'virginica'" in shown
    shared = [line for line in trained.splitlines() if line.startswith(("|", "On the", "  "))]
    assert len(shared) > 5
    assert set(shared) <= set(shown.splitlines())


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        (["NA", " b"], ["NA", " b"]),
        (pd.Categorical([7, 8]), ["7.0", "8"]),
        (pd.Categorical(["low", "high"], ["low", "high"], ordered=True), ["low", "high"]),
        (pd.Categorical([True, False]), ["TRUE", "false"]),
        ([True, False], ["1", "False"]),
        ([2**60, 2**60 + 1], [2**60, 2**60 + 1]),
        (
            pd.to_datetime(["2024-01-01 10:00+02:00", "2024-01-01 11:00+02:00"]),
            ["2024-01-01T10:00+02:00", "2024-01-01T09:00Z"],
        ),
    ],
)
def test_frame_model_from_python(predict, model, values, cells):
    gputree.DecisionTreeClassifier().fit(pd.DataFrame({"a": values}), ["x", "z"]).save(model)
    assert predictions(predict("a\n{}\n{}\n".format(*cells))) == ["x", "z"]


def test_array_model_from_python(cli, predict, write, model):
    gputree.DecisionTreeClassifier().fit([[0, 1], [0, 2]], [5, 6]).save(model)
    assert "must be named feature_0 to feature_1" in predict("a,b\n0,1\n").error
    content = "feature_1,feature_0,y\n1,9,5\n2,9,5\n"
    assert predictions(predict(content)) == ["5", "6"]
    assert "pass --target" in cli("evaluate", model, write(content)).error
    assert "accuracy 50.0%" in cli("evaluate", model, write(content), "--target", "y").report
    assert "feature_1 <= 1.5" in cli("show", model).report


def test_model_with_several_outputs_is_only_shown(cli, predict, model):
    gputree.DecisionTreeClassifier().fit([[1], [2]], np.eye(2, dtype=int)).save(model)
    assert "predicts 2 targets at once" in predict("feature_0\n1\n").error
    assert "classification of 2 targets" in cli("show", model).report


def test_bad_model_file(cli, iris, model):
    assert "tree.model does not exist" in cli("show", model).error
    assert "iris.csv" in cli("predict", iris, iris).error


def test_labels_that_are_not_strings_name_their_columns(cli, predict, model):
    X = pd.DataFrame({2020: [0, 0], 2021: [0, 1]})
    fitted = gputree.DecisionTreeClassifier().fit(X, ["p", "q"])
    fitted.save(model)
    report = cli("show", model).report
    assert "'2020', '2021'" in report
    assert gputree.export_text(fitted) in report
    assert predict("2021,2020\n1,0\n0,1\n").report.split() == ["prediction", "q", "p"]


def test_a_column_that_is_not_read_is_not_saved_and_not_reported_as_unseen(
    cli, train, predict, model
):
    table = "age,town,y\n" + "".join(f"{n},secret{n % 2},{'ab'[n > 5]}\n" for n in range(12))
    assert train(table).report
    assert len(gputree.load(model).schema_.columns[1].levels) == 0
    assert "category: 'town'" in cli("show", model).report
    assert predict(table).report.split() == ["prediction", *"aaaaaabbbbbb"]


def test_intervals_as_classes_are_read_and_written_as_text(cli, predict, write, model):
    X = pd.DataFrame({"a": [1, 2, 3, 4]})
    gputree.DecisionTreeClassifier().fit(X, pd.cut(X["a"], [0, 2, 4])).save(model)
    assert predict("a\n1\n4\n").report == 'prediction\n"(0, 2]"\n"(2, 4]"\n'
    assert "100.0%" in cli("evaluate", model, write('a,y\n1,"(0, 2]"\n'), "--target=y").report
    assert "(2, 4]" in cli("show", model).report


@pytest.mark.parametrize(
    "notes", [{"trial": 5}, {"spelling": {"missing": [None]}}, {"kinds": {"a": "colour"}}], ids=str
)
def test_a_note_that_train_did_not_write_is_left_out(cli, predict, model, notes):
    fitted = gputree.DecisionTreeClassifier().fit(pd.DataFrame({"a": [1, 2]}), ["p", "q"])
    fitted.notes_ = notes
    fitted.save(model)
    with pytest.warns(UserWarning, match="left out the note"):
        assert cli("show", model).report
    with pytest.warns(UserWarning, match="left out the note"):
        assert predict("a\n2\n").report == "prediction\nq\n"
