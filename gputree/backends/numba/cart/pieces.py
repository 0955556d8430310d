"""From nodes in the order of their visits to trees in level order."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from gputree.backends.numba.cart.state import Nodes
from gputree.backends.numba.runtime.compiling import Entry
from gputree.backends.numba.runtime.records import Ints, Longs, Record
from gputree.engine.protocols.cart import Grown, WholeTree
from gputree.ranges import offsets, spans
from gputree.tree import CategoryRoutes


class Piece(NamedTuple):
    """The nodes of one run of the grower. The fields are those of `Nodes`."""

    children: np.ndarray
    feature: np.ndarray
    low: np.ndarray
    high: np.ndarray
    missing_seen: np.ndarray
    n_rows: np.ndarray
    statistics: np.ndarray
    gain: np.ndarray
    first_route: np.ndarray
    routes: np.ndarray

    @classmethod
    def of(cls, nodes: Nodes) -> Self:
        """Views, which last only until the grower runs again."""
        names = [_stored_as(nodes, name) for name in cls._fields[:-1]]
        arrays = [getattr(nodes, name)[: nodes.size] for name in names]
        return cls._make([*arrays, nodes.routes[: nodes.n_routes]])

    def copy(self) -> "Piece":
        return Piece._make(each.copy() for each in self)

    @classmethod
    def join(cls, pieces: list[Self], parents: list[tuple[int, int]]) -> Self:
        """Every piece but the first hangs from the first node of a (piece, side) in `parents`."""
        first_nodes = offsets(np.array([len(piece.feature) for piece in pieces]))
        first_routes = offsets(np.array([len(piece.routes) for piece in pieces]))
        for piece, first_node, first_route in zip(pieces, first_nodes, first_routes, strict=True):
            piece.children[:] += (piece.children >= 0) * np.int32(first_node)
            piece.first_route[:] += first_route
        for (parent, side), first_node in zip(parents, first_nodes[1:], strict=True):
            pieces[parent].children[0, side] = first_node
        return cls._make(map(np.concatenate, zip(*pieces, strict=True)))

    def trees(self, roots: np.ndarray, cell_type: np.dtype, together: bool) -> list[WholeTree]:
        """A tree for each root, or if `together`, one in which they share the levels."""
        job = Ordering(children=self.children, roots=roots, group=len(roots) if together else 1)
        job.order, job.ends = np.empty(len(self.feature), np.int64), np.zeros_like(roots)
        order_by_level(job)
        order, edges = job.order, np.append(0, job.ends[: len(roots) // job.group])
        arrays = (
            self.feature.take(order),
            *(each.take(order).astype(cell_type, copy=False) for each in (self.low, self.high)),
            self.missing_seen.take(order).view(np.int8),
            self.n_rows.take(order),
            self.statistics.take(order, axis=0),
        )
        gain, routes = self.gain.take(order), self._routes(order, edges)
        return [
            WholeTree(Grown._make([*(each[start:end] for each in arrays), own]), gain[start:end])
            for (start, end), own in zip(pairwise(edges.tolist()), routes, strict=True)
        ]

    def _routes(self, order: np.ndarray, edges: np.ndarray) -> list[CategoryRoutes]:
        if not len(self.routes):
            return [CategoryRoutes()] * (len(edges) - 1)
        n_routes = np.diff(self.first_route, append=len(self.routes)).take(order)
        tests = np.flatnonzero(n_routes)
        n_routes, first_tests = n_routes.take(tests), tests.searchsorted(edges)
        listed = self.routes.take(spans(self.first_route.take(order.take(tests)), n_routes))
        node = tests - edges[:-1].repeat(np.diff(first_tests))
        keys, child = CategoryRoutes.key_of(node.repeat(n_routes), listed >> 1), listed & 1
        bounds = np.append(0, n_routes.cumsum()).take(first_tests).tolist()
        return [
            CategoryRoutes(keys[start:end], child[start:end]) for start, end in pairwise(bounds)
        ]


def _stored_as(nodes: Nodes, name: str) -> str:
    return "class_counts" if name == "statistics" and "class_counts" in vars(nodes) else name


class Ordering(Record):
    children: Ints
    roots: Longs
    group: int  # roots that share their levels
    order: Longs
    ends: Longs  # in `order`, of each group


@Entry
def order_by_level(job: Ordering) -> None:
    """As tree/level_order.py does, but with no Python step for each level of each tree."""
    order, head, tail = job.order, 0, 0
    for first in range(0, len(job.roots), job.group):
        for root in range(first, first + job.group):
            order[tail], tail = job.roots[root], tail + 1
        while head < tail:
            children, head = job.children[2 * order[head] :], head + 1
            if children[0] >= 0:
                order[tail], order[tail + 1], tail = children[0], children[1], tail + 2
        job.ends[first // job.group] = tail
