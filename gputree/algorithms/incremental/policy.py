"""Growing a CART tree again after some of its rows have changed.

The ordinary search runs from the root. A node's *match* is the node of the previous tree that had
the same rows, apart from those added or removed since. If none of a node's rows has changed, it
takes over its match's subtree without a search.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_matrix

from gputree.algorithms.cart.policy import CartPolicy
from gputree.engine.grower import NextLevel
from gputree.engine.problem import Problem
from gputree.engine.protocols.core import Level
from gputree.engine.protocols.incremental import IncrementalWorkspace, NodeCache, NodeChanges
from gputree.ranges import places
from gputree.tree import NONE_MISSING, CategoryRoutes, Tree
from gputree.tree.grafting import grafted
from gputree.tree.paths import paths_to

NO_MATCH = -1


class ReusableFit(NamedTuple):
    """An unpruned tree, with what the next fit can reuse of each node."""

    tree: Tree
    grids: np.ndarray  # per node: the centres and shifts that define its grid
    cache: Mapping[int, NodeCache]


class Removal(NamedTuple):
    """The rows that have been removed since the previous fit."""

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
        self._match = np.array([0 if earlier else NO_MATCH])
        if earlier:
            self._removed_by_node: csc_matrix = paths_to(earlier.tree, removal.leaves).tocsc()
        self._grids: list[np.ndarray] = []
        self._taken_over: list[np.ndarray] = []  # per node: its match, if it was not searched
        self._level_caches: list[tuple[int, Mapping[int, NodeCache]]] = []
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
        self._match = self._matches_of_children()
        unchanged = self._compare(level)
        return self._workspace.close_nodes(level, unchanged) if len(unchanged) else level

    def _compare(self, level: Level) -> np.ndarray:
        """Tell the workspace how the nodes differ from their matches. Return those that do not."""
        table, earlier = self._workspace.describe(level), self._earlier
        grids = np.column_stack(
            [*table.grid.centre, *table.grid.target_shift, table.grid.weight_shift]
        )
        taken_over, changes = np.full(len(grids), NO_MATCH), {}
        if earlier:
            # Sums on another grid are rounded differently, so they say nothing of this node.
            node = np.flatnonzero(self._match >= 0)
            node = node[(grids[node] == earlier.grids[self._match[node]]).all(axis=1)]
            match, bounds = self._match[node], self._removed_by_node.indptr
            n_removed = bounds[match + 1] - bounds[match]
            n_added = table.count[node] - earlier.tree.n_node_samples[match] + n_removed
            is_same = (n_added + n_removed == 0) & (level.depth > 0)
            taken_over[node[is_same]] = match[is_same]
            for at in np.flatnonzero(~is_same & np.isin(match, list(earlier.cache))).tolist():
                removed = self._removed_by_node.indices[bounds[match[at]] : bounds[match[at] + 1]]
                changes[node.item(at)] = NodeChanges(
                    earlier.cache[match.item(at)], n_added.item(at), self._removed[removed]
                )
        self._level_caches.append((self._n_nodes, self._workspace.reuse_cache(changes)))
        self._grids.append(grids)
        self._taken_over.append(taken_over)
        self._n_nodes += len(grids)
        return np.flatnonzero(taken_over >= 0)

    def _matches_of_children(self) -> np.ndarray:
        """Match the children of each split that sends the unchanged rows as its match did."""
        splits = self._workspace.grown(slice(-1, None))
        tests = np.flatnonzero(splits.feature >= 0)
        children = np.full((len(tests), 2), NO_MATCH)
        if self._earlier:
            tree, paired = self._earlier.tree, np.flatnonzero(self._match[tests] >= 0)
            node = tests[paired]
            match = self._match[node]
            gaps_overlap = np.maximum(splits.low[node], tree.low[match]) < np.minimum(
                splits.high[node], tree.high[match]
            )
            missing = splits.missing_seen[node], tree.missing_seen[match]
            agrees = (splits.feature[node] == tree.feature[match]) & (
                (missing[0] == missing[1]) | (np.minimum(*missing) == NONE_MISSING)
            )
            agrees &= gaps_overlap | self._keeps_categories(tree, splits.categories, node, match)
            children[paired[agrees]] = tree.first_child[match[agrees], None] + (0, 1)
        return children.ravel()

    def _keeps_categories(
        self, tree: Tree, routes: CategoryRoutes, node: np.ndarray, match: np.ndarray
    ) -> np.ndarray:
        """Whether each node's match tests categories, and none of them has changed sides."""
        if not len(tree.categories.keys):
            return np.zeros(len(node), bool)
        start, end = routes.keys.searchsorted(np.add.outer((0, 1), node) << 32)
        pair, at = (
            np.arange(len(node)).repeat(end - start),
            start.repeat(end - start) + places(end - start),
        )
        child = routes.child[at]
        moved = tree.categories.children(match[pair], routes.category[at], child) != child
        return tree.is_categorical[match] & (np.bincount(pair, moved, len(node)) == 0)

    def reusable_fit(self) -> ReusableFit:
        """Return the whole tree, with the subtrees that were taken over grafted back in."""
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
        # Keep as many caches as the budget allows. Those nearest the root save the most work.
        nodes = sorted(cache)
        fit = (
            np.cumsum([cache[node].nbytes for node in nodes])
            <= self._workspace.tuning.memory_budget // 2
        )
        return ReusableFit(tree, grids, {node: cache[node] for node in nodes[: fit.sum()]})
