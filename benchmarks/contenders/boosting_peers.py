"""XGBoost and LightGBM as their users run them: many rounds, each correcting those before.

They get gputree's depth, number of leaves, learning rate, loss and least leaf size, and text as
categories. Every other setting is the library's default.
"""

from typing import Any

from benchmarks import require
from benchmarks.cases import DEFAULT_TREES
from benchmarks.contenders.base import Setup
from benchmarks.contenders.boosters import (
    Lightgbm,
    Xgboost,
    XgboostGpu,
    categories_of,
    with_categories,
)

LEARNING_RATE = 0.1  # scikit-learn's default, and so gputree's


def _rounds(setup: Setup) -> int:
    return setup.parameters.get("n_estimators", DEFAULT_TREES)


def _loss(classes: int | None, numbers: str, two: str, several: str) -> dict[str, Any]:
    if classes and classes > 2:
        return {"objective": several, "num_class": classes}
    return {"objective": two if classes else numbers}


class XgboostHist(Xgboost):
    tree_method = "hist"

    def fit(self, X: Any, y: Any, classes: int | None) -> Any:
        xgboost = require("xgboost")
        parameters = _loss(classes, "reg:squarederror", "binary:logistic", "multi:softprob") | {
            "tree_method": self.tree_method,
            "device": "cuda" if self.uses_gpu else "cpu",
            "nthread": self.setup.threads,
            "learning_rate": LEARNING_RATE,
            "max_depth": self.setup.max_depth,
            "min_child_weight": 0,  # a sum of second derivatives, so 1 would be several rows
        }
        # The choice that XGBoost's own estimators make.
        kind = xgboost.QuantileDMatrix if self.tree_method == "hist" else xgboost.DMatrix
        X = with_categories(X)
        matrix = kind(X, y, nthread=self.setup.threads, enable_categorical=True)
        return xgboost.train(parameters, matrix, _rounds(self.setup)), classes, categories_of(X)


class XgboostExact(XgboostHist):
    tree_method = "exact"


class XgboostGpuHist(XgboostGpu, XgboostHist):
    """`XgboostGpu` puts the table on the device, and `XgboostHist` trains on it."""


class LightgbmBoosted(Lightgbm):
    def fit(self, X: Any, y: Any, classes: int | None) -> Any:
        lightgbm = require("lightgbm")
        assert self.setup.max_depth is not None
        parameters = _loss(classes, "regression", "binary", "multiclass") | {
            "num_threads": self.setup.threads,
            "learning_rate": LEARNING_RATE,
            "max_depth": self.setup.max_depth,
            "num_leaves": 2**self.setup.max_depth,
            "min_data_in_leaf": 1,
            "verbosity": -1,
        }
        dataset = lightgbm.Dataset(with_categories(X), y, params=parameters)
        return lightgbm.train(parameters, dataset, _rounds(self.setup)), classes

    def forest_leaves(self, model: Any) -> int:
        return sum(tree["num_leaves"] for tree in model[0].dump_model()["tree_info"])
