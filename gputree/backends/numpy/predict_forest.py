"""Walk blocks of rows down many trees."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gputree.backends.numpy.predict import BLOCK_ROWS, Block, routes_of, walk
from gputree.backends.numpy.threads import Threads
from gputree.forest import Forest
from gputree.ranges import slices

MAX_BLOCK_VALUES = 1 << 20


def forest_leaves(forest: Forest, table: Any, threads: Threads) -> np.ndarray:
    leaves = np.empty((table.shape[0], len(forest.trees)), np.intp)

    def fill(rows: slice) -> None:
        for trees, found in _walks(forest, table[rows]):
            leaves[rows, trees] = found.T

    threads.map(fill, _blocks(forest, table, threads))
    return leaves


def average(forest: Forest, table: Any, threads: Threads) -> np.ndarray:
    means = np.zeros((table.shape[0], forest.width))

    def fill(rows: slice) -> None:
        for trees, found in _walks(forest, table[rows]):
            # In the order of the trees, as on the GPU.
            for tree, leaves in zip(forest.trees[trees], found, strict=True):
                means[rows] += tree.targets.value_of(leaves)

    threads.map(fill, _blocks(forest, table, threads))
    means /= len(forest.trees)
    return means[:, 0] if forest.is_scalar else means


def _blocks(forest: Forest, table: Any, threads: Threads) -> list[slice]:
    routes_of(forest, table.dtype)  # once, rather than on every thread
    n_rows, most = (
        table.shape[0],
        min(Block.most_rows(table), max(MAX_BLOCK_VALUES // forest.width, 1)),
    )
    n_blocks = -(-n_rows // (most * threads.count)) * threads.count
    return slices(n_rows, -(-n_rows // n_blocks))


def _walks(forest: Forest, rows: Any) -> Iterator[tuple[slice, np.ndarray]]:
    """Some trees, and their leaves as (trees, rows). Few rows go down many trees at once."""
    routes, block, n_rows = routes_of(forest, rows.dtype), Block.of(rows), rows.shape[0]
    for trees in slices(len(forest.trees), BLOCK_ROWS // n_rows):
        roots = forest.roots[trees]
        found = walk(
            routes,
            block,
            np.tile(block.row_start, len(roots)),
            roots.repeat(n_rows),
            routes.depths[trees].max(),
        )
        yield trees, found.reshape(len(roots), n_rows) - roots[:, None]
