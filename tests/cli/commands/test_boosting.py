"""`--algorithm boosting`, and the other commands on its model."""

import io

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.base import clone

import gputree
from gputree.cli import boosting
from gputree.cli.holdout import pick_held_out

BOOSTING = ("--algorithm", "boosting")
# Large steps with stumps, so that a few rounds overfit.
QUICK = (*BOOSTING, "--max-leaves", 2, "--learning-rate", 1)


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    for name, value in {"MAX_ROUNDS": 12, "PATIENCE": 2, "ROUNDS_OF_A_TINY_TABLE": 3}.items():
        monkeypatch.setattr(boosting, name, value)


def noisy_table(n_rows=100):
    random = np.random.default_rng(0)
    x = random.normal(size=n_rows).round(3)
    return pd.DataFrame({"x": x, "y": (2 * x + random.normal(size=n_rows)).round(3)})


def test_the_held_out_rows_choose_nothing(train, model):
    table = noisy_table()
    report = train(table.to_csv(index=False), *QUICK).report
    saved, held_out = gputree.load(model), pick_held_out(table["y"], "regression", 0)
    assert f"Early stopping chose {saved.n_estimators_} rounds, by the loss on 80 of" in report
    assert 1 < saved.n_estimators_ < boosting.MAX_ROUNDS
    X, y = table[["x"]], table["y"]
    assert saved.predict(X).tolist() == clone(saved).fit(X, y).predict(X).tolist()
    errors = clone(saved).fit(X[~held_out], y[~held_out]).predict(X[held_out]) - y[held_out]
    assert f"On the 20 held-out rows: RMSE {np.sqrt(np.mean(errors**2)):.5g}" in report

    table.loc[held_out, "y"] *= -1000
    assert train(table.to_csv(index=False), *QUICK).report
    assert gputree.load(model).get_params() == saved.get_params()


def test_the_unit_of_the_target_does_not_change_the_rounds(train, model):
    found = set()
    for unit in (1, 2.0**-30):
        assert train((noisy_table() * [1, unit]).to_csv(index=False), *QUICK).report
        found.add(gputree.load(model).n_estimators_)
    assert len(found) == 1


def test_a_large_table_is_judged_by_one_part_and_the_limit_is_reported(train, monkeypatch):
    monkeypatch.setattr(boosting, "ENOUGH_ROWS", 5)
    monkeypatch.setattr(boosting, "MAX_ROWS", 10)
    report = train(noisy_table().to_csv(index=False), *BOOSTING, "--max-leaves", 2).report
    assert "12 rounds, by the loss on 10 of those rows. The loss was still falling" in report


@pytest.mark.parametrize(
    "labels", ["ab", "aaaaaaaaab", "baaaaaaaaa", "aaaabcccccccd", "abcdefghij"], ids=str
)
def test_tiny_tables_and_classes_of_one_row_train(train, model, labels):
    table = "x,y\n" + "".join(f"{at},{label}\n" for at, label in enumerate(labels))
    options = *BOOSTING, "--max-leaves", 2, "--task", "classification"
    assert "Boosted model: " in train(table, *options).report
    assert gputree.load(model).classes_.tolist() == sorted(set(labels))


def test_a_rare_class_does_not_make_the_scores_overshoot(train, model):
    rows = [f"{at},{'a' if at < 5 else 'b'}\n" for at in range(2000)]
    report = train("x,y\n" + "".join(rows), *BOOSTING, "--rounds", 2, "--max-leaves", 2).report
    assert "always predicting 'b'" in report
    saved = gputree.load(model)
    assert saved.predict_proba(pd.DataFrame({"x": [10.0]}))[0, 1] > 0.5  # a leaf of 5 a and 15 b


def test_a_single_class_is_refused(train):
    assert "boosting needs two classes" in train("x,y\n1,a\n2,a\n", *BOOSTING).error


def test_options_reach_the_model(train, model):
    options = "--rounds 2 --learning-rate 0.5 --max-leaves 4 --subsample 0.9 --loss absolute_error"
    options += " --max-features all --min-samples-leaf 7 --max-depth 2"
    report = train(noisy_table().to_csv(index=False), *BOOSTING, *options.split()).report
    assert "Early stopping" not in report
    assert "MAE" in report
    expected = {"n_estimators": 2, "learning_rate": 0.5, "max_leaf_nodes": 4, "subsample": 0.9}
    expected |= {"loss": "absolute_error", "max_features": 1, "min_samples_leaf": 7, "max_depth": 2}
    assert expected.items() <= gputree.load(model).get_params().items()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--rounds 5", "--rounds is for --algorithm boosting"),
        ("--algorithm boosting --trees 5", "boosting takes --max-depth"),
        ("--algorithm boosting --loss huber --task classification", "huber is for regression"),
        ("--algorithm boosting --loss huber --scheduler local", "cannot train with --scheduler"),
        ("--algorithm boosting --learning-rate 0", "not a number above 0"),
    ],
)
def test_unsuitable_options_are_refused(train, options, message):
    assert message in train("x,y\n1,2\n3,4\n", *options.split()).error


def test_the_other_commands(cli, iris, model, tmp_path):
    arguments = "--target", "species", "-o", model, *BOOSTING, "--rounds", 2, "--show-depth", 1
    report = cli("train", iris, *arguments).report
    assert "Round 1 adds this tree's value times 0.08 to the score of 'setosa'." in report
    saved, X = gputree.load(model), pd.read_csv(iris).drop(columns="species")
    assert (saved.max_leaf_nodes, saved.max_depth, saved.min_samples_leaf) == (31, None, 5)

    rows = pd.read_csv(io.StringIO(cli("predict", model, iris, "--probabilities").report))
    assert rows.pop("prediction").tolist() == saved.predict(X).tolist()
    np.testing.assert_allclose(rows, saved.predict_proba(X))
    for options, most in (["--explain"], 3), (["--max-reasons", 1], 1):
        rows = pd.read_csv(io.StringIO(cli("predict", model, iris, *options).report))
        assert rows["explanation"].tolist() == gputree.explain(saved, X, max_reasons=most)
    assert "(baseline 33.3%" in cli("evaluate", model, iris).report

    assert "Boosted model: 6 trees" in cli("show", model).report
    shown = cli("show", model, "--tree", 4, "--show-depth", 99).report
    assert "Round 2 adds this tree's value times 0.08 to the score of 'versicolor'." in shown
    assert gputree.export_text(saved[1, 1]) in shown
    assert "numbered from 0 to 5" in cli("show", model, "--tree", 6).error

    assert "pick a tree with --tree N" in cli("export", model, "-o", tmp_path / "a.dot").error
    for name, options in {"a.sql": ["--tree", 4], "b.sql": [], "a.onnx": [], "a.model": []}.items():
        assert cli("export", model, "-o", tmp_path / name, *options).status == 0
    assert (tmp_path / "a.sql").read_text() == gputree.export_sql(saved[1, 1]) + "\n"
    assert (tmp_path / "b.sql").read_text() == gputree.export_sql(saved) + "\n"
    assert onnx.load(tmp_path / "a.onnx") == gputree.export_onnx(saved)
    assert (tmp_path / "a.model").read_bytes() == model.read_bytes()


@pytest.mark.parametrize(
    ("parameters", "baseline"),
    [
        ({"init": "zero"}, f"predicting the mean, {noisy_table()['y'].mean():.5g})"),
        ({"loss": "quantile"}, "predicting the 0.9 quantile, "),
    ],
)
def test_the_baseline_of_a_model_from_python(cli, write, model, parameters, baseline):
    table = noisy_table()
    estimator = gputree.GradientBoostingRegressor(n_estimators=1, **parameters)
    estimator.fit(table[["x"]], table["y"]).save(model)
    path = write(table.to_csv(index=False))
    assert baseline in cli("evaluate", model, path, "--target", "y").report
