"""Launching kernels/linear/quantized_rows.cu and kernels/linear/moments.cu."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda.cart.histogram import make_tiles
from gputree.backends.cuda.groups import tiles_of
from gputree.backends.cuda.keys import values_of
from gputree.backends.cuda.source import WARP_CELLS
from gputree.backends.cuda.state import Level, Training
from gputree.engine.protocols.linear import (
    MAX_RESIDUAL,
    RESIDUAL_SHIFT,
    CutWindows,
    MarginFilter,
    QuantizationPlan,
    QuantizedRows,
    ResidualBands,
    code_scale,
    sample_limits,
)
from gputree.ranges import group_ranges, offsets

TILE_ROWS = 1024
SORTED_CELL_BYTES = 24


class QuantizedArrays(NamedTuple):
    rows: DeviceArray
    codes: DeviceArray
    weights: DeviceArray
    tiles: DeviceArray


def _tiles(training: Training, start: np.ndarray, count: np.ndarray) -> DeviceArray:
    return make_tiles(training, np.zeros_like(count), start, count, TILE_ROWS)


def quantize_rows(
    level: Level, node: np.ndarray, share: np.ndarray, plan: QuantizationPlan
) -> QuantizedRows[QuantizedArrays]:
    training, runtime, n_columns = level.training, level.training.runtime, len(plan.columns)
    rows, count = sampled_rows(level, node, share, _row_hashes(training, share, plan))
    columns = runtime.struct("QuantizedColumn", n_columns, fill=plan.fill, feature=plan.columns)
    tiles = _tiles(training, offsets(count), count)
    source = training.table.cells, training.targets, training.table.shape
    arguments = *source, runtime.upload(columns), n_columns, rows, tiles

    ranges = runtime.filled(0, "ColumnRange", len(node), n_columns + 1)
    runtime.launch("measure_columns", tiles.shape[0], *arguments, ranges)
    found = runtime.download(ranges)
    lowest, highest = (
        np.where(count[:, None], values_of(keys), 0)
        for keys in (~found["inverted_lowest"], found["highest"].copy())
    )
    scale = code_scale(lowest, highest)
    frames = runtime.struct("Frame", lowest.size, origin=lowest.ravel() / 2, scale=scale.ravel())
    codes, weights = (
        runtime.empty("short", *rows.shape, n_columns + 2),
        runtime.empty("int", *rows.shape),
    )
    runtime.launch(
        "quantize",
        tiles.shape[0],
        *(*arguments, runtime.upload(frames), training.weights, plan.weight_scale, codes, weights),
    )
    data = QuantizedArrays(rows, codes, weights, tiles)
    return QuantizedRows(count, lowest, highest, found["has_missing"] > 0, data)


def _row_hashes(
    training: Training, share: np.ndarray, plan: QuantizationPlan
) -> DeviceArray | None:
    """Return the hashes on the device. They are uploaded when a node is first sampled."""
    if share.min() < 1 and "row_hashes" not in training.cached:
        training.cached["row_hashes"] = training.runtime.upload(plan.row_hashes)
    return training.cached.get("row_hashes")


def sampled_rows(
    level: Level, node: np.ndarray, share: np.ndarray, row_hashes: DeviceArray | None = None
) -> tuple[DeviceArray, np.ndarray]:
    """Return about this share of each node's rows, node after node, and each node's count."""
    runtime, (tiles, count) = level.training.runtime, tiles_of(level, node)
    limits = runtime.upload(sample_limits(share))

    def list_sample(first_places: DeviceArray | None, rows: DeviceArray | None) -> DeviceArray:
        n_listed = runtime.filled(0, "int", len(node))
        arguments = level.nodes.rows, tiles, row_hashes, limits, first_places, n_listed, rows
        runtime.launch("list_sample", tiles.shape[0], *arguments)
        return n_listed

    if share.min() < 1:
        count = runtime.download(list_sample(None, None)).astype(np.intp)
    rows = runtime.empty("int", int(count.sum()))
    list_sample(runtime.upload(offsets(count).astype(np.int32)), rows)
    return rows, count


def moments(
    training: Training,
    quantized: QuantizedRows[QuantizedArrays],
    slot: np.ndarray,
    margins: MarginFilter | None,
) -> np.ndarray:
    uploaded = [
        training.runtime.upload(np.ascontiguousarray(each, np.int64)) for each in margins or ()
    ]
    start, count = offsets(quantized.n_rows)[slot], quantized.n_rows[slot]
    return _add_products(training, quantized.data, None, start, count, uploaded or [None] * 3)


def moments_along(
    training: Training,
    quantized: QuantizedRows[QuantizedArrays],
    windows: CutWindows,
    n_groups: int,
) -> tuple[np.ndarray, np.ndarray]:
    runtime, data, count = training.runtime, quantized.data, quantized.n_rows[windows.slot]
    found = np.empty((len(count), n_groups + 1, *data.codes.shape[1:] * 2), np.int64)
    highest = np.empty((len(count), n_groups))
    for pairs in group_ranges(count, training.tuning.memory_budget // 2 // SORTED_CELL_BYTES):
        own, (slot, feature, start, end) = count[pairs], (each[pairs] for each in windows)
        records = runtime.struct(
            "CutWindow",
            len(own),
            start=start,
            end=end,
            pair=np.arange(len(own)),
            feature=feature,
            first_row=offsets(quantized.n_rows)[slot],
            count=own,
            first_cell=offsets(own),
        )
        cells = [runtime.empty(kind, int(own.sum())) for kind in ("Key", "int", "Sum", "int")]
        groups = runtime.filled(0, "GroupSize", len(own), n_groups + 1)
        for kernel, listed in (
            ("group_small_windows", records[(own > 0) & (own <= WARP_CELLS)]),
            ("group_large_windows", records[own > WARP_CELLS]),
        ):
            runtime.launch(
                kernel,
                len(listed),
                *(training.table.cells, training.table.shape, data.rows, data.weights),
                *(runtime.upload(listed), n_groups),
                *(*cells, groups),
            )
        sizes = runtime.download(groups)
        highest[pairs] = values_of(sizes["highest"][:, :-1].astype(runtime.types["Key"]))
        size = sizes["n_rows"].ravel().astype(np.intp)
        sums = _add_products(training, data, cells[1], offsets(size), size, [None] * 3)
        found[pairs] = sums.reshape(found[pairs].shape)
    return found, highest


def residual_sums(
    training: Training, quantized: QuantizedRows[QuantizedArrays], bands: ResidualBands
) -> np.ndarray:
    runtime, data = training.runtime, quantized.data
    width, tiles = data.codes.shape[1], data.tiles
    sums = runtime.filled(0, "i64", *bands.low.shape, width)
    runtime.launch(
        "residual_sums",
        tiles.shape[0],
        *(data.codes, data.weights, width, tiles),
        *(runtime.upload(np.ascontiguousarray(each)) for each in bands),
        *(bands.low.shape[1], RESIDUAL_SHIFT, MAX_RESIDUAL, sums),
    )
    return runtime.download(sums)


def _add_products(
    training: Training,
    data: QuantizedArrays,
    index: DeviceArray | None,
    start: np.ndarray,
    count: np.ndarray,
    margins: Sequence[DeviceArray | None],
) -> np.ndarray:
    runtime, width, tiles = training.runtime, data.codes.shape[1], _tiles(training, start, count)
    sums = runtime.filled(0, "i64", len(count), width, width)
    runtime.launch(
        "moments", tiles.shape[0], data.codes, data.weights, width, index, tiles, *margins, sums
    )
    return runtime.download(sums)
