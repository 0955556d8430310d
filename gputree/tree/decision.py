"""The decision rule: which class a model predicts, given the probabilities of the classes.

Predictions, pruning and the exports all ask this module. The rule has three twins, which apply it
outside Python and must change with it: `first_maxima` among the kernels, `_add_class_outputs` in
export/onnx/model.py, and the vote in export/sql/shared_missing.py.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np


def predicted_class(probabilities: np.ndarray) -> np.ndarray:
    """The number of the likeliest class along the last axis; the lowest number among equals."""
    return probabilities.argmax(axis=-1)


def predicted_classes(probabilities: np.ndarray, n_classes: Sequence[int]) -> np.ndarray:
    """Shaped (rows, outputs), from the probabilities of all outputs side by side."""
    return np.column_stack(
        [predicted_class(probabilities[:, columns]) for columns in output_columns(n_classes)]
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


def output_columns(n_classes: Sequence[int]) -> list[slice]:
    """Each output's columns, where the classes of all outputs lie side by side."""
    return [slice(*pair) for pair in pairwise(accumulate(n_classes, initial=0))]
