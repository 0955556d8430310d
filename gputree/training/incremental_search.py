"""Growing an incremental tree from the rows that it keeps, reusing the previous fit."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, Protocol

import numpy as np

from gputree import tuning
from gputree.algorithms.cart.pruning import prune
from gputree.algorithms.incremental.policy import IncrementalPolicy, Removal, ReusableFit
from gputree.backends import switch
from gputree.cells import MAX_ROWS
from gputree.engine.grower import grow
from gputree.engine.problem import Criterion, Features, Problem
from gputree.engine.protocols.backend import Binned
from gputree.engine.protocols.core import Roots
from gputree.moved_names import renamed_in
from gputree.schema.extending import trimmed
from gputree.schema.merging import recoded
from gputree.selfcheck import trials
from gputree.selfcheck.check import checked_backend
from gputree.training import inputs
from gputree.training.batches import places_among, united_classes
from gputree.training.kept_rows import KeptRows
from gputree.training.parameters import size_limits
from gputree.training.progress import progress_bar
from gputree.training.run_policy import RunSettings
from gputree.tree import Tree
from gputree.tree.chance import row_weight
from gputree.tree.targets import ClassWeights
from gputree.type_names import FittedAttributes

__getattr__ = renamed_in(__name__)


class IncrementalSettings(RunSettings, Protocol):
    """What is read of an incremental estimator."""

    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    category_penalty: float
    ccp_alpha: float
    pruning_risk: str

    def _choose_backend(self, table: np.ndarray) -> str: ...

    def _costs_for(self, classes: np.ndarray) -> FittedAttributes:
        """Only a classifier has this."""


class LastSearch(NamedTuple):
    """The previous fit's work, which is reusable only under the same `settings`."""

    settings: tuple[object, ...]
    reusable_fit: ReusableFit
    bins: object


@dataclass(frozen=True)
class IncrementalState:
    """What an incremental estimator keeps between calls."""

    rows: KeptRows
    declared: np.ndarray | None  # the `classes` given to `partial_fit`
    search: LastSearch | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out the search: its bins may come from rows that have since been removed."""
        return IncrementalState, (self.rows, self.declared)


def regrow(
    model: IncrementalSettings, state: IncrementalState, before: IncrementalState | None
) -> FittedAttributes:
    """Grow the tree of these rows, and return the estimator's fitted attributes.

    Pass `before` only if its rows lie in the same slots; its search is then reused.
    """
    rows, problem = state.rows, _problem_of(model, state.rows)
    name = checked_backend(
        model._choose_backend(problem.table), model.backend, problem, trials.cart
    )
    sizes = tuning.current(tuning.NUMPY)
    settings = name, problem.criterion, problem.limits, problem.features.level_weight, sizes
    last = (
        before.search if before and before.search and before.search.settings == settings else None
    )
    removed, binned = np.empty(0, np.intp), None
    if before and last:
        removed = np.flatnonzero(before.rows.is_current & ~rows.is_current)
        removed = removed[rows.slots.weights[removed, 0] > 0]
        binned = Binned(last.bins, slice(before.rows.n_used, rows.n_used))
    with (
        progress_bar(bool(model.verbose), 1, problem.limits.max_depth) as follow_tree,
        switch.create_backend(name, model.n_jobs).encode(problem, binned) as encoded,
        np.errstate(all="ignore"),  # cuts that are ruled out may overflow or divide by zero
    ):
        leaves = (
            encoded.leaves(last.reusable_fit.tree, removed) if last and len(removed) else removed
        )
        workspace = encoded.workspace(Roots.of(problem.features, rows.is_current))
        policy = IncrementalPolicy(
            workspace, problem, last and last.reusable_fit, Removal(removed, leaves)
        )
        grow(workspace, policy, follow_tree())
        search = LastSearch(settings, policy.reusable_fit(), encoded.bins)
    fitted = _published(model, state, search.reusable_fit.tree)
    return fitted | {"backend_": name, "_progress_": replace(state, search=search)}


def _problem_of(model: IncrementalSettings, rows: KeptRows) -> Problem:
    table, targets, weights, _ = rows.slots
    is_weighted = bool(((weights[:, 0] != 1) & rows.is_current).any())
    if is_weighted and not weights[rows.is_current].any():
        raise ValueError("This would leave only rows of zero weight.")
    if model.criterion == "poisson":
        inputs.read_targets(targets[rows.is_current], rows.n_rows, "poisson")
    n_classes = 0 if rows.classes is None else len(rows.classes)
    criterion = Criterion(model.criterion.replace("log_loss", "entropy"), (n_classes,), is_weighted)
    sizes = model.min_samples_split, model.min_samples_leaf
    # Whole-number limits must not seem to change with the number of rows.
    n_rows = MAX_ROWS - 1 if all(isinstance(each, Integral) for each in sizes) else rows.n_rows
    limits, n_levels = size_limits(model.max_depth, *sizes, n_rows), rows.schema.n_levels
    level_weight = 0.0
    if n_levels.any():
        current = weights[rows.is_current] if is_weighted else None
        level_weight = float(model.category_penalty * row_weight(current))
    features = Features.plain(n_levels, level_weight)
    return Problem(table, targets, weights if is_weighted else None, criterion, limits, features)


def _published(
    model: IncrementalSettings, state: IncrementalState, whole: Tree
) -> FittedAttributes:
    """Prune the tree, and give it the categories and classes that the user should see."""
    rows, fitted = state.rows, dict[str, Any](ccp_alpha_=float(model.ccp_alpha))
    pruned = partial(prune, alpha=model.ccp_alpha, risk=model.pruning_risk)
    if rows.classes is None:
        tree = pruned(whole)
    else:
        classes = known_classes(state)
        fitted |= {"classes_": classes.copy(), "n_classes_": len(classes)}
        fitted |= model._costs_for(classes)
        shown = partial(_with_classes, met=rows.classes, classes=classes, costs=fitted["costs_"])
        # Errors depend on the costs, while impurity is that of the classes which have rows.
        tree = pruned(shown(whole)) if model.pruning_risk == "error" else shown(pruned(whole))
    schema, tree = rows.schema.finish(tree)
    present = trimmed(schema, rows.slots.table, rows.is_current, times_too=False).schema
    return fitted | {"schema_": present, "tree_": recoded(tree, schema, present)}


def known_classes(state: IncrementalState) -> np.ndarray:
    """A classifier's classes: those of its rows, and those that were declared."""
    met = state.rows.classes
    assert met is not None
    return met if state.declared is None else united_classes(met, state.declared)


def _with_classes(
    tree: Tree, met: np.ndarray, classes: np.ndarray, costs: np.ndarray | None
) -> Tree:
    """From a tree of the `met` classes to one of all the `classes`."""
    assert isinstance(tree.targets, ClassWeights)
    if classes is not met:
        by_class = np.zeros((tree.node_count, len(classes)), tree.targets.by_class.dtype)
        by_class[:, places_among(classes, met)] = tree.targets.by_class
        tree = replace(
            tree, targets=replace(tree.targets, by_class=by_class, n_classes=(len(classes),))
        )
    return tree.with_costs(costs)
