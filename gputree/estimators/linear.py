"""The estimator of model trees. docs/oblique-and-linear.md describes its parameters."""

from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from gputree import tuning
from gputree.algorithms.fitted import linear_models
from gputree.algorithms.fitted.category_order import CategoryOrder
from gputree.algorithms.fitted.linear_splits import LinearPolicy
from gputree.algorithms.fitted.node_moments import node_moments
from gputree.algorithms.fitted.row_order import sampled_rows
from gputree.backends.numpy.table import as_table
from gputree.estimators.base import TrainingData
from gputree.estimators.fitted_columns import SAMPLE_ROWS, plan_fitting, row_order
from gputree.estimators.host_guided import grow_guided, unbinned_problem, weighty_rows
from gputree.estimators.parameters import common_constraints, size_limits
from gputree.estimators.single_tree import DenseTree
from gputree.estimators.tasks import Regressor
from gputree.linear_tree import LinearTree
from gputree.schema import NumberColumn
from gputree.selfcheck import trials

NEGLIGIBLE = 3e-4  # of the range of most targets: an error below this is as good as none
MAX_SLOPE = 1e300
SPREAD_ROWS = 2048


class LinearTreeRegressor(DenseTree, Regressor):
    """A model tree: each leaf holds a sparse linear model of the numeric columns."""

    tree_: LinearTree
    _tree_class: ClassVar = LinearTree
    _parameter_constraints: ClassVar = common_constraints("max_depth") | {
        "pruning": ["boolean"],
        "min_samples_leaf": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        *,
        pruning: bool = True,
        max_depth: int | None = None,
        min_samples_leaf: int = 5,
        categorical_features: Any = "from_dtype",
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())

    def _grow(self, data: TrainingData, fitted: dict[str, Any]) -> None:
        data, schema = weighty_rows(data), data.schema
        as_table(data.table).check(tuning.NUMPY.block_cells)
        rows = row_order(data)
        order = CategoryOrder.learn(data.table, data.targets, data.weights, schema.n_levels, rows)
        data = data._replace(table=order.ranked(data.table))
        fitting = plan_fitting(data, np.arange(schema.n_features), rows)
        columns, fill = fitting.plan.columns, fitting.plan.fill
        is_regressor = np.array([isinstance(schema.columns[at], NumberColumn) for at in columns])
        is_regressor &= _slopes_are_finite(data, columns, sampled_rows(rows, SPREAD_ROWS))
        limits = size_limits(self.max_depth, 2, 1, len(data.table))
        problem = unbinned_problem(
            data, data.table, np.zeros_like(schema.n_levels), "squared_error", limits
        )
        negligible = _negligible_error(data, sampled_rows(rows, SAMPLE_ROWS))
        make_policy = partial(
            LinearPolicy,
            fitting=fitting,
            is_regressor=is_regressor,
            min_leaf=self.min_samples_leaf,
            negligible=negligible,
            prunes=self.pruning,
        )
        policy = grow_guided(self, fitted, problem, make_policy, trials.linear)
        tree = policy.tree()
        with np.errstate(all="ignore"):  # a constant has no scale
            moments = node_moments(tree, policy.leaves)
            if self.pruning:
                tree, moments = linear_models.pruned(tree, moments, is_regressor, negligible)
            tree = linear_models.with_models(tree, moments, columns, fill, is_regressor)
        fitted["schema_"], fitted["tree_"] = schema.finish(order.restored(tree))

    def predict(self, X: Any, check_input: bool = True) -> Any:
        """The value of the linear model in each row's leaf."""
        self._check_fitted()
        return self._ask(X, lambda backend, table, _: backend.evaluate(self.tree_, table), None)


def _negligible_error(data: TrainingData, rows: np.ndarray) -> float:
    """From quantiles, so that one huge target does not hide the pattern in the others."""
    weights = None if data.weights is None else data.weights.ravel()[rows]
    low, high = np.quantile(
        data.targets[rows, 0], [0.0501, 0.9499], method="inverted_cdf", weights=weights
    )
    return NEGLIGIBLE * float(high - low)


def _slopes_are_finite(data: TrainingData, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Whether float64 can hold a slope of each column. The others are only split on."""
    values = np.sort(np.column_stack([data.table[rows][:, columns], data.targets[rows]]), axis=0)
    last = np.maximum((values == values).sum(axis=0) - 1, 0)
    # Of the middle values, since leaves away from an outlier can still use the column.
    low, high = np.take_along_axis(values, np.stack([last // 20, last - last // 20]), axis=0) / 2
    with np.errstate(all="ignore"):
        spread = high - low
        slope = spread[-1] / spread
        is_extreme = (spread[-1] > 0) & ((slope > MAX_SLOPE) | (slope < 1 / MAX_SLOPE))
        is_lost = (spread > 0) & is_extreme
    return ~is_lost[:-1]
