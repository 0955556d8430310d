"""Launching kernels/cart/histogram.cu."""

from typing import NamedTuple

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda.runtime import blocks_for
from gputree.backends.cuda.state import Level, Training
from gputree.engine.thresholds import Batch
from gputree.ranges import places

SHARED_BYTES = 112 << 10  # two blocks to a multiprocessor, where the device has that much
TILES_PER_MULTIPROCESSOR = 4


class Histograms(NamedTuple):
    sums: DeviceArray
    slots: DeviceArray
    draw: range


def histogram(
    training: Training, level: Level, batch: Batch, parents: Histograms | None, draw: range
) -> Histograms:
    runtime, n_features = training.runtime, len(draw)
    n_slots, n_channels = len(batch.nodes), training.criterion.n_channels
    words, channels, shared = _block_share(training, n_features)
    blocks_per_tile = blocks_for(n_features, _word_codes(training) * words) * blocks_for(
        n_channels, channels
    )
    n_tiles = blocks_for(TILES_PER_MULTIPROCESSOR * runtime.device.multiprocessors, blocks_per_tile)
    tile_rows = max(
        blocks_for(int(batch.build_count.sum()), n_tiles), training.tuning.block_cells // 16, 1
    )
    tiles = make_tiles(
        training, batch.nodes["node"], batch.build_start, batch.build_count, tile_rows
    )

    shape = (n_slots, n_features, n_channels, runtime.variant.n_bins)
    # A node's only tile overwrites its sums. Several tiles add to them, so they must start at 0.
    adds = batch.build_count.max() > tile_rows
    sums = runtime.filled(0, "Sum", *shape) if adds else runtime.empty("Sum", *shape)
    runtime.launch(
        "histogram",
        tiles.shape[0] * blocks_per_tile,
        *(*training.codes_of(level.nodes), training.targets, training.weights, level.nodes.rows),
        *(level.nodes.records, tiles, training.shape_for(draw), words, channels, sums),
        shared=shared,
    )
    slots = runtime.upload(
        runtime.struct(
            "Slot",
            n_slots,
            node=batch.nodes["node"],
            parent_slot=batch.parent_slot,
            sibling_slot=batch.sibling_slot,
        )
    )
    derived = np.flatnonzero(batch.parent_slot >= 0).astype(np.int32)
    if parents is not None and len(derived):
        arguments = (parents.sums, slots, runtime.upload(derived), training.table.shape, sums)
        runtime.launch("subtract", len(derived) * n_features, *arguments)
    return Histograms(sums, slots, draw)


def make_tiles(
    training: Training, node: np.ndarray, start: np.ndarray, count: np.ndarray, tile_rows: int
) -> DeviceArray:
    """Cut one range of rows per slot into tiles."""
    per_slot = -(-count // tile_rows)
    slot = np.arange(len(count)).repeat(per_slot)
    offset = places(per_slot) * tile_rows
    slot_count = count[slot]
    return training.runtime.upload(
        training.runtime.struct(
            "Tile",
            len(slot),
            slot=slot,
            node=node[slot],
            start=start[slot] + offset,
            count=np.minimum(slot_count - offset, tile_rows),
            is_whole=slot_count <= tile_rows,
        )
    )


def _word_codes(training: Training) -> int:
    return 4 // training.codes.dtype.itemsize


def _block_share(training: Training, n_features: int) -> tuple[int, int, int]:
    """How many words of codes and channels a block takes, and the shared memory for that."""
    runtime, n_channels = training.runtime, training.criterion.n_channels
    word_bytes = _word_codes(training) * runtime.variant.n_bins * runtime.types["Sum"].itemsize
    room = min(SHARED_BYTES, runtime.device.shared_bytes) // word_bytes

    def even_share(total: int, most: int) -> int:
        return blocks_for(total, blocks_for(total, most))

    channels = even_share(n_channels, room)
    words = even_share(blocks_for(n_features, _word_codes(training)), min(room // channels, 8))
    return words, channels, words * channels * word_bytes
