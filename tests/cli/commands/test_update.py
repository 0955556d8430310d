import os
import threading
import warnings

import numpy as np
import pandas as pd
import pytest

import gputree
from gputree.cli.commands import update as update_command
from gputree.cli.model_lock import locked

INCREMENTAL = "--algorithm", "incremental", "--id", "id"
SMALL = "id,a,b,y\n1,1,true,p\n2,2,false,p\n3,3,true,q\n007,4,true,q\n"


@pytest.fixture
def update(cli, write, model):
    return lambda content, *options: cli("update", model, write(content, "new.csv"), *options)


def customers(n_rows, task):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, n_rows), "D")
    frame = pd.DataFrame(
        {
            "id": np.arange(n_rows) + 1000,
            "size": rng.normal(size=n_rows).round(2),
            "town": rng.choice([*"abcd"], n_rows),
            "late_text": rng.choice(["x", "y"], n_rows),
            "late_number": rng.integers(0, 9, n_rows).astype(str),
            "late_day": days.strftime("%d/%m/%Y"),
            "never": "",
        }
    )
    score = frame["size"] + (frame["late_text"] == "x") + (days.month > 5) + (frame["town"] == "a")
    score += frame["late_number"].astype(int) / 4
    frame.loc[:39, ["late_text", "late_number", "late_day"]] = ""
    frame.loc[:39, "town"] = rng.choice([*"cd"], 40)
    frame["y"] = score.round(3) if task == "regression" else np.digitize(score, [1.5, 3, 4.5])
    return frame


def text_of(frame):
    return frame.to_csv(index=False)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_updated_tree_is_that_of_the_resulting_table(train, update, model, task):
    table, options = customers(200, task), (*INCREMENTAL, "--prune", 0.002)
    assert "no values yet: 'late_text'" in train(text_of(table[:40]), *options).report
    added = update(text_of(table[40:].iloc[:, ::-1])).report
    assert "Added 160 rows" in added
    assert "Kept 160 missing values, in 'never'" in added
    assert "New among the categories of 'town': 'a', 'b'" in added
    assert "Read 'late_day', which had no values before, as a date" in added
    table.loc[50:59, "size"] *= -1
    assert "Corrected 10 rows" in update(text_of(table[50:60]) + ",,,,,,,\n", "--correct").report
    assert "Removed 2 rows" in update("ID\n1003.0\n\n 1100\n", "--remove").report
    updated = gputree.load(model)

    assert train(text_of(table.drop([3, 100])), *options).report
    expected = gputree.load(model)
    assert gputree.export_text(updated) == gputree.export_text(expected)
    assert all(f"late_{own}" in gputree.export_text(updated) for own in ("text", "number", "day"))
    assert sorted(updated.ids_) == sorted(expected.ids_)
    assert "id" not in updated.feature_names_in_


@pytest.mark.parametrize("algorithm", ["incremental", "hoeffding"])
def test_other_commands_take_both_kinds(cli, train, write, model, tmp_path, algorithm):
    table = customers(2000 if algorithm == "hoeffding" else 60, "classification")
    quick = ("--tie-threshold", 0.2) if algorithm == "hoeffding" else ()
    report = train(text_of(table), "--algorithm", algorithm, "--ignore", "id", *quick).report
    assert ("holds every row" in report) == (algorithm == "incremental")
    assert gputree.load(model).get_n_leaves() > 1
    file = write(text_of(table), "new.csv")
    assert "Added" in cli("update", model, file).report
    assert "1 update since" in cli("show", model).report
    assert "accuracy" in cli("evaluate", model, file).report
    for suffix in ("html", "dot", "sql", "csv", "model"):
        assert cli("export", model, "-o", tmp_path / f"out.{suffix}").status == 0

    alone = tmp_path / "out.model"
    predictions = cli("predict", model, file, "--explain").report
    assert cli("predict", alone, file, "--explain").report == predictions
    assert "holds" not in cli("show", alone).report
    assert "holds the tree alone" in cli("update", alone, file).error
    with pytest.warns(UserWarning, match="not seen in training, such as 'x' in 'never'"):
        assert cli("predict", model, write(text_of(table.assign(never="x")))).status == 0


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("5,1,true,p\n2,1,true,p", "", "row 2, column 'id': '2' is already the id of a row"),
        ("5,1,true,p\n5,1,true,p", "", "row 2, column 'id': '5' is also the id of an earlier"),
        (",1,true,p", "", "is not an id"),
        ("1.23457E+11,1,true,p", "", "has lost digits"),
        ("1,1,true,q\n7,1,true,p", "--correct", "row 2, column 'id': '7' is not the id of any"),
        ("1,1,true,q\n2,1,true,", "--correct", "row 2, column 'y': '' is no target"),
        ("1,,,\n22,,,", "--remove", "'22' is not the id of any row"),
        ("1,,,\n,2,false,p", "--remove", "row 2, column 'id': '' is not an id"),
        ("1,,,\n2,,,\n3,,,\n007,,,", "--remove", "would remove every row"),
        ("5,high,true,p", "", "'high' is not a number"),
        ("5,1,maybe,p", "", "train with it after --as-category"),
        ("5,02134,true,p", "", "looks like a code"),
        ("5,1,true,p", "--as-category a", "has 'a' as a number"),
        ("5,1,true,p", "--id a", "cannot be the --id"),
        ("5,1,true,", "", "no row with a value of 'y'"),
        ("", "", "a header but no rows"),
    ],
)
def test_a_refused_update_changes_nothing(train, update, model, rows, options, message):
    assert train(SMALL, *INCREMENTAL).report
    before = model.read_bytes()
    assert message in update(f"id,a,b,y\n{rows}\n", *options.split()).error
    assert model.read_bytes() == before
    assert not list(model.parent.glob(".gputree-*"))


@pytest.mark.parametrize(
    ("trained", "options", "message"),
    [
        ("cart", "", "(CART) cannot be updated"),
        ("incremental", "--remove --id id", "was trained without --id"),
        ("hoeffding", "--correct", "can only add rows"),
    ],
)
def test_models_that_cannot_change_so(train, update, trained, options, message):
    assert train(SMALL, "--algorithm", trained).report
    assert message in update(SMALL, *options.split()).error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--id id", "--id is for --algorithm incremental"),
        ("--algorithm incremental --id y", "is the target"),
        ("--algorithm incremental --id b", "row 3, column 'b': 'true' is also the id"),
        ("--algorithm incremental --prune cv", "fixed alpha"),
        ("--algorithm hoeffding --criterion poisson", "cannot do regression"),
    ],
)
def test_refusals_in_training(train, options, message):
    assert message in train(SMALL, *options.split()).error


def test_doubtful_rows_are_pointed_out(train, update):
    assert train(SMALL, *INCREMENTAL).report
    with pytest.warns(UserWarning, match="added '7' as a new id, although the model has '007'"):
        report = update("id,a,b,c,y\n7,05,true,1,P\n8,1,true,1,\n", "--as-number", "a").report
    for remark in ("Added 1 row.", "Dropped 1 row", "classes: 'P'", "Left out 'c'"):
        assert remark in report


def test_fractions_do_not_become_classes(train, update):
    assert train("a,y\n1,0\n2,1\n", "--algorithm", "incremental").report
    assert "row 2, column 'y': '1.5' is not a whole number" in update("a,y\n1,1.0\n2,1.5\n").error


def test_a_kind_chosen_for_a_blank_column_holds(train, update, model):
    assert train("a,b,y\n1,,p\n2,,q\n", "--algorithm", "incremental", "--as-category", "b").report
    assert "as a category" in update("a,b,y\n1,5,p\n").report


def test_a_model_from_python(update, model):
    X = pd.DataFrame({"a": [1.0, 2, 3], "b": pd.Categorical([5, 6, 5])})
    gputree.IncrementalTreeClassifier().fit(X, [0, 0, 1], ids=[7, 8, 9]).save(model, True)
    assert "pass --id" in update("key\n8\n", "--remove").error
    assert update("key\n8\n", "--remove", "--id", "key").report
    assert update("key,a,b,y\n20,4,7,2\n", "--id", "key", "--target", "y").report
    assert gputree.load(model).ids_.tolist() == [7, 9, 20]


@pytest.mark.skipif(os.name != "posix", reason="modes, links and locks")
class TestTheFile:
    ROW = "id,a,b,y\n{},1,true,p\n"

    def test_permissions(self, cli, write, update, model, tmp_path):
        write(SMALL).chmod(0o600)
        assert cli("train", tmp_path / "table.csv", "--target=y", "-o", model, *INCREMENTAL).report
        assert model.stat().st_mode & 0o777 == 0o600
        before = model.read_bytes()
        assert "holds every row" in update(self.ROW.format(5), "-o", tmp_path / "next").report
        assert (tmp_path / "next").stat().st_mode & 0o777 == 0o600
        assert model.read_bytes() == before

        real = model.rename(tmp_path / "real")
        model.symlink_to(real)
        real.chmod(0o664)
        assert update(self.ROW.format(5)).report
        assert model.is_symlink()
        assert real.stat().st_mode & 0o777 == 0o664
        assert "5" in gputree.load(real).ids_

    def test_an_update_waits_for_another(self, train, update, model, monkeypatch):
        assert train(SMALL, *INCREMENTAL).report
        is_locked, is_waiting = threading.Event(), threading.Event()

        def other_update():
            with locked(model):
                is_locked.set()
                is_waiting.wait(30)
                gputree.load(model).remove(["1"]).save(model, resumable=True)

        monkeypatch.setattr(warnings, "warn", lambda *_, **__: is_waiting.set())
        other = threading.Thread(target=other_update)
        other.start()
        is_locked.wait(30)
        assert update(self.ROW.format(5)).report
        other.join()
        assert sorted(gputree.load(model).ids_) == ["007", "2", "3", "5"]
        assert not list(model.parent.glob(".*"))

    def test_a_writer_without_the_lock_is_noticed(self, train, update, model, monkeypatch):
        assert train(SMALL, *INCREMENTAL).report
        monkeypatch.setattr(update_command, "readers_of", lambda *_: model.write_text("new") * [])
        assert "was changed during this update" in update(self.ROW.format(5)).error
        assert model.read_text() == "new"
