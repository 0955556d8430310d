import re
import sys

import numpy as np
import pytest

import gputree
from gputree.backends.switch import gpu_problem
from gputree.cli.holdout import describe_score, split_rows


def table_of(targets):
    return "a,y\n" + "".join(f"{row},{target}\n" for row, target in enumerate(targets))


def accuracy(report):
    return float(re.search(r"accuracy ([\d.]+)%", report)[1])


def test_iris_report(cli, iris):
    report = cli("train", iris, "--target", "species").report
    assert "Data: 150 rows, 4 features." in report
    assert "classification of 'species', 3 classes (inferred from text values" in report
    assert "petal_" in report
    assert "fitted on 120 of the 150 rows by the numpy backend" in report
    assert "On the 30 held-out rows" in report
    assert "baseline 33.3%" in report
    assert accuracy(report) > 85


def test_options_reach_the_printed_tree(train):
    y = np.random.default_rng(0).integers(3, size=200)
    training, _ = split_rows(y, "classification", seed=5)
    expected = gputree.DecisionTreeClassifier(
        criterion="entropy", max_depth=6, min_samples_leaf=4, min_samples_split=30
    ).fit(training[:, None].astype(float), y[training])
    options = "--criterion entropy --max-depth 6 --min-samples-leaf 4 --min-samples-split 30"
    report = train(table_of(y), *options.split(), "--seed", 5, "--jobs", 1).report
    assert gputree.export_text(expected, feature_names=["a"]).rstrip() in report


def test_noise_scores_no_better_than_chance_and_is_not_printed_whole(train):
    content = table_of(np.random.default_rng(0).integers(2, size=1000))
    report = train(content).report
    assert 40 < accuracy(report) < 60
    assert len(report.splitlines()) < 70

    depth = re.search(r"--show-depth (\d+) prints them all", report)[1]
    whole = train(content, "--show-depth", depth).report
    assert len(whole.splitlines()) > 300
    assert "--show-depth" not in whole
    assert len(train(content, "--show-depth", 0).report.splitlines()) == 5


@pytest.mark.parametrize(
    ("targets", "options", "task"),
    [
        ([0, 1, 2] * 9, [], "classification of 'y', 3 classes"),
        (["1", "1.0", "2"] * 9, [], "classification of 'y', 2 classes"),
        (["true", "false"] * 9, [], "classification of 'y', 2 classes"),
        ([0.5, 1.5] * 9, [], "regression"),
        (list(range(30)) * 3, [], "regression"),
        ([100, 250, 300, 420], [], "regression"),
        ([0, 1, 2] * 9, ["--task", "regression"], "regression"),
        ([0, 1, 2] * 9, ["--criterion", "squared_error"], "regression"),
        ([0.5, 1.5] * 9, ["--task", "classification"], "classification of 'y', 2 classes"),
        ([1, 2, "2b"] * 9, ["--task", "classification"], "classification of 'y', 3 classes"),
        ([2**60, 2**60 + 1] * 9, ["--task", "classification"], "classification of 'y', 2 classes"),
    ],
)
def test_task(train, targets, options, task):
    report = train(table_of(targets), *options).report
    assert f"Task: {task}" in report
    assert ("inferred" in report) == (not options)


@pytest.mark.parametrize("n_rows", [1, 9])
def test_tiny_table_is_fitted_whole_and_not_scored(train, n_rows):
    report = train(table_of("xz"[row % 2] for row in range(n_rows))).report
    assert f"fitted on all {n_rows} row" in report
    assert "No held-out score" in report


@pytest.mark.parametrize("targets", ["xxxxxxxxxz", "xxxxxxxxxx", "abcdefghij"])
def test_lone_and_single_classes(train, targets):
    assert "On the 2 held-out rows: accuracy" in train(table_of(targets)).report


def test_split_is_a_seeded_stratified_partition():
    y = np.repeat([0, 1], [90, 10])
    training, held_out = split_rows(y, "classification", seed=0)
    assert sorted([*training, *held_out]) == list(range(100))
    assert np.bincount(y[held_out]).tolist() == [18, 2]
    assert held_out.tolist() == split_rows(y, "classification", seed=0)[1].tolist()
    assert held_out.tolist() != split_rows(y, "classification", seed=1)[1].tolist()


def test_baselines_are_learnt_from_the_training_rows():
    training, held_out, predicted = np.array([[1, 1, 1, 5], [5, 5, 5, 1], [5, 5, 1, 5]])
    assert (
        describe_score("classification", training, held_out, predicted)
        == "accuracy 50.0% (baseline 25.0%, always predicting 1)"
    )
    assert (
        describe_score("regression", training, held_out, predicted)
        == "RMSE 2.8284 (baseline 2.6458, always predicting the mean, 2)"
    )


def test_names_match_despite_case_and_spacing(cli, iris):
    report = cli("train", iris, "--target", "Species", "--ignore", "Petal Width").report
    assert "3 features" in report
    assert "petal_width" not in report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target speces", "no column 'speces'; did you mean 'species'?"),
        ("--target zzz", "its header has 'sepal_length', 'sepal_width'"),
        ("--target species --ignore petal_wdth", "did you mean 'petal_width'?"),
        ("--target species --ignore species", "is the target"),
        ("--target species --task regression", "column 'species': 'setosa' is not a number"),
        ("--target species --task regression --criterion gini", "is for classification"),
        ("--target species --max-depth 0", "--max-depth: '0' is not a whole number of 1 or more"),
        ("", "required: --target"),
    ],
)
def test_bad_options(cli, iris, options, message):
    assert message in cli("train", iris, *options.split()).error


def test_no_features_left(train):
    assert "no column left" in train(table_of("xz"), "--ignore", "a").error


def test_path_that_is_not_a_file(cli, tmp_path):
    assert "gone.csv does not exist" in cli("train", tmp_path / "gone.csv", "--target", "y").error
    assert "not a regular file" in cli("train", tmp_path, "--target", "y").error


def test_cuda_without_a_gpu_says_why(train):
    problem = gpu_problem()
    if problem is None:
        pytest.skip("this machine has a GPU")
    assert problem.splitlines()[0] in train(table_of("xz"), "--backend", "cuda").error


def test_progress_is_shown_on_a_terminal(train, monkeypatch):
    asked_for_progress = []
    fit = gputree.DecisionTreeClassifier.fit

    def recording_fit(model, X, y):
        asked_for_progress.append(model.verbose)
        return fit(model, X, y)

    monkeypatch.setattr(gputree.DecisionTreeClassifier, "fit", recording_fit)
    train(table_of("xz"))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    train(table_of("xz"))
    assert asked_for_progress == [False, True]
