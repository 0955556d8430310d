"""Binary trees that predict together. Their nodes are numbered one tree after another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gputree.ranges import offsets
from gputree.tree.base import CategoryRoutes, Tree
from gputree.tree.cache import Cache
from gputree.tree.targets import TargetMoments


class Forest:
    def __init__(self, trees: Sequence[Tree], costs: np.ndarray | None = None) -> None:
        self.costs = costs  # by which a classifier's probabilities become a class
        self.trees, self.roots = trees, offsets(np.array([tree.node_count for tree in trees]))
        self.cache = Cache()
        targets = trees[0].targets
        is_regression = isinstance(targets, TargetMoments)
        self.width = int(trees[0].n_classes.sum())  # how many values a leaf holds
        self.is_scalar = is_regression and self.width == 1  # so a prediction has no second axis

    def each_tree(self) -> Iterator[tuple[Tree, int]]:
        """Each tree and its root's number. It is a copy, whose derived arrays are freed with it."""
        for tree, root in zip(self.trees, self.roots.tolist(), strict=True):
            yield replace(tree, targets=replace(tree.targets)), root

    def categories(self) -> CategoryRoutes:
        return CategoryRoutes.concatenate([tree.categories for tree in self.trees], self.roots)

    def values(self) -> np.ndarray:
        return np.concatenate([tree.targets.value for tree, _ in self.each_tree()])
