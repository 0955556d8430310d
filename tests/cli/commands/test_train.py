import re
import sys

import numpy as np
import pytest

import gputree
from gputree.backends.switch import gpu_problem
from gputree.cli.holdout import pick_held_out
from gputree.cli.score import describe_score


def table_of(targets):
    return "a,y\n" + "".join(f"{row},{target}\n" for row, target in enumerate(targets))


def accuracy(report):
    return float(re.search(r"accuracy ([\d.]+)%", report)[1])


def test_iris_report(cli, iris):
    report = cli("train", iris, "--target", "species").report
    assert "Data: 150 rows, 4 features" in report
    assert "  number: 'sepal_length', 'sepal_width'" in report
    assert "classification of 'species', 3 classes (inferred from text values" in report
    assert "petal_" in report
    assert "fitted on all 150 rows by the numpy backend" in report
    assert "fitted on the other 120 rows" in report
    assert "10-fold cross-validation" in report
    assert "Not saved" in report
    assert "On the 30 held-out rows" in report
    assert "baseline 33.3%" in report
    assert accuracy(report) > 85


def test_saved_tree_has_the_options_and_all_the_rows(train, model):
    y = np.random.default_rng(0).integers(3, size=200)
    expected = gputree.DecisionTreeClassifier(
        criterion="entropy", max_depth=6, min_samples_leaf=4, min_samples_split=30, ccp_alpha=0.012
    ).fit(np.arange(200.0)[:, None], y)
    options = "--criterion entropy --max-depth 6 --min-samples-leaf 4 --min-samples-split 30"
    report = train(table_of(y), *options.split(), "--prune", 0.012).report
    assert expected.get_n_leaves() > 1
    assert gputree.export_text(expected, feature_names=["a"]).rstrip() in report
    assert gputree.export_text(gputree.load(model)).rstrip() in report


@pytest.mark.parametrize(("signal", "size"), [(0, "1 leaf"), (3, "2 leaves")])
def test_default_pruning_keeps_the_signal_only(train, signal, size):
    y = signal * (np.arange(500) > 250) + np.random.default_rng(0).normal(size=500)
    assert f"{size}, fitted on all 500 rows" in train(table_of(y)).report


def test_held_out_rows_play_no_part_in_the_trial_tree(train):
    y = np.arange(100) + 0.5
    spoilt = np.where(pick_held_out(y, "regression", seed=3), -1000, y)
    clean, other = (train(table_of(v), "--seed", 3).report.splitlines()[-3:] for v in (y, spoilt))
    assert clean == other


def test_output_may_not_be_the_input(cli, write):
    path = write(table_of("xz"))
    assert "is also an input" in cli("train", path, "--target", "y", "-o", path).error
    assert path.read_text() == table_of("xz")


def test_noise_scores_no_better_than_chance_and_is_not_printed_whole(train):
    content = table_of(np.random.default_rng(0).integers(2, size=1000))
    report = train(content, "--prune", "none").report
    assert 40 < accuracy(report) < 60
    assert len(report.splitlines()) < 70

    depth = re.search(r"--show-depth (\d+) prints them all", report)[1]
    whole = train(content, "--prune", "none", "--show-depth", depth).report
    assert len(whole.splitlines()) > 300
    assert "--show-depth" not in whole
    assert "|---" not in train(content, "--prune", "none", "--show-depth", 0).report


@pytest.mark.parametrize(
    ("targets", "options", "task"),
    [
        ([0, 1, 2] * 9, [], "classification of 'y', 3 classes"),
        (["1", "1.0", "2"] * 9, [], "classification of 'y', 2 classes"),
        (["007", "7"] * 9, [], "classification of 'y', 2 classes"),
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
    assert (
        "On the 2 held-out rows: accuracy"
        in train(table_of(targets), "--task", "classification").report
    )


def test_held_out_rows_are_seeded_and_stratified():
    y = np.repeat([0, 1], [90, 10])
    held_out = pick_held_out(y, "classification", seed=0)
    assert np.bincount(y[held_out]).tolist() == [18, 2]
    assert held_out.tolist() == pick_held_out(y, "classification", seed=0).tolist()
    assert held_out.tolist() != pick_held_out(y, "classification", seed=1).tolist()


@pytest.mark.parametrize(
    ("estimator", "criterion", "score"),
    [
        ("Classifier", "gini", "accuracy 50.0% (baseline 25.0%, always predicting 1)"),
        (
            "Regressor",
            "squared_error",
            "RMSE 2.8284 (baseline 2.6458, always predicting the mean, 2)",
        ),
        ("Regressor", "absolute_error", "MAE 2 (baseline 3, always predicting the median, 1)"),
    ],
)
def test_baselines_are_learnt_from_the_training_rows(estimator, criterion, score):
    training, held_out, predicted = np.array([[1, 1, 1, 5], [5, 5, 5, 1], [5, 5, 1, 5]])
    model = getattr(gputree, f"DecisionTree{estimator}")(criterion=criterion)
    assert describe_score(model.fit(np.eye(4), training), held_out, predicted) == score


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
        ("--target species --ignore petal_width,sepal_width", "with spaces, not commas"),
        ("--target species --max_depth 3", "did you mean --max-depth? (see 'gputree train --help"),
        ("--target species other.csv", "unrecognized arguments: other.csv (see"),
        ("--target species --ignore species", "is the target"),
        ("--target species --task regression", "column 'species': 'setosa' is not a number"),
        ("--target species --task regression --criterion gini", "is for classification"),
        ("--target species --max-depth 0", "--max-depth: '0' is not a whole number of 1 or more"),
        ("--target species --prune lots", "'lots' is not 1se, cv, none or a number"),
        ("--target species --as-date Species --as-number species", "is in both"),
        ("--target species -o no/such/folder", "the folder no/such does not exist"),
        ("", "required: --target"),
    ],
)
def test_bad_options(cli, iris, options, message):
    assert message in cli("train", iris, *options.split()).error


def test_no_features_left(train):
    assert "no column left" in train(table_of("xz"), "--ignore", "a").error


def test_path_that_is_not_a_file(cli, tmp_path):
    assert "gone.csv does not exist" in cli("train", tmp_path / "gone.csv", "--target", "y").error
    assert "is a folder" in cli("train", tmp_path, "--target", "y").error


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
