"""Checking a loaded tree and schema: kernels index with their arrays and trust them."""

from functools import singledispatch
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gputree.schema import CategoryColumn, Column, NumberColumn, RankedColumn, Schema
from gputree.schema.columns import MAX_LEVELS
from gputree.schema.exact import ATTOSECONDS, ticks
from gputree.storage.withholding import columns_tested_by_value
from gputree.tree import LEAF, NONE_MISSING, Tree
from gputree.tree.linear import LinearTree
from gputree.tree.multiway import MultiwayTree
from gputree.tree.oblique import ObliqueTree
from gputree.tree.parts import CategoryEffects, Significance
from gputree.tree.targets import ClassWeights, TargetMoments

type Unchecked = Any  # a value from a file, which may be of any type until it has been checked

_TIME_DTYPE_KINDS = {"date": "M", "datetime": "M", "duration": "m", "time": "m"}
_LEVEL_DTYPE_KINDS = {"text": "O", "number": "iuf", "boolean": "b", **_TIME_DTYPE_KINDS}
_CUT_DTYPE_KINDS = {"integer": "iu", **_TIME_DTYPE_KINDS}
_INDEX_TYPES, _FLOAT_TYPES = (np.int32, np.int64), (np.float32, np.float64)
# Above anything that fitting gives, yet with room to add up and to go on learning.
MAX_COUNT, MAX_AMOUNT, _MAX_SHARE_OF_ROOT = 2**62, 1e302, 2**10


def require(holds: ArrayLike, problem: str) -> None:
    if not np.all(holds):
        raise ValueError(problem)


def is_seed(value: object) -> bool:
    return is_whole(value, 0, 2**32 - 1)


def is_whole(value: object, least: int, most: int) -> bool:
    return isinstance(value, int | np.integer) and bool(least <= value <= most)


def are_floats(values: object, shape: tuple[int, ...]) -> bool:
    return isinstance(values, np.ndarray) and (values.shape, values.dtype) == (shape, np.float64)


def validate_seeds(seeds: Unchecked) -> None:
    # A tree that the user put into `estimators_` may have no seed.
    are_seeds = all(seed is None or is_seed(seed) for seed in seeds)
    require(isinstance(seeds, list) and are_seeds, "a tree's seed is malformed")


def _require_array(array: object, name: str, shape: tuple[int, ...], *dtypes: DTypeLike) -> None:
    is_right = isinstance(array, np.ndarray) and array.shape == shape and array.dtype in dtypes
    require(is_right, f"`{name}` has the wrong shape or type")


def validate_schema(schema: Schema) -> None:
    require(schema.n_features > 0, "there are no columns")
    for names in (schema.names, schema.labels):
        if names is None:
            continue
        are_names = all(isinstance(name, str) for name in names)
        fit = are_names and len(set(names)) == len(names) == schema.n_features
        require(fit, "the names do not match the columns")
    for column in schema.columns:
        if isinstance(column, CategoryColumn):
            _validate_levels(column)
        elif isinstance(column, RankedColumn):
            _validate_cuts(column)


def _require_values(values: Unchecked, dtype_kinds: str, zone: object) -> None:
    is_right = isinstance(values, np.ndarray) and values.ndim == 1
    require(is_right and values.dtype.kind in dtype_kinds, "a column's values have the wrong type")
    if values.dtype.kind in "mM":
        unit, count = np.datetime_data(values.dtype)
        require(unit in ATTOSECONDS and count == 1, "a time has an unknown unit")
    require(zone is None or (isinstance(zone, str) and dtype_kinds == "M"), "a zone is misplaced")


def _validate_levels(column: CategoryColumn) -> None:
    levels = column.levels
    _require_values(levels, _LEVEL_DTYPE_KINDS.get(column.level_kind, ""), column.zone)
    require(isinstance(column.is_withheld, bool), "`is_withheld` is not a boolean")
    require(len(levels) <= MAX_LEVELS, "a column has too many levels")
    if column.level_kind == "text":
        require(set(map(type, levels)) <= {str}, "a level of a text column is not text")
    if column.kind == "category":
        require(levels[:-1] < levels[1:], "a column's levels are out of order")


def _validate_cuts(column: RankedColumn) -> None:
    _require_values(column.cuts, _CUT_DTYPE_KINDS[column.kind], column.zone)
    for bound in (column.low, column.high):
        _require_array(bound, "low or high", column.cuts.shape, column.cuts.dtype)
    low, cuts, high = map(ticks, (column.low, column.cuts, column.high))
    require(cuts[:-1] < cuts[1:], "a column's cuts are out of order")
    require((low <= cuts) & (cuts < high), "a cut is not between its neighbours")


def validate_tree(tree: Tree, schema: Schema) -> None:
    _validate_shape(tree)
    is_test, feature = ~tree.is_leaf, tree.feature
    in_range = (feature >= 0) & (feature < schema.n_features)
    require(np.where(is_test, in_range, feature == LEAF), "a node tests a feature out of range")
    goes_to_child = (tree.missing_seen >= NONE_MISSING) & (tree.missing_seen < tree.n_children)
    require(goes_to_child, "missing values go to a child that does not exist")
    require(tree.n_node_samples > 0, "a node has no rows")
    require(tree.n_node_samples <= MAX_COUNT, "a node has too many rows")
    _validate_targets(tree.targets, tree.node_count)
    _validate_categories(tree, schema)
    _validate_own_fields(tree, schema)

    feature, low, high = tree.cuts()
    require(low <= high, "a threshold is not a number, or its bounds are out of order")
    is_cut = (feature >= 0) & (high != np.inf)
    is_cut[tree.categories.node] = False
    feature, threshold = feature[is_cut], tree.threshold_between(low[is_cut], high[is_cut])
    require(schema.n_levels[feature] == 0, "unordered categories have a threshold")
    n_places = _n_places(schema)[feature]
    is_placed = np.isinf(n_places) | ((threshold >= 0) & (threshold < n_places))
    require(is_placed & np.isfinite(threshold), "a threshold lies outside its column's values")


@singledispatch
def _validate_own_fields(tree: Tree, schema: Schema) -> None:
    """Each kind of tree registers the checks of the fields that it adds."""


@_validate_own_fields.register
def _validate_multiway(tree: MultiwayTree, schema: Schema) -> None:
    shape = (tree.node_count,)
    for name in ("upper_low", "upper_high"):
        _require_array(getattr(tree, name), name, shape, tree.low.dtype.type)
    require(isinstance(tree.shares_missing, bool), "`shares_missing` is not a boolean")
    require(not tree.shares_missing or isinstance(tree.targets, ClassWeights), "numbers are shared")
    require(
        not tree.shares_missing or tree.missing_seen == NONE_MISSING, "shared values are routed"
    )
    middle = np.flatnonzero((tree.upper_low != np.inf) | (tree.upper_high != np.inf))
    test = tree.parent[middle]
    place = middle - tree.first_child[test]
    is_inside = (middle > 0) & (place > 0) & (place < tree.n_children[test] - 1)
    require(is_inside & np.isfinite(tree.upper_high[middle]), "a threshold has no child above it")
    require(~tree.is_categorical[test], "categories have a threshold")
    lower = np.where(place == 1, tree.threshold[test], tree.upper_threshold[middle - 1])
    require(lower < tree.upper_threshold[middle], "a test's thresholds are out of order")
    if tree.significance is not None:
        _validate_significance(tree.significance, shape)


def _validate_significance(significance: Significance, shape: tuple[int, ...]) -> None:
    for name, values in significance.__getstate__().items():
        _require_array(values, name, shape, np.float64)
    tried = significance.take(np.flatnonzero(~np.isnan(significance.log_p)))
    require(tried.log_p <= 0, "a p-value is above 1")
    require(np.isfinite(tried.dof) & (tried.dof >= 0), "degrees of freedom are not a count")
    require(np.isnan(tried.within_dof) | np.isfinite(tried.statistic), "an F is not finite")


def _require_numeric(feature: np.ndarray, schema: Schema) -> None:
    numeric = np.flatnonzero([isinstance(column, NumberColumn) for column in schema.columns])
    require(np.isin(feature, numeric), "a term names no numeric column")


@_validate_own_fields.register
def _validate_terms(tree: ObliqueTree, schema: Schema) -> None:
    terms = tree.terms
    shape = (tree.node_count, max(np.size(terms.feature) // tree.node_count, 1))
    _require_array(terms.feature, "terms", shape, np.int32)
    _require_array(terms.coefficient, "coefficient", shape, np.float64)
    _require_array(terms.share, "share", shape, np.float32)
    _require_array(terms.size, "size", shape, np.float64)
    require(np.isfinite(terms.size) & (terms.size >= 0), "a term's size is negative or not finite")
    require(np.isfinite(terms.coefficient), "a term is not finite")
    require(
        np.isfinite(terms.share) & (terms.share >= 0), "a term's share is negative or not finite"
    )
    require((terms.feature >= 0) & (terms.feature < schema.n_features), "a term is out of range")
    is_term = terms.coefficient != 0
    is_spare = ~is_term & (terms.feature == terms.feature[:, :1])
    require(
        (is_term | is_spare).all() and (is_term[:, 1:] <= is_term[:, :-1]).all(), "a sum has a gap"
    )
    _require_numeric(terms.feature[is_term], schema)
    is_led = (terms.feature[:, 0] == tree.feature) & (terms.coefficient[:, 0] == 1)
    require(is_led | ~tree.is_oblique, "a sum does not start with its node's feature")


@_validate_own_fields.register
def _validate_models(tree: LinearTree, schema: Schema) -> None:
    _require_array(tree.regressors, "regressors", (np.size(tree.regressors),), np.int32)
    _require_numeric(tree.regressors, schema)
    for name, values in tree.models.__getstate__().items():
        per_node = () if name in ("intercept", "lower", "upper") else tree.regressors.shape
        _require_array(
            values,
            name,
            (tree.node_count, *per_node),
            np.float32 if name == "explained" else np.float64,
        )
        require(np.isfinite(values), "a linear model is not finite")
    require(tree.models.lower <= tree.models.upper, "a linear model's bounds are out of order")
    if tree.effects is not None:
        _validate_effects(tree.effects, tree.node_count, schema)


def _validate_effects(effects: CategoryEffects, n_nodes: int, schema: Schema) -> None:
    shape, n_levels = (max(np.size(effects.feature), 1),), schema.n_categories
    _require_array(effects.feature, "effects", shape, np.int32)
    require(np.isin(effects.feature, np.flatnonzero(n_levels)), "an effect names no category")
    require(effects.feature[:-1] < effects.feature[1:], "the effects are out of order")
    _require_array(effects.count, "count", shape, np.int32)
    require(effects.count == n_levels[effects.feature] + 1, "a level has no effect, or has two")
    _require_array(effects.effect, "effect", (int(effects.count.sum()),), np.float64)
    _require_array(effects.scale, "scale", (n_nodes, *shape), np.float64)
    _require_array(effects.explained, "explained", (n_nodes, *shape), np.float32)
    for values in (effects.effect, effects.scale, effects.explained):
        require(np.isfinite(values), "an effect is not finite")


def _n_places(schema: Schema) -> np.ndarray:
    def count(column: Column) -> float:
        if isinstance(column, CategoryColumn):
            return len(column.levels)
        return len(column.cuts) if isinstance(column, RankedColumn) else np.inf

    return np.array([count(column) for column in schema.columns])


def _validate_shape(tree: Tree) -> None:
    shape = (np.size(tree.feature),)
    _require_array(tree.feature, "feature", shape, np.int8, np.int16, *_INDEX_TYPES)
    _require_array(tree.n_children, "n_children", shape, np.uint8, *_INDEX_TYPES)
    _require_array(tree.low, "low", shape, *_FLOAT_TYPES)
    _require_array(tree.high, "high", shape, tree.low.dtype.type)
    _require_array(tree.missing_seen, "missing_seen", shape, np.int8, *_INDEX_TYPES)
    _require_array(tree.n_node_samples, "n_node_samples", shape, *_INDEX_TYPES)
    require(isinstance(tree.cuts_at_low, bool), "`cuts_at_low` is not a boolean")
    level_weight = tree.level_weight
    require(type(level_weight) is float and level_weight >= 0, "`level_weight` is not a weight")
    if tree.is_multiway:
        is_many = (tree.n_children > 1) & (tree.n_children < tree.node_count)
        require(is_many | tree.is_leaf, "a test has too few or too many children")
    else:
        require(np.isin(tree.n_children, (0, 2)), "a node has neither two children nor none")
    # Children that always come later rule out cycles, and so endless walks.
    is_tree = int(tree.n_children.sum()) + 1 == tree.node_count
    require(is_tree and (tree.first_child > np.arange(*shape)).all(), "the nodes form no tree")


def _validate_targets(targets: ClassWeights | TargetMoments, n_nodes: int) -> None:
    if isinstance(targets, ClassWeights):
        counts, by_class = targets.n_classes, targets.by_class
        require(targets.criterion in ("gini", "entropy"), "the criterion is unknown")
        are_counts = all(isinstance(count, int) and count > 0 for count in counts)
        require(are_counts and len(counts) > 0, "`n_classes` does not count classes")
        _require_array(by_class, "by_class", (n_nodes, sum(counts)), *_INDEX_TYPES, np.float64)
        require(targets.costs is None, "a tree has costs of its own")
        require(by_class >= 0, "a class weight is negative or not a number")
        if targets.clipped is not None:
            require(counts == (2,), "`clipped` needs two classes")
            _require_array(targets.clipped, "clipped", (n_nodes,), np.float64)
            require((targets.clipped >= 0) & (targets.clipped <= 1), "`clipped` is not a share")
    else:
        criteria = ("squared_error", "poisson", "absolute_error")
        require(targets.criterion in criteria, "the criterion is unknown")
        n_outputs = max(np.size(targets.value) // n_nodes, 1)
        _require_array(targets.value, "value", (n_nodes, n_outputs), np.float64)
        _require_array(targets.weight, "weight", (n_nodes,), np.float64, np.int32)
        _require_array(targets.impurity, "impurity", (n_nodes,), np.float64)
        require(np.isfinite(targets.value), "a node's value is not finite")
        require(abs(targets.impurity) <= MAX_AMOUNT, "an impurity is too large, or not a number")
    require(np.isfinite(targets.weight) & (targets.weight > 0), "a node's weight is not positive")
    most = min(MAX_AMOUNT, _MAX_SHARE_OF_ROOT * float(targets.weight[0]))
    require(targets.weight.astype(np.float64) <= most, "a node's weight is too large")


def _validate_categories(tree: Tree, schema: Schema) -> None:
    routes = tree.categories
    _require_array(routes.keys, "keys", (np.size(routes.keys),), np.int64)
    _require_array(routes.child, "child", routes.keys.shape, np.int8, np.uint8, *_INDEX_TYPES)
    require(routes.keys[:-1] < routes.keys[1:], "the category keys are out of order")
    node = routes.node
    require((node >= 0) & (node < tree.node_count), "a category key names no node")
    leads_on = (routes.child >= 0) & (routes.child < tree.n_children[node])
    require(leads_on, "a category goes to a child that does not exist")
    n_levels = schema.n_levels
    if tree.is_multiway:  # ID3 gives each ordered category its own branch
        n_levels = schema.n_categories
    # A file omits the levels of a column that is only tested for being missing, but not its keys.
    feature = tree.feature[node]
    is_unordered = np.array([column.kind == "category" for column in schema.columns])
    is_unread = is_unordered[feature] & ~np.isin(feature, columns_tested_by_value(tree))
    is_level = routes.category < np.where(is_unread, MAX_LEVELS, n_levels[feature])
    require(is_level, "a category key names no level of its column")
