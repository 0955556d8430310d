"""Which part of a large tree a picture has room for."""

import heapq
import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gputree.tree import Tree


def open_tests(
    tree: Tree,
    max_depth: int | None,
    max_leaves: int | None,
    max_branches: int | None,
    path: Sequence[int] = (),
) -> dict[int, list[int]]:
    """The children to show of each test that is open. The heaviest tests are opened first.

    A folded test counts as a leaf, and so do a test's hidden children, taken together. The
    nodes of `path` come before all others, and only `max_depth` hides them.
    """
    weight, opened = tree.targets.weight.astype(np.float64), {}
    weight[list(path)] = np.inf
    room = math.inf if max_leaves is None else max_leaves - 1
    waiting = [(-weight[0], 0, 0)]
    while waiting:
        _, node, depth = heapq.heappop(waiting)
        n_children = tree.n_children.item(node)
        n_ends = min(n_children, max_branches or n_children)
        if node == 0:  # a root that stayed shut would show nothing
            n_ends = int(min(n_ends, room + 1))
        if n_ends < 2 or (n_ends - 1 > room and weight[node] < np.inf) or depth == max_depth:
            continue
        room -= n_ends - 1
        children = tree.first_child[node] + np.arange(n_children)
        if n_ends < n_children:
            children = np.sort(children[(-weight[children]).argsort(kind="stable")[: n_ends - 1]])
        opened[node] = children.tolist()
        for child in opened[node]:
            heapq.heappush(waiting, (-weight[child], child, depth + 1))
    return opened


def leaves_below(tree: Tree) -> np.ndarray:
    """The leaves of each node's subtree."""
    return subtree_sums(tree, tree.is_leaf.astype(np.intp))


def subtree_sums(tree: Tree, by_node: np.ndarray) -> np.ndarray:
    """Each node's entry, plus those of all the nodes below it."""
    sums = by_node.copy()
    for end, start in pairwise(tree.level_starts[:0:-1]):
        np.add.at(sums, tree.parent[start:end], sums[start:end].copy())
    return sums
