"""The paths from the root to given nodes, as `decision_path` returns them."""

import numpy as np
from scipy.sparse import csr_matrix

from gputree.tree.base import Tree


def paths_to(tree: Tree, node: np.ndarray) -> csr_matrix:
    """A row for each of `node`, with a 1 in its own column and in those of its ancestors."""
    starts = np.append(0, tree.compute_node_depths().take(node).cumsum())
    nodes, place = np.empty(starts[-1], np.intp), starts[1:] - 1
    while len(node):
        nodes[place] = node
        below_root = np.flatnonzero(node)
        node, place = tree.parent.take(node.take(below_root)), place.take(below_root) - 1
    shape = (len(starts) - 1, tree.node_count)
    return csr_matrix((np.ones(len(nodes), np.intp), nodes, starts), shape)
