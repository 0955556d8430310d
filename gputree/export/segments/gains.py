"""Response, gain and index, as SPSS defines them, but as fractions rather than percentages."""

from typing import NamedTuple

import numpy as np

from gputree.export.fitted import FittedModel, class_position, single_tree
from gputree.export.segments.totals import NodeTotals
from gputree.tree.targets import ClassWeights


class Gains(NamedTuple):
    """For each of some sets of rows. NaN where a measure is not defined."""

    coverage: np.ndarray  # the set's part of all rows
    response: np.ndarray  # the class's share of the set, or the set's mean
    gain: np.ndarray  # the set's part of all rows of the class, or of the targets' sum
    index: np.ndarray  # type: ignore[assignment]  # `response` over that of all rows


def ratio(top: np.ndarray, bottom: np.ndarray | float) -> np.ndarray:
    """NaN where `bottom` is 0."""
    return top / np.where(bottom == 0, np.nan, bottom)


def node_gains(totals: NodeTotals, column: int) -> Gains:
    """`column` is a class's number, or 0 for a regression."""
    return _gains(totals, column, totals.passing.weight, totals.passing.amounts[:, column])


def cumulative_gains(
    model: FittedModel, totals: NodeTotals, column: int, output: int
) -> tuple[np.ndarray, Gains]:
    """The nodes where rows can end, the best first, and the gains of each with all before it.

    The order is that of the model's own predictions. To rank new rows by their own targets would
    credit the tree with their luck.
    """
    tree, ending = single_tree(model), totals.ending
    targets = tree.targets
    first = targets.outputs[output].start if isinstance(targets, ClassWeights) else output
    nodes = np.flatnonzero(tree.is_leaf | (ending.rows > 0))
    nodes = nodes[(-targets.value[nodes, first + column]).argsort(kind="stable")]
    sums = ending.weight[nodes].cumsum(), ending.amounts[nodes, column].cumsum()
    return nodes, _gains(totals, column, *sums)


def _gains(totals: NodeTotals, column: int, weight: np.ndarray, amount: np.ndarray) -> Gains:
    amounts = totals.ending.amounts[:, column]
    # A part of a sum means nothing if some of its terms are negative.
    total = np.nan if (amounts < 0).any() else amounts.sum()
    coverage, gain = weight / totals.ending.weight.sum(), ratio(amount, total)
    return Gains(coverage, ratio(amount, weight), gain, ratio(gain, coverage))


def chosen_class(model: FittedModel, target_class: object, output: int) -> int:
    """The position of a label in `classes_`."""
    if not isinstance(single_tree(model).targets, ClassWeights):
        raise ValueError(
            f"target_class is {target_class!r}, but a {type(model).__name__} has no classes."
        )
    return class_position(model, target_class, "target_class", output)
