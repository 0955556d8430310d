"""Summaries of the training rows for every node of a grown tree, on the host."""

import numpy as np

from gputree.algorithms.linear.node_moments import tests_upwards
from gputree.algorithms.linear.sampling import CountedRows
from gputree.tree import Tree


class NodeRows:
    """`leaf`, and the values that each method takes, have an entry for each row of the table."""

    def __init__(self, tree: Tree, leaf: np.ndarray, rows: CountedRows) -> None:
        self.leaf, self._rows, self._ordered_leaf = leaf, rows, leaf[rows.order]
        self._tests, self._n_nodes = list(tests_upwards(tree)), tree.node_count
        self._total = np.bincount(self._ordered_leaf, rows.weight, self._n_nodes)
        self._combine_upwards(np.add, self._total)
        self._share = rows.weight / self._total[self._ordered_leaf]

    def leaf_means(self, values: np.ndarray) -> np.ndarray:
        """Return each leaf's weighted mean, and 0 for the other nodes."""
        weighted = self._share * values[self._rows.order]
        return np.bincount(self._ordered_leaf, weighted, self._n_nodes)

    def ranges(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lowest, highest = np.full((2, self._n_nodes), [[np.inf], [-np.inf]])
        for extreme, found in ((np.minimum, lowest), (np.maximum, highest)):
            extreme.at(found, self.leaf, values)
            self._combine_upwards(extreme, found)
        return lowest + 0, highest + 0

    def moments(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each node's mean and variance."""
        lowest = self.ranges(values)[0]  # measured from there, a constant is exactly its own mean
        mean = lowest + self.leaf_means(values - lowest[self.leaf])
        variance = self.leaf_means((values - mean[self.leaf]) ** 2)
        for tests, left, right in self._tests:
            share, gap = self._total[right] / self._total[tests], mean[right] - mean[left]
            mean[tests] = mean[left] + share * gap
            within = (1 - share) * variance[left] + share * variance[right]
            variance[tests] = within + share * (1 - share) * gap * gap
        return mean, variance

    def _combine_upwards(self, combine: np.ufunc, of_nodes: np.ndarray) -> None:
        for tests, left, right in self._tests:
            of_nodes[tests] = combine(of_nodes[left], of_nodes[right])
