"""Numbering nodes level by level, as a `Tree` holds them.

To build a tree from nodes in any order, put their arrays in a `Tree` as they stand, and pass one
of the orders from here to its `take`. Nodes that the root does not lead to are left out.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gputree.ranges import offsets, spans


def level_order(
    n_children: np.ndarray,
    first_child: np.ndarray,
    children: np.ndarray | None = None,
    root: int = 0,
) -> np.ndarray:
    """The root and the nodes below it. A node's children follow each other from `first_child`.

    With `children`, those are places in that array, which holds the children's numbers.
    """
    levels = [np.array([root])]
    while len(level := spans(first_child.take(levels[-1]), n_children.take(levels[-1]))):
        levels.append(level if children is None else children.take(level))
    return np.concatenate(levels)


def level_order_from_parents(parent: np.ndarray, rank: np.ndarray | None = None) -> np.ndarray:
    """A negative parent is none. Siblings are ordered by `rank`, or else by their numbers."""
    nodes = np.flatnonzero(parent >= 0)
    n_children = np.bincount(parents := parent.take(nodes), minlength=len(parent))
    by_parent = parents.argsort(stable=True) if rank is None else np.lexsort((rank[nodes], parents))
    return level_order(n_children, offsets(n_children), nodes.take(by_parent))


def level_orders(n_children: np.ndarray, n_trees: int) -> Iterator[np.ndarray]:
    """Each tree's nodes, where several trees were numbered together, level by level."""
    # A tree's part of a level begins after the children of all the nodes before its last part.
    first_child = np.append(0, n_children.cumsum(dtype=np.intp)) + n_trees
    starts = [np.arange(n_trees + 1)]
    while starts[-1][0] < starts[-1][-1]:
        starts.append(first_child.take(starts[-1]))
    return (spans(start, end - start) for start, end in pairwise(np.array(starts).T))
