"""What the estimators of ID3, C4.5 and CHAID share."""

from typing import ClassVar

import numpy as np

from gputree.algorithms.multiway.coding import Coding, code_table
from gputree.backends.numpy.threads import threads
from gputree.estimators.base import TrainingData
from gputree.estimators.single_tree import DenseTree
from gputree.multiway_tree import MultiwayTree


class BaseMultiway(DenseTree):
    tree_: MultiwayTree
    _tree_class: ClassVar = MultiwayTree

    def _coded(self, data: TrainingData, n_categories: np.ndarray) -> Coding:
        weights = None if data.weights is None else data.weights.ravel()
        with threads(self.n_jobs or -1) as pool:
            return code_table(data.table, weights, n_categories, self.n_bins, pool)
