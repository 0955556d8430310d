"""Growing a CART tree again after some of its rows have changed.

The ordinary search runs from the root. A node's *twin* is the earlier node that had the same rows,
but for the changed ones. A node that has none of those takes over its twin's subtree unsearched.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_matrix

from gputree.algorithms.cart.policy import CartPolicy
from gputree.engine.grower import NextLevel
from gputree.engine.problem import Problem
from gputree.engine.protocols.core import Level
from gputree.engine.protocols.incremental import IncrementalWorkspace, NodeChanges
from gputree.ranges import places
from gputree.tree import NONE_MISSING, CategoryRoutes, Tree
from gputree.tree.grafting import grafted
from gputree.tree.paths import paths_to

NO_TWIN = -1


class ReusableFit(NamedTuple):
    """A whole tree, with what a later search can use of each node."""

    tree: Tree
    grids: np.ndarray  # (nodes, numbers that fix a grid)
    cache: dict[int, Any]


class Removal(NamedTuple):
    rows: np.ndarray
    leaves: np.ndarray  # in the earlier tree


class IncrementalPolicy(CartPolicy):
    _workspace: IncrementalWorkspace[Level]

    def __init__(
        self,
        workspace: IncrementalWorkspace[Level],
        problem: Problem,
        earlier: ReusableFit | None,
        removal: Removal,
    ) -> None:
        super().__init__(workspace, problem)
        self._earlier, self._removed = earlier, removal.rows
        self._twin = np.array([0 if earlier else NO_TWIN])
        if earlier:
            self._removed_by_node: csc_matrix = paths_to(earlier.tree, removal.leaves).tocsc()
        self._grids: list[np.ndarray] = []
        self._taken_over: list[np.ndarray] = []  # per node: its twin, if it was not searched
        self._level_caches: list[tuple[int, dict[int, Any]]] = []
        self._n_nodes = 0

    def open_level(self, level: Level) -> None:
        super().open_level(level)
        if not level.depth:
            self._compare(level)

    def close_level(self, level: Level) -> list[NextLevel]:
        return [partial(self._descend, each) for each in super().close_level(level)]

    def _descend(self, next_level: NextLevel) -> Level | None:
        if (level := next_level()) is None:
            return None
        self._twin = self._twins_of_children()
        unchanged = self._compare(level)
        return self._workspace.close_nodes(level, unchanged) if len(unchanged) else level

    def _compare(self, level: Level) -> np.ndarray:
        """Tell the workspace how the nodes differ from their twins. Return those that do not."""
        table, earlier = self._workspace.describe(level), self._earlier
        grids = np.column_stack(
            [*table.grid.centre, *table.grid.target_shift, table.grid.weight_shift]
        )
        taken_over, changes = np.full(len(grids), NO_TWIN), {}
        if earlier:
            # Sums on another grid are rounded differently, so they say nothing of this node.
            node = np.flatnonzero(self._twin >= 0)
            node = node[(grids[node] == earlier.grids[self._twin[node]]).all(axis=1)]
            twin, bounds = self._twin[node], self._removed_by_node.indptr
            n_removed = bounds[twin + 1] - bounds[twin]
            n_added = table.count[node] - earlier.tree.n_node_samples[twin] + n_removed
            is_same = (n_added + n_removed == 0) & (level.depth > 0)
            taken_over[node[is_same]] = twin[is_same]
            for at in np.flatnonzero(~is_same & np.isin(twin, list(earlier.cache))).tolist():
                removed = self._removed_by_node.indices[bounds[twin[at]] : bounds[twin[at] + 1]]
                changes[node.item(at)] = NodeChanges(
                    earlier.cache[twin.item(at)], n_added.item(at), self._removed[removed]
                )
        self._level_caches.append((self._n_nodes, self._workspace.reuse_cache(changes)))
        self._grids.append(grids)
        self._taken_over.append(taken_over)
        self._n_nodes += len(grids)
        return np.flatnonzero(taken_over >= 0)

    def _twins_of_children(self) -> np.ndarray:
        """Children have twins if the two splits send every unchanged row the same way."""
        splits = self._workspace.grown(slice(-1, None))
        tests = np.flatnonzero(splits.feature >= 0)
        children = np.full((len(tests), 2), NO_TWIN)
        if self._earlier:
            tree, paired = self._earlier.tree, np.flatnonzero(self._twin[tests] >= 0)
            node = tests[paired]
            twin = self._twin[node]
            gaps_overlap = np.maximum(splits.low[node], tree.low[twin]) < np.minimum(
                splits.high[node], tree.high[twin]
            )
            missing = splits.missing_seen[node], tree.missing_seen[twin]
            agrees = (splits.feature[node] == tree.feature[twin]) & (
                (missing[0] == missing[1]) | (np.minimum(*missing) == NONE_MISSING)
            )
            agrees &= gaps_overlap | self._keeps_categories(tree, splits.categories, node, twin)
            children[paired[agrees]] = tree.first_child[twin[agrees], None] + (0, 1)
        return children.ravel()

    def _keeps_categories(
        self, tree: Tree, routes: CategoryRoutes, node: np.ndarray, twin: np.ndarray
    ) -> np.ndarray:
        """Whether the twin tests categories, and none of them has changed sides."""
        if not len(tree.categories.keys):
            return np.zeros(len(node), bool)
        start, end = routes.keys.searchsorted(np.add.outer((0, 1), node) << 32)
        pair, at = (
            np.arange(len(node)).repeat(end - start),
            start.repeat(end - start) + places(end - start),
        )
        child = routes.child[at]
        moved = tree.categories.children(twin[pair], routes.category[at], child) != child
        return tree.is_categorical[twin] & (np.bincount(pair, moved, len(node)) == 0)

    def reusable_fit(self) -> ReusableFit:
        tree, earlier = self.make_tree(self._workspace.grown()), self._earlier
        grids, taken_over = np.concatenate(self._grids), np.concatenate(self._taken_over)
        cache = {
            first + node: cached
            for first, kept in self._level_caches
            for node, cached in kept.items()
        }
        leaves = np.flatnonzero(taken_over >= 0)
        if earlier and len(leaves):
            n_new = tree.node_count
            cache |= {n_new + node: cached for node, cached in earlier.cache.items()}
            tree, source = grafted([tree, earlier.tree], leaves, n_new + taken_over[leaves])
            grids = np.concatenate([grids, earlier.grids]).take(source, axis=0)
            nodes = np.flatnonzero(np.isin(source, list(cache))).tolist()
            cache = {node: cache[source.item(node)] for node in nodes}
        # The highest nodes, which save the most, come first.
        nodes = sorted(cache)
        fit = (
            np.cumsum([cache[node].nbytes for node in nodes])
            <= self._workspace.tuning.memory_budget // 2
        )
        return ReusableFit(tree, grids, {node: cache[node] for node in nodes[: fit.sum()]})
