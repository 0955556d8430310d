"""The exact trees, which share scikit-learn's interface."""

from bisect import bisect_left
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

import gputree
from benchmarks import require
from benchmarks.cases import ENSEMBLES, FORESTS
from benchmarks.contenders.base import Contender, Setup

ADDED_ROWS = 100  # reach an incremental tree after the others, within its timed fit
ESTIMATORS = {
    "cart": "DecisionTree",
    "id3": "ID3",
    "c45": "C45",
    "chaid": "CHAID",
    "oblique": "ObliqueTree",
    "linear": "LinearTree",
    "incremental": "IncrementalTree",
    "hoeffding": "HoeffdingTree",
    **ENSEMBLES,
}
_TEXT_COLUMNS = make_column_selector(dtype_exclude="number")


def _tree_estimator(library: Any, classes: int | None, setup: Setup, **parameters: Any) -> Any:
    kind = getattr(
        library, ESTIMATORS[setup.algorithm] + ("Classifier" if classes else "Regressor")
    )
    return kind(max_depth=setup.max_depth, **{**parameters, **setup.parameters})


class ScikitLearn(Contender):
    def estimator(self, classes: int | None) -> Any:
        if self.setup.algorithm in FORESTS:
            return _tree_estimator(ensemble, classes, self.setup, n_jobs=self.setup.threads)
        library = ensemble if self.setup.algorithm in ENSEMBLES else tree
        return _tree_estimator(library, classes, self.setup, random_state=0)

    def fit(self, X: Any, y: Any, classes: int | None) -> Any:
        return self.estimator(classes).fit(X, y)


class ScikitLearnCart(ScikitLearn):
    """CART in place of an algorithm that scikit-learn lacks."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(replace(setup, algorithm="cart"))


class OneDal(ScikitLearn):
    """Intel's forests, which split at the edges of 256 bins a column."""

    def estimator(self, classes: int | None) -> Any:
        forests = require("sklearnex.ensemble")
        return _tree_estimator(forests, classes, self.setup, n_jobs=self.setup.threads)

    def fit(self, X: Any, y: Any, classes: int | None) -> Any:
        model = super().fit(X, y, classes)
        # Given what oneDAL cannot take, such as NaN, the estimator silently runs scikit-learn.
        if not hasattr(model, "_onedal_estimator"):
            raise RuntimeError("scikit-learn-intelex fell back to scikit-learn")
        return model


class ScikitLearnOrdinal(ScikitLearn):
    """Text becomes codes, which the trees cut as if they had an order. Gaps stay gaps."""

    def encoder(self) -> Any:
        codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
        return make_column_transformer((codes, _TEXT_COLUMNS), remainder="passthrough")

    def estimator(self, classes: int | None) -> Any:
        return make_pipeline(self.encoder(), super().estimator(classes))

    def apply(self, model: Any, X: Any) -> Any:
        return model[-1].apply(model[0].transform(X))

    def forest_leaves(self, model: Any) -> int:
        return super().forest_leaves(model[-1])


class ScikitLearnOneHot(ScikitLearnOrdinal):
    """A sparse matrix, which is faster than a dense one with thousands of columns.

    scikit-learn's trees take no NaN in a sparse matrix, so gaps become a value below all others.
    Unlike an indicator, that adds no columns, and still lets a split set the gaps apart.
    """

    def encoder(self) -> Any:
        return make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore", dtype=np.float32), _TEXT_COLUMNS),
            remainder=SimpleImputer(strategy="constant", fill_value=-1e9),
            sparse_threshold=1,
        )


class ScikitLearnCapped(ScikitLearnOneHot):
    """Faster still, but it sees less: a dense matrix, with all but the commonest levels pooled."""

    def estimator(self, classes: int | None) -> Any:
        model = super().estimator(classes)
        model[0].set_params(onehotencoder__max_categories=20, onehotencoder__sparse_output=False)
        return model


class GputreeNumpy(Contender):
    backend = "numpy"

    def estimator(self, classes: int | None) -> Any:
        return _tree_estimator(
            gputree, classes, self.setup, backend=self.backend, n_jobs=self.setup.threads
        )

    def fit(self, X: Any, y: Any, classes: int | None) -> Any:
        model = self.estimator(classes)
        if self.setup.algorithm != "incremental":
            return model.fit(X, y)
        model.fit(X[:-ADDED_ROWS], y[:-ADDED_ROWS])
        return model.partial_fit(X[-ADDED_ROWS:], y[-ADDED_ROWS:])


class GputreeNumba(GputreeNumpy):
    backend = "numba"
    warm_up_rows = None  # loops compile on first use, and a small table does not use them all

    def estimator(self, classes: int | None) -> Any:
        require("numba")  # a GPU machine may lack it
        return super().estimator(classes)


class GputreeOneThread(GputreeNumba):
    def __init__(self, setup: Setup) -> None:
        super().__init__(replace(setup, threads=1))


class GputreePruned(GputreeNumba):
    def estimator(self, classes: int | None) -> Any:
        return super().estimator(classes).set_params(ccp_alpha="1se", cv=10, random_state=0)


class CartAtDepth(GputreeNumba):
    """CART in place of the case's own algorithm."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(Setup(setup.max_depth, setup.threads))


class CartByLeaves(GputreeNumba):
    """CART with as many nodes as the case's own algorithm grows, unless it runs out of splits."""

    _cart: Any = None  # the warm-up finds its size

    def fit(self, X: Any, y: Any, classes: int | None) -> Any:
        if self._cart is None:
            n_nodes = super().fit(X, y, classes).tree_.node_count
            cart = GputreeNumba(Setup(None, self.setup.threads)).estimator(classes)
            self._cart = cart.set_params(**self.limit(n_nodes, clone(cart), X, y))
        return clone(self._cart).fit(X, y)

    def limit(self, n_nodes: int, cart: Any, X: Any, y: Any) -> dict[str, int]:
        return {"max_leaf_nodes": max(n_nodes // 2 + 1, 2)}


class CartByDepth(CartByLeaves):
    """The shallowest with at least that many, since growing best first has a cost of its own."""

    def limit(self, n_nodes: int, cart: Any, X: Any, y: Any) -> dict[str, int]:
        nodes_through_depth = cart.fit(X, y).tree_.level_starts[1:]
        return {"max_depth": max(bisect_left(nodes_through_depth, n_nodes), 1)}


class GputreeCuda(GputreeNumpy):
    backend = "cuda"
    uses_gpu = True
    warm_up_rows = None  # kernels compile on first use, and a small table does not use them all
