"""Routing many rows by category."""

import numpy as np

from gputree.ranges import offsets
from gputree.tree import CategoryRoutes

TABLE_ENTRIES_PER_KEY = 32
MIN_TABLE_ENTRIES = 1 << 22
EMPTY = -2  # an unseen category of the root has the key -1


class CategoryLookup:
    """A flat table of children where it is small enough, and a hash table where it is not."""

    def __init__(self, routes: CategoryRoutes, default: np.ndarray) -> None:
        self._default = default.astype(
            np.min_scalar_type(-1 - int(max(routes.child.max(), default.max())))
        )
        # A node's stretch begins and ends with its default, for categories off either end.
        self._last = np.zeros(len(default), np.intp)
        self._last[routes.node] = routes.category + 1
        size = self._last + 2
        self._table = None
        if size.sum() <= max(
            TABLE_ENTRIES_PER_KEY * len(routes.keys) + 2 * len(size), MIN_TABLE_ENTRIES
        ):
            self._start, self._table = offsets(size) + 1, self._default.repeat(size)
            self._table[self._start[routes.node] + routes.category] = routes.child
        else:
            self._hash(routes)

    def _hash(self, routes: CategoryRoutes) -> None:
        """Linear probing, of the keys that do not go the default way."""
        listed = np.flatnonzero(routes.child != self._default.take(routes.node))
        self._shift = np.uint64(62 - len(listed).bit_length())
        home = self._home(routes.keys.take(listed))
        order, step = home.argsort(), np.arange(len(listed))
        place = np.maximum.accumulate(home.take(order) - step) + step
        size = max(1 << 64 - int(self._shift), int(place.max(initial=0)) + 1) + 1
        self._keys, self._children = np.full(size, EMPTY), np.zeros(size, self._default.dtype)
        self._keys[place], self._children[place] = (
            routes.keys[listed[order]],
            routes.child[listed[order]],
        )

    def _home(self, keys: np.ndarray) -> np.ndarray:
        return (keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> self._shift).view(np.intp)

    def _hashed_children(self, node: np.ndarray, category: np.ndarray) -> np.ndarray:
        wanted, children = CategoryRoutes.key_of(node, category), self._default.take(node)
        children = np.broadcast_to(children, wanted.shape).copy()
        at, place = np.arange(len(wanted)), self._home(wanted)
        while len(at):
            found = self._keys.take(place)
            hits = np.flatnonzero(found == wanted)
            children[at.take(hits)] = self._children.take(place.take(hits))
            going = np.flatnonzero((found != wanted) & (found != EMPTY))
            at, place, wanted = at.take(going), place.take(going) + 1, wanted.take(going)
        return children

    def children(self, node: np.ndarray, values: np.ndarray) -> np.ndarray:
        """`node` broadcasts against `values`. A missing value counts as an unseen category."""
        category = np.fmax(values, -1).astype(np.intp)
        if self._table is None:
            return self._hashed_children(node, category)
        np.minimum(category, self._last.take(node), out=category)
        category += self._start.take(node)
        return self._table.take(category)
