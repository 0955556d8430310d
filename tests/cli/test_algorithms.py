import io

import pandas as pd
import pytest

import gputree
from gputree.cli.algorithms import ALGORITHMS, parameter_of


@pytest.mark.parametrize(
    ("options", "estimator", "parameters"),
    [
        ("cart --prune 0.01 --folds 3", "DecisionTreeClassifier", {"ccp_alpha": 0.01, "cv": 3}),
        (
            "cart --prune none --category-penalty 0",
            "DecisionTreeClassifier",
            {"category_penalty": 0},
        ),
        ("id3 --bins 4 --max-depth 2", "ID3Classifier", {"n_bins": 4, "max_depth": 2}),
        ("c45", "C45Classifier", {}),
        (
            "c45 --confidence 0.1 --no-subtree-raising --min-samples-leaf 5",
            "C45Classifier",
            {"confidence": 0.1, "subtree_raising": False, "min_samples_leaf": 5},
        ),
        ("c45 --unpruned", "C45Classifier", {"pruning": False}),
        (
            "chaid --alpha-split 0.2 --alpha-merge 0.1 --no-bonferroni --exhaustive",
            "CHAIDClassifier",
            {"alpha_split": 0.2, "alpha_merge": 0.1, "bonferroni": False, "exhaustive": True},
        ),
        ("chaid", "CHAIDRegressor", {}),
        (
            "chaid --kass --min-samples-leaf 1",
            "CHAIDClassifier",
            {"bonferroni": True, "min_samples_leaf": 1},
        ),
        ("oblique --max-terms 2 --prune none", "ObliqueTreeClassifier", {"max_terms": 2}),
        ("oblique --prune 0.002", "ObliqueTreeRegressor", {"ccp_alpha": 0.002}),
        ("linear", "LinearTreeRegressor", {}),
        (
            "linear --unpruned --max-depth 2",
            "LinearTreeRegressor",
            {"pruning": False, "max_depth": 2},
        ),
    ],
)
def test_the_saved_tree_is_that_of_python(cli, iris, model, options, estimator, parameters):
    target, X = "petal_width" if "Regressor" in estimator else "species", pd.read_csv(iris)
    y = X.pop(target)
    expected = getattr(gputree, estimator)(**parameters).fit(X, y)
    arguments = "--target", target, "-o", model, "--show-depth", 99, "--algorithm"
    report = cli("train", iris, *arguments, *options.split()).report
    assert "On the 30 held-out rows" in report
    assert parameters.items() <= gputree.load(model).get_params().items()

    for text in (report, cli("show", model, "--show-depth", 99).report):
        assert f"Algorithm: {ALGORITHMS[options.split()[0]].title}." in text
        assert gputree.export_text(expected) in text
    assert "On 150 rows" in cli("evaluate", model, iris).report
    written = cli("predict", model, iris, "--explain").report
    rows = pd.read_csv(io.StringIO(written))
    assert list(rows["prediction"]) == pytest.approx(list(expected.predict(X)))
    assert list(rows["explanation"]) == gputree.explain(expected, X)


@pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)
def test_options_name_parameters(algorithm):
    for estimator in algorithm.estimators.values():
        parameters = getattr(gputree, estimator)().get_params()
        assert set(map(parameter_of, algorithm.options)) <= parameters.keys()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--confidence 0.1", "--confidence is for --algorithm c45; cart takes --max-depth"),
        (
            "--algorithm c45 --prune none",
            "--prune is for --algorithm cart or oblique or incremental; c45",
        ),
        ("--algorithm c45 --kass", "--kass is for --algorithm chaid"),
        ("--algorithm c45 --exhaustive", "--exhaustive is for --algorithm chaid"),
        ("--algorithm id3 --min-samples-leaf 1", "is for --algorithm cart or c45 or chaid"),
        ("--algorithm id3 --task regression", "ID3 cannot do regression; use --algorithm cart or"),
        ("--algorithm c45", "or --task classification if the numbers in 'y' are classes"),
        ("--algorithm c45 --confidence 0.6", "'0.6' is not a number above 0 and up to 0.5"),
        ("--algorithm chaid --alpha-split nan", "'nan' is not a number above 0"),
        ("--algorithm linear --task classification", "Model tree cannot do classification"),
        ("--algorithm c50", "invalid choice: 'c50'"),
    ],
)
def test_refusals(train, model, options, message):
    assert message in train("a,y\n1,0.5\n2,1.5\n", *options.split()).error
    assert not model.exists()
