"""The exact trees, which share scikit-learn's interface."""

from typing import Any

import gputree
from benchmarks import require
from benchmarks.contenders.base import Contender


def _tree_estimator(library: Any, classes: int | None, **parameters: Any) -> Any:
    kind = library.DecisionTreeClassifier if classes else library.DecisionTreeRegressor
    return kind(**parameters)


class ScikitLearn(Contender):
    def fit(self, X: Any, y: Any, classes: int | None) -> Any:
        trees = require("sklearn.tree")
        model = _tree_estimator(trees, classes, max_depth=self.setup.max_depth, random_state=0)
        return model.fit(X, y)


class GputreeNumpy(Contender):
    backend = "numpy"

    def fit(self, X: Any, y: Any, classes: int | None) -> Any:
        model = _tree_estimator(
            gputree,
            classes,
            max_depth=self.setup.max_depth,
            backend=self.backend,
            n_jobs=self.setup.threads,
        )
        return model.fit(X, y)


class GputreeCuda(GputreeNumpy):
    backend = "cuda"
    uses_gpu = True
    warm_up_rows = None  # kernels compile on first use, and a small table does not use them all
