"""What each node holds of the training rows, or of another table."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gputree.export.fitted import FittedModel, check_output, single_tree, weighted_nodes
from gputree.export.folding import subtree_sums
from gputree.export.segments.rows import UNKNOWN_CLASS, RoutedRows, read_outcomes
from gputree.schema import TableLike
from gputree.tree import Tree
from gputree.tree.targets import ClassWeights


class Totals(NamedTuple):
    """Sums over some rows of each node."""

    rows: np.ndarray
    weight: np.ndarray
    # (nodes, classes): each class's weight. For a regression (nodes, 1): the weighted sum of the
    # targets, or NaN where the tree does not tell it.
    amounts: np.ndarray


class NodeTotals(NamedTuple):
    passing: Totals  # of the rows that reach each node
    ending: Totals  # of those that go no further
    is_weighted: bool
    given: RoutedRows | None


def node_totals(
    model: FittedModel,
    X: TableLike | None,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    output: int,
) -> NodeTotals:
    tree = single_tree(model)
    check_output(model, output)
    if X is None and y is None and sample_weight is None:
        return _of_training(model, tree, output)
    if X is None or y is None:
        raise ValueError(
            f"{'X' if X is None else 'y'} is missing. Pass both a table and its targets, or "
            "neither to count the training rows."
        )
    rows, n_nodes = RoutedRows(model, X), tree.node_count
    targets, weights = read_outcomes(model, y, sample_weight, len(rows), output)
    by_row = np.ones(len(rows)) if weights is None else weights
    if isinstance(tree.targets, ClassWeights):
        n_classes, known = tree.targets.n_classes[output], targets != UNKNOWN_CLASS
        cells = (rows.ends * n_classes + targets)[known]
        amounts = np.bincount(cells, by_row[known], n_nodes * n_classes)
    else:
        amounts = np.bincount(rows.ends, by_row * targets, n_nodes)
    ending = Totals(
        np.bincount(rows.ends[by_row > 0], minlength=n_nodes),
        np.bincount(rows.ends, by_row, n_nodes),
        amounts.reshape(n_nodes, -1),
    )
    passing = Totals(*(subtree_sums(tree, each) for each in ending))
    return NodeTotals(passing, ending, weights is not None, rows)


def _of_training(model: FittedModel, tree: Tree, output: int) -> NodeTotals:
    targets, constraints = tree.targets, getattr(model, "monotonic_cst", None)
    if isinstance(targets, ClassWeights):
        amounts = targets.by_class[:, targets.outputs[output]].astype(np.float64)
    elif targets.criterion == "absolute_error" or np.any(_directions(constraints)):
        amounts = np.full((tree.node_count, 1), np.nan)  # it keeps medians, or clipped means
    else:
        amounts = (targets.value[:, output] * targets.weight)[:, None]
    passing = Totals(tree.n_node_samples.astype(np.int64), targets.weight.astype(float), amounts)
    ending = Totals(*((each.T * tree.is_leaf).T for each in passing))
    return NodeTotals(passing, ending, bool(weighted_nodes(tree).any()), None)


def _directions(constraints: Any) -> Any:
    return list(constraints.values()) if isinstance(constraints, dict) else constraints
