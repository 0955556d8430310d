"""Finishing each small subtree on one worker, where a level costs no messages."""

from dataclasses import dataclass, replace

import numpy as np

from gputree import tuning
from gputree.algorithms.cart.constraints import Constraints
from gputree.algorithms.cart.policy import CartPolicy, cart_tree
from gputree.distributed.rows import ShardRows, order_by_group
from gputree.distributed.worker import WorkerState
from gputree.engine.grower import grow
from gputree.engine.problem import Problem
from gputree.engine.protocols.cart import CartWorkspace, Grown
from gputree.engine.protocols.core import Level
from gputree.engine.protocols.shards import CoordinatingWorkspace, SubtreeRoots
from gputree.ranges import group_ranges, slices
from gputree.tree import Tree
from gputree.tree.grafting import grafted
from gputree.tree.targets import derived

MAX_DOUBLINGS = 6
BUDGET_PER_ROW_BYTE = 2  # rows are held as parcels, joined, and sorted by subtree


@dataclass(eq=False, repr=False)
class JoinedSubtrees(Tree):
    """Several subtrees, level by level, as they grew together."""

    n_roots: int = 1

    @derived
    def first_child(self) -> np.ndarray:
        return np.cumsum(self.n_children, dtype=np.intp) - self.n_children + self.n_roots


class _InheritedConstraints(Constraints):
    @property
    def allowed(self) -> np.ndarray:
        return np.stack([self._lower, self._upper])

    def inherit(self, roots: SubtreeRoots) -> None:
        self._lower, self._upper = roots.allowed
        self._min_weight = float(roots.root.weight) * self._problem.limits.min_weight_fraction
        self._root_shift = roots.root.shift  # type: ignore[assignment]
        self.clipped.append(np.empty(0))  # for the levels above

    def _narrow(self, value: np.ndarray) -> None:
        if len(self._direction):  # a subtree root's range is narrowed already
            super()._narrow(value)


class ShardedPolicy(CartPolicy):
    """CART, but a node goes to one worker once its rows cost less to send than its histograms."""

    _workspace: CoordinatingWorkspace
    _constraints: _InheritedConstraints | None

    def __init__(self, workspace: CartWorkspace[Level], problem: Problem) -> None:
        super().__init__(workspace, problem)
        self._constraints = _InheritedConstraints(problem) if problem.is_constrained else None
        self._set_aside, self._n_above = list[SubtreeRoots](), 0
        self._table = table = problem.table
        row_bytes = table.shape[1] * table.dtype.itemsize + 8 * (problem.criterion.n_outputs + 1)
        self._rows_at_once = max(table.team.budget // BUDGET_PER_ROW_BYTE // row_bytes, 1)

    def open_level(self, level: Level) -> None:
        super().open_level(level)
        workspace, nodes = self._workspace, self._workspace.describe(level)
        first_node, self._n_above = self._n_above, self._n_above + len(nodes.count)
        if not level.depth:
            self._root_rows = int(nodes.count[0])
        n_workers, levels_left = (
            len(self._table.team),
            self._problem.limits.max_depth - level.depth,
        )
        doublings = min(max(levels_left - 1, 0), MAX_DOUBLINGS)
        most = min(
            tuning.current(tuning.NUMPY).small_node_rows * n_workers << doublings,
            self._root_rows // (4 * n_workers),  # so that they can be shared out evenly
            self._rows_at_once,
        )
        node = np.flatnonzero(nodes.is_open & (nodes.count <= most))
        if self._best_first or not len(node):  # best-first order compares gains across the tree
            return
        n_rows = nodes.count[node]
        allowed = (
            self._constraints.allowed[:, node] if self._constraints else np.zeros((2, len(node)))
        )
        # Subtrees too small to reach the depth limit get one limit, so that they grow together.
        left = np.where(n_rows <= levels_left, self._problem.limits.max_depth, levels_left)
        number, grid = first_node + node, nodes.grid.take(node)
        root = workspace.root_weight
        self._set_aside.append(
            SubtreeRoots(root, number, n_rows, left, nodes.path[node], allowed, grid)
        )
        self._table.ask(_set_aside, node, number)
        workspace.close_nodes(level, node)

    def propose(self, level: Level, draw: range) -> None:
        super().propose(self._workspace.unresolved(level), draw)  # without those set aside

    def make_tree(self, nodes: Grown) -> Tree:
        parts = [super().make_tree(nodes)]
        if not self._set_aside:
            return parts[0]
        table, roots = self._table, SubtreeRoots.join(self._set_aside)
        team, total = table.team, int(roots.n_rows.sum())
        n_shares = len(team) * -(-total // (self._rows_at_once * len(team)))
        # Dealt out in turn, so that each worker gets its share of the deep ones.
        dealt = np.argsort(np.arange(len(roots.node)) % n_shares, kind="stable")
        shares = [
            roots.at(dealt[own]) for own in group_ranges(roots.n_rows[dealt], -(-total // n_shares))
        ]
        leaves, replacements, n_nodes = [], [], parts[0].node_count
        for turn in slices(len(shares), len(team)):
            wanted = {rank: own.node for rank, own in enumerate(shares[turn])}
            packing = dict.fromkeys(table.holders, (wanted,))
            unpacking = {rank: (own,) for rank, own in enumerate(shares[turn])}
            for finished in team.exchange(_pack, packing, _finish, unpacking):
                for node, subtrees in finished:
                    leaves.append(node)
                    replacements.append(n_nodes + np.arange(len(node)))
                    parts.append(subtrees)
                    n_nodes += subtrees.node_count
        return grafted(parts, np.concatenate(leaves), np.concatenate(replacements))[0]


class _SubtreePolicy(CartPolicy):
    def __init__(
        self, workspace: CartWorkspace[Level], problem: Problem, roots: SubtreeRoots
    ) -> None:
        super().__init__(workspace, problem)
        if problem.is_constrained:
            self._constraints = constraints = _InheritedConstraints(problem)
            constraints.inherit(roots)


def _set_aside(worker: WorkerState, node: np.ndarray, number: np.ndarray) -> None:
    own = np.flatnonzero(worker.shard.n_rows[node])
    if len(own):
        rows = worker.shard.rows_of(node[own]).astype(np.int32)
        each = np.split(rows, worker.shard.n_rows[node[own]].cumsum()[:-1])
        worker.kept.setdefault("roots", {}).update(zip(number[own].tolist(), each, strict=True))


def _pack(
    worker: WorkerState, wanted: dict[int, np.ndarray]
) -> dict[int, tuple[ShardRows, np.ndarray]]:
    kept, none, parcels = worker.kept.get("roots", {}), np.empty(0, np.int32), {}
    source = worker.rows._replace(targets=worker.tree_targets, weights=worker.tree_weights)
    for rank, numbers in wanted.items():
        rows = [kept.pop(number, none) for number in numbers.tolist()]
        parcels[rank] = source.take(np.concatenate(rows)), np.array(list(map(len, rows)))
    return parcels


def _finish(
    worker: WorkerState,
    parcels: dict[int, tuple[ShardRows, np.ndarray]],
    roots: SubtreeRoots,
) -> list[tuple[np.ndarray, JoinedSubtrees]]:
    order = order_by_group([n_rows for _, n_rows in parcels.values()])
    rows, finished = ShardRows.join([own for own, _ in parcels.values()]), []
    parcels.clear()
    for levels_left in np.unique(roots.levels_left).tolist():
        are_alike = roots.levels_left == levels_left
        own = roots.at(np.flatnonzero(are_alike))
        own_rows = rows.take(order[are_alike.repeat(roots.n_rows)])
        finished.append((own.node, _grow(worker, own_rows, own, levels_left)))
    return finished


def _grow(
    worker: WorkerState, rows: ShardRows, roots: SubtreeRoots, max_depth: int
) -> JoinedSubtrees:
    whole: Problem = worker.problem
    limits = replace(whole.limits, max_depth=max_depth)
    # A boosted tree's rows arrive with their gradients as targets, so it is now a plain tree.
    problem = replace(
        whole, table=rows.table, targets=rows.targets, weights=None, limits=limits, n_scores=0
    )
    backend, weights = worker.backend(), None if rows.weights is None else rows.weights.T
    if whole_trees := backend.whole_trees(problem):
        with whole_trees as encoded:
            nodes = encoded.grow_subtrees(roots, weights, worker.check_wanted).nodes
        joined = cart_tree(problem, nodes)
    else:
        with backend.encode(problem) as by_level:
            workspace = by_level.subtrees(roots, weights)
            policy = _SubtreePolicy(workspace, problem, roots)
            grow(workspace, policy, worker.check_wanted)
            joined = policy.make_tree(workspace.grown())
    return JoinedSubtrees(**joined.__getstate__(), n_roots=len(roots.node))
