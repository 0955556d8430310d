"""Growing and pruning the tree of a `LinearTreeRegressor`, and fitting its nodes' equations."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gputree.algorithms.linear import linear_models
from gputree.algorithms.linear.category_effects import ColumnEffects
from gputree.algorithms.linear.category_order import CategoryOrder
from gputree.algorithms.linear.effect_terms import no_worse_than_means, with_effects
from gputree.algorithms.linear.linear_columns import ColumnRoles
from gputree.algorithms.linear.linear_splits import LinearPolicy
from gputree.algorithms.linear.node_moments import node_moments
from gputree.algorithms.linear.node_rows import NodeRows
from gputree.algorithms.linear.outliers import with_outliers_discounted
from gputree.algorithms.linear.row_order import sampled_rows
from gputree.algorithms.linear.sampling import CountedRows, middle_range
from gputree.backends import switch
from gputree.engine.protocols.linear import CODE_STEPS
from gputree.estimators.combined_columns import plan_fitting
from gputree.schema import NumberColumn, Schema
from gputree.selfcheck import trials
from gputree.training.data import TrainingData
from gputree.training.host_guided import grow_guided, unbinned_problem
from gputree.training.parameters import level_weight, size_limits
from gputree.tree.linear import LinearTree

NEGLIGIBLE = 3e-4  # of the range of most targets: an error below this is as good as none
MAX_SLOPE = 1e300
SPREAD_ROWS = 2048


def fit_model_tree(
    model: Any,
    fitted: dict[str, Any],
    data: TrainingData,
    rows: CountedRows,
    effects: list[ColumnEffects],
    noise: float = 0.0,
) -> LinearTree:
    """Splits and terms are judged as if the target had further errors of deviation `noise`."""
    # The effects are no more exact than slopes are, and no term should chase their rounding.
    noise += sum(float(np.ptp(each.effects / CODE_STEPS)) for each in effects)
    tree = _grow(model, fitted, data, rows, effects, noise)
    if not effects and rows.are_repeats:
        return tree
    backend, target = switch.create_backend("numpy", model.n_jobs), data.targets[:, 0]
    with np.errstate(all="ignore"):  # a constant has no scale
        nodes = NodeRows(tree, backend.predict(tree, data.table, None), rows)
        if effects:
            tree = with_effects(tree, effects, data.table, target, nodes)
        return no_worse_than_means(tree, backend.evaluate(tree, data.table), target, nodes)


def _grow(
    model: Any,
    fitted: dict[str, Any],
    data: TrainingData,
    rows: CountedRows,
    effects: list[ColumnEffects],
    noise: float,
) -> LinearTree:
    """On the target less the effects, with a further column for each that a leaf may scale."""
    schema, target, penalty = data.schema, data.targets[:, 0], float(model.category_penalty)
    negligible = NEGLIGIBLE * float(np.ptp(middle_range(target[rows.order], rows.weight)))
    order = CategoryOrder.learn(data.table, target, schema.n_levels, rows, penalty)
    data = _less_effects(data._replace(table=order.ranked(data.table)), effects, data.table)
    n_rows, n_columns = data.table.shape

    fitting = plan_fitting(data, np.arange(n_columns), rows.order)
    columns, fill = fitting.plan.columns, fitting.plan.fill
    is_effect = columns >= schema.n_features
    is_regressor = np.isin(columns, numeric_columns(schema)) | is_effect
    is_regressor &= _slopes_are_finite(data, columns, sampled_rows(rows.order, SPREAD_ROWS))
    charge, level_rows = level_weight(model, data), order.level_rows_among(columns)
    roles = ColumnRoles(is_regressor, is_effect, level_rows, charge / fitting.unit)
    limits = size_limits(model.max_depth, 2, 1, n_rows)
    problem = unbinned_problem(
        data, data.table, np.zeros(n_columns, np.intp), "squared_error", limits
    )
    make_policy = partial(
        LinearPolicy,
        fitting=fitting,
        roles=roles,
        min_leaf=model.min_samples_leaf,
        negligible=negligible,
        prunes=model.pruning,
    )
    policy = grow_guided(model, fitted, problem, make_policy, trials.linear)
    tree = policy.tree()
    with np.errstate(all="ignore"):  # a constant has no scale
        moments = node_moments(tree, policy.leaves, noise)
        guarded = roles.guarded(moments.scatter, -moments.origin / moments.span)
        moments = moments._replace(scatter=guarded)
        if model.discount_outliers:
            credulous = linear_models.pruned(tree, moments, columns, roles, negligible)
            unexplained = linear_models.unexplained_share(*credulous, is_regressor)
            moments = with_outliers_discounted(moments, unexplained)
        if model.pruning:
            tree, moments = linear_models.pruned(tree, moments, columns, roles, negligible)
        tree = linear_models.with_models(tree, moments, columns, fill, is_regressor)
    return replace(order.restored(tree), level_weight=charge)


def numeric_columns(schema: Schema) -> np.ndarray:
    return np.flatnonzero([isinstance(column, NumberColumn) for column in schema.columns])


def _less_effects(
    data: TrainingData, effects: list[ColumnEffects], coded: np.ndarray
) -> TrainingData:
    """`coded` is the table with its categories as the schema codes them."""
    targets, scalable = data.targets, []
    for each in effects:
        own = each.of_rows(coded)
        targets = targets - own[:, None]
        scalable += [own] * each.is_scalable
    table = np.column_stack([data.table, *scalable]) if scalable else data.table
    return data._replace(table=table, targets=targets)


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
