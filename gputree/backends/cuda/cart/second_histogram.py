"""A second histogram with 16 times the bins, for nodes with too many live cells to sort.

That happens where no split stands out, as in noise. The ordinary kernels do the work, compiled for
more bins.
"""

import math
from dataclasses import replace

import numpy as np

from gputree.backends.cuda.cart import search
from gputree.backends.cuda.cart.histogram import Histograms, histogram
from gputree.backends.cuda.encode import histogram_bytes
from gputree.backends.cuda.runtime import Runtime
from gputree.backends.cuda.state import Candidates, Level, Training
from gputree.engine.protocols.core import N_BINS, SECOND_HISTOGRAM_FACTOR
from gputree.engine.thresholds import Batch
from gputree.ranges import slices

# With more channels, one feature's sums would not fit in a block's shared memory, and a second
# histogram would cost more than sorting.
MAX_CHANNELS = 5
# Sorting one live cell costs about as much as adding this many cells to a histogram.
CELLS_PER_SORTED_CELL = 8
WORTH_ENCODING = 32  # the table gets finer bins once 1 cell in this many is live
# Second histograms may take 1 part in this many of the memory budget.
BUDGET_SHARES = 8


def refine_in_stages(
    training: Training, level: Level, batch: Batch, histograms: Histograms, live: search.LiveBins
) -> list[Candidates]:
    runtime, n_features = training.runtime, len(histograms.draw)
    tiles = search.collect_tiles(training, batch)  # made while the device is still scanning
    counts = search.live_counts(training, live)
    least = (
        batch.nodes["count"] // CELLS_PER_SORTED_CELL
        + SECOND_HISTOGRAM_FACTOR * training.tuning.small_node_rows
    )
    found = []
    if counts[0] > int(least.sum()) * n_features and _may_bin_again(training, counts[0]):
        scans = runtime.download(live.scans).reshape(-1, n_features)
        is_crowded = scans["n_cells"].sum(axis=1) > least.astype(np.int64) * n_features
        scans[is_crowded] = 0
        runtime.device.copy_in(live.scans.address, scans)
        counts = tuple(int(scans[name].sum()) for name in search.COUNTS)
        found = _search_second_histograms(
            _with_more_bins(training), level, batch.nodes[is_crowded], histograms.draw
        )
    return [*found, search.refine(training, level, histograms, live, tiles, counts)]


def _may_bin_again(training: Training, n_live_cells: int) -> bool:
    if training.second_histogram:
        return True
    budget, n_channels = training.tuning.memory_budget, training.criterion.n_channels
    one_node = SECOND_HISTOGRAM_FACTOR * histogram_bytes(
        training.runtime, training.n_features, n_channels
    )
    return (
        n_channels <= MAX_CHANNELS
        and n_live_cells * WORTH_ENCODING > training.table.n_rows * training.n_features
        and one_node <= budget // BUDGET_SHARES
        and 2 * math.prod(training.codes.shape) <= training.spare_bytes
    )


def _with_more_bins(training: Training) -> Training:
    if not training.second_histogram:
        variant = replace(training.runtime.variant, n_bins=SECOND_HISTOGRAM_FACTOR * N_BINS)
        runtime, table = Runtime(training.runtime.device, variant), training.table
        edges = runtime.empty("Key", training.n_features, variant.n_bins)
        codes = runtime.empty("Code", *training.codes.shape)
        runtime.launch_threads(
            "subdivide",
            max(math.prod(codes.shape), math.prod(edges.shape)),
            *(table.cells, table.shape, training.edges, training.codes, edges, codes),
        )
        training.second_histogram.update(
            runtime=runtime, edges=edges, codes=codes, moves_codes=False
        )
    return replace(training, **training.second_histogram)


def _search_second_histograms(
    training: Training, level: Level, nodes: np.ndarray, draw: range
) -> list[Candidates]:
    size = histogram_bytes(training.runtime, len(draw), training.criterion.n_channels)
    found = []
    for slots in slices(len(nodes), training.tuning.memory_budget // BUDGET_SHARES // size):
        batch = Batch.built_whole(nodes[slots])
        histograms = histogram(training, level, batch, None, draw)
        live = search.scan(training, level, histograms)
        tiles, counts = search.collect_tiles(training, batch), search.live_counts(training, live)
        found.append(search.refine(training, level, histograms, live, tiles, counts))
    return found
