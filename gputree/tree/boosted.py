"""Trees whose values add up to scores."""

from collections.abc import Sequence

import numpy as np

from gputree.tree.base import Tree
from gputree.tree.forest import Forest


class Boosted(Forest):
    """With K columns of scores, tree t adds to column t % K. A score adds its steps in order."""

    def __init__(
        self,
        trees: Sequence[Tree],
        start: np.ndarray,
        learning_rate: float,
        costs: np.ndarray | None = None,
    ) -> None:
        super().__init__(trees, costs)
        self.start, self.learning_rate = start, learning_rate
        self.n_columns = len(start)

    def steps(self, tree: Tree) -> np.ndarray:
        """What each node of one of the trees adds to a score."""
        return tree.targets.value[:, 0] * self.learning_rate

    def all_steps(self) -> np.ndarray:
        """`steps` for the nodes of all the trees."""
        return np.concatenate([self.steps(tree) for tree, _ in self.each_tree()])
