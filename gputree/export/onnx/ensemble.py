"""A binary tree of thresholds as ONNX's own TreeEnsemble, which is the fast way."""

import numpy as np

from gputree.export.onnx.graph import ML_DOMAIN, Graph, tensor
from gputree.export.onnx.walk import walked_values
from gputree.tree import Tree

MAX_DEPTH = 256  # onnxruntime loads a TreeEnsemble by recursion, on whatever stack it is given
_AT_MOST = 0  # the mode BRANCH_LEQ


def leaf_values(graph: Graph, tree: Tree, table: str, values: np.ndarray) -> str:
    """The row of `values` for each row's leaf, by the operator if it suits the tree."""
    look_up = ensemble_values if suits_ensemble(tree) else walked_values
    return look_up(graph, tree, table, values)


def suits_ensemble(tree: Tree) -> bool:
    """Not with sets of categories: onnxruntime 1.21 copies a subtree for each member of a set."""
    is_plain = not (tree.is_multiway or tree.terms or tree.is_categorical.any())
    return is_plain and 0 < tree.max_depth <= MAX_DEPTH


def ensemble_values(graph: Graph, tree: Tree, table: str, values: np.ndarray) -> str:
    """The operator only finds each row's leaf, since it sums a single number per leaf."""
    tests, is_leaf = np.flatnonzero(~tree.is_leaf), tree.is_leaf
    place = np.where(is_leaf, is_leaf.cumsum(), (~is_leaf).cumsum()) - 1
    left, right = tree.children_left[tests], tree.children_right[tests]
    values, row_of_leaf = np.unique(values[is_leaf], axis=0, return_inverse=True)
    row = graph.op(
        "TreeEnsemble",
        table,
        domain=ML_DOMAIN,
        n_targets=1,
        tree_roots=[0],
        nodes_featureids=tree.feature[tests].tolist(),
        nodes_modes=tensor(np.full(len(tests), _AT_MOST, np.uint8)),
        nodes_splits=tensor(tree.threshold[tests]),
        nodes_missing_value_tracks_true=tree.missing_go_to_left[tests].tolist(),
        nodes_truenodeids=place[left].tolist(),
        nodes_trueleafs=is_leaf[left].view(np.uint8).tolist(),
        nodes_falsenodeids=place[right].tolist(),
        nodes_falseleafs=is_leaf[right].view(np.uint8).tolist(),
        leaf_targetids=[0] * tree.n_leaves,
        leaf_weights=tensor(row_of_leaf.ravel().astype(np.float64)),
    )
    return graph.op("GatherND", values, graph.cast(row, np.int64))
