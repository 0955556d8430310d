"""Per node, feature and channel: running sums over the bins, the missing bin last."""

from functools import cache
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from gputree.backends.numpy.grid import row_values
from gputree.backends.numpy.pieces import Piece, cut_ranges
from gputree.backends.numpy.state import Level, Training
from gputree.engine.draws import drawn_features
from gputree.engine.thresholds import Batch
from gputree.ranges import gather, slices, spread


class Histograms(NamedTuple):
    sums: np.ndarray  # (slots, places, channels, bins)
    feature: np.ndarray  # (slots, places)


def histogram(
    training: Training, level: Level, batch: Batch, parents: Histograms | None, draw: range
) -> Histograms:
    feature = drawn_features(training.features, level.nodes.path[batch.nodes["node"]], draw).T
    shape = (*feature.shape, training.criterion.n_channels, training.bins.n_bins)
    histograms, n_bins = np.zeros(shape, np.int64), training.bins.n_bins
    built = np.flatnonzero(batch.build_count)
    if training.features.are_drawn:
        _add_drawn(training, level, batch, feature, histograms)
    else:
        _add_rows(training, level, batch, built, histograms)

    def accumulate(slots: slice) -> None:
        for slot in built[slots]:
            # One flat pass lets other threads run; each line then drops the lines before it.
            lines = histograms[slot].reshape(-1, n_bins)
            np.cumsum(lines.ravel(), out=lines.ravel())
            lines[1:] -= lines[:-1, -1:].copy()

    training.threads.map(accumulate, _tasks(training, histograms, len(built)))
    subtract_siblings(training, batch, parents, histograms)
    return Histograms(histograms, feature)


def subtract_siblings(
    training: Training, batch: Batch, parents: Histograms | None, histograms: np.ndarray
) -> None:
    def subtract(slots: slice) -> None:
        assert parents is not None
        for slot in derived[slots]:
            sibling = histograms[batch.sibling_slot[slot]]
            np.subtract(parents.sums[batch.parent_slot[slot]], sibling, out=histograms[slot])

    derived = np.flatnonzero(batch.parent_slot >= 0)
    training.threads.map(subtract, _tasks(training, histograms, len(derived)))


def _tasks(training: Training, histograms: np.ndarray, n_slots: int) -> list[slice]:
    return slices(n_slots, 4 * training.tuning.block_cells // histograms[0].size)


def _add_drawn(
    training: Training, level: Level, batch: Batch, feature: np.ndarray, histograms: np.ndarray
) -> None:
    criterion, n_bins, n_places = training.criterion, training.bins.n_bins, feature.shape[1]
    line_size, lock, by_row = criterion.n_channels * n_bins, Lock(), training.bins.by_row
    group, member = np.divmod(feature, by_row.shape[2])
    first_code = group * by_row[0].size + member

    def add(piece: Piece) -> None:
        rows, nodes = piece.of(level.rows), batch.nodes["node"][piece.ranges]
        amounts = list(row_values(training, level.nodes.grid, rows, nodes, piece.length).amounts())
        slot_start = spread(np.arange(len(nodes)) * histograms[0].size, piece.length)
        row_starts = [slot_start + channel * n_bins for channel, _ in amounts]
        # A row's codes lie together, so only the first place waits for memory.
        row_codes = rows * by_row.shape[2]
        for place in range(n_places):
            codes = gather(by_row, row_codes + piece.spread(first_code[:, place])).astype(np.intp)
            flat = histograms[piece.ranges].ravel()[place * line_size :]
            for row_start, (_, amount) in zip(row_starts, amounts, strict=True):
                index = codes + row_start
                with lock:
                    np.add.at(flat, index, 1 if amount is None else amount)

    piece_rows = training.tuning.block_cells // 16
    training.threads.map(add, cut_ranges(batch.build_start, batch.build_count, piece_rows))


def _add_rows(
    training: Training, level: Level, batch: Batch, slots: np.ndarray, histograms: np.ndarray
) -> None:
    table, criterion, n_bins = training.table, training.criterion, training.bins.n_bins
    flat, feature_size = histograms.ravel(), criterion.n_channels * n_bins
    nodes, slot_start = batch.nodes["node"][slots], slots * histograms[0].size
    piece_rows = max(training.tuning.block_cells // max(table.group_width, 4), 1)
    pieces = cut_ranges(batch.build_start[slots], batch.build_count[slots], piece_rows)
    most_rows = min(piece_rows, int(batch.build_count.sum()))
    lock = Lock()

    @cache
    def feature_start(index_type: np.dtype[Any]) -> np.ndarray:
        starts = np.arange(table.group_width) * feature_size
        return np.tile(starts.astype(index_type), (most_rows, 1))

    def add(piece: Piece) -> None:
        rows = piece.of(level.rows)
        values = row_values(training, level.nodes.grid, rows, nodes[piece.ranges], piece.length)
        amounts, own_start = list(values.amounts()), slot_start[piece.ranges]
        # The index is built in the narrowest type, from the piece's own first slot.
        reach = own_start[-1] - own_start[0] + table.group_width * feature_size
        index_type = np.min_scalar_type(max(reach, 256))
        row_start = np.empty(len(rows), index_type)
        row_start[:] = spread(own_start - own_start[0], piece.length) + amounts[0][0] * n_bins
        for features, codes in zip(table.groups, training.bins.by_row, strict=True):
            width, index_channel = features.stop - features.start, amounts[0][0]
            index = codes.take(rows, axis=0)[:, :width].astype(index_type)
            if width > 1:
                index += feature_start(index_type)[: len(rows), :width]
            index += (row_start.repeat(width) if width > 1 else row_start).reshape(-1, width)
            index = index.astype(np.intp)
            for channel, amount in amounts:
                first = own_start[0] + features.start * feature_size
                if not criterion.n_classes:
                    first += channel * n_bins
                elif channel is not index_channel:
                    index += np.reshape((channel - index_channel) * n_bins, (-1, 1))
                    index_channel = channel
                per_cell = 1 if amount is None else amount.repeat(width)
                with lock:
                    np.add.at(flat[first:], index.ravel(), per_cell)

    training.threads.map(add, pieces)
