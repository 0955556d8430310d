"""Sums of rows by their codes, which are bins or categories, for pairs of a node and a feature."""

from threading import Lock

import numpy as np

from gputree.backends.numpy.grid import row_values
from gputree.backends.numpy.pieces import Piece
from gputree.backends.numpy.state import Level
from gputree.engine.protocols.core import Groups
from gputree.engine.scoring import rows_of
from gputree.ranges import gather, offsets, spread

DENSE_KEYS_PER_ROW = 2  # with more possible keys than this, sorting beats a table of them all


def add_by_code(
    level: Level,
    node: np.ndarray,
    pieces: list[Piece],
    codes: np.ndarray,
    column: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the pieces' rows to `sums`, which is shaped (nodes, features, channels, codes).

    `codes` is (columns, rows). `column` is (features, nodes), or (features, 1) if nodes agree.
    """
    training, width, lock = level.training, sums.shape[-1], Lock()

    def add(piece: Piece) -> None:
        rows, flat = piece.of(level.rows), sums.reshape(-1)
        values = row_values(training, level.nodes.grid, rows, node[piece.ranges], piece.length)
        node_start = piece.spread(np.arange(0, flat.size, sums[0].size))
        rows = training.table_rows(rows)
        amounts = [(node_start + channel * width, amount) for channel, amount in values.amounts()]
        for place, own in enumerate(column):
            if len(own) == 1:
                own_codes = gather(codes[own[0]], rows)
            else:
                own_codes = gather(codes, piece.spread(own * codes.shape[1]) + rows)
            for start, amount in amounts:
                index = start + own_codes
                with lock:
                    np.add.at(flat[place * sums[0, 0].size :], index, amount)

    training.threads.map(add, pieces)


def _category_column(level: Level, feature: np.ndarray) -> np.ndarray:
    """Where these features are in `Training.categories`."""
    return np.cumsum(level.training.features.n_levels > 0).take(feature) - 1


def tabulate(level: Level, node: np.ndarray, feature: np.ndarray, width: int) -> np.ndarray:
    training, column = level.training, _category_column(level, feature)[:, None]
    sums = np.zeros((len(node), len(feature), training.criterion.n_channels, width), np.int64)
    add_by_code(level, node, level.pieces(node), training.categories, column, sums)
    return np.ascontiguousarray(sums.transpose(2, 3, 0, 1))


def group_sums(level: Level, node: np.ndarray, feature: np.ndarray) -> Groups:
    """Every category of every pair has a key. Only those that have rows are returned."""
    training, n_groups = level.training, level.training.features.n_levels[feature] + 1
    first_key = offsets(n_groups)
    first_code = _category_column(level, feature) * training.categories.shape[1]

    def add(piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        rows, own_first = piece.of(level.rows), first_key[piece.ranges]
        groups = gather(training.categories, training.table_rows(rows) + piece.spread(first_code))
        index = groups + spread(own_first - own_first[0], piece.length)
        if (n_keys := n_groups[piece.ranges].sum()) <= DENSE_KEYS_PER_ROW * len(rows):
            keys = np.arange(n_keys)
        else:
            keys, index = np.unique(index, return_inverse=True)
        on_grid = row_values(training, level.nodes.grid, rows, node[piece.ranges], piece.length)
        sums = on_grid.summed(index, len(keys))
        filled = np.flatnonzero(rows_of(training.criterion, sums))
        return keys.take(filled) + own_first[0], sums.take(filled, axis=1).T

    parts = training.threads.map(add, level.pieces(node))
    keys, sums = map(np.concatenate, zip(*parts, strict=True))
    if (keys[1:] <= keys[:-1]).any():  # a pair that spans pieces
        order = keys.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(keys.take(order), prepend=-1))
        keys, sums = keys[order[starts]], np.add.reduceat(sums.take(order, axis=0), starts)
    pair = first_key.searchsorted(keys, "right") - 1
    return Groups(pair, keys - first_key.take(pair), sums)
