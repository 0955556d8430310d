"""One random cut of each drawn feature, as in extremely randomised trees."""

import numpy as np

from gputree.backends.numpy.cart.packing import Packing
from gputree.backends.numpy.grid import RowValues, row_values
from gputree.backends.numpy.pieces import Piece
from gputree.backends.numpy.state import Level, Training
from gputree.engine.candidates import Candidates, Proposals
from gputree.engine.draws import drawn_in_groups
from gputree.engine.pivots import drawn_pivots
from gputree.engine.problem import UNORDERED
from gputree.engine.scoring import Scorer, rows_of
from gputree.ranges import group_ranges, offsets, slices, spread
from gputree.tree import CategoryRoutes

MAX_MASKED_CHANNELS = 8  # with more, adding each row to its own class is quicker


def random_cuts(training: Training, level: Level, draw: range) -> Proposals:
    """The admissible ones. Only absolute error needs more than the best of each node."""
    nodes, block_cells = np.flatnonzero(level.nodes.is_open), training.tuning.block_cells
    start, count = level.start[nodes], level.nodes.count[nodes]

    features_of = drawn_in_groups(training.features, level.nodes.path[nodes], draw)

    def search(group: slice) -> list[tuple[np.ndarray, ...]]:
        own, rows = nodes[group], Piece(group, start[group], count[group]).of(level.rows)
        on_grid = row_values(training, level.nodes.grid, rows, own, count[group])
        drawn = features_of(group)
        return [
            _cuts(training, level, own, rows, on_grid, drawn[places])
            for places in slices(len(draw), block_cells // len(rows))
        ]

    groups = group_ranges(count, block_cells // 2 // min(len(draw), 16))
    parts = [part for found in training.threads.map(search, groups) for part in found]
    *splits, left_rows, has_missing = map(np.concatenate, zip(*parts, strict=True))
    return Proposals(Candidates(*splits), left_rows, has_missing, CategoryRoutes())


def _cuts(
    training: Training,
    level: Level,
    nodes: np.ndarray,
    rows: np.ndarray,
    on_grid: RowValues,
    feature: np.ndarray,
) -> tuple[np.ndarray, ...]:
    features, count, path = training.features, level.nodes.count[nodes], level.nodes.path[nodes]
    starts = offsets(count)
    values = training.lines(rows, feature, count)
    extremes = (np.fmin, np.fmax) if training.bins.has_missing else (np.minimum, np.maximum)
    lowest, highest = (each.reduceat(values, starts, axis=1) for each in extremes)
    pivot, missing_right = drawn_pivots(path, feature, lowest, highest)
    goes_left, has_missing = values <= spread(pivot, count), np.zeros(pivot.shape, bool)
    if training.bins.has_missing:
        is_missing = np.isnan(values)
        has_missing = np.logical_or.reduceat(is_missing, starts, axis=1)
        goes_left |= is_missing & (~missing_right).repeat(count, axis=1)

    left = _left_sums(on_grid, goes_left, count, level.nodes.weight[nodes].max())
    score = Scorer(level.nodes, nodes[None]).admitted_score(left, features.directions.take(feature))
    if features.has_unordered:
        score[features.roles.take(feature) == UNORDERED] = -1
    is_kept = score >= 0
    if training.criterion.name != "absolute_error":
        is_kept &= score == score.max(axis=0)
    kept = np.flatnonzero(is_kept)
    columns = (
        score,
        feature,
        pivot + 0,
        missing_right,
        rows_of(training.criterion, left),
        has_missing,
    )
    return nodes.take(kept % len(nodes)), *(each.take(kept) for each in columns)


def _left_sums(
    on_grid: RowValues, goes_left: np.ndarray, count: np.ndarray, most: int
) -> np.ndarray:
    """Shaped (channels, lines, nodes). A spread is left at 0, since no score reads it."""
    criterion = on_grid.criterion
    sums = np.zeros((criterion.n_channels, len(goes_left), len(count)), np.int64)
    if criterion.n_classes > MAX_MASKED_CHANNELS:
        slot = np.arange(0, 2 * len(count), 2).repeat(count)
        for line, is_left in enumerate(goes_left):
            sums[:, line] = on_grid.summed(slot + is_left, 2 * len(count))[:, 1::2]
        return sums
    channels, amounts = on_grid.by_channel()
    packing = Packing.of(criterion, len(channels), most)
    running = packing.packed(amounts)[:, None] * goes_left
    through = np.add.reduceat(running, offsets(count), axis=2).reshape(len(running), -1)
    for channel, own in zip(channels, packing.fields(through), strict=True):
        sums[channel] = own.reshape(sums.shape[1:])
    return sums
