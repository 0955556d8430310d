"""Sharing a table's rows among threads."""

from collections.abc import Callable

import numpy as np

from gputree.cells import HostTable
from gputree.ranges import slices
from gputree.threads import threads

MAX_TREE_BLOCK_ROWS = 1 << 15  # so that the rows stay in cache between their check and their walk
MAX_FOREST_BLOCK_ROWS = 1 << 12  # each row has a sum for every class
MAX_BLOCK_CELLS = 1 << 22
MAX_BLOCK_LANES = 1 << 21  # Ctrl-C waits for a block
MIN_SHARED_LANES = 1 << 15  # fewer take less time than starting a thread does
STORED_VALUES_PER_LANE = 6  # of a sparse table, which take as long to read as a lane does to walk


def in_blocks(
    work: Callable[[HostTable, slice | None], np.ndarray],
    table: HostTable,
    n_trees: int,
    n_jobs: int,
) -> np.ndarray:
    """Join the results for equal blocks of rows, the same number of blocks for each thread."""
    n_rows, n_features = table.shape
    if isinstance(table, np.ndarray):
        most, n_lanes = max(MAX_BLOCK_CELLS // n_features, 1), n_rows * n_trees
    else:
        most, n_lanes = n_rows, n_rows * n_trees + table.nnz // STORED_VALUES_PER_LANE
    if n_lanes < MIN_SHARED_LANES and n_rows <= most:
        return work(table, None)
    best = MAX_TREE_BLOCK_ROWS if n_trees == 1 else MAX_FOREST_BLOCK_ROWS
    most = min(most, best, max(MAX_BLOCK_LANES // n_trees, 1))
    like = work(table, slice(0, 1))
    results = np.empty((n_rows, *like.shape[1:]), like.dtype)

    def fill(rows: slice) -> None:
        results[rows] = work(table, rows)

    with threads(n_jobs) as pool:
        n_blocks = -(-n_rows // (most * pool.count)) * pool.count
        pool.map(fill, slices(n_rows, -(-n_rows // n_blocks)))
    return results
