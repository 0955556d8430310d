"""CART: binary splits on one feature, by the largest drop in impurity."""

from collections.abc import Callable

import numpy as np

from gputree.backends.protocol import Backend, Level, Problem
from gputree.grower import grow
from gputree.tree import ClassWeights, TargetMoments, Tree


def grow_cart(backend: Backend, problem: Problem, on_level: Callable[[Level], None]) -> Tree:
    with backend.encode(problem) as workspace:
        nodes = grow(workspace, on_level)
    criterion = problem.criterion
    return Tree(
        n_children=(nodes.feature >= 0).view(np.uint8) * np.uint8(2),
        feature=nodes.feature,
        low=nodes.low,
        high=nodes.high,
        missing_seen=nodes.missing_seen,
        n_node_samples=nodes.n_rows,
        targets=ClassWeights(nodes.statistics, criterion.name)
        if criterion.n_classes
        else TargetMoments(*nodes.statistics.T),
    )
