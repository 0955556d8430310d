"""A forest's predictions, a share of the rows on each thread."""

from collections.abc import Callable

import numpy as np

from gputree.backends.numba.predict.walker import FOREST_BLOCK_ROWS, CompiledWalker
from gputree.backends.numpy.predict import most_block_rows
from gputree.cells import HostTable
from gputree.ranges import slices
from gputree.threads import Threads
from gputree.tree.forest import Forest

MAX_LANES_PER_CALL = 1 << 21  # Ctrl-C waits for a call


def forest_leaves(forest: Forest, table: HostTable, threads: Threads) -> np.ndarray:
    leaves = np.empty((table.shape[0], len(forest.trees)), np.intp)
    return _filled(leaves, CompiledWalker.of(forest, table).forest_leaves, forest, table, threads)


def average(forest: Forest, table: HostTable, threads: Threads) -> np.ndarray:
    means = np.empty((table.shape[0], forest.width))
    _filled(means, CompiledWalker.of(forest, table).sums, forest, table, threads)
    means /= len(forest.trees)
    return means[:, 0] if forest.is_scalar else means


def _filled(
    results: np.ndarray,
    find: Callable[[HostTable], np.ndarray],
    forest: Forest,
    table: HostTable,
    threads: Threads,
) -> np.ndarray:
    """Fill `results` in equal blocks of rows, the same number of blocks for each thread."""

    def fill(rows: slice) -> None:
        results[rows] = find(table[rows])

    n_rows = table.shape[0]
    most = min(FOREST_BLOCK_ROWS, most_block_rows(table), MAX_LANES_PER_CALL // len(forest.trees))
    n_blocks = -(-n_rows // (max(most, 1) * threads.count)) * threads.count
    if n_blocks == 1:
        results[:] = find(table)
    else:
        threads.map(fill, slices(n_rows, -(-n_rows // n_blocks)))
    return results
