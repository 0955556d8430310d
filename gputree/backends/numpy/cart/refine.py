"""Collect the rows of the live bins, and try every cut among them."""

from collections.abc import Callable

import numpy as np

from gputree.backends.numpy.cart.cuts import best_cuts
from gputree.backends.numpy.cart.scan import LiveBins
from gputree.backends.numpy.cart.segments import Segments
from gputree.backends.numpy.pieces import Piece
from gputree.backends.numpy.state import Level
from gputree.engine.candidates import Candidates
from gputree.engine.protocols.core import MISSING_BIN, N_BINS
from gputree.engine.scoring import Scorer, rows_of
from gputree.engine.thresholds import BUDGET_PER_LIVE_CELL, Batch, Insides
from gputree.ranges import gather, group_ranges, spans, spread

type Search = Callable[[Level, Insides], list[Candidates]]


def refine(
    level: Level, batch: Batch, histograms: np.ndarray, live: LiveBins, search: Search
) -> Candidates:
    """`search` finds the best cuts in the bins that hold several values."""
    pair = live.slot * histograms.shape[1] + live.place
    order = np.argsort(pair * N_BINS + live.bin)
    live, pair = live.at(order), pair.take(order)
    node = batch.nodes["node"][live.slot].astype(np.intp)

    def running(bins: np.ndarray | int) -> np.ndarray:
        return histograms[live.slot, live.place, :, bins].T

    missing_left = (running(MISSING_BIN) - running(MISSING_BIN - 1)) * ~live.missing_right
    through = running(live.bin) + missing_left
    before = running(live.bin - 1) * (live.bin > 0) + missing_left

    # A bin of one value has only its upper edge to offer.
    only_value = level.training.bins.only_value[live.feature, live.bin]
    at = np.flatnonzero(~np.isnan(only_value))
    scorer = Scorer(level.nodes, node[at])
    score = scorer.score(*scorer.sides(through[:, at])[:2])
    edges = Candidates(node[at], score, live.feature[at], only_value[at], live.missing_right[at])

    count = rows_of(level.training.criterion, through - before)
    insides = Insides(node, pair, live.feature, live.bin, live.missing_right, count, before)
    return Candidates.join([edges, *search(level, insides.at(np.isnan(only_value)))])


def search_own_rows(level: Level, insides: Insides) -> list[Candidates]:
    most_cells, found = level.training.tuning.memory_budget // BUDGET_PER_LIVE_CELL, []
    for bins in map(insides.at, group_ranges(insides.n_rows, most_cells)):
        found += search_insides(level, bins, *collect(level, bins))
    return found


def collect(level: Level, bins: Insides) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the bins, and where each bin's begin. Both placements of a bin share them."""
    _, first, pair = np.unique(bins.pair, return_index=True, return_inverse=True)
    key, codes = pair * N_BINS + bins.bin, level.training.bins.codes
    is_live = np.zeros(len(first) * N_BINS, bool)
    is_live[key] = True
    first_key, first_code = np.arange(0, len(is_live), N_BINS), bins.feature[first] * codes.shape[1]

    def pick(piece: Piece) -> np.ndarray:
        rows = piece.of(level.rows)
        keys = piece.spread(first_key) + gather(codes, piece.spread(first_code) + rows)
        live = np.flatnonzero(gather(is_live, keys))
        return keys.take(live) << 32 | rows.take(live)

    cells = np.concatenate(level.training.threads.map(pick, level.pieces(bins.node[first])))
    cells.sort()
    start = cells.searchsorted(key << 32)
    cells &= 0xFFFFFFFF
    return cells, start


def search_insides(
    level: Level, bins: Insides, rows: np.ndarray, start: np.ndarray
) -> list[Candidates]:
    training = level.training

    def search(group: slice) -> Candidates:
        own = bins.at(group)
        own_rows = gather(rows, spans(start[group], own.n_rows))
        segments = Segments(level, own.node, own.n_rows, own_rows, own.before)
        values = training.table.cells(own_rows, spread(own.feature, own.n_rows))
        return best_cuts(segments, values[None], own.feature[None], own.missing_right[None])

    cells_at_once = training.tuning.block_cells // training.criterion.n_channels // 2
    return training.threads.map(search, group_ranges(bins.n_rows, cells_at_once))
