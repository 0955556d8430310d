"""From recorded levels to trees. Twin: gputree/backends/cuda/cart/records.py."""

from collections.abc import Iterator

import numpy as np

from gputree.engine.protocols.cart import Grown
from gputree.ranges import offsets, places
from gputree.tree import CategoryRoutes


def join_levels(levels: list[Grown]) -> Grown:
    *arrays, routes = zip(*levels, strict=True)
    first_nodes = offsets(np.array([len(level.feature) for level in levels]))
    keys = [own.keys + (first << 32) for own, first in zip(routes, first_nodes, strict=True)]
    categories = CategoryRoutes(np.concatenate(keys), np.concatenate([own.child for own in routes]))
    return Grown._make([*map(np.concatenate, arrays), categories])


def each_tree(nodes: Grown, n_trees: int) -> Iterator[Grown]:
    if n_trees == 1:
        yield nodes
        return
    # Where each tree's nodes begin, in each level: after the children of all earlier nodes.
    children_before = np.append(0, 2 * np.cumsum(nodes.feature >= 0)) + n_trees
    levels = [np.arange(n_trees + 1)]
    while levels[-1][0] < levels[-1][-1]:
        levels.append(children_before.take(levels[-1]))
    edges, routes = np.array(levels).T, nodes.categories
    route_edges = routes.keys.searchsorted(edges << 32)
    for tree in range(n_trees):
        start, end = edges[tree], edges[tree + 1]
        spans = list(map(slice, start.tolist(), end.tolist()))
        arrays = [np.concatenate([each[span] for span in spans]) for each in nodes[:-1]]
        n_keys = route_edges[tree + 1] - route_edges[tree]
        at = route_edges[tree].repeat(n_keys) + places(n_keys)
        moved = (offsets(end - start) - start).repeat(n_keys) << 32
        yield Grown._make(
            [*arrays, CategoryRoutes(routes.keys.take(at) + moved, routes.child.take(at))]
        )
