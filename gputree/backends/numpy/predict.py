"""One tree's predictions, a block of rows at a time."""

from collections.abc import Callable

import numpy as np

from gputree.backends.numpy.predict_multiway import blended_probabilities
from gputree.cells import HostTable
from gputree.ranges import slices
from gputree.threads import Threads
from gputree.tree.decision import predicted_class
from gputree.tree.linear import LinearTree, effects_of
from gputree.tree.multiway import MultiwayTree

BLOCK_ROWS = 1 << 15
MAX_BLOCK_CELLS = 1 << 22

type FindLeaves = Callable[[HostTable], np.ndarray]  # the node at which each of these rows ends


def most_block_rows(table: HostTable) -> int:
    is_dense = isinstance(table, np.ndarray)
    return min(BLOCK_ROWS, MAX_BLOCK_CELLS // table.shape[1] or 1) if is_dense else BLOCK_ROWS


def predict(
    leaves: FindLeaves, table: HostTable, outputs: np.ndarray | None, threads: Threads
) -> np.ndarray:
    """Each row's leaf, or that leaf's entry in `outputs`."""
    if outputs is None:
        return _in_blocks(leaves, table, threads)
    return _in_blocks(lambda block: outputs.take(leaves(block), axis=0), table, threads)


def evaluate(
    tree: LinearTree, leaves: FindLeaves, table: np.ndarray, threads: Threads
) -> np.ndarray:
    models = tree.models

    def values(block: np.ndarray) -> np.ndarray:
        leaf, cells = leaves(block), block.T[tree.regressors].astype(np.float64, order="C")
        if (is_missing := np.isnan(cells)).any():
            np.copyto(cells, models.fill.take(leaf, axis=0).T, where=is_missing)
        total = models.intercept.take(leaf)
        with np.errstate(all="ignore"):  # an overflow is clipped to the bounds below
            for column, coefficient in zip(cells, models.coefficient.T, strict=True):
                total += column * coefficient.take(leaf)
            for feature, (effects, scale) in tree.effect_terms.items():
                total += effects_of(block[:, feature], effects) * scale.take(leaf)
        return np.fmin(np.fmax(total, models.lower.take(leaf)), models.upper.take(leaf))

    return _in_blocks(values, table, threads)


def blend(
    tree: MultiwayTree,
    leaves: FindLeaves,
    table: HostTable,
    labels: np.ndarray | None,
    threads: Threads,
) -> np.ndarray:
    def shares(block: np.ndarray) -> np.ndarray:
        return blended_probabilities(tree, block, leaves(block))

    if labels is None:
        return _in_blocks(shares, table, threads)
    return _in_blocks(
        lambda block: labels.take(predicted_class(shares(block), tree.costs)), table, threads
    )


def _in_blocks(
    work: Callable[[HostTable], np.ndarray], table: HostTable, threads: Threads
) -> np.ndarray:
    n_rows, block_rows = table.shape[0], most_block_rows(table)
    if n_rows <= block_rows:
        return work(table)
    like = work(table[:1])
    result = np.empty((n_rows, *like.shape[1:]), like.dtype)

    def fill(rows: slice) -> None:
        result[rows] = work(table[rows])

    threads.map(fill, slices(n_rows, block_rows))
    return result
