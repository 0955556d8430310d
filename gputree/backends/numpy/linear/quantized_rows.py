"""Quantize rows: sample some nodes' rows, measure their columns, and code them in 16 bits."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numpy.pieces import Piece, combined, cut_ranges
from gputree.backends.numpy.state import Level
from gputree.engine.formulas import weight_on_grid
from gputree.engine.protocols.linear import (
    CODE_OFFSET,
    CODE_ROUNDING,
    QuantizationPlan,
    QuantizedRows,
    code_scale,
    sample_limits,
)
from gputree.ranges import counts_within, offsets


class QuantizedArrays(NamedTuple):
    """`codes` and `weights` end in a row of zeros, for padding."""

    rows: np.ndarray
    codes: np.ndarray
    weights: np.ndarray | None


type Quantized = QuantizedRows[QuantizedArrays]


def quantize_rows(
    level: Level, node: np.ndarray, share: np.ndarray, plan: QuantizationPlan
) -> Quantized:
    training, (rows, count) = level.training, _sample(level, node, share, plan)
    width, n_classes = len(plan.columns) + 1, training.criterion.n_classes
    filled = np.flatnonzero(count)
    piece_rows = training.tuning.block_cells // 4 // width + 1
    pieces = cut_ranges(offsets(count)[filled], count[filled], piece_rows)
    has_missing = np.zeros((len(node), width), bool)

    def read(piece: Piece) -> np.ndarray:
        """Shaped (width, rows): the columns with their gaps filled, and then the target."""
        own = piece.of(rows)
        parts = training.table.columns(own, plan.columns), training.targets[0].take(own)
        values = np.vstack(parts, dtype=np.float64)
        if training.bins.has_missing:
            column, row = np.nonzero(np.isnan(values))
            has_missing[filled[piece.ranges].repeat(piece.length).take(row), column] = True
            values[column, row] = plan.fill.take(column)
        return values

    def extremes(piece: Piece) -> np.ndarray:
        values, starts = read(piece), offsets(piece.length)
        return np.vstack(
            [-np.minimum.reduceat(values, starts, 1), np.maximum.reduceat(values, starts, 1)]
        ).T

    maxima = np.full((len(filled), 2 * width), -np.inf)
    combined(training.threads, extremes, pieces, np.maximum, maxima)
    lowest, highest = np.zeros((2, len(node), width))
    lowest[filled], highest[filled] = -maxima[:, :width] + 0, maxima[:, width:] + 0
    half_lowest, scale = (lowest[filled] / 2).T, code_scale(lowest, highest)[filled].T
    codes = np.zeros((len(rows) + 1, width + 1), np.int16)

    def code(piece: Piece) -> None:
        values, own = read(piece), codes[piece.start[0] :][: piece.length.sum()]
        steps = (values * 0.5 - piece.spread(half_lowest)) * piece.spread(scale) + CODE_ROUNDING
        own[:, 0], own[:, 1:] = 1, (steps.astype(np.int32) - CODE_OFFSET).T
        if n_classes:
            own[:, -1] = values[-1].astype(np.int32)

    training.threads.map(code, pieces)
    weights = None
    if training.weights is not None:
        weights = np.append(weight_on_grid(training.weights.take(rows), plan.weight_scale), 0)
    return QuantizedRows(count, lowest, highest, has_missing, QuantizedArrays(rows, codes, weights))


def _sample(
    level: Level, node: np.ndarray, share: np.ndarray, plan: QuantizationPlan
) -> tuple[np.ndarray, np.ndarray]:
    rows, count = level.rows_of(node), level.nodes.count[node]
    if share.min() >= 1:
        return rows, count
    chosen = np.flatnonzero(plan.row_hashes.take(rows) <= sample_limits(share).repeat(count))
    return rows.take(chosen), counts_within(chosen, count)
