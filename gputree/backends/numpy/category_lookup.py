"""The child of many rows, each by its node and its category."""

import numpy as np

from gputree.ranges import offsets
from gputree.tree import CategoryRoutes

TABLE_ENTRIES_PER_KEY, MIN_TABLE_ENTRIES = 32, 1 << 22


class CategoryLookup:
    """Reads a table of each node's children. If that would be too large, it searches the routes."""

    def __init__(self, routes: CategoryRoutes, default: np.ndarray) -> None:
        self._routes, self._default, self._table = routes, default, None
        # A node's entries begin and end with its default, for categories off either end.
        self._last = np.zeros(len(default), np.intp)
        self._last[routes.node] = routes.category + 1
        size = self._last + 2
        if self._last.sum() <= max(TABLE_ENTRIES_PER_KEY * len(routes.keys), MIN_TABLE_ENTRIES):
            self._start, self._table = offsets(size) + 1, default.astype(np.int32).repeat(size)
            self._table[self._start[routes.node] + routes.category] = routes.child

    def children(self, node: np.ndarray, values: np.ndarray) -> np.ndarray:
        """`node` broadcasts against `values`. A missing value counts as an unseen category."""
        category = np.minimum(np.fmax(values, -1).astype(np.intp), self._last.take(node))
        if self._table is None:
            return self._routes.children(node, category, self._default.take(node))
        return self._table.take(category + self._start.take(node))
