"""Trees against results recorded from other programs, in the folder GPUTREE_REFERENCE."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from gputree import (
    C45Classifier,
    CHAIDClassifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    LinearTreeRegressor,
)

FOLDER = os.environ.get("GPUTREE_REFERENCE")
CASES = sorted(Path(FOLDER, "cases").glob("*.json")) if FOLDER else []
CART_CASES = [path for path in CASES if path.name.startswith("cart-")]
MULTIWAY_CASES = [path for path in CASES if path.name.startswith(("id3-", "c45-", "chaid-"))]
RECORDED = {"rtol": 0, "atol": 5.01e-7}  # six decimals

pytestmark = pytest.mark.skipif(not FOLDER, reason="GPUTREE_REFERENCE is not set")


@pytest.fixture(params=CART_CASES, ids=lambda path: path.stem)
def case(request):
    return json.loads(request.param.read_text(encoding="utf-8"))


def table_of(case):
    text = case["categorical"] + [case["target"]] * (case["task"] == "classification")
    frame = pd.read_csv(
        Path(FOLDER, "data", case["data"]),
        dtype=dict.fromkeys(text, str),
        keep_default_na=False,
        na_values=[""],
    )
    return frame[case["features"]], frame[case["target"]]


def model_of(case, backend):
    recorded = case["params"]
    model = DecisionTreeRegressor()
    if case["task"] == "classification":
        model = DecisionTreeClassifier(pruning_risk="error")
    return model.set_params(
        category_penalty=0,
        criterion=recorded["criterion"].replace(" ", "_"),
        max_depth=recorded["max_depth"],
        min_samples_split=recorded["min_samples_split"],
        min_samples_leaf=recorded["min_samples_leaf"],
        ccp_alpha=recorded["alpha_per_row"] if recorded["pruning"] else 0.0,
        backend=backend,
    )


def rpart_nodes(case):
    """Each node below the root: its depth and rows, and its parent's feature and threshold."""
    line = r"^ *(\d+)\) (\w+)(?:(?:< |>=)(\S+)|=.*?) (\d+) +[\d.e+-]+ +\S"
    return sorted(
        (int(node).bit_length(), int(rows), feature, threshold and f"{float(threshold):.9g}")
        for node, feature, threshold, rows in re.findall(line, case["tree_text"], re.MULTILINE)
    )


def our_nodes(model):
    tree, parents = model.tree_, model.tree_.parent[1:]
    features = model.feature_names_in_[tree.feature[parents]]
    thresholds = ["" if tree.is_categorical[p] else f"{tree.threshold[p]:.9g}" for p in parents]
    depths, rows = tree.compute_node_depths()[1:].tolist(), tree.n_node_samples[1:].tolist()
    return sorted(zip(depths, rows, features, thresholds, strict=True))


def test_the_folder_has_cases():
    assert CART_CASES and MULTIWAY_CASES


def test_tree_matches_rpart(case, backend):
    X, y = table_of(case)
    model = model_of(case, backend).fit(X, y)
    assert model.feature_names_in_[model.tree_.feature[0]] == case["root_feature"]
    assert (model.get_n_leaves(), model.tree_.node_count) == (case["n_leaves"], case["n_nodes"])
    assert our_nodes(model) == rpart_nodes(case)
    if case["task"] == "regression":
        np.testing.assert_allclose(model.predict(X), case["train_predictions"], **RECORDED)
    else:
        assert list(model.classes_) == case["classes"]
        assert list(model.predict(X)) == case["train_predictions"]
        np.testing.assert_allclose(model.predict_proba(X), case["train_proba"], **RECORDED)


def test_pruning_path_matches_rpart(case, backend):
    X, y = table_of(case)
    path = model_of(case, backend).cost_complexity_pruning_path(X, y)
    table = case["cptable"]
    cp, n_tests, relative_risk = np.array(table["rows"][::-1]).T
    root_risk = table["root_risk"] / len(y)
    alphas, risks = np.maximum(cp, 0) * root_risk, relative_risk * root_risk
    if not table["is_exact_weakest_link"]:
        # rpart estimates cp in one pass. The true alphas are where its own subtrees cost the same.
        alphas = np.append(0, np.diff(risks) / -np.diff(n_tests))
    np.testing.assert_allclose(path.ccp_alphas, alphas, rtol=1e-9, atol=1e-300)
    np.testing.assert_allclose(path.impurities, risks, rtol=1e-9)
    model = model_of(case, "numpy")
    leaves = [model.set_params(ccp_alpha=a).fit(X, y).get_n_leaves() for a in path.ccp_alphas]
    assert leaves == list(n_tests + 1)


def multiway_model_of(case):
    recorded = case["params"]
    if case["algorithm"] == "id3":
        return ID3Classifier()
    if case["algorithm"] == "c45":
        return C45Classifier(
            pruning=recorded["pruning"], min_samples_leaf=recorded["min_instances"]
        )
    model = CHAIDClassifier()
    return model.set_params(**{k: v for k, v in recorded.items() if k in model.get_params()})


@pytest.mark.parametrize("path", MULTIWAY_CASES, ids=lambda path: path.stem)
def test_multiway_tree_matches(path, backend):
    case = json.loads(path.read_text(encoding="utf-8"))
    X, y = table_of(case)
    if backend == "cuda" and X.size > 5_000:
        pytest.skip("too slow on the CPU executor")
    for name in case["params"].get("ordinal", ()):
        levels = sorted(X[name].dropna().unique(), key=float)
        X[name] = pd.Categorical(X[name], levels, ordered=True)
    model = multiway_model_of(case).set_params(backend=backend).fit(X, y)
    n_empty = getattr(model, "n_empty_leaves_", 0)
    assert model.feature_names_in_[model.tree_.feature[0]] == case["root_feature"]
    assert n_empty == case.get("n_empty_leaves", 0)
    assert model.get_n_leaves() + n_empty == case["n_leaves"]
    assert model.tree_.node_count + n_empty == case["n_nodes"]
    assert list(model.predict(X)) == case["train_predictions"]
    np.testing.assert_allclose(model.predict_proba(X), case["train_proba"], **RECORDED)

    significance = model.tree_.significance
    if "root_split" in case:
        found = significance.statistic[0], significance.dof[0], significance.p[0]
        assert found == pytest.approx(
            [case["root_split"][k] for k in ("chi2", "dof", "p")], rel=1e-6, abs=0
        )
    if "root_adjusted_p" in case:
        assert significance.p[0] == pytest.approx(
            min(case["root_adjusted_p"].values()), rel=1e-6, abs=0
        )


def test_model_trees_err_no_more_than_m5p():
    ratios = []
    for path in (path for path in CASES if path.name.startswith("m5-")):
        case = json.loads(path.read_text(encoding="utf-8"))
        (X, y), folds = table_of(case), PredefinedSplit(case["cv10_fold"])
        errors = cross_val_predict(LinearTreeRegressor(), X, y, cv=folds) - y
        ratios.append(np.sqrt(np.mean(errors**2)) / case["cv10"])
    assert np.mean(ratios) <= 1
    assert max(ratios) <= 1.1
