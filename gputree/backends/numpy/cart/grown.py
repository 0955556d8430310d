"""From recorded levels to trees. Twin: gputree/backends/cuda/cart/records.py."""

from collections.abc import Iterator

import numpy as np

from gputree.engine.protocols.cart import Grown
from gputree.ranges import offsets
from gputree.tree import CategoryRoutes
from gputree.tree.level_order import level_orders


def join_levels(levels: list[Grown]) -> Grown:
    *arrays, routes = zip(*levels, strict=True)
    first_nodes = offsets(np.array([len(level.feature) for level in levels]))
    categories = CategoryRoutes.concatenate(routes, first_nodes)
    return Grown._make([*map(np.concatenate, arrays), categories])


def each_tree(nodes: Grown, n_trees: int) -> Iterator[Grown]:
    if n_trees == 1:
        yield nodes
        return
    for order in level_orders(2 * (nodes.feature >= 0), n_trees):
        arrays = [each.take(order, axis=0) for each in nodes[:-1]]
        yield Grown._make([*arrays, nodes.categories.take(order)])
