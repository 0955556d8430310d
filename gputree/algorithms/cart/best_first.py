"""Best-first growth to a number of leaves, while still growing a level at a time.

Best-first order reaches a split once no waiting split gains more than the weakest one on its path
from the root. So each level makes only the splits that can still be among the best, and `trim` then
replays best-first order to keep the right ones.
"""

import heapq

import numpy as np

from gputree.engine.formulas import TIED_GAINS
from gputree.tree import Tree


class BestFirst:
    def __init__(self, max_leaves: int) -> None:
        self._n_splits = max_leaves - 1
        self._weakest_above = np.array([np.inf])  # per node of this level
        self._best_so_far = np.empty(0)
        self._gains: list[np.ndarray] = []

    def least_gain(self, gain: np.ndarray, min_gain: float) -> float:
        """Record a level's gains, and return the least gain that can still be among the best."""
        self._gains.append(gain)
        weakest = np.minimum(gain, self._weakest_above)
        best = np.append(self._best_so_far, weakest[gain >= min_gain])
        if len(best) >= self._n_splits:
            best = np.partition(best, -self._n_splits)[-self._n_splits :]
            min_gain = max(min_gain, best[0] * TIED_GAINS)
        self._best_so_far, self._weakest_above = best, weakest[gain >= min_gain].repeat(2)
        return min_gain

    def trim(self, tree: Tree) -> Tree:
        return best_splits_of(tree, np.concatenate(self._gains), self._n_splits)


def best_splits_of(tree: Tree, gains: np.ndarray, n_splits: int) -> Tree:
    """The tree with only the splits that best-first order reaches first."""
    gain, first_child = gains.tolist(), tree.first_child.tolist()
    is_test, keeps = (~tree.is_leaf).tolist(), np.zeros(tree.node_count, bool)
    waiting = [(-gain[0], 0)] if is_test[0] else []
    for _ in range(min(n_splits, sum(is_test))):
        node = heapq.heappop(waiting)[1]
        keeps[node] = True
        for child in (first_child[node], first_child[node] + 1):
            if is_test[child]:
                heapq.heappush(waiting, (-gain[child], child))
    return tree.pruned(keeps)
