"""The sweep's estimators, each with its closest counterpart in scikit-learn."""

from typing import Any, NamedTuple

from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import gputree
from benchmarks.sweep.inputs import Input

N_TREES = 10
ESTIMATORS = [name for name in gputree.__all__ if name.endswith(("Classifier", "Regressor"))]


class Job(NamedTuple):
    model: Any
    X: Any
    y: Any
    options: dict[str, Any]

    def fit(self) -> None:
        self.model.fit(self.X, self.y, **self.options)

    def predict(self) -> None:
        self.model.predict(self.X)


def is_forest(name: str) -> bool:
    return name.startswith(("RandomForest", "ExtraTrees"))


def peer_name(name: str) -> str:
    """scikit-learn has only CART and forests, so its CART stands in for the other trees."""
    task = "Classifier" if name.endswith("Classifier") else "Regressor"
    return name if is_forest(name) else f"DecisionTree{task}"


def _job(model: Any, table: Input, threads: int) -> Job:
    wanted = {"n_estimators": N_TREES, "n_jobs": threads, "random_state": 0, "backend": "numba"}
    wanted |= {"max_depth": table.max_depth} if table.max_depth else {}
    model.set_params(**{name: wanted[name] for name in wanted.keys() & model.get_params().keys()})
    y = table.labels if is_classifier(model) else table.response
    return Job(model, table.X, y, {} if table.weights is None else {"sample_weight": table.weights})


def our_job(name: str, table: Input, threads: int) -> Job:
    return _job(getattr(gputree, name)(), table, threads)


def peer_job(name: str, table: Input, threads: int) -> Job:
    """Text becomes ordinal codes: the fastest way into scikit-learn, though it finds no sets."""
    job = _job(getattr(ensemble if is_forest(name) else tree, peer_name(name))(), table, threads)
    if not hasattr(table.X, "select_dtypes") or table.X.select_dtypes(exclude="number").empty:
        return job
    text = OrdinalEncoder(), make_column_selector(dtype_exclude="number")
    encoder = make_column_transformer(text, remainder="passthrough")
    return job._replace(model=make_pipeline(encoder, job.model))
