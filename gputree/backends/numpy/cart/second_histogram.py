"""A second histogram, 16 times finer, for a feature of which too much stays live to sort.

That happens where no split stands out, as in noise, or where a node lies within a few bins.
"""

from dataclasses import replace

import numpy as np

from gputree.backends.numpy.cart.histogram import Histograms, histogram
from gputree.backends.numpy.cart.refine import Search, refine, search_own_rows
from gputree.backends.numpy.cart.scan import LiveBins, scan
from gputree.backends.numpy.columns import OneColumn
from gputree.backends.numpy.encode import encode
from gputree.backends.numpy.state import Level, Training
from gputree.engine.candidates import Candidates
from gputree.engine.problem import Features
from gputree.engine.protocols.core import N_BINS, SECOND_HISTOGRAM_FACTOR
from gputree.engine.scoring import rows_of
from gputree.engine.thresholds import Batch
from gputree.ranges import slices

# A line is crowded once sorting its live cells costs more than counting all of its rows again.
ROWS_PER_SORTED_CELL = 10
SMALL_NODES_PER_SCAN = 6
WORTH_ENCODING = 3  # a feature is binned again once its crowded cells exceed 1 row in this many


def refine_in_stages(
    training: Training,
    level: Level,
    batch: Batch,
    built: Histograms,
    live: LiveBins,
    search: Search = search_own_rows,
) -> Candidates:
    histograms, n_slots, n_features = built.sums, len(batch.nodes), training.table.n_features
    through, before = (
        histograms[live.slot, live.place, :, at].T for at in (live.bin, live.bin - 1)
    )
    count = rows_of(training.criterion, through - before * (live.bin > 0))
    count *= np.isnan(training.bins.only_value[live.feature, live.bin])
    line = live.feature * n_slots + live.slot
    n_cells = np.bincount(line, count, n_features * n_slots).reshape(n_features, n_slots)

    least = SMALL_NODES_PER_SCAN * training.tuning.small_node_rows
    is_crowded = n_cells > batch.nodes["count"] // ROWS_PER_SORTED_CELL + least
    is_encoded = np.isin(np.arange(n_features), list(training.finer_bins))
    is_worth = (n_cells * is_crowded).sum(axis=1) * WORTH_ENCODING > training.table.n_rows
    is_crowded &= (is_encoded | is_worth)[:, None]
    sparse = live.at(np.flatnonzero(~is_crowded[live.feature, live.slot]))
    found = [refine(training, level, batch, histograms, sparse, search)]

    features = np.flatnonzero(is_crowded.any(axis=1)).tolist()
    inner = (
        training
        if len(features) < 2
        else replace(training, threads=training.threads.within_a_task())
    )

    def search_finer(feature: int) -> Candidates:
        return _search_finer(
            inner, level, batch.nodes[is_crowded[feature]], feature, live.floor[is_crowded[feature]]
        )

    return Candidates.join(found + training.threads.map(search_finer, features))


def _search_finer(
    training: Training, level: Level, nodes: np.ndarray, feature: int, floor: np.ndarray
) -> Candidates:
    """The ordinary primitives, on a table of this one feature."""
    column, sizes, own = OneColumn(training.table, feature), training.tuning, [feature]
    if feature not in training.finer_bins:
        finer = replace(
            sizes,
            max_bins=SECOND_HISTOGRAM_FACTOR * sizes.max_bins,
            block_cells=sizes.block_cells // 4,
        )
        training.finer_bins[feature] = encode(
            column, finer, training.threads, SECOND_HISTOGRAM_FACTOR * N_BINS
        )
    features = Features(training.features.n_levels[own], training.features.directions[own], 1)
    training = replace(training, table=column, bins=training.finer_bins[feature], features=features)

    found, slot_sums = [], SECOND_HISTOGRAM_FACTOR * N_BINS * training.criterion.n_channels
    for slots in slices(len(nodes), sizes.block_cells // slot_sums):
        batch = Batch.built_whole(nodes[slots])
        histograms = histogram(training, level, batch, None, range(1))
        live = scan(training, level, batch, histograms, floor[slots])
        found.append(refine(training, level, batch, histograms.sums, live))
    candidates = Candidates.join(found)
    return candidates._replace(feature=candidates.feature + feature)
