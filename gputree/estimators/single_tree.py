"""What the estimators of one tree share: sending rows down it."""

from typing import ClassVar

import numpy as np
from scipy.sparse import csr_matrix, issparse

from gputree.arrays import Array
from gputree.distributed import is_dask, refusal
from gputree.estimators.base import UNROUTED, BaseModel, require_one_output
from gputree.estimators.tasks import Classifier, Regressor
from gputree.schema import Schema, TableLike
from gputree.training import inputs
from gputree.tree import Tree
from gputree.tree.paths import paths_to
from gputree.tree.targets import ClassWeights
from gputree.type_names import ColumnLike, FittedAttributes, HeldTable, Predictions


class SingleTree(BaseModel):
    __metadata_request__predict: ClassVar = UNROUTED
    __metadata_request__predict_proba: ClassVar = UNROUTED

    tree_: Tree
    _noun: ClassVar = "tree"
    _is_ensemble: ClassVar = False
    _tree_class: ClassVar[type[Tree]] = Tree

    def _trees(self) -> list[Tree]:
        return [self.tree_]

    def _sampling(self) -> tuple[int, int, None]:
        return self.tree_.n_node_samples.item(0), 0, None

    def _fitted_tree(self) -> Tree:
        self._check_fitted()
        return self.tree_

    def _predict(self, X: TableLike, outputs: np.ndarray | None) -> Predictions:
        """Each row's leaf, or that leaf's entry in `outputs`."""
        tree = self._fitted_tree()
        return self._call_backend(X, lambda backend, *rest: backend.predict(tree, *rest), outputs)

    def apply(self, X: TableLike, check_input: bool = True) -> Predictions:
        """The number of the leaf that each row reaches."""
        return self._predict(X, None)

    def decision_path(self, X: TableLike, check_input: bool = True) -> csr_matrix:
        """A (rows, nodes) matrix with a 1 for each node that a row passes through."""
        node = inputs.computed(self.apply(X))
        return paths_to(self.tree_, node)

    def get_depth(self) -> int:
        return self._fitted_tree().max_depth

    def get_n_leaves(self) -> int:
        return self._fitted_tree().n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        return self._fitted_tree().compute_feature_importances()

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        """A notebook shows a fitted tree itself, in place of scikit-learn's box of parameters."""
        bundle = super()._repr_mimebundle_(**options)
        if "tree_" in vars(self) and "text/html" in bundle:
            from gputree.export.html import notebook_html

            bundle["text/html"] = notebook_html(self)
        return bundle


class DenseTree(SingleTree):
    """A tree that takes dense tables only, and predicts one output."""

    def _learn_table(self, X: TableLike) -> tuple[Schema, HeldTable]:
        return super()._learn_table(self._dense(X))

    def _encode(self, X: TableLike) -> HeldTable:
        return super()._encode(self._dense(X))

    def _dense(self, X: TableLike) -> TableLike:
        if is_dask(X):  # in fitting: predictions come here a partition at a time
            raise refusal(type(self).__name__)
        if issparse(X):
            raise TypeError(
                f"X is sparse, but {type(self).__name__} needs dense data; call .toarray() on it."
            )
        return X

    def _read_targets(
        self, y: ColumnLike, sample_weight: ColumnLike, n_rows: int, fitted: FittedAttributes
    ) -> tuple[Array, Array | None, tuple[int, ...]]:
        targets, weights, classes = super()._read_targets(y, sample_weight, n_rows, fitted)  # type: ignore[safe-super]
        require_one_output(self, len(classes), y)
        return targets, weights, classes


class TreeClassifier(Classifier, SingleTree):
    def _class_weights(self) -> ClassWeights:
        targets = self._fitted_tree().targets
        assert isinstance(targets, ClassWeights)
        return targets

    def predict(self, X: TableLike, check_input: bool = True) -> Predictions:
        """The heaviest or least costly class in each row's leaf; the first among equals."""
        tree, is_single = self._fitted_tree(), self.n_outputs_ == 1
        classes = [np.asarray(self.classes_)] if is_single else [*map(np.asarray, self.classes_)]
        # Users rename classes by replacing or editing `classes_`.
        version = id(self.classes_), [(own.dtype, own.tobytes()) for own in classes]
        labels = tree.cache.get(_node_labels, tree, classes, version=version)
        return self._predict(X, labels)

    def predict_proba(self, X: TableLike, check_input: bool = True) -> Predictions:
        """The share of each class in each row's leaf; a list of these for several outputs."""
        return self._predict_each(X, self._class_weights().value)

    def predict_log_proba(self, X: TableLike) -> Predictions:
        return self._predict_each(X, self._class_weights().log_value)

    def _predict_each(self, X: TableLike, by_class: np.ndarray) -> Predictions:
        joined = self._predict(X, by_class)
        if self.n_outputs_ == 1:
            return joined
        return [joined[:, output] for output in self._class_weights().outputs]


class TreeRegressor(Regressor, SingleTree):
    def predict(self, X: TableLike, check_input: bool = True) -> Predictions:
        """The mean target of each row's leaf; for absolute_error, the median."""
        tree = self._fitted_tree()
        return self._predict(X, tree.cache.get(_node_values, tree))


def _node_labels(tree: Tree, classes: list[np.ndarray]) -> np.ndarray:
    assert isinstance(tree.targets, ClassWeights)
    columns = list(map(np.take, classes, tree.targets.predicted.T))
    return columns[0] if len(columns) == 1 else np.column_stack(columns)


def _node_values(tree: Tree) -> np.ndarray:
    value = tree.targets.value
    return np.ascontiguousarray(value[:, 0] if tree.n_outputs == 1 else value)
