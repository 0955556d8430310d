"""The decision rule: which class a model predicts, given the probabilities of the classes.

Predictions, pruning and the exports all ask this module. The rule has three twins, which apply it
outside Python and must change with it: `first_maxima` and `cheapest_classes` among the kernels,
`_add_class_outputs` in export/onnx/model.py, and export/sql/.

`costs` is a matrix of true class by predicted class, or None if all mistakes are alike. A node's
class is its `targets.predicted`, which follows them; an export gets the matrix from `class_costs`.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

# An expected cost this close to the least, as a share of it, differs only by rounding. With a
# power of two, `least + least * TIED_COST` and `least * (1 + TIED_COST)` are the same number.
TIED_COST = 2.0**-30
MAX_COST = 1e100  # so that the squares which cross-validation takes stay finite


def predicted_class(probabilities: np.ndarray, costs: np.ndarray | None = None) -> np.ndarray:
    """The number of the likeliest class along the last axis, or of the least expected cost.

    Among equals, it is the lowest number.
    """
    if costs is None:
        return probabilities.argmax(axis=-1)
    expected = expected_regrets(probabilities, costs)
    return (expected <= expected.min(axis=0) * (1 + TIED_COST)).argmax(axis=0)


def regrets(costs: np.ndarray) -> np.ndarray:
    """What each prediction costs beyond the cheapest one for its true class.

    These lead to the same decisions as the costs, and as none is negative, no sum of them cancels.
    """
    return costs - costs.min(axis=1, keepdims=True)


def expected_regrets(probabilities: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """With the predicted class as the first axis. The true classes' terms are added in order."""
    shares = np.moveaxis(probabilities, -1, 0)
    expected = np.zeros(shares.shape)
    for share, of_true_class in zip(shares, regrets(costs), strict=True):
        expected += np.multiply.outer(of_true_class, share)
    return expected


def predicted_classes(
    probabilities: np.ndarray, n_classes: Sequence[int], costs: np.ndarray | None = None
) -> np.ndarray:
    """Shaped (rows, outputs), from the probabilities of all outputs side by side."""
    return np.column_stack(
        [predicted_class(probabilities[:, columns], costs) for columns in output_columns(n_classes)]
    )


def error_rates(by_class: np.ndarray, n_classes: Sequence[int], total_weight: float) -> np.ndarray:
    """The share of `total_weight` that each node gets wrong, averaged over the outputs."""
    # Adds up the lighter classes, as subtracting the heaviest from the total could lose them.
    total = np.zeros(len(by_class))
    for columns in output_columns(n_classes):
        heaviest, *others = by_class[:, columns].T
        for weight in others:
            total += np.minimum(heaviest, weight) / total_weight
            heaviest = np.maximum(heaviest, weight)
    return total / len(n_classes)


def least_regrets(by_class: np.ndarray, costs: np.ndarray, total_weight: float) -> np.ndarray:
    """As `error_rates`, with each mistake counted at its regret."""
    return expected_regrets(by_class / total_weight, costs).min(axis=0)


def output_columns(n_classes: Sequence[int]) -> list[slice]:
    """Each output's columns, where the classes of all outputs lie side by side."""
    return [slice(*pair) for pair in pairwise(accumulate(n_classes, initial=0))]
