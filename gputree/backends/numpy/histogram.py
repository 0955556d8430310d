"""Per node, feature and channel: running sums over the bins, the missing bin last."""

from threading import Lock

import numpy as np

from gputree.backends.numpy import gain
from gputree.backends.numpy.grid import row_values
from gputree.backends.numpy.state import Level, Training
from gputree.backends.numpy.threads import Piece, cut_ranges, slices
from gputree.backends.protocol import N_BINS, Batch


def histogram(
    training: Training, level: Level, batch: Batch, parents: np.ndarray | None
) -> np.ndarray:
    table, criterion = training.table, training.criterion
    shape = (len(batch.nodes), table.n_features, criterion.n_channels, N_BINS)
    histograms = np.zeros(shape, np.int64)
    built = np.flatnonzero(batch.build_count)
    _add_rows(training, level, batch, built, histograms)

    def accumulate(slots: slice) -> None:
        for slot in built[slots]:
            # One flat pass lets other threads run; each line then drops the lines before it.
            lines = histograms[slot].reshape(-1, N_BINS)
            np.cumsum(lines.ravel(), out=lines.ravel())
            lines[1:] -= lines[:-1, -1:].copy()

    def subtract(slots: slice) -> None:
        assert parents is not None
        for slot in derived[slots]:
            sibling = histograms[batch.sibling_slot[slot]]
            np.subtract(parents[batch.parent_slot[slot]], sibling, out=histograms[slot])

    derived = np.flatnonzero(batch.parent_slot >= 0)
    slots_per_task = 4 * training.tuning.block_cells // histograms[0].size
    training.threads.map(accumulate, slices(len(built), slots_per_task))
    training.threads.map(subtract, slices(len(derived), slots_per_task))
    return histograms


def _add_rows(
    training: Training, level: Level, batch: Batch, slots: np.ndarray, histograms: np.ndarray
) -> None:
    table, criterion = training.table, training.criterion
    flat, feature_size = histograms.ravel(), criterion.n_channels * N_BINS
    nodes, slot_start = batch.nodes["node"][slots], slots * histograms[0].size
    piece_rows = max(training.tuning.block_cells // table.group_width, 1)
    pieces = cut_ranges(batch.build_start[slots], batch.build_count[slots], piece_rows)
    feature_start = np.tile(np.arange(table.group_width) * feature_size, (piece_rows, 1))
    locks = [Lock() for _ in range(criterion.n_channels)]

    def add(piece: Piece) -> None:
        rows = piece.of(level.rows)
        values = row_values(training, level.grid, rows, nodes[piece.ranges], piece.length)
        row_start = np.broadcast_to(piece.spread(slot_start), len(rows))
        by_class = values.target.astype(np.intp) * N_BINS if criterion.n_classes else 0
        # What each channel adds per row; None counts it. Class channels come as one.
        amounts: dict[int, np.ndarray | None] = {}
        if criterion.n_classes:
            amounts[0] = values.weight.astype(np.int64) if criterion.weighted else None
        else:
            amounts[gain.TARGET] = values.target
            amounts[gain.SQUARES] = values.squares().astype(np.int64)
            if criterion.weighted:
                amounts[gain.WEIGHT] = values.weight.astype(np.int64)
        if not criterion.counts_only:
            amounts[criterion.n_channels - 1] = None

        for features, codes in zip(table.groups, training.bins.by_row, strict=True):
            width = features.stop - features.start
            index = (row_start + by_class).repeat(width).reshape(-1, width)
            index += feature_start[: len(rows), :width]
            index += codes.take(rows, axis=0)[:, :width]
            for channel, amount in amounts.items():
                if channel and criterion.n_classes:
                    index -= np.reshape(by_class, (-1, 1))
                per_cell = 1 if amount is None else amount.repeat(width)
                first = features.start * feature_size + channel * N_BINS
                with locks[channel]:
                    np.add.at(flat[first:], index.ravel(), per_cell)

    training.threads.map(add, pieces)
