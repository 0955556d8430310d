"""Searching a sparse table through its stored entries alone.

The rows of a pair, which is one feature of one node, fall into four parts: negative, zero, positive
and missing. The zeros are never read, since their sums are what the others leave of the node's.
"""

from collections.abc import Iterator

import numpy as np

from gputree.backends.numpy.cart.cuts import best_cuts
from gputree.backends.numpy.cart.segments import Segments
from gputree.backends.numpy.grid import row_values
from gputree.backends.numpy.state import Level
from gputree.engine.candidates import Candidates
from gputree.engine.draws import drawn_features
from gputree.engine.problem import UNORDERED
from gputree.engine.scoring import Scorer, rows_of
from gputree.ranges import group_ranges, spans

BLOCKS_AT_ONCE = 16
NEGATIVE, ZERO, POSITIVE, MISSING = range(4)


def sparse_nodes(level: Level, draw: range) -> Iterator[Candidates]:
    training = level.training
    count = level.nodes.count[level.small]
    matrix = level.training.table.array
    size = count * (matrix.nnz // matrix.shape[0] + 1) + len(draw) * training.features.are_drawn
    for group in group_ranges(size, BLOCKS_AT_ONCE * training.tuning.block_cells):
        if found := _search_nodes(level, level.small[group], draw):
            yield Candidates.join(found)


def _search_nodes(level: Level, nodes: np.ndarray, draw: range) -> list[Candidates]:
    training, features, rows = level.training, level.training.features, level.rows_of(nodes)
    # By column, entries keep the order of their rows, and so come pair by pair.
    entries = training.table.array[rows].tocsc()
    keys = np.arange(0, entries.shape[1] * len(nodes), len(nodes)).repeat(np.diff(entries.indptr))
    keys += np.arange(len(nodes)).repeat(level.nodes.count[nodes]).take(entries.indices)
    start = np.flatnonzero(np.diff(keys, prepend=-1))
    feature, slot = np.divmod(keys.take(start), len(nodes))
    is_wanted = features.roles.take(feature) != UNORDERED
    if features.are_drawn:
        drawn = drawn_features(features, level.nodes.path[nodes], draw)
        is_wanted &= np.isin(keys.take(start), drawn * len(nodes) + np.arange(len(nodes)))
    length, wanted = np.diff(start, append=len(keys)), np.flatnonzero(is_wanted)

    def search(block: slice) -> Candidates:
        pairs = wanted[block]
        at = spans(start[pairs], length[pairs])
        stored = rows.take(entries.indices.take(at)), entries.data.take(at)
        found = _search_pairs(level, nodes[slot[pairs]], feature[pairs], length[pairs], *stored)
        return found.at(found.winners(len(level.start)))

    at_once = training.tuning.block_cells // 2 // training.criterion.n_channels
    return training.threads.map(search, group_ranges(length[wanted], at_once))


def _search_pairs(
    level: Level,
    node: np.ndarray,
    feature: np.ndarray,
    length: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
) -> Candidates:
    """Each pair has `length` stored entries, with these rows and values."""
    training, pair, found = level.training, np.arange(len(node)).repeat(length), []
    part = ZERO + (values > 0) - (values < 0) + (MISSING - ZERO) * np.isnan(values)
    on_grid = row_values(training, level.nodes.grid, rows, node, length)
    sums = on_grid.summed(part * len(node) + pair, 4 * len(node)).reshape(-1, 4, len(node))
    n_rows = rows_of(training.criterion, sums)
    through_zero = level.nodes.sums.take(node, axis=0).T - sums[:, POSITIVE] - sums[:, MISSING]
    has_zeros = rows_of(training.criterion, through_zero) > n_rows[NEGATIVE]

    for missing_left in (False, True) if n_rows[MISSING].any() else (False,):
        applies, missing = n_rows[MISSING] >= missing_left, sums[:, MISSING] * missing_left
        missing_right = np.full(len(node), not missing_left)
        at = np.flatnonzero(applies & has_zeros)
        left = (through_zero + missing).take(at, axis=1)
        direction = training.features.directions[feature[at]]
        score = Scorer(level.nodes, node[at]).admitted_score(left, direction)
        at_zero = Candidates(
            node[at], score, feature[at], np.zeros(len(at), values.dtype), missing_right[at]
        )
        found.append(at_zero.at(np.flatnonzero(score >= 0)))

        for sign, before in ((NEGATIVE, missing), (POSITIVE, through_zero + missing)):
            if len(at := np.flatnonzero(applies & (n_rows[sign] > 0))):
                own = np.flatnonzero((part == sign) & applies.take(pair))
                segments = Segments(
                    level, node[at], n_rows[sign][at], rows[own], before.take(at, axis=1)
                )
                found.append(
                    best_cuts(
                        segments, values[own][None], feature[at][None], missing_right[at][None]
                    )
                )
    return Candidates.join(found)
