"""Growing a small tree, to learn whether a large one will be deep."""

from dataclasses import replace

import numpy as np

from gputree.algorithms.cart.policy import CartPolicy
from gputree.backends import switch
from gputree.engine.problem import Problem
from gputree.engine.trainer import Trainer

SAMPLE_CELLS, MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS = 1 << 17, 128, 4096


def depth_share(problem: Problem) -> float:
    """How deep a sample's rows get, as a share of the depth at which each would have its own leaf.

    It is small if a few tests settle the target, and about 1 if the target is noisy.
    """
    n_rows, n_features = problem.table.shape
    n_sampled = min(max(SAMPLE_CELLS // n_features, MIN_SAMPLE_ROWS), MAX_SAMPLE_ROWS, n_rows)
    rows = np.linspace(0, n_rows - 1, n_sampled).astype(np.intp)
    criterion = replace(problem.criterion, weighted=False, whole_weights=False)
    sample = replace(
        problem,
        table=problem.table[rows],
        targets=problem.targets[rows],
        weights=None,
        criterion=criterion,
    )
    with switch.create_backend("numpy", 1).encode(sample) as encoded:
        tree = Trainer(sample, encoded, np.asarray, lambda: lambda level: None, CartPolicy).grow()
    mean_depth = tree.n_node_samples[1:].sum() / n_sampled
    return min(mean_depth / min(np.log2(n_sampled + 1), problem.limits.max_depth), 1.0)
