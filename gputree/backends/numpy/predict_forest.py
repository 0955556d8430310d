"""Walk blocks of rows down many trees."""

from collections.abc import Iterator

import numpy as np

from gputree.backends.numpy.predict import most_block_rows
from gputree.backends.numpy.walker import Block, Walker
from gputree.cells import HostTable
from gputree.ranges import slices
from gputree.threads import Threads
from gputree.tree import Tree
from gputree.tree.forest import Forest
from gputree.tree.targets import ClassWeights

MAX_BLOCK_VALUES = 1 << 20
WALKS_AT_ONCE = 1 << 17  # with shorter NumPy calls, threads spend their time passing the GIL
FEW_ROWS = 256


def forest_leaves(forest: Forest, table: HostTable, threads: Threads) -> np.ndarray:
    leaves = np.empty((table.shape[0], len(forest.trees)), np.intp)

    def fill(rows: slice) -> None:
        for trees, found in _walks(forest, table[rows]):
            leaves[rows, trees] = found.T

    threads.map(fill, _blocks(forest, table, threads))
    return leaves


def average(forest: Forest, table: HostTable, threads: Threads) -> np.ndarray:
    means = np.zeros((table.shape[0], forest.width))
    only_classes = forest.cache.get(_only_classes, forest)

    def fill(rows: slice) -> None:
        own = means[rows]
        row_start = np.arange(0, own.size, forest.width)
        for trees, found in _walks(forest, table[rows]):
            # In the order of the trees, as on the GPU.
            for at, leaves in enumerate(found, trees.start):
                targets = forest.trees[at].targets
                if (only_class := only_classes[at]) is None or len(leaves) < FEW_ROWS:
                    own += targets.value_of(leaves)
                    continue
                # A pure leaf adds 1 to one class, which is cheaper than adding a whole row.
                label = only_class.take(leaves)
                np.add.at(
                    own.ravel(), row_start + np.maximum(label, 0), (label >= 0).astype(np.float64)
                )
                mixed = np.flatnonzero(label < 0)
                own[mixed] += targets.value_of(leaves.take(mixed))

    threads.map(fill, _blocks(forest, table, threads))
    means /= len(forest.trees)
    return means[:, 0] if forest.is_scalar else means


def _only_classes(forest: Forest) -> list[np.ndarray | None]:
    """For each tree whose leaves are mostly of one class: each node's only class, or -1."""
    return [_only_class(tree) for tree, _ in forest.each_tree()]


def _only_class(tree: Tree) -> np.ndarray | None:
    targets = tree.targets
    if not isinstance(targets, ClassWeights) or targets.clipped is not None or tree.n_outputs > 1:
        return None
    label = np.where(
        np.count_nonzero(targets.by_class, axis=1) == 1, targets.by_class.argmax(axis=1), -1
    )
    is_mostly_pure = (
        4 * tree.n_node_samples[tree.is_leaf & (label < 0)].sum() < tree.n_node_samples[0]
    )
    return label.astype(np.min_scalar_type(-tree.max_n_classes)) if is_mostly_pure else None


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
