"""One random cut of each drawn feature, as in extremely randomised trees."""

import numpy as np

from gputree.backends.numpy.grid import RowValues, row_values
from gputree.backends.numpy.state import Level
from gputree.engine.candidates import Candidates, Proposals
from gputree.engine.draws import drawn_in_groups
from gputree.engine.pivots import drawn_pivots
from gputree.engine.problem import UNORDERED
from gputree.engine.scoring import Scorer, rows_of
from gputree.ranges import group_ranges, offsets, slices, spread
from gputree.tree import CategoryRoutes


def random_cuts(level: Level, draw: range) -> Proposals:
    """The best cuts of each node; for absolute error, which scores them again, all admissible."""
    training, nodes = level.training, np.flatnonzero(level.nodes.is_open)
    count, block_cells = level.nodes.count[nodes], training.tuning.block_cells
    features_of = drawn_in_groups(training.features, level.nodes.path[nodes], draw)

    def search(group: slice) -> list[tuple[np.ndarray, ...]]:
        own, rows, drawn = nodes[group], level.rows_of(nodes[group]), features_of(group)
        on_grid = row_values(training, level.nodes.grid, rows, own, count[group])
        parts = slices(len(draw), block_cells // len(rows))
        return [_cuts(level, own, rows, on_grid, drawn[some]) for some in parts]

    groups = group_ranges(count, block_cells // 2 // min(len(draw), 16))
    parts = [part for found in training.threads.map(search, groups) for part in found]
    *splits, left_rows, has_missing = map(np.concatenate, zip(*parts, strict=True))
    return Proposals(Candidates(*splits), left_rows, has_missing, CategoryRoutes())


def _cuts(
    level: Level, nodes: np.ndarray, rows: np.ndarray, on_grid: RowValues, feature: np.ndarray
) -> tuple[np.ndarray, ...]:
    """`feature` is shaped (columns, nodes)."""
    training, features, count = level.training, level.training.features, level.nodes.count[nodes]
    values, starts = training.columns(rows, feature, count), offsets(count)
    lowest, highest = (each.reduceat(values, starts, axis=1) for each in (np.fmin, np.fmax))
    pivot, missing_right = drawn_pivots(level.nodes.path[nodes], feature, lowest, highest)
    goes_left, has_missing = values <= spread(pivot, count), np.zeros(pivot.shape, bool)
    if training.bins.has_missing:
        has_missing = np.logical_or.reduceat(np.isnan(values), starts, axis=1)
        goes_left |= np.isnan(values) & spread(~missing_right, count)

    pair = np.arange(feature.size).reshape(feature.shape).repeat(count, axis=1)
    by_side = on_grid.summed(2 * pair + goes_left, 2 * feature.size)
    left = by_side[:, 1::2].reshape(-1, *feature.shape)
    score = Scorer(level.nodes, nodes[None]).admitted_score(left, features.directions.take(feature))
    score[features.roles.take(feature) == UNORDERED] = -1
    is_kept = score >= 0
    if training.criterion.name != "absolute_error":
        is_kept &= score == score.max(axis=0)
    kept, left_rows = np.flatnonzero(is_kept), rows_of(training.criterion, left)
    fields = score, feature, pivot + 0, missing_right, left_rows, has_missing
    return nodes.take(kept % len(nodes)), *(each.take(kept) for each in fields)
