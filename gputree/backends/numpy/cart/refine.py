"""Collect the rows of the live bins, and try every cut among them."""

from collections.abc import Callable

import numpy as np

from gputree.backends.numpy.cart.scan import LiveBins
from gputree.backends.numpy.cart.segments import make_segments
from gputree.backends.numpy.pieces import Piece, cut_ranges
from gputree.backends.numpy.state import Level, Training
from gputree.engine.candidates import Candidates
from gputree.engine.scoring import Scorer, rows_of
from gputree.engine.thresholds import BUDGET_PER_LIVE_CELL, Batch, Insides
from gputree.ranges import counts_within, group_ranges, offsets, spread

NEAR_PER_LOOKUP = 6  # a row within the range of live bins costs this many plain lookups


Search = Callable[[Training, Level, Insides], list[Candidates]]


def search_own_rows(training: Training, level: Level, insides: Insides) -> list[Candidates]:
    found = []
    for group in group_ranges(
        insides.n_rows, training.tuning.memory_budget // BUDGET_PER_LIVE_CELL
    ):
        bins = insides.at(group)
        rows, start = collect(training, level, bins)
        found += search_insides(training, level, bins, rows, start)
    return found


def refine(
    training: Training,
    level: Level,
    batch: Batch,
    histograms: np.ndarray,
    live: LiveBins,
    search: Search = search_own_rows,
) -> Candidates:
    criterion = training.criterion
    # By feature of a node, then bin: the order in which their cells are collected.
    line = live.slot * histograms.shape[1] + live.place
    order = np.argsort(line * training.bins.n_bins + live.bin)
    live, line = live.at(order), line.take(order)
    node = batch.nodes["node"][live.slot].astype(np.intp)

    def running(bins: np.ndarray | int) -> np.ndarray:
        return histograms[live.slot, live.place, :, bins].T

    missing_left = (running(-1) - running(-2)) * ~live.missing_right
    through = running(live.bin) + missing_left
    before = running(live.bin - 1) * (live.bin > 0) + missing_left

    # A bin of one value has only its upper edge to offer.
    only_value = training.bins.only_value[live.feature, live.bin]
    edges = np.flatnonzero(~np.isnan(only_value))
    at = node[edges]
    scorer = Scorer(level.nodes, at)
    score = scorer.score(*scorer.sides(through[:, edges])[:2])
    found = [
        Candidates(at, score, live.feature[edges], only_value[edges], live.missing_right[edges])
    ]

    crowded = np.flatnonzero(np.isnan(only_value))
    count = rows_of(criterion, through - before)
    insides = Insides(node, line, live.feature, live.bin, live.missing_right, count, before)
    return Candidates.join(found + search(training, level, insides.at(crowded)))


def collect(training: Training, level: Level, bins: Insides) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the bins, and where each bin's begin. Both placements of a bin share them."""
    _, first, line_number = np.unique(bins.pair, return_index=True, return_inverse=True)
    n_bins, code_type = training.bins.n_bins, training.bins.by_feature.dtype
    place = line_number * n_bins + bins.bin
    is_live = np.zeros(len(first) * n_bins, bool)
    is_live[place] = True

    feature, lowest = bins.feature[first], bins.bin[first].astype(code_type)
    span = np.maximum.reduceat(bins.bin, first).astype(code_type) - lowest
    places_start = np.arange(0, len(is_live), n_bins)

    def pick(piece: Piece) -> np.ndarray:
        codes = training.bins.codes_of(level.rows, piece, feature[piece.ranges])
        # Live bins tend to be neighbours, and testing a range is far cheaper than a lookup.
        is_near = codes - piece.spread(lowest) <= piece.spread(span)
        if NEAR_PER_LOOKUP * np.count_nonzero(is_near) > len(codes):
            is_near = is_live.take(piece.spread(places_start) + codes)
        near = is_near.nonzero()[0]
        n_near = counts_within(near, piece.length)
        places = spread(places_start[piece.ranges], n_near) + codes.take(near)
        near += spread(piece.start - offsets(piece.length), n_near)
        hits = is_live.take(places).nonzero()[0]
        return places.take(hits) << 32 | level.rows.take(near.take(hits))

    nodes = bins.node[first]
    pieces = cut_ranges(level.start[nodes], level.nodes.count[nodes], training.tuning.block_cells)
    cells = np.concatenate(training.threads.map(pick, pieces))
    cells.sort()
    start = cells.searchsorted(place << 32)
    cells &= 0xFFFFFFFF
    return cells, start


def search_insides(
    training: Training, level: Level, bins: Insides, rows: np.ndarray, start: np.ndarray
) -> list[Candidates]:
    node, count, before = bins.node, bins.n_rows, bins.before

    def search(group: slice) -> Candidates:
        piece = Piece(group, start[group], count[group])
        piece_rows = piece.of(rows)
        segments = make_segments(
            training, level, node[group], piece.length, piece_rows, before[:, group]
        )
        values = training.table.cells(piece_rows, piece.spread(bins.feature))
        cuts = segments.best_cuts(
            values[None], training.features.directions[bins.feature[group]][None]
        )
        at = cuts.segment + group.start
        return Candidates(node[at], cuts.score, bins.feature[at], cuts.low, bins.missing_right[at])

    cells_at_once = training.tuning.block_cells // training.criterion.n_channels // 2
    return training.threads.map(search, group_ranges(count, cells_at_once))
