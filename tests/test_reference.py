"""Trees against results recorded from R's rpart, in the folder that GPUTREE_REFERENCE names."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gputree import DecisionTreeClassifier, DecisionTreeRegressor

FOLDER = os.environ.get("GPUTREE_REFERENCE")
CART_CASES = sorted(Path(FOLDER, "cases").glob("cart-*.json")) if FOLDER else []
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
    assert CART_CASES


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
