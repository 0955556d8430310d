"""What the classifier and the regressor share: fitting, and sending rows down the tree."""

import math
import os
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn.base import BaseEstimator, MultiOutputMixin, clone
from sklearn.utils import Bunch, Tags, metadata_routing
from sklearn.utils.validation import check_is_fitted

from gputree.algorithms.cross_validation import expected_folds, grow_pruned
from gputree.algorithms.pruning import pruning_path
from gputree.algorithms.trainer import Trainer
from gputree.backends import switch
from gputree.backends.cuda.device import DeviceArray
from gputree.backends.problem import Criterion, Problem
from gputree.cells import UnusableValueError
from gputree.estimators import inputs, parameters
from gputree.estimators.progress import progress_bar
from gputree.estimators.saving import save
from gputree.schema import Schema
from gputree.tree import Tree

MIN_GPU_DENSITY = 0.02  # the GPU reads every cell of a sparse table, NumPy only the stored ones
_UNROUTED = {"check_input": metadata_routing.UNUSED}


class BaseDecisionTree(MultiOutputMixin, BaseEstimator, ABC):
    """`check_input` is accepted as in scikit-learn, but input is always checked."""

    __metadata_request__fit: ClassVar = _UNROUTED
    __metadata_request__predict: ClassVar = _UNROUTED
    __metadata_request__predict_proba: ClassVar = _UNROUTED

    tree_: Tree
    schema_: Schema

    def _set_parameters(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. If this fails or is interrupted, the model stays as it was."""
        self._validate_params()
        schema, table = inputs.learn_table(X, self.categorical_features)
        n_rows, n_features = table.shape
        name = switch.resolve_backend(
            self.backend, _cells_of_work(table), isinstance(table, DeviceArray)
        )
        if self.criterion == "absolute_error":
            name = "numpy"

        fitted: dict[str, Any] = {}
        targets, weights, classes = self._read_targets(y, sample_weight, n_rows, fitted)
        if name == "numpy":
            table, targets, weights = map(inputs.on_host, (table, targets, weights))
        criterion = Criterion(
            self.criterion.replace("log_loss", "entropy"), classes, weights is not None
        )
        limits = parameters.limits_of(self, n_rows, criterion)
        features = parameters.features_of(self, schema, criterion)
        try:
            tree, alpha, results = self._grow(
                name, Problem(table, targets, weights, criterion, limits, features)
            )
        except UnusableValueError as error:
            raise _named(error, schema) from None

        fitted["schema_"], fitted["tree_"] = schema.finish(tree)
        fitted |= {
            "backend_": name,
            "n_features_in_": n_features,
            "n_outputs_": criterion.n_outputs,
            "max_features_": parameters.count_features(self.max_features, n_features),
            "ccp_alpha_": alpha,
        }
        if schema.names is not None:
            fitted["feature_names_in_"] = np.array(schema.names, object)
        if results is not None:
            fitted["cv_results_"] = results
        for stale in ("feature_names_in_", "cv_results_", "notes_"):
            self.__dict__.pop(stale, None)
        self.__dict__.update(fitted)
        return self

    def _grow(self, backend: str, problem: Problem) -> tuple[Tree, float, Any]:
        n_trees = 1 + expected_folds(self.cv) * isinstance(self.ccp_alpha, str)
        with (
            progress_bar(bool(self.verbose), n_trees, problem.limits.max_depth) as follow_tree,
            switch.create_backend(backend, self.n_jobs).encode(problem) as encoded,
        ):
            trainer = Trainer(problem, encoded, inputs.on_host, follow_tree)
            return grow_pruned(
                trainer, self.ccp_alpha, self.pruning_risk, self.cv, self.random_state
            )

    @abstractmethod
    def _read_targets(
        self, y: Any, sample_weight: Any, n_rows: int, fitted: dict[str, Any]
    ) -> tuple[Any, Any, tuple[int, ...]]:
        """Targets and weights as a `Problem` holds them, and each output's number of classes."""

    def _fitted_tree(self) -> Tree:
        if "tree_" not in vars(self):  # the full check would double the time for a single row
            check_is_fitted(self, "tree_")
        return self.tree_

    def _predict(self, X: Any, outputs: np.ndarray | None) -> Any:
        """Each row's leaf, or that leaf's entry in `outputs`, on the device if X is."""
        tree = self._fitted_tree()
        try:
            table = inputs.encode_table(X, self.schema_, type(self).__name__)
            on_device = isinstance(table, DeviceArray)
            # A model grown on a GPU still predicts where there is none.
            is_worth_sending = (
                self.backend_ == "cuda" and _cells_of_work(table) >= switch.AUTO_MIN_CELLS
            )
            if not on_device and not (is_worth_sending and switch.gpu_problem() is None):
                return switch.create_backend("numpy", self.n_jobs).predict(tree, table, outputs)
            cuda = switch.cuda_backend()
            if outputs is None or outputs.dtype.kind in "biuf":
                result = cuda.predict(tree, table, outputs)
                return cuda.device.lend(result, like=X) if on_device else result
            # Labels such as text cannot live on the device.
            return outputs.take(inputs.on_host(cuda.predict(tree, table, None)), axis=0)
        except UnusableValueError as error:
            raise _named(error, self.schema_) from None

    @abstractmethod
    def predict(self, X: Any, check_input: bool = True) -> Any: ...

    def _to_score(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray, Any]:
        """y, the predictions and the weights, on the host."""
        y, predicted, weights = map(inputs.on_host, (y, self.predict(X), sample_weight))
        weights = inputs.read_weights(weights, len(predicted))
        return y, predicted, None if weights is None else weights.ravel()

    def apply(self, X: Any, check_input: bool = True) -> Any:
        """The number of the leaf that each row reaches."""
        return self._predict(X, None)

    def decision_path(self, X: Any, check_input: bool = True) -> csr_matrix:
        """A (rows, nodes) matrix with a 1 for each node that a row passes through."""
        node, tree = inputs.on_host(self.apply(X)), self.tree_
        starts = np.append(0, tree.compute_node_depths().take(node).cumsum())
        nodes, place = np.empty(starts[-1], np.intp), starts[1:] - 1
        while len(node):
            nodes[place] = node
            below_root = np.flatnonzero(node)
            node, place = tree.parent.take(node.take(below_root)), place.take(below_root) - 1
        shape = (len(starts) - 1, tree.node_count)
        return csr_matrix((np.ones(len(nodes), np.intp), nodes, starts), shape)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the full tree loses tests, and its `impurities` after each."""
        full = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(full.tree_, self.pruning_risk)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def get_depth(self) -> int:
        return self._fitted_tree().max_depth

    def get_n_leaves(self) -> int:
        return self._fitted_tree().n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        return self._fitted_tree().compute_feature_importances()

    def describe(self) -> str:
        """The model's data, parameters, backend, size and importances, as text."""
        from gputree.export.describe import describe

        return describe(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """A notebook shows a fitted tree itself, in place of scikit-learn's box of parameters."""
        bundle = super()._repr_mimebundle_(**options)
        if "tree_" in vars(self) and "text/html" in bundle:
            from gputree.export.html import notebook_html

            bundle["text/html"] = notebook_html(self)
        return bundle

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that `gputree.load` reads."""
        save(self, path)


def _cells_of_work(table: Any) -> int:
    """The size by which "auto" judges whether a GPU would be faster."""
    n_cells = math.prod(table.shape)
    if not issparse(table):
        return n_cells
    return table.nnz if table.nnz >= MIN_GPU_DENSITY * n_cells else 0


def _named(error: UnusableValueError, schema: Schema) -> UnusableValueError:
    if schema.names is not None and isinstance(error.column, int):
        return UnusableValueError(schema.names[error.column], error.dtype)
    return error
