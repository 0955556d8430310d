"""Send rows down splits of any number of branches, sharing those whose cell is missing."""

from dataclasses import replace

import numpy as np

from gputree.backends.numpy.cart.category_lookup import CategoryLookup
from gputree.backends.numpy.pieces import Piece
from gputree.backends.numpy.state import Level, Training
from gputree.backends.numpy.summarise import NewNodes
from gputree.engine.protocols.multiway import Descent
from gputree.ranges import group_ranges, offsets, places

IS_SHARED = 1 << 31  # in a sort key, between the child and the row


def descend(level: Level, descent: Descent) -> tuple[Training, NewNodes]:
    training, n_new = level.training, len(descent.n_rows)
    start, count = level.start[descent.node], level.nodes.count[descent.node]
    is_unordered = training.features.n_levels[descent.feature] > 0
    if is_unordered.any():
        categories = CategoryLookup(descent.routes, np.zeros(len(level.start), np.int8))

    def divide(splits: slice) -> np.ndarray:
        piece = Piece(splits, start[splits], count[splits])
        rows, split = (
            piece.of(level.rows),
            np.arange(splits.start, splits.stop).repeat(piece.length),
        )
        values = training.table.cells(training.table_rows(rows), descent.feature.take(split))
        child = (values > descent.pivot.take(split)).astype(np.intp)
        if is_unordered[splits].any():
            at = np.flatnonzero(is_unordered.take(split))
            child[at] = categories.children(descent.node.take(split.take(at)), values.take(at))
        keys = (child + descent.first_child.take(split)) << 32 | rows
        if descent.share is not None:
            is_missing = np.isnan(values)
            copies = _copies(descent, split.compress(is_missing), rows.compress(is_missing))
            keys = np.concatenate([keys.compress(~is_missing), copies])
        keys.sort()
        return keys[slice(*keys.searchsorted([0, n_new << 32]))]

    groups = group_ranges(count, training.tuning.block_cells // 4)
    keys = np.concatenate(training.threads.map(divide, groups))
    rows = keys & IS_SHARED - 1
    if descent.share is not None:
        assert training.weights is not None
        share = np.where(keys & IS_SHARED, descent.share.repeat(descent.n_rows), 1)
        training = replace(
            training,
            origins=training.table_rows(rows),
            targets=training.targets.take(rows, axis=1),
            weights=training.weights.take(rows) * share,
        )
        rows = np.arange(len(rows))
    path = np.zeros(n_new, np.uint64)  # nothing is drawn at random
    return training, NewNodes(rows, offsets(descent.n_rows), descent.n_rows, descent.parent, path)


def _copies(descent: Descent, split: np.ndarray, rows: np.ndarray) -> np.ndarray:
    first = np.maximum(descent.first_child, 0).take(split)
    end = np.minimum(descent.first_child + descent.n_children, len(descent.n_rows)).take(split)
    return (first << 32 | IS_SHARED | rows).repeat(end - first) + (places(end - first) << 32)
