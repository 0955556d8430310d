"""One round of XGBoost or LightGBM, set up to grow what is nearly a CART tree or forest.

With squared error, no shrinkage and no regularisation, their gain is CART's: the drop in
variance, which on 0/1 or one-hot labels is the drop in Gini impurity. Only the bins differ,
and the search over categories, which keeps each library's own default limits.
"""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks import UnavailableError, require
from benchmarks.cases import DEFAULT_TREES
from benchmarks.contenders.base import BIN_SAMPLE_ROWS, Contender


def _predictions(leaf_means: Any, classes: int | None) -> Any:
    if classes is None:
        return leaf_means
    return leaf_means > 0.5 if classes == 2 else leaf_means.argmax(axis=1)


def with_categories(X: Any) -> Any:
    """Neither library takes strings."""
    if not hasattr(X, "select_dtypes"):
        return X
    strings = X.select_dtypes(exclude="number").columns
    return X.astype(dict.fromkeys(strings, "category")) if len(strings) else X


def _with_known_categories(X: Any, known: dict[str, Any]) -> Any:
    """Unseen levels become gaps, since XGBoost refuses them."""
    if not known:
        return X
    return X.assign(
        **{name: X[name].astype("category").cat.set_categories(known[name]) for name in known}
    )


def categories_of(X: Any) -> dict[str, Any]:
    columns = X.select_dtypes("category") if hasattr(X, "select_dtypes") else {}
    return {name: column.cat.categories for name, column in columns.items()}


def _random_forest(n_trees: int, n_columns: int, classes: int | None) -> dict[str, Any]:
    """XGBoost's "Random Forests" tutorial, with the draws of scikit-learn's default forest."""
    # XGBoost rounds the share times the columns down, so half a column more keeps it exact.
    root_share = min((math.isqrt(n_columns) + 0.5) / n_columns, 1)
    return {
        "num_parallel_tree": n_trees,
        "subsample": 1 - 1 / math.e,  # it has no bootstrap; this many rows are in one
        "colsample_bynode": root_share if classes else 1,
        "reg_lambda": 1e-5,  # as in its own forest classes: a node may have no drawn rows
    }


class Xgboost(Contender):
    def warm_up(self, X: Any, y: Any, classes: int | None) -> None:
        type(self)(replace(self.setup, parameters={"n_estimators": 2})).fit(X, y, classes)

    def fit(self, X: Any, y: Any, classes: int | None) -> Any:
        xgboost = require("xgboost")
        parameters = {
            "objective": "reg:squarederror",
            "tree_method": "hist",
            "device": "cuda" if self.uses_gpu else "cpu",
            "nthread": self.setup.threads,
            "learning_rate": 1,
            "reg_lambda": 0,
            "min_child_weight": 1,
            "base_score": 0,  # saves a pass over the targets
            "max_depth": self.setup.max_depth or 0,
            "max_leaves": 0 if self.setup.max_depth else len(X),  # one limit must be set
        }
        if self.setup.algorithm == "forest":
            n_trees = self.setup.parameters.get("n_estimators", DEFAULT_TREES)
            parameters |= _random_forest(n_trees, X.shape[1], classes)
        if classes and classes > 2:  # one tree for all classes, as in CART, and not one for each
            parameters["multi_strategy"] = "multi_output_tree"
            arrays = require("cupy") if hasattr(y, "__cuda_array_interface__") else np
            y = arrays.eye(classes, dtype=np.float32)[arrays.asarray(y)]
        # XGBoost advises QuantileDMatrix on a GPU. On a CPU, DMatrix gives one tree sooner.
        kind = xgboost.QuantileDMatrix if self.uses_gpu else xgboost.DMatrix
        X = with_categories(X)
        matrix = kind(X, y, nthread=self.setup.threads, enable_categorical=True)
        return xgboost.train(parameters, matrix, num_boost_round=1), classes, categories_of(X)

    def predict(self, model: Any, X: Any) -> Any:
        return _predictions(self.predict_proba(model, X), classes=model[1])

    def predict_proba(self, model: Any, X: Any) -> Any:
        booster, _, known = model
        return booster.inplace_predict(_with_known_categories(X, known))

    def apply(self, model: Any, X: Any) -> Any:
        booster, _, known = model
        X = _with_known_categories(X, known)
        matrix = require("xgboost").DMatrix(X, enable_categorical=True)
        return booster.predict(matrix, pred_leaf=True)

    def forest_leaves(self, model: Any) -> int:
        sizes = re.findall(rb'"num_nodes":"(\d+)"', model[0].save_raw("json"))
        return sum((int(n_nodes) + 1) // 2 for n_nodes in sizes)


class XgboostGpu(Xgboost):
    uses_gpu = True

    def fit(self, X: Any, y: Any, classes: int | None) -> Any:
        # Asked for a GPU that it cannot use, XGBoost only warns, and trains on the CPU.
        if not (self.setup.gpu and self.setup.gpu.is_real):
            raise UnavailableError("XGBoost needs a real GPU")
        if not require("xgboost").build_info()["USE_CUDA"]:
            raise UnavailableError("this XGBoost was built without CUDA")
        if hasattr(X, "columns"):  # only cuDF could put a frame on the device
            return super().fit(X, y, classes)
        # Given host arrays, it would find its bins on the CPU. Copying them first is faster.
        return super().fit(self.setup.gpu.put(X), self.setup.gpu.put(y), classes)

    def predict(self, model: Any, X: Any) -> Any:
        return self._on_device(super().predict, model, X)

    def predict_proba(self, model: Any, X: Any) -> Any:
        return self._on_device(super().predict_proba, model, X)

    def _on_device(self, predict: Callable[[Any, Any], Any], model: Any, X: Any) -> Any:
        assert self.setup.gpu is not None
        if hasattr(X, "columns"):
            return predict(model, X)
        predictions = predict(model, self.setup.gpu.put(X))
        return predictions.get() if isinstance(X, np.ndarray) else predictions


class Lightgbm(Contender):
    def fit(self, X: Any, y: Any, classes: int | None) -> Any:
        require("lightgbm")
        if classes and classes > 2:
            raise UnavailableError("LightGBM needs a tree per class")
        if self.setup.max_depth is None:
            raise UnavailableError("LightGBM needs a limit on its leaves")
        parameters = {
            "objective": "regression",
            "num_threads": self.setup.threads,
            "learning_rate": 1,
            "max_depth": self.setup.max_depth,
            "num_leaves": 2**self.setup.max_depth,
            "min_data_in_leaf": 1,
            "min_data_in_bin": 1,
            "bin_construct_sample_cnt": BIN_SAMPLE_ROWS,
            # A row-wise copy and a search for sparse columns pay off only over many trees.
            "force_col_wise": True,
            "enable_bundle": False,
            "metric": "None",
            "verbosity": -1,
        }
        return self.train(parameters, X, y), classes

    def train(self, parameters: dict[str, Any], X: Any, y: Any) -> Any:
        lightgbm = require("lightgbm")
        dataset = lightgbm.Dataset(with_categories(X), y, params=parameters)
        # Kept as trained, the model is not written to text and parsed again.
        return lightgbm.train(parameters, dataset, 1, keep_training_booster=True)

    def predict(self, model: Any, X: Any) -> Any:
        return _predictions(self.predict_proba(model, X), classes=model[1])

    def predict_proba(self, model: Any, X: Any) -> Any:
        return model[0].predict(with_categories(X), num_threads=self.setup.threads)

    def apply(self, model: Any, X: Any) -> Any:
        booster, _ = model
        return booster.predict(with_categories(X), pred_leaf=True, num_threads=self.setup.threads)


class LightgbmLinear(Lightgbm):
    """LightGBM gives a model's first tree constant leaves, so a stump of no weight comes first.

    That stump is timed too. It costs one histogram of the table.
    """

    def train(self, parameters: dict[str, Any], X: Any, y: Any) -> Any:
        stump = {"linear_tree": True, "max_depth": 1, "learning_rate": 1e-9}
        booster = super().train(parameters | stump, X, y)
        booster.reset_parameter({name: parameters[name] for name in ("max_depth", "learning_rate")})
        booster.update()
        return booster

    def apply(self, model: Any, X: Any) -> Any:
        return super().apply(model, X)[:, -1]
