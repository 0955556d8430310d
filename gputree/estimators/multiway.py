"""What the estimators of ID3, C4.5 and CHAID share."""

from typing import ClassVar

import numpy as np

from gputree.algorithms.multiway.discretize import DiscreteTable, discretize
from gputree.estimators.single_tree import DenseTree
from gputree.threads import threads
from gputree.training.data import TrainingData
from gputree.training.run_policy import without_zero_weights
from gputree.tree.chance import are_frequencies
from gputree.tree.multiway import MultiwayTree


def weighted_as_rows(data: TrainingData) -> TrainingData:
    """Scale the weights for C4.5 and CHAID, which read a sum of weights as a number of rows.

    Weights that are not frequencies count only by their ratios, so they get a mean of 1.
    """
    data = without_zero_weights(data)
    if data.weights is None or are_frequencies(data.weights):
        return data
    ratios = data.weights / data.weights.max()
    if (ratios == 1).all():
        return data._replace(weights=None)
    return data._replace(weights=np.maximum(ratios / ratios.mean(), np.finfo(float).tiny))


class BaseMultiway(DenseTree):
    tree_: MultiwayTree
    _tree_class: ClassVar = MultiwayTree

    def _discretized(self, data: TrainingData, n_categories: np.ndarray) -> DiscreteTable:
        weights = None if data.weights is None else data.weights.ravel()
        with threads(self.n_jobs or -1) as pool:
            return discretize(data.table, weights, n_categories, self.n_bins, pool)
