"""What a model would predict if it read no feature."""

from typing import NamedTuple

import numpy as np

from gputree.tree.base import Tree


class Baseline(NamedTuple):
    value: np.ndarray  # each output's number, or each class's probability
    statistic: str  # what such a number is of the training targets, such as their "mean"

    @classmethod
    def of_roots(cls, trees: list[Tree]) -> "Baseline":
        roots = [tree.targets.take(np.zeros(1, np.intp)).value[0] for tree in trees]
        is_median = trees[0].targets.criterion == "absolute_error"
        return cls(np.mean(roots, axis=0), "median" if is_median else "mean")
