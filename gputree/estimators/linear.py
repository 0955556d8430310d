"""The estimator of model trees. docs/oblique-and-linear.md describes its parameters."""

from numbers import Integral
from typing import ClassVar

from sklearn.utils._param_validation import Interval

from gputree import tuning
from gputree.engine.host_table import as_table
from gputree.estimators.single_tree import DenseTree
from gputree.estimators.tasks import Regressor
from gputree.schema import TableLike
from gputree.training.data import TrainingData
from gputree.training.model_tree import ModelTreeSettings, fit_model_tree
from gputree.training.parameters import common_constraints
from gputree.training.run_policy import without_zero_weights
from gputree.tree.linear import LinearTree
from gputree.type_names import CategoricalFeatures, FittedAttributes, Predictions


class LinearTreeRegressor(DenseTree, Regressor):
    """A model tree: each leaf adds up slopes of numeric columns and effects of categories."""

    tree_: LinearTree
    _tree_class: ClassVar = LinearTree
    _parameter_constraints: ClassVar = common_constraints("max_depth", "category_penalty") | {
        "pruning": ["boolean"],
        "discount_outliers": ["boolean"],
        "category_effects": ["boolean"],
        "min_samples_leaf": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        *,
        pruning: bool = True,
        max_depth: int | None = None,
        min_samples_leaf: int = 5,
        discount_outliers: bool = True,
        categorical_features: CategoricalFeatures = "from_dtype",
        category_effects: bool = True,
        category_penalty: float = 1.0,
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())

    def _grow(self, data: TrainingData, fitted: FittedAttributes) -> None:
        data = without_zero_weights(data)
        as_table(data.table).check(tuning.NUMPY.block_cells)
        settings = ModelTreeSettings._make(
            getattr(self, name) for name in ModelTreeSettings._fields
        )
        tree = fit_model_tree(settings, fitted, data)
        fitted["schema_"], fitted["tree_"] = data.schema.finish(tree)

    def predict(self, X: TableLike, check_input: bool = True) -> Predictions:
        """The value of the linear model in each row's leaf."""
        self._check_fitted()
        return self._call_backend(
            X, lambda backend, table, _: backend.evaluate(self.tree_, table), None
        )
