"""A parallel histogram tree in Numba: what compiled CPU code does when it need not be exact.

Gini or squared error over 256 quantile bins, with no missing values or weights. Near the root
the threads share each node's rows; lower down, each grows whole subtrees.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from benchmarks.contenders import numba_loops as loops
from benchmarks.contenders.base import BIN_SAMPLE_ROWS

SUBTREES_PER_THREAD = 4  # several each, because they differ in size


class OpenNode(NamedTuple):
    number: int
    rows: np.ndarray
    depth_left: int
    histogram: np.ndarray


class HistogramTree:
    def __init__(self, max_depth: int | None, threads: int) -> None:
        self.max_depth = max_depth
        self.threads = threads
        self._pool = ThreadPoolExecutor(threads)

    def fit(self, X: np.ndarray, y: np.ndarray, classes: int | None) -> "HistogramTree":
        sample = X[:: -(-len(X) // BIN_SAMPLE_ROWS)]
        edges = np.stack(list(self._pool.map(_bin_edges, sample.T)))
        codes = np.empty(X.shape, np.uint8)
        self._map_parts(lambda part: loops.encode(X[part], edges, codes[part]), len(X))
        data = loops.Data(codes, edges, np.asarray(y, np.float32), classes or 0)

        rows = np.arange(len(X), dtype=np.uint32)
        root = OpenNode(0, rows, self.max_depth or len(X), self._histogram(data, rows))
        self.nodes = np.zeros(1 + _most_descendants(root), loops.NODE)
        subtrees, first_free = self._split_large_nodes(data, root)
        subtrees.sort(key=lambda node: -len(node.rows))
        starts = first_free + np.cumsum([0, *map(_most_descendants, subtrees)])

        def grow(node: OpenNode, start: int) -> None:
            loops.grow_subtree(data, self.nodes, start, *node)

        list(self._pool.map(grow, subtrees, starts))
        return self

    def apply(self, X: np.ndarray) -> np.ndarray:
        leaves = np.zeros(len(X), np.uint32)
        self._map_parts(lambda part: loops.descend(self.nodes, X[part], leaves[part]), len(X))
        return leaves

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.nodes["value"][self.apply(X)]

    def _split_large_nodes(self, data: loops.Data, root: OpenNode) -> tuple[list[OpenNode], int]:
        """Return the nodes still open, and the first unused node number."""
        most_rows = max(len(root.rows) // (SUBTREES_PER_THREAD * self.threads), loops.SMALL_ROWS)
        waiting, subtrees, first_free = [root], [], 1
        while waiting:
            node = waiting.pop()
            if len(node.rows) <= most_rows or node.depth_left <= 1:
                subtrees.append(node)
                continue
            n_left = loops.split(data, self.nodes, first_free, *node)
            if n_left == 0:
                continue
            sides = enumerate(np.split(node.rows, [n_left]), first_free)
            small, large = sorted(sides, key=lambda side: len(side[1]))
            histogram = self._histogram(data, small[1])
            waiting.append(OpenNode(*small, node.depth_left - 1, histogram))
            waiting.append(OpenNode(*large, node.depth_left - 1, node.histogram - histogram))
            first_free += 2
        return subtrees, first_free

    def _histogram(self, data: loops.Data, rows: np.ndarray) -> np.ndarray:
        def of_part(part: slice) -> np.ndarray:
            histogram = np.zeros((data.codes.shape[1], loops.BINS, max(data.classes, 2)))
            loops.accumulate(data, rows[part], histogram)
            return histogram

        return sum(self._map_parts(of_part, len(rows)))

    def _map_parts(self, work: Callable[[slice], Any], length: int) -> list[Any]:
        step = -(-length // self.threads)
        parts = [slice(start, start + step) for start in range(0, length, step)]
        return list(self._pool.map(work, parts))


def _most_descendants(node: OpenNode) -> int:
    return 2 * min(len(node.rows), 2 ** min(node.depth_left, 32)) - 2


def _bin_edges(sample: np.ndarray) -> np.ndarray:
    """Bin b holds the values above edge b - 1, up to and including edge b."""
    ordered = np.sort(sample)
    cuts = ordered[:-1][ordered[:-1] < ordered[1:]]
    if len(cuts) >= loops.BINS:
        cuts = np.unique(ordered[np.arange(1, loops.BINS) * len(ordered) // loops.BINS])
    return np.pad(cuts, (0, loops.BINS - len(cuts)), constant_values=np.inf)
