"""Growing and pruning the tree of a `LinearTreeRegressor`, and fitting its nodes' equations."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.algorithms.linear import leaf_models
from gputree.algorithms.linear.category_effects import ColumnEffects, learn_effects
from gputree.algorithms.linear.category_order import CategoryOrder
from gputree.algorithms.linear.column_roles import ColumnRoles
from gputree.algorithms.linear.effect_terms import no_worse_than_means, with_effects
from gputree.algorithms.linear.model_tree import ModelTreePolicy
from gputree.algorithms.linear.node_moments import node_moments
from gputree.algorithms.linear.node_rows import NodeRows
from gputree.algorithms.linear.outliers import with_outliers_discounted
from gputree.algorithms.linear.row_order import sampled_rows
from gputree.algorithms.linear.sampling import CountedRows, middle_range
from gputree.backends import switch
from gputree.engine.protocols.linear import CODE_STEPS
from gputree.schema import NumberColumn, Schema
from gputree.selfcheck import trials
from gputree.training.data import TrainingData
from gputree.training.linear_terms import regression_setup, row_order
from gputree.training.parameters import level_weight, size_limits
from gputree.training.run_policy import run_policy, unbinned_problem
from gputree.tree.linear import LinearTree
from gputree.type_names import FittedAttributes

NEGLIGIBLE = 3e-4  # of the range of most targets: an error below this is as good as none
MAX_SLOPE = 1e300
SPREAD_ROWS = 2048
PILOT_ROWS, PILOT_DEPTH = 8192, 5


class ModelTreeSettings(NamedTuple):
    """The parameters of `LinearTreeRegressor` that fitting reads. The defaults are the pilot's."""

    pruning: bool = True
    max_depth: int | None = PILOT_DEPTH
    min_samples_leaf: int = 5
    discount_outliers: bool = True
    category_effects: bool = True
    category_penalty: float = 1.0
    backend: str = "numpy"
    n_jobs: int | None = None
    verbose: int = 0


def fit_model_tree(
    settings: ModelTreeSettings, fitted: FittedAttributes, data: TrainingData
) -> LinearTree:
    """Learn the categories' effects, and then a tree for what they leave unexplained.

    `data` is on the host, and has no row of zero weight.
    """
    rows, n_levels = CountedRows.of(data.weights, row_order(data)), data.schema.n_categories
    effects = []
    if settings.category_effects and n_levels.any():
        numbers = regression_setup(data, _numeric_columns(data.schema), rows.order).plan
        pilot = partial(_pilot, settings.n_jobs, data, sampled_rows(rows.order, PILOT_ROWS))
        with np.errstate(all="ignore"):  # a constant has no scale
            effects = learn_effects(data.table, data.targets[:, 0], n_levels, rows, numbers, pilot)
    return _fit_with_effects(settings, fitted, data, rows, effects)


def _pilot(
    n_jobs: int | None,
    data: TrainingData,
    sample: np.ndarray,
    effects: list[ColumnEffects],
    noise: float,
) -> np.ndarray | None:
    """Return what a shallow tree, fitted to the sample, adds to these effects in every row.

    The tree allows for `noise`, or it would split to mend the effects' own errors.
    """
    weights = None if data.weights is None else data.weights[sample]
    few = data._replace(table=data.table[sample], targets=data.targets[sample], weights=weights)
    settings, rows = (
        ModelTreeSettings(n_jobs=n_jobs),
        CountedRows.of(weights, np.arange(len(sample))),
    )
    tree = _fit_with_effects(settings, {"backend_": "numpy"}, few, rows, effects, noise)
    if tree.n_leaves == 1:
        return None
    predicted = switch.create_backend("numpy", n_jobs).evaluate(tree, data.table)
    return predicted - sum(each.of_rows(data.table) for each in effects)


def _fit_with_effects(
    settings: ModelTreeSettings,
    fitted: FittedAttributes,
    data: TrainingData,
    rows: CountedRows,
    effects: list[ColumnEffects],
    noise: float = 0.0,
) -> LinearTree:
    """Fit a tree around these effects.

    Splits and terms are judged as if the target had further errors, of standard deviation `noise`.
    """
    # Count the effects' quantization as noise, so that no term is fitted to it.
    noise += sum(float(np.ptp(each.effects / CODE_STEPS)) for each in effects)
    tree = _grow(settings, fitted, data, rows, effects, noise)
    if not effects and rows.are_repeats:
        return tree
    backend, target = switch.create_backend("numpy", settings.n_jobs), data.targets[:, 0]
    with np.errstate(all="ignore"):  # a constant has no scale
        nodes = NodeRows(tree, backend.predict(tree, data.table, None), rows)
        if effects:
            tree = with_effects(tree, effects, data.table, target, nodes)
        return no_worse_than_means(tree, backend.evaluate(tree, data.table), target, nodes)


def _grow(
    settings: ModelTreeSettings,
    fitted: FittedAttributes,
    data: TrainingData,
    rows: CountedRows,
    effects: list[ColumnEffects],
    noise: float,
) -> LinearTree:
    """Grow and prune a tree for the target minus the effects, and fit its equations.

    Each effect that a leaf may scale joins the table as one more column.
    """
    schema, target, penalty = data.schema, data.targets[:, 0], float(settings.category_penalty)
    negligible = NEGLIGIBLE * float(np.ptp(middle_range(target[rows.order], rows.weight)))
    order = CategoryOrder.learn(data.table, target, schema.n_levels, rows, penalty)
    data = _less_effects(data._replace(table=order.ranked(data.table)), effects, data.table)
    n_rows, n_columns = data.table.shape

    setup = regression_setup(data, np.arange(n_columns), rows.order)
    columns, fill = setup.plan.columns, setup.plan.fill
    is_effect = columns >= schema.n_features
    is_regressor = np.isin(columns, _numeric_columns(schema)) | is_effect
    is_regressor &= _slopes_are_finite(data, columns, sampled_rows(rows.order, SPREAD_ROWS))
    charge, level_rows = level_weight(settings, data), order.level_rows_among(columns)
    roles = ColumnRoles(is_regressor, is_effect, level_rows, charge / setup.unit)
    limits = size_limits(settings.max_depth, 2, 1, n_rows)
    problem = unbinned_problem(
        data, data.table, np.zeros(n_columns, np.intp), "squared_error", limits
    )
    make_policy = partial(
        ModelTreePolicy,
        setup=setup,
        roles=roles,
        min_leaf=settings.min_samples_leaf,
        negligible=negligible,
        prunes=settings.pruning,
    )
    policy = run_policy(settings, fitted, problem, make_policy, trials.linear)
    tree = policy.tree()
    with np.errstate(all="ignore"):  # a constant has no scale
        moments = node_moments(tree, policy.leaves, noise)
        guarded = roles.guarded(moments.scatter, -moments.origin / moments.span)
        moments = moments._replace(scatter=guarded)
        if settings.discount_outliers:
            credulous = leaf_models.pruned(tree, moments, columns, roles, negligible)
            unexplained = leaf_models.unexplained_share(*credulous, is_regressor)
            moments = with_outliers_discounted(moments, unexplained)
        if settings.pruning:
            tree, moments = leaf_models.pruned(tree, moments, columns, roles, negligible)
        tree = leaf_models.with_models(tree, moments, columns, fill, is_regressor)
    return replace(order.restored(tree), level_weight=charge)


def _numeric_columns(schema: Schema) -> np.ndarray:
    return np.flatnonzero([isinstance(column, NumberColumn) for column in schema.columns])


def _less_effects(
    data: TrainingData, effects: list[ColumnEffects], coded: np.ndarray
) -> TrainingData:
    """Subtract the effects from the target, and append the scalable ones as columns.

    `coded` is the table with its categories numbered as in the schema.
    """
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
    # Only the middle 90% counts, since leaves away from an outlier can still use the column.
    low, high = np.take_along_axis(values, np.stack([last // 20, last - last // 20]), axis=0) / 2
    with np.errstate(all="ignore"):
        spread = high - low
        slope = spread[-1] / spread
        is_extreme = (spread[-1] > 0) & ((slope > MAX_SLOPE) | (slope < 1 / MAX_SLOPE))
        is_lost = (spread > 0) & is_extreme
    return ~is_lost[:-1]
