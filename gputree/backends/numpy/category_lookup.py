"""Routing many rows by category."""

import numpy as np

from gputree.ranges import offsets
from gputree.tree import CategoryRoutes

TABLE_ENTRIES_PER_KEY = 32
MIN_TABLE_ENTRIES = 1 << 22


class CategoryLookup:
    """A flat table of children where it is small enough, and a binary search where it is not."""

    def __init__(self, routes: CategoryRoutes, default: np.ndarray) -> None:
        self._routes, self._default = routes, default
        # A node's stretch begins and ends with its default, for categories off either end.
        self._last = np.zeros(len(default), np.intp)
        self._last[routes.node] = routes.category + 1
        size = self._last + 2
        self._table = None
        if size.sum() <= max(
            TABLE_ENTRIES_PER_KEY * len(routes.keys) + 2 * len(size), MIN_TABLE_ENTRIES
        ):
            child_type = np.min_scalar_type(-1 - int(routes.child.max()))
            self._start, self._table = offsets(size) + 1, default.astype(child_type).repeat(size)
            self._table[self._start[routes.node] + routes.category] = routes.child

    def children(self, node: np.ndarray, values: np.ndarray) -> np.ndarray:
        """`node` broadcasts against `values`. A missing value counts as an unseen category."""
        category = np.fmax(values, -1).astype(np.intp)
        if self._table is None:
            return self._routes.children(node, category, self._default.take(node))
        np.minimum(category, self._last.take(node), out=category)
        category += self._start.take(node)
        return self._table.take(category)
