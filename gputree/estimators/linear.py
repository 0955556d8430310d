"""The estimator of model trees. docs/oblique-and-linear.md describes its parameters."""

from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from gputree import tuning
from gputree.algorithms.linear.category_effects import ColumnEffects, learn_effects
from gputree.algorithms.linear.row_order import sampled_rows
from gputree.algorithms.linear.sampling import CountedRows
from gputree.backends import switch
from gputree.backends.numpy.table import as_table
from gputree.estimators.combined_columns import plan_fitting, row_order
from gputree.estimators.linear_growth import fit_model_tree, numeric_columns
from gputree.estimators.single_tree import DenseTree
from gputree.estimators.tasks import Regressor
from gputree.training.data import TrainingData
from gputree.training.host_guided import weighty_rows
from gputree.training.parameters import common_constraints
from gputree.tree.linear import LinearTree

PILOT_ROWS, PILOT_DEPTH = 8192, 5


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
        categorical_features: Any = "from_dtype",
        category_effects: bool = True,
        category_penalty: float = 1.0,
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())

    def _grow(self, data: TrainingData, fitted: dict[str, Any]) -> None:
        data = weighty_rows(data)
        as_table(data.table).check(tuning.NUMPY.block_cells)
        rows = CountedRows.of(data.weights, row_order(data))
        tree = fit_model_tree(self, fitted, data, rows, self._learn_effects(data, rows))
        fitted["schema_"], fitted["tree_"] = data.schema.finish(tree)

    def _learn_effects(self, data: TrainingData, rows: CountedRows) -> list[ColumnEffects]:
        n_levels = data.schema.n_categories
        if not (self.category_effects and n_levels.any()):
            return []
        numbers = plan_fitting(data, numeric_columns(data.schema), rows.order).plan
        pilot = partial(self._pilot, data, sampled_rows(rows.order, PILOT_ROWS))
        with np.errstate(all="ignore"):  # a constant has no scale
            return learn_effects(data.table, data.targets[:, 0], n_levels, rows, numbers, pilot)

    def _pilot(
        self, data: TrainingData, sample: np.ndarray, effects: list[ColumnEffects], noise: float
    ) -> np.ndarray | None:
        """A `Pilot`. It allows for `noise`, or it would split to mend the effects' own errors."""
        weights = None if data.weights is None else data.weights[sample]
        few = data._replace(table=data.table[sample], targets=data.targets[sample], weights=weights)
        model = LinearTreeRegressor(max_depth=PILOT_DEPTH, backend="numpy", n_jobs=self.n_jobs)
        rows = CountedRows.of(weights, np.arange(len(sample)))
        tree = fit_model_tree(model, {"backend_": "numpy"}, few, rows, effects, noise)
        if tree.n_leaves == 1:
            return None
        predicted = switch.create_backend("numpy", self.n_jobs).evaluate(tree, data.table)
        return predicted - sum(each.of_rows(data.table) for each in effects)

    def predict(self, X: Any, check_input: bool = True) -> Any:
        """The value of the linear model in each row's leaf."""
        self._check_fitted()
        return self._ask(X, lambda backend, table, _: backend.evaluate(self.tree_, table), None)
