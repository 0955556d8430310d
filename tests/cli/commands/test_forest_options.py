import io

import pandas as pd
import pytest

import gputree


@pytest.mark.parametrize(
    ("algorithm", "target", "estimator", "written", "max_features"),
    [
        ("forest", "species", "RandomForestClassifier", "3", 3),
        ("forest", "petal_width", "RandomForestRegressor", "0.5", 0.5),
        ("extra-trees", "species", "ExtraTreesClassifier", "all", 1.0),
        ("extra-trees", "petal_width", "ExtraTreesRegressor", "log2", "log2"),
    ],
)
def test_the_saved_forest_is_that_of_python(
    cli, iris, model, algorithm, target, estimator, written, max_features
):
    X = pd.read_csv(iris)
    y = X.pop(target)
    expected = getattr(gputree, estimator)(7, max_features=max_features, random_state=4).fit(X, y)
    options = f"--algorithm {algorithm} --trees 7 --max-features {written} --seed 4".split()
    report = cli("train", iris, "--target", target, "-o", model, *options).report
    for text in (report, cli("show", model).report):
        assert "Forest: 7 trees of depth up to" in text
        assert "On the 30 held-out rows" in text
        assert f"{expected.feature_importances_[0]:.1%}  sepal_length" in text
    assert gputree.export_text(expected[0]) in cli("show", model, "--show-depth", 99).report
    shown = cli("show", model, "--tree", 6, "--show-depth", 99).report
    assert gputree.export_text(expected[6]) in shown
    assert "On 150 rows" in cli("evaluate", model, iris).report
    rows = pd.read_csv(io.StringIO(cli("predict", model, iris).report))
    assert list(rows["prediction"]) == pytest.approx(list(expected.predict(X)))


def test_exports_and_refusals(cli, train, predict, model, tmp_path):
    table, sql, onnx = "a,y\n1,p\n2,q\n3,q\n", tmp_path / "tree.sql", tmp_path / "forest.onnx"
    assert "No held-out score" in train(table, "--algorithm", "forest", "--trees", 2).report
    forest = gputree.load(model)
    assert cli("export", model, "-o", onnx).status == 0
    assert onnx.read_bytes() == gputree.export_onnx(forest).SerializeToString()
    assert "--tree N" in cli("export", model, "-o", sql, "--leaf").error
    assert cli("export", model, "-o", sql, "--probability-of", "q").status == 0
    assert sql.read_text() == gputree.export_sql(forest, probability_of="q") + "\n"
    assert "from 0 to 1" in cli("export", model, "-o", sql, "--tree", 2).error
    assert cli("export", model, "-o", sql, "--tree", 1).status == 0
    assert sql.read_text() == gputree.export_sql(forest[1]) + "\n"
    assert "from a base of" in predict(table, "--explain").report
    assert "probability_q" in predict(table, "--probabilities").report
    assert "is for --algorithm forest or extra-trees" in train(table, "--trees", 2).error
    assert "'1.5' is not sqrt" in train(table, "--max-features", 1.5).error
    assert train(table).status == 0
    assert "holds a single tree" in cli("show", model, "--tree", 0).error


def test_quantiles(cli, iris, model):
    options = "--algorithm", "forest", "--trees", 3, "-o", model
    assert cli("train", iris, "--target", "petal_width", *options).status == 0
    rows = pd.read_csv(io.StringIO(cli("predict", model, iris, "--quantiles", ".05,0.95").report))
    assert list(rows) == ["prediction", "quantile_0.05", "quantile_0.95"]
    X = pd.read_csv(iris).drop(columns="petal_width")
    expected = gputree.load(model).predict_quantiles(X, [0.05, 0.95])
    assert rows.to_numpy()[:, 1:] == pytest.approx(expected)
    assert "from 0 to 1" in cli("predict", model, iris, "--quantiles", "5,95").error
    assert cli("train", iris, "--target", "species", *options).status == 0
    assert "predicts a number" in cli("predict", model, iris, "--quantiles", "0.5").error


def test_one_tree_has_no_top_reasons(train, predict):
    table = "a,y\n1,p\n2,q\n3,q\n"
    train(table)
    assert "is for a forest or a boosted model" in predict(table, "--max-reasons", 2).error
