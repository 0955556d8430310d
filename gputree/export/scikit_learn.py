"""A tree or ensemble of numeric thresholds as a fitted scikit-learn estimator."""

from copy import deepcopy

import numpy as np
import sklearn
from scipy.sparse import issparse
from sklearn import ensemble
from sklearn import tree as sklearn_trees
from sklearn.base import BaseEstimator, is_classifier
from sklearn.tree import _tree
from sklearn.utils import check_random_state

from gputree.backends import switch
from gputree.cells import HostTable
from gputree.export.fitted import (
    FittedBoosting,
    FittedEnsemble,
    FittedModel,
    class_costs,
    column_names,
    fitted_trees,
    is_boosted,
    is_ensemble,
    refuse_init_estimator,
)
from gputree.export.float32_thresholds import Cuts, for_float32
from gputree.schema import NumberColumn, Schema, TableLike
from gputree.tree import Tree, thresholds_as
from gputree.tree.boosted import Boosted
from gputree.tree.forest import Forest

MAX_PROBE_ROWS, MAX_PROBE_CELLS = 512, 1 << 20
_SCORE_TOLERANCE = 1e-9
_FLOAT32 = np.dtype(np.float32)
_FITTED = (
    *("n_features_in_", "n_outputs_", "max_features_", "classes_", "n_classes_"),
    *("oob_score_", "oob_prediction_", "oob_decision_function_"),
    *("n_estimators_", "n_trees_per_iteration_", "train_score_", "oob_scores_", "oob_improvement_"),
)
# With threads, a forest sums in no fixed order. No column of a converted model holds categories.
_LEFT_AT_DEFAULT = ("n_jobs", "categorical_features")
# From version 1.10, scikit-learn's trees can test categories, and record which nodes do.
_HAS_CATEGORIES = "split_kind" in _tree.NODE_DTYPE.names
_LEAF_KIND, _NUMERIC_KIND, _NO_CATEGORIES = -1, 0, -1


def to_sklearn(
    model: FittedModel, X: TableLike | None = None, *, allow_rounding: bool = False
) -> BaseEstimator:
    """Return scikit-learn's estimator of the same kind, with the same nodes.

    scikit-learn rounds its input to float32, so thresholds are moved by up to half a float32 step
    to keep the training rows on their sides. Where no threshold can, the model is refused, unless
    `allow_rounding`. An ensemble does not record every out-of-bag value, so give its training
    table as `X` if that has more digits than float32 holds.
    """
    exact, schema = fitted_trees(model), model.schema_
    _require_numeric_binary(schema, exact[0])
    if class_costs(model) is not None:
        raise ValueError(
            "scikit-learn's estimators predict the likeliest class, so they cannot follow this "
            "model's `costs`. Use export_onnx or export_sql, or fit with costs=None."
        )
    table = None if X is None else schema.encode(switch.on_host(X), type(model).__name__)
    if is_boosted(model):
        _require_plain_boosting(model, table)
    trees = for_float32(exact, table)
    if not allow_rounding:
        _require_float32_routes(schema, Cuts.of(exact))
        if table is not None:
            _require_same_leaves(exact, trees, table)
    try:
        if is_boosted(model):
            converted = _boosting(model, trees)
            _check_scores(converted, model._packed(trees))
        else:
            converted = _forest(model, trees) if is_ensemble(model) else _single(model, trees[0])
            _check_predictions(converted, trees)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"scikit-learn {sklearn.__version__} stores its trees in a way that gputree does not "
            f"know ({error}); use a newer gputree or an older scikit-learn."
        ) from error
    if schema.names:
        converted.feature_names_in_ = np.array(schema.names, object)
    return converted


def _require_numeric_binary(schema: Schema, tree: Tree) -> None:
    if tree.is_multiway:
        raise ValueError(
            "A scikit-learn tree sends every row down one of two branches, so it cannot hold an "
            "ID3, C4.5 or CHAID tree. Use export_onnx or export_sql."
        )
    if tree.terms or tree.models:
        raise ValueError(
            "A scikit-learn tree tests one column at a time and has a constant in each leaf, so it "
            "cannot hold an oblique tree or a model tree. Use export_onnx or export_sql."
        )
    for name, column in zip(column_names(schema, None), schema.columns, strict=True):
        if not isinstance(column, NumberColumn):
            raise ValueError(
                f"A scikit-learn tree takes only floats, but column {name!r} is of kind "
                f"{column.kind!r}. Convert it and fit again, or use export_onnx or export_sql."
            )


def _require_plain_boosting(model: FittedBoosting, table: HostTable | None) -> None:
    refuse_init_estimator(model, "the conversion")  # scikit-learn would round that one's input too
    if table is not None and np.isnan(table.data if issparse(table) else table).any():
        raise ValueError(
            "X has missing values, which scikit-learn's gradient boosting cannot predict. Use "
            "export_onnx, or pass only the complete rows."
        )


def _require_float32_routes(schema: Schema, cuts: Cuts) -> None:
    if len(lost := np.flatnonzero(cuts.are_lost())):
        name = column_names(schema, None)[cuts.feature[lost[0]]]
        raise ValueError(
            f"scikit-learn rounds X to float32, which moves training values of column {name!r} "
            f"across the threshold {cuts.threshold.item(lost[0])!r}. Fit on float32 values, or "
            "pass allow_rounding=True to accept other predictions for such rows."
        )


def _require_same_leaves(exact: list[Tree], trees: list[Tree], table: HostTable) -> None:
    backend = switch.create_backend("numpy", 1)
    before = backend.forest_leaves(Forest(exact), table)
    after = backend.forest_leaves(Forest(trees), table.astype(_FLOAT32))
    if len(moved := np.flatnonzero((before != after).any(axis=1))):
        raise ValueError(
            f"scikit-learn rounds X to float32, which moves row {moved[0]} across a threshold. Fit "
            "on float32 values, or pass allow_rounding=True to accept other predictions for such "
            "rows."
        )


def _counterpart(model: FittedModel, kind: type) -> BaseEstimator:
    """With the model's fitted attributes, and those of its parameters that scikit-learn has."""
    converted, own = kind(), model.get_params(deep=False)
    own["ccp_alpha"] = getattr(model, "ccp_alpha_", own.get("ccp_alpha"))
    if not isinstance(own["ccp_alpha"], float):
        del own["ccp_alpha"]
    shared = (own.keys() & converted.get_params(deep=False).keys()).difference(_LEFT_AT_DEFAULT)
    converted.set_params(**{name: deepcopy(own[name]) for name in shared})
    for name in _FITTED:
        if hasattr(model, name):
            setattr(converted, name, deepcopy(getattr(model, name)))
    if _HAS_CATEGORIES:
        converted.is_categorical_ = None
    return converted


def _single(model: FittedModel, tree: Tree, kind: type | None = None) -> BaseEstimator:
    task = "Classifier" if is_classifier(model) else "Regressor"
    converted = _counterpart(model, kind or getattr(sklearn_trees, f"DecisionTree{task}"))
    converted.tree_ = _nodes(tree)
    return converted


def _forest(model: FittedEnsemble, trees: list[Tree]) -> BaseEstimator:
    family = "ExtraTrees" if model._tree_parameters()["splitter"] == "random" else "RandomForest"
    task = "Classifier" if is_classifier(model) else "Regressor"
    converted = _counterpart(model, getattr(ensemble, family + task))
    converted.estimator_ = converted.estimator
    members = zip(model.estimators_, trees, strict=True)
    converted.estimators_ = [_single(*each, type(converted.estimator)) for each in members]
    converted.n_estimators = len(converted.estimators_)
    return converted


def _boosting(model: FittedBoosting, trees: list[Tree]) -> BaseEstimator:
    task = "Classifier" if is_classifier(model) else "Regressor"
    converted = _counterpart(model, getattr(ensemble, f"GradientBoosting{task}"))
    # scikit-learn predicts with these parameters, which may have been set anew since the fit.
    converted.set_params(loss=model.loss_, learning_rate=model.learning_rate_)
    converted.init_, converted._loss = model.init_, converted._get_loss(sample_weight=None)
    converted._rng = check_random_state(converted.random_state)  # for a warm start
    members = map(_single, model._tree_estimators(), trees)
    converted.estimators_ = np.fromiter(members, object).reshape(model.estimators_.shape)
    return converted


def _nodes(tree: Tree) -> _tree.Tree:
    renamed = {"left_child": "children_left", "right_child": "children_right"}
    nodes = np.zeros(tree.node_count, _tree.NODE_DTYPE)
    for name in set(_tree.NODE_DTYPE.names) - {"left_cat_bitset", "split_kind"}:
        nodes[name] = getattr(tree, renamed.get(name, name))
    arguments = [tree.n_features, tree.n_classes.astype(np.intp), tree.n_outputs]
    if _HAS_CATEGORIES:
        nodes["split_kind"] = np.where(tree.is_leaf, _LEAF_KIND, _NUMERIC_KIND)
        arguments.append(np.full(tree.n_features, _NO_CATEGORIES, np.intp))
    converted = _tree.Tree(*arguments)
    state = {"max_depth": tree.max_depth, "node_count": tree.node_count}
    converted.__setstate__(state | {"nodes": nodes, "values": tree.value.copy()})
    return converted


def _check_predictions(converted: BaseEstimator, trees: list[Tree]) -> None:
    """The state is private to scikit-learn, so see that it still means what it did."""
    probes, backend = _probes(trees[0]), switch.create_backend("numpy", 1)
    total = sum(backend.predict(tree, probes, tree.targets.value) for tree in trees)
    found = (converted.predict_proba if is_classifier(converted) else converted.predict)(probes)
    if not np.array_equal(
        np.column_stack(found if isinstance(found, list) else [found]), total / len(trees)
    ):
        raise ValueError("the converted model predicts differently")


def _check_scores(converted: BaseEstimator, model: Boosted) -> None:
    """As `_check_predictions`, but for the last bits: scikit-learn derives its own first scores."""
    probes = np.nan_to_num(_probes(model.trees[0]))
    expected = switch.create_backend("numpy", 1).boost(model, probes, None, None)
    found = (converted.decision_function if is_classifier(converted) else converted.predict)(probes)
    reach = abs(model.start).max() + sum(abs(model.steps(tree)).max() for tree in model.trees)
    reach += is_classifier(converted)  # a probability's rounding shows in a score near 0
    if not np.allclose(found, expected, rtol=0, atol=_SCORE_TOLERANCE * reach):
        raise ValueError("the converted model predicts differently")


def _probes(tree: Tree) -> np.ndarray:
    """Rows of missing values, and of the float32 values on either side of thresholds."""
    n_rows = np.clip(MAX_PROBE_CELLS // tree.n_features, 1, MAX_PROBE_ROWS)
    probes, random = np.zeros((n_rows, tree.n_features), _FLOAT32), np.random.default_rng(0)
    below = thresholds_as(tree.threshold, _FLOAT32)
    with np.errstate(over="ignore", under="ignore"):
        sides = np.nan_to_num([below, np.nextafter(below, np.inf)])
    for feature in np.unique(tree.feature[~tree.is_leaf]):
        # scikit-learn sums X when it looks for infinity, and would warn of an overflow.
        values = sides[:, tree.feature == feature].ravel().clip(-1e30, 1e30)
        probes[:, feature] = random.choice(values, n_rows)
    probes[random.random(probes.shape) < 0.1] = np.nan
    return probes
