"""Launching the kernels that find splits: scan, collect, refine, small_nodes and reduce."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda.cart.histogram import Histograms, make_tiles
from gputree.backends.cuda.runtime import blocks_for
from gputree.backends.cuda.source import WARP_CELLS
from gputree.backends.cuda.state import Candidates, Level, Training
from gputree.engine.thresholds import Batch
from gputree.ranges import group_ranges, slices

WARPS_PER_MULTIPROCESSOR = 64  # enough small-node work in flight to fill the device
COLLECT_TILE_ROWS = 4096
# Crowded bins that average fewer cells than this sort faster in blocks of that many threads.
FEW_CROWDED_CELLS, FEW_CELLS_THREADS = 2048, 256
MOST_REDUCED_BY_A_THREAD = 8
NO_CANDIDATE_BYTE = 0xBF  # a float64 made of these bytes is negative, which means no score
COUNTS = ("n_cells", "n_pieces", "n_crowded")


class LiveBins(NamedTuple):
    scans: DeviceArray
    bounds: DeviceArray
    counts: DeviceArray
    candidates: DeviceArray  # the best of each histogram so far


class HistogramRange(NamedTuple):
    """Consecutive histograms whose live cells are collected and searched together."""

    first_histogram: int
    end_histogram: int
    n_cells: int
    n_pieces: int
    n_crowded: int


def scan(training: Training, level: Level, histograms: Histograms) -> LiveBins:
    runtime, (sums, slots, draw) = training.runtime, histograms
    shape = training.shape_for(draw)
    n_slots, n_features = sums.shape[:2]
    n_histograms, nodes = n_slots * n_features, level.nodes.records
    live = LiveBins(
        scans=runtime.filled(0, "HistogramScan", n_histograms),
        bounds=runtime.empty("float", n_histograms, runtime.variant.n_bins),
        counts=runtime.filled(0, "LiveCounts", 1),
        candidates=runtime.filled(NO_CANDIDATE_BYTE, "Candidate", n_slots, n_features),
    )
    runtime.launch_warps(
        "scan",
        n_histograms,
        *(sums, training.edges, slots, nodes, level.sums, shape, n_slots),
        *(live.bounds, live.scans, live.candidates),
    )
    runtime.launch_warps(
        "mark_live",
        n_histograms,
        *(sums, live.bounds, slots, nodes, shape, n_histograms, live.scans, live.counts),
    )
    return live


def collect_tiles(training: Training, batch: Batch) -> DeviceArray:
    ranges = batch.nodes["node"], batch.nodes["start"], batch.nodes["count"]
    return make_tiles(training, *ranges, COLLECT_TILE_ROWS)


def live_counts(training: Training, live: LiveBins) -> tuple[int, ...]:
    """The batch's live cells, pieces and crowded bins."""
    return training.runtime.download(live.counts)[0].item()


def refine(
    training: Training,
    level: Level,
    histograms: Histograms,
    live: LiveBins,
    tiles: DeviceArray,
    totals: tuple[int, ...],
) -> Candidates:
    for part in _ranges_that_fit(training, live, totals):
        if part.n_cells:
            _refine_range(training, level, histograms, live, tiles, part)
    return Candidates(live.candidates, histograms.slots)


def _ranges_that_fit(
    training: Training, live: LiveBins, totals: tuple[int, ...]
) -> Iterator[HistogramRange]:
    """Divide the histograms so that each range's live cells fit in a third of the budget."""
    runtime, types = training.runtime, training.runtime.types
    cell_bytes = 2 * (types["Key"].itemsize + 4)
    cell_bytes += blocks_for(training.criterion.n_channels * types["Sum"].itemsize, WARP_CELLS)
    piece_bytes = types["Piece"].itemsize + types["Candidate"].itemsize
    budget = max(training.tuning.memory_budget // 3, 1)

    n_cells, n_pieces, n_crowded = totals
    if n_cells * cell_bytes + n_pieces * piece_bytes <= budget:
        yield HistogramRange(0, live.scans.shape[0], n_cells, n_pieces, n_crowded)
        return
    scans = runtime.download(live.scans)
    counts = np.stack([scans[name] for name in COUNTS], axis=1, dtype=np.int64)
    size = counts[:, 0] * cell_bytes + counts[:, 1] * piece_bytes
    for part in group_ranges(size, budget):
        yield HistogramRange(part.start, part.stop, *counts[part].sum(axis=0).tolist())


def _refine_range(
    training: Training,
    level: Level,
    histograms: Histograms,
    live: LiveBins,
    tiles: DeviceArray,
    part: HistogramRange,
) -> None:
    runtime, (sums, slots, draw) = training.runtime, histograms
    shape = training.shape_for(draw)
    first_histogram, end_histogram, n_cells, n_pieces, n_crowded = part
    nodes, row_data = level.nodes.records, (training.targets, training.weights)
    pieces, crowded = runtime.empty("Piece", n_pieces), runtime.empty("int", n_crowded)
    cursors = live.bounds.view(runtime.types["int"], *live.bounds.shape)  # reuses their memory
    runtime.launch_warps(
        "list_pieces",
        end_histogram - first_histogram,
        *(
            sums,
            shape,
            first_histogram,
            end_histogram,
            live.scans,
            runtime.filled(0, "LiveCounts", 1),
        ),
        *(cursors, pieces, crowded),
    )
    cells = runtime.empty("Key", n_cells), runtime.empty("int", n_cells)
    runtime.launch(
        "collect",
        tiles.shape[0] * blocks_for(len(draw), 32),
        *(training.table.cells, *training.codes_of(level.nodes), level.nodes.rows, nodes, tiles),
        *(live.scans, shape, first_histogram, end_histogram, cursors, *cells),
    )
    earlier_sums = None
    if n_crowded:
        earlier_sums = runtime.empty(
            "Sum", n_cells // WARP_CELLS + 1, training.criterion.n_channels
        )
        spare = runtime.empty("Key", n_cells), runtime.empty("int", n_cells)
        runtime.launch(
            "sort_crowded",
            n_crowded,
            *(*row_data, pieces, crowded, slots, nodes, shape, *cells, *spare, earlier_sums),
            threads=FEW_CELLS_THREADS if n_cells < FEW_CROWDED_CELLS * n_crowded else 0,
        )
    found = runtime.empty("Candidate", n_pieces)
    runtime.launch(
        "refine",
        n_pieces,
        *(*row_data, sums, pieces, slots, nodes, level.sums, *cells, earlier_sums, shape, found),
    )
    runtime.launch_warps(
        "reduce_pieces",
        end_histogram - first_histogram,
        found,
        live.scans,
        first_histogram,
        end_histogram,
        live.candidates,
    )


def small_nodes(training: Training, level: Level, draw: range) -> Iterator[list[Candidates]]:
    runtime, n_small = training.runtime, level.small.shape[0]
    if not n_small:
        return
    wanted = WARPS_PER_MULTIPROCESSOR * runtime.device.multiprocessors
    n_shares = min(blocks_for(wanted, n_small), len(draw))
    found = runtime.empty("Candidate", n_small, n_shares)
    runtime.launch(
        "small_nodes",
        n_small * n_shares,
        *(training.table.cells, training.targets, training.weights, level.nodes.rows),
        *(level.nodes.records, level.sums, level.small, training.shape_for(draw)),
        *(n_shares, found),
    )
    yield [Candidates(found, level.small)]


def random_cuts(training: Training, level: Level, draw: range) -> Iterator[Candidates]:
    """Yields a candidate for each node and feature, in parts that fit the memory budget."""
    runtime, budget = training.runtime, training.tuning.memory_budget
    at_once = budget // 4 // (len(draw) * runtime.types["Candidate"].itemsize)
    large = runtime.upload(np.ascontiguousarray(level.large["node"]))
    for nodes, threads in ((level.small, 32), (large, 0)):
        for part in slices(nodes.shape[0], at_once):
            size = part.stop - part.start
            listed = nodes.view(nodes.dtype, size, offset=part.start * nodes.dtype.itemsize)
            found = runtime.empty("Candidate", size, len(draw))
            runtime.launch(
                "random_cuts",
                size * len(draw),
                *(training.table.cells, training.targets, training.weights, level.nodes.rows),
                *(level.nodes.records, level.sums, listed, training.shape_for(draw), found),
                threads=threads,
            )
            yield Candidates(found, listed)


def reduce(
    training: Training, level: Level, root: DeviceArray, candidates: Candidates, first_feature: int
) -> None:
    runtime, (splits, listed) = training.runtime, candidates
    n_listed, per_node = splits.shape
    stride = listed.dtype.itemsize // 4
    lanes = 1 if per_node <= MOST_REDUCED_BY_A_THREAD else 32
    runtime.launch_threads(
        "reduce",
        n_listed * lanes,
        *(splits, per_node, lanes, listed.view(runtime.types["int"], n_listed, stride), stride),
        *(n_listed, first_feature, root, level.nodes.records),
    )
