"""Searching a sparse table through its stored entries alone.

A line is one feature of one node. It falls into negative values, zeros, positive values and
missing ones; the zeros are never read, since their sums are what the others leave of the node's.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gputree.backends.numpy.cart.segments import make_segments
from gputree.backends.numpy.grid import row_values
from gputree.backends.numpy.pieces import Piece
from gputree.backends.numpy.state import Level, Training
from gputree.engine.candidates import Candidates
from gputree.engine.draws import drawn_features
from gputree.engine.problem import UNORDERED
from gputree.engine.scoring import Scorer, rows_of
from gputree.ranges import group_ranges

BLOCKS_AT_ONCE = 16
NEGATIVE, ZERO, POSITIVE, MISSING = range(4)


class Lines(NamedTuple):
    node: np.ndarray
    feature: np.ndarray
    start: np.ndarray  # of its entries
    length: np.ndarray


def sparse_nodes(training: Training, level: Level, draw: range) -> Iterator[Candidates]:
    matrix, count = training.table.array, level.nodes.count[level.small]
    size = count * (matrix.nnz // matrix.shape[0] + 1) + len(draw) * training.features.are_drawn
    for group in group_ranges(size, BLOCKS_AT_ONCE * training.tuning.block_cells):
        yield from _search_nodes(training, level, level.small[group], draw)


def _search_nodes(
    training: Training, level: Level, nodes: np.ndarray, draw: range
) -> Iterator[Candidates]:
    count, features = level.nodes.count[nodes], training.features
    rows = Piece(slice(0), level.start[nodes], count).of(level.rows)
    # By column, entries keep the order of their rows, and so come line by line.
    entries = training.table.array[rows].tocsc()
    keys = np.arange(0, entries.shape[1] * len(nodes), len(nodes)).repeat(np.diff(entries.indptr))
    keys += np.arange(len(nodes)).repeat(count).take(entries.indices)
    start = np.flatnonzero(np.diff(keys, prepend=-1))
    feature, own = np.divmod(keys.take(start), len(nodes))
    is_wanted = features.roles.take(feature) != UNORDERED
    if features.are_drawn:
        drawn = drawn_features(features, level.nodes.path[nodes], draw)
        is_wanted &= np.isin(keys.take(start), drawn * len(nodes) + np.arange(len(nodes)))
    length = np.diff(start, append=len(keys))
    lines = Lines(*(each.compress(is_wanted) for each in (nodes.take(own), feature, start, length)))

    def search(block: slice) -> Candidates:
        own = Lines(*(each[block] for each in lines))
        piece = Piece(block, own.start, own.length)
        found = _search_lines(
            training, level, own, rows.take(piece.of(entries.indices)), piece.of(entries.data)
        )
        return found.at(found.winners(len(level.start)))

    at_once = training.tuning.block_cells // 2 // training.criterion.n_channels
    if found := training.threads.map(search, group_ranges(lines.length, at_once)):
        yield Candidates.join(found)


def _search_lines(
    training: Training, level: Level, lines: Lines, rows: np.ndarray, values: np.ndarray
) -> Candidates:
    criterion, n_lines = training.criterion, len(lines.node)
    line = np.arange(n_lines).repeat(lines.length)
    part = ZERO + (values > 0) - (values < 0) + (MISSING - ZERO) * np.isnan(values)
    on_grid = row_values(training, level.nodes.grid, rows, lines.node, lines.length)
    sums = on_grid.summed(part * n_lines + line, 4 * n_lines).reshape(-1, 4, n_lines)
    n_rows = rows_of(criterion, sums)
    through_zero = (
        level.nodes.sums.take(lines.node, axis=0).T - sums[:, POSITIVE] - sums[:, MISSING]
    )
    has_zeros = rows_of(criterion, through_zero) > n_rows[NEGATIVE]
    direction, found = training.features.directions.take(lines.feature), []

    def add(at: np.ndarray, score: np.ndarray, low: np.ndarray, missing_left: bool) -> None:
        side = np.full(len(at), not missing_left)
        found.append(Candidates(lines.node.take(at), score, lines.feature.take(at), low, side))

    for missing_left in (False, True)[: 1 + n_rows[MISSING].any()]:
        applies = n_rows[MISSING] >= missing_left
        missing = sums[:, MISSING] * missing_left
        at = np.flatnonzero(applies & has_zeros)
        left = (through_zero + missing).take(at, axis=1)
        score = Scorer(level.nodes, lines.node.take(at)).admitted_score(left, direction.take(at))
        admitted = np.flatnonzero(score >= 0)
        add(
            at.take(admitted),
            score.take(admitted),
            np.zeros(len(admitted), values.dtype),
            missing_left,
        )

        for sign, before in ((NEGATIVE, missing), (POSITIVE, through_zero + missing)):
            at = np.flatnonzero(applies & (n_rows[sign] > 0))
            if not len(at):
                continue
            chosen = np.flatnonzero((part == sign) & applies.take(line))
            nodes, count = lines.node.take(at), n_rows[sign].take(at)
            segments = make_segments(
                training, level, nodes, count, rows.take(chosen), before.take(at, axis=1)
            )
            cuts = segments.best_cuts(values.take(chosen)[None], direction.take(at)[None])
            add(at.take(cuts.segment), cuts.score, cuts.low, missing_left)
    return Candidates.join(found)
