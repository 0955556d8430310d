"""Sums for pairs of a node and a feature, from which the host works out splits."""

from threading import Lock

import numpy as np

from gputree.backends.numpy.grid import row_values
from gputree.backends.numpy.pieces import Piece, cut_ranges
from gputree.backends.numpy.state import Level
from gputree.engine.protocols.core import Groups
from gputree.engine.scoring import rows_of
from gputree.ranges import offsets, spread

DENSE_KEYS_PER_ROW = 2  # with more possible keys than this, sorting beats a table of them all


def group_sums(level: Level, node: np.ndarray, feature: np.ndarray) -> Groups:
    training, criterion = level.training, level.training.criterion
    missing_group = training.features.n_levels[feature]
    first_key = offsets(missing_group + 1)

    def add(piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        rows = piece.of(level.rows)
        groups = training.categories.groups(training.table_rows(rows), piece, feature)
        own_first = first_key[piece.ranges]
        index = groups.astype(np.intp)
        index += spread(own_first - own_first[0], piece.length)
        n_keys = own_first[-1] - own_first[0] + missing_group[piece.ranges][-1] + 1
        if n_keys <= DENSE_KEYS_PER_ROW * len(rows):
            keys = np.arange(n_keys)
        else:
            keys, index = np.unique(index, return_inverse=True)

        on_grid = row_values(training, level.nodes.grid, rows, node[piece.ranges], piece.length)
        sums = on_grid.summed(index, len(keys))
        filled = np.flatnonzero(rows_of(criterion, sums))
        return keys.take(filled) + own_first[0], sums.take(filled, axis=1).T

    pieces = cut_ranges(
        level.start[node], level.nodes.count[node], training.tuning.block_cells // 2
    )
    parts = training.threads.map(add, pieces)
    keys, sums = map(np.concatenate, zip(*parts, strict=True))
    if (keys[1:] <= keys[:-1]).any():  # a pair that spans pieces
        order = keys.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(keys.take(order), prepend=-1))
        keys, sums = keys[order[starts]], np.add.reduceat(sums.take(order, axis=0), starts)
    pair = np.arange(len(node)).repeat(np.diff(keys.searchsorted(first_key), append=len(keys)))
    return Groups(pair, keys - first_key.take(pair), sums)


def tabulate(level: Level, node: np.ndarray, feature: np.ndarray, width: int) -> np.ndarray:
    training, n_features = level.training, len(feature)
    codes, n_channels = training.categories.by_row(feature), training.criterion.n_channels
    piece_rows = max(training.tuning.block_cells // n_features, 1)
    pieces = cut_ranges(level.start[node], level.nodes.count[node], piece_rows)
    column = np.tile(np.arange(n_features, dtype=np.uint32), pieces[0].length.sum())
    tables, lock = np.zeros((n_channels, width, len(node), n_features), np.int64), Lock()

    def add(piece: Piece) -> None:
        rows, n_pairs = piece.of(level.rows), len(piece.length) * n_features
        values = row_values(training, level.nodes.grid, rows, node[piece.ranges], piece.length)
        place = codes.take(training.table_rows(rows), axis=0).ravel() * np.uint32(n_pairs)
        place += column[: len(place)]
        first_pair = np.arange(0, n_pairs, n_features).repeat(piece.length)
        sums, index = np.zeros(n_channels * width * n_pairs, np.int64), None
        for channel, amount in values.amounts():
            by_row = np.ndim(channel) > 0
            if by_row or index is None or training.criterion.n_classes:
                index = (first_pair + by_row * channel * width * n_pairs).repeat(n_features)
                index += place
            own = sums if by_row else sums[channel * width * n_pairs :]
            np.add.at(own, index, 1 if amount is None else amount.repeat(n_features))
        with lock:
            tables[:, :, piece.ranges] += sums.reshape(n_channels, width, -1, n_features)

    training.threads.map(add, pieces)
    return tables
