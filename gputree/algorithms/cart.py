"""CART: binary splits on one feature, by the largest drop in impurity."""

from collections.abc import Callable

import numpy as np

from gputree.backends.protocol import Backend, Level, Problem
from gputree.grower import grow
from gputree.node_targets import ClassWeights, TargetMoments
from gputree.tree import Tree


def grow_cart(backend: Backend, problem: Problem, on_level: Callable[[Level], None]) -> Tree:
    with backend.encode(problem) as workspace:
        nodes = grow(workspace, on_level)
    criterion = problem.criterion
    return Tree(
        n_features=problem.table.shape[1],
        n_children=(nodes.feature >= 0).view(np.uint8) * np.uint8(2),
        feature=nodes.feature,
        low=nodes.low,
        high=nodes.high,
        missing_seen=nodes.missing_seen,
        n_node_samples=nodes.n_rows,
        targets=ClassWeights(nodes.statistics, (criterion.n_classes,), criterion.name)
        if criterion.n_classes
        else TargetMoments(
            nodes.statistics[:, 0],
            nodes.statistics[:, 1:-1],
            nodes.statistics[:, -1],
            criterion.name,
        ),
    )
