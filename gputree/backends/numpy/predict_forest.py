"""Walk blocks of rows down many trees."""

from collections.abc import Iterator

import numpy as np

from gputree.backends.numpy.predict import most_block_rows
from gputree.backends.numpy.walker import Block, Walker
from gputree.cells import HostTable
from gputree.ranges import slices
from gputree.threads import Threads
from gputree.tree.boosted import Boosted
from gputree.tree.forest import Forest

MAX_BLOCK_VALUES = 1 << 20
WALKS_AT_ONCE = 1 << 17  # with shorter NumPy calls, threads spend their time passing the GIL


def forest_leaves(forest: Forest, table: HostTable, threads: Threads) -> np.ndarray:
    leaves = np.empty((table.shape[0], len(forest.trees)), np.intp)

    def fill(rows: slice) -> None:
        for trees, found in _walks(forest, table[rows]):
            leaves[rows, trees] = found.T

    threads.map(fill, _blocks(forest, table, threads))
    return leaves


def average(forest: Forest, table: HostTable, threads: Threads) -> np.ndarray:
    means = np.zeros((table.shape[0], forest.width))

    def fill(rows: slice) -> None:
        for trees, found in _walks(forest, table[rows]):
            for tree, leaves in zip(forest.trees[trees], found, strict=True):
                means[rows] += tree.targets.value_of(leaves)  # tree by tree, as on the GPU

    threads.map(fill, _blocks(forest, table, threads))
    means /= len(forest.trees)
    return means[:, 0] if forest.is_scalar else means


def boosted_scores(model: Boosted, table: HostTable, threads: Threads) -> np.ndarray:
    scores = np.tile(model.start, (table.shape[0], 1))

    def fill(rows: slice) -> None:
        for trees, found in _walks(model, table[rows]):
            for at, leaves in enumerate(found, trees.start):
                scores[rows, at % model.n_columns] += model.steps(model.trees[at]).take(leaves)

    threads.map(fill, _blocks(model, table, threads))
    return scores


def _blocks(forest: Forest, table: HostTable, threads: Threads) -> list[slice]:
    """Equal blocks of rows, the same number for each thread."""
    Walker.of(forest, table)  # built once here, rather than on every thread
    n_rows = table.shape[0]
    most = min(most_block_rows(table), max(MAX_BLOCK_VALUES // forest.width, 1))
    n_blocks = -(-n_rows // (most * threads.count)) * threads.count
    return slices(n_rows, -(-n_rows // n_blocks))


def _walks(forest: Forest, rows: HostTable) -> Iterator[tuple[slice, np.ndarray]]:
    """Some trees, and their leaves as (trees, rows). Few rows go down many trees at once."""
    walker, block, n_rows = Walker.of(forest, rows), Block.of(rows), rows.shape[0]
    for trees in slices(len(forest.trees), WALKS_AT_ONCE // n_rows):
        roots = forest.roots[trees]
        row_start, depth = np.tile(block.row_start, len(roots)), walker.depths[trees].max()
        found = walker.walk(block, row_start, roots.repeat(n_rows), depth)
        yield trees, found.reshape(len(roots), n_rows) - roots[:, None]
