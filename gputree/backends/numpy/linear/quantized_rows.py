"""Quantize rows: sample some nodes' rows, measure their columns, and code them in 16 bits."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numpy.pieces import Piece, cut_ranges
from gputree.backends.numpy.state import Level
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


def quantize_rows(
    level: Level, node: np.ndarray, share: np.ndarray, plan: QuantizationPlan
) -> QuantizedRows[QuantizedArrays]:
    training, (rows, count) = level.training, _sample(level, node, share, plan)
    width, n_classes = len(plan.columns) + 1, training.criterion.n_classes
    filled = np.flatnonzero(count)
    pieces = cut_ranges(
        offsets(count)[filled], count[filled], training.tuning.block_cells // 4 // width + 1
    )
    has_missing = np.zeros((len(node), width), bool)

    # Reading scattered rows twice would take longer than all the arithmetic.
    keeps_values = len(rows) * width * 16 <= training.tuning.memory_budget
    kept: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def read(piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        """The columns, shaped (columns, rows), and the target."""
        own = piece.of(rows)
        kind = np.float64 if training.bins.has_missing else training.table.dtype
        values = np.ascontiguousarray(training.table.columns(own, plan.columns), kind)
        if training.bins.has_missing:
            column, row = np.nonzero(np.isnan(values))
            has_missing[filled[piece.ranges].repeat(piece.length).take(row), column] = True
            values[column, row] = plan.fill.take(column)
        return values, training.targets[0].take(own)

    def measure(piece: Piece) -> list[np.ndarray]:
        parts, starts = read(piece), offsets(piece.length)
        if keeps_values:
            kept[piece.start.item(0)] = parts
        return [
            np.vstack([each.reduceat(part, starts, axis=-1) for part in parts]).T
            for each in (np.minimum, np.maximum)
        ]

    lowest, highest = np.full((2, len(node), width), [[[np.inf]], [[-np.inf]]])
    for piece, (low, high) in zip(pieces, training.threads.map(measure, pieces), strict=True):
        slots = filled[piece.ranges]
        lowest[slots], highest[slots] = (
            np.minimum(lowest[slots], low),
            np.maximum(highest[slots], high),
        )
    lowest, highest = (np.where(count[:, None], each + 0, 0) for each in (lowest, highest))
    half_lowest, scale = (lowest[filled] / 2).T, code_scale(lowest, highest)[filled].T
    codes = np.zeros((len(rows) + 1, width + 1), np.int16)

    def code(piece: Piece) -> None:
        columns, target = kept.pop(piece.start.item(0)) if keeps_values else read(piece)
        values, own = np.empty((width, len(target))), codes[piece.start[0] :][: len(target)]
        np.multiply(columns, 0.5, out=values[:-1], dtype=np.float64)
        np.multiply(target, 0.5, out=values[-1], dtype=np.float64)
        values -= piece.spread(half_lowest)
        values *= piece.spread(scale)
        values += CODE_ROUNDING
        whole = values.astype(np.uint16)
        whole -= np.uint16(CODE_OFFSET)
        own[:, 0], own[:, 1:] = 1, whole.view(np.int16).T
        if n_classes:
            own[:, -1] = target.astype(np.int32).astype(np.int16)

    training.threads.map(code, pieces)
    weights = None
    if training.weights is not None:
        weights = np.append(
            np.maximum(np.rint(training.weights.take(rows) * plan.weight_scale), 1), 0
        )
    return QuantizedRows(count, lowest, highest, has_missing, QuantizedArrays(rows, codes, weights))


def _sample(
    level: Level, node: np.ndarray, share: np.ndarray, plan: QuantizationPlan
) -> tuple[np.ndarray, np.ndarray]:
    count = level.nodes.count[node]
    rows = Piece(slice(0), level.start[node], count).of(level.rows)
    if share.min() >= 1:
        return rows, count
    chosen = np.flatnonzero(plan.row_hashes.take(rows) <= sample_limits(share).repeat(count))
    return rows.take(chosen), counts_within(chosen, count)
