"""Growing a forest: batches of trees that share their levels."""

from collections.abc import Iterator

import numpy as np

from gputree.algorithms.cart.policy import grows_alone
from gputree.algorithms.cart.pruning import prune
from gputree.engine.draws import Sampling
from gputree.engine.problem import Problem
from gputree.engine.protocols.core import Roots
from gputree.engine.trainer import Trainer
from gputree.ranges import slices
from gputree.tree import Tree
from gputree.tree.targets import TargetMoments
from gputree.tuning import Tuning

MAX_SUMS_TOGETHER = 16  # per row of `Tuning.forest_rows`: a level's nodes grow with the classes


def batches(problem: Problem, sizes: Tuning, n_trees: int) -> list[slice]:
    rows = problem.table.shape[0] * -(-problem.criterion.n_channels // MAX_SUMS_TOGETHER)
    most = 1 if grows_alone(problem) else max(sizes.forest_rows // rows, 1)
    n_batches = -(-n_trees // most)
    # Equal batches, as many for each thread, keep the threads busy to the end.
    multiple = max(sizes.forest_threads, min(n_batches, 2))
    return slices(n_trees, -(-n_trees // (-(-n_batches // multiple) * multiple)))


def grow_forest(
    trainer: Trainer,
    seeds: np.ndarray,
    parts: list[slice],
    sampling: Sampling | None,
    ccp_alpha: float,
) -> list[Tree]:
    """Grow a tree for each seed, a batch at a time.

    A sampling without `whole_weights` means "balanced_subsample": each sample is weighted so that
    its classes balance.
    """

    def grow(trainer: Trainer, part: slice) -> list[Tree]:
        weights = None
        if sampling and trainer.problem.criterion.whole_weights:
            weights = trainer.encoded.bootstrap(sampling, seeds[part])
        elif sampling:
            weights = np.stack(list(_balanced(sampling, seeds[part], trainer.host_targets())))
        trees = trainer.grow_together(Roots(seeds[part], weights))
        return [_compact(prune(tree, ccp_alpha, "impurity")) for tree in trees]

    return [tree for trees in trainer.map(grow, parts, parts[0].stop) for tree in trees]


def _balanced(sampling: Sampling, seeds: np.ndarray, labels: np.ndarray) -> Iterator[np.ndarray]:
    for seed in seeds:
        counts = sampling.counts(seed)
        weights = counts.astype(np.float64)
        for output in labels.T:
            drawn = np.bincount(output, counts)
            weights *= (sampling.n_draws / np.count_nonzero(drawn) / drawn.clip(1)).take(output)
        yield weights


def _compact(tree: Tree) -> Tree:
    """Store a new tree's numbers in fewer bytes, in place."""
    if isinstance(targets := tree.targets, TargetMoments):
        whole = np.minimum(targets.weight, 2**31 - 1).astype(np.int32)
        targets.weight = whole if (whole == targets.weight).all() else targets.weight.copy()
        targets.value, targets.impurity = targets.value.copy(), targets.impurity.copy()
    tree.feature = tree.feature.astype(np.min_scalar_type(-tree.n_features - 1))
    return tree
