"""For each family of algorithms, a short run through the kernels that it needs.

A trial yields its results one by one, so that nothing is run on a tree already known to be wrong.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from gputree.algorithms.boosting.rounds import Booster, Settings
from gputree.algorithms.cart.policy import CartPolicy, grows_alone
from gputree.algorithms.linear.column_roles import ColumnRoles
from gputree.algorithms.linear.model_tree import ModelTreePolicy
from gputree.algorithms.linear.oblique import ObliquePolicy
from gputree.algorithms.linear.sampling import RegressionSetup
from gputree.algorithms.multiway.c45 import C45Policy
from gputree.algorithms.multiway.chaid import ChaidPolicy, ChaidRules
from gputree.algorithms.multiway.policy import MultiwayPolicy
from gputree.backends.switch import create_backend, on_host
from gputree.engine import losses
from gputree.engine.draws import Sampling
from gputree.engine.grower import Policy, grow
from gputree.engine.losses import Loss
from gputree.engine.problem import Criterion, Features, Limits, Problem
from gputree.engine.protocols.backend import Backend
from gputree.engine.protocols.boosting import ScoredRows
from gputree.engine.protocols.core import Roots, Workspace
from gputree.engine.protocols.hoeffding import LEAF_BINS, N_EDGES, RoutedRows, n_places
from gputree.engine.trainer import Trainer
from gputree.tree import Tree
from gputree.tree.boosted import Boosted

Trial = Callable[[Backend, Problem], Iterator[Tree | np.ndarray]]

# A Hoeffding tree has no `Problem` of its own. This stand-in selects the kernel variant it uses.
STREAM = Problem(
    np.empty((0, 1)),
    np.empty((0, 1), np.uint8),
    None,
    Criterion("gini", (2,), weighted=False),
    Limits(1, 2, 1),
    Features.plain(np.array([2])),
)


def cart(backend: Backend, problem: Problem) -> Iterator[Tree | np.ndarray]:
    """Also for forests and incremental trees."""
    yield from _binary_trees(backend, problem, CartPolicy)


def boosting(backend: Backend, problem: Problem) -> Iterator[Tree | np.ndarray]:
    """A round for each way of resetting leaves, and then predicting."""
    values, weights = problem.targets, None if problem.weights is None else problem.weights / 4
    n_rows, limits = len(values), replace(problem.limits, max_depth=5, max_leaves=12)
    problem = replace(problem, targets=values[:0], weights=weights, limits=limits, n_scores=3)
    labels = (values % 3).astype(np.uint8)
    held_out, scale = np.arange(n_rows) % 7 == 0, 2.0**40
    cases = (
        (Loss(losses.HUBER, 0.9), values, 1, n_rows // 2),
        (Loss(losses.BINOMIAL), labels % 2, 1, n_rows),
        (Loss(losses.MULTINOMIAL), labels, 3, n_rows),
    )
    with backend.encode(problem) as encoded:
        trainer = Trainer(problem, encoded, on_host, lambda: lambda level: None, CartPolicy)
        for loss, targets, n_columns, bag_rows in cases:
            start = np.arange(1, n_columns + 1) / 8
            rows = ScoredRows(
                None, n_rows, targets, weights, held_out, start[None], 1.0, scale, False
            )
            booster = Booster(trainer, Settings(loss, 0.5, 0.0, n_rows, bag_rows), rows, None)
            trees, found, _ = booster.round(np.arange(n_columns, dtype=np.uint64))
            yield from trees
            yield found
            kind = None if loss.kind == losses.HUBER else loss.kind
            yield backend.boost(Boosted(trees, start, 0.5), problem.table, kind, None)


def oblique(backend: Backend, problem: Problem) -> Iterator[Tree | np.ndarray]:
    yield from _binary_trees(backend, problem, ObliquePolicy, _setup(problem), 3)


def linear(backend: Backend, problem: Problem) -> Iterator[Tree | np.ndarray]:
    problem, setup = _shallow(problem), _setup(problem)
    settings = setup, ColumnRoles.of_numbers(len(setup.plan.columns)), 5, 0.0, False
    with backend.encode(problem) as encoded:
        policy = _grown(encoded.workspace(), ModelTreePolicy, problem, *settings)
        yield policy.tree()
    yield np.concatenate([each.scatter.products for each in policy.leaves])


def c45(backend: Backend, problem: Problem) -> Iterator[Tree | np.ndarray]:
    shares_rows = problem.criterion.weighted
    if not shares_rows:  # rows with missing values are shared out as weights, so this kind has none
        problem = replace(problem, table=np.nan_to_num(problem.table))
    yield _multiway_tree(backend, problem, C45Policy, shares_rows, 2, problem.features.n_levels)


def coded(backend: Backend, problem: Problem) -> Iterator[Tree | np.ndarray]:
    """For ID3 and CHAID, whose columns all hold codes."""
    n_levels = np.where(problem.features.n_levels, problem.features.n_levels, 4)
    table = (problem.table % n_levels).astype(problem.table.dtype)
    problem = replace(problem, table=table, features=Features.plain(n_levels))
    rules = ChaidRules(alpha_merge=0.5, alpha_split=1.0, bonferroni=False, exhaustive=False)
    yield _multiway_tree(backend, problem, ChaidPolicy, rules, n_levels == 4)


def stream(backend: Backend, problem: Problem) -> Iterator[Tree | np.ndarray]:
    table, n_levels, n_leaves = problem.table, problem.features.n_levels, 3
    edges = np.full((n_leaves, len(n_levels), LEAF_BINS), np.inf)
    edges[:, n_levels == 0, :N_EDGES] = np.nan_to_num(table[:N_EDGES, n_levels == 0]).T
    edges.sort()
    row = np.arange(len(table))
    rows = RoutedRows(table, row % n_leaves, problem.targets.ravel(), row << 24, edges, n_levels, 2)
    sums = np.zeros(n_leaves * n_places(n_levels) * rows.n_classes, np.int64)
    np.add.at(sums, *backend.stream_histogram(rows))
    yield sums
    # A stream finds each row's leaf on the GPU too.
    tree = next(cart(create_backend("numpy", 1), problem))
    assert isinstance(tree, Tree)
    yield backend.predict(tree, table, None)


def _binary_trees(
    backend: Backend, problem: Problem, policy_class: type[CartPolicy], *settings: object
) -> Iterator[Tree | np.ndarray]:
    n_rows, roots = problem.table.shape[0], Roots.of(problem.features)
    with backend.encode(problem) as encoded:
        if problem.criterion.whole_weights:
            seeds = np.arange(1 if grows_alone(problem) else 2, dtype=np.uint64)
            roots = Roots(seeds, encoded.bootstrap(Sampling(n_rows, n_rows, None), seeds))
        workspace = encoded.workspace(roots)
        policy = _grown(workspace, policy_class, problem, *settings)
        trees = list(map(policy.make_tree, workspace.grown_trees()))
    yield from trees
    yield backend.predict(trees[0], problem.table, None)


def _multiway_tree(
    backend: Backend, problem: Problem, policy_class: type[MultiwayPolicy], *settings: object
) -> Tree:
    problem = _shallow(problem)
    with backend.encode(problem) as encoded:
        nodes = _grown(encoded.workspace(), policy_class, problem, *settings).nodes()
    return nodes.tree(nodes.level_order(), problem.criterion, problem.table.shape[1])


def _grown[AnyPolicy: Policy](
    workspace: Workspace, make_policy: Callable[..., AnyPolicy], problem: Problem, *settings: object
) -> AnyPolicy:
    policy = make_policy(workspace, problem, *settings)
    grow(workspace, policy, lambda level: None)
    return policy


def _shallow(problem: Problem) -> Problem:
    """Limit the depth, as a level is slow where the host splits. Five still reach small nodes."""
    return replace(problem, limits=replace(problem.limits, max_depth=5))


def _setup(problem: Problem) -> RegressionSetup:
    columns = np.flatnonzero(problem.features.n_levels == 0)
    weights = None if problem.weights is None else problem.weights.ravel()
    return RegressionSetup.of(
        columns, np.zeros(len(columns)), weights, np.arange(len(problem.table))
    )
