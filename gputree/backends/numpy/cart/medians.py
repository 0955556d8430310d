"""Absolute error. It has no sums to put in a histogram, so every node is sorted whole."""

import numpy as np

from gputree.backends.numpy.cart.partition import splitter
from gputree.backends.numpy.cart.segments import Segments
from gputree.backends.numpy.pieces import Piece
from gputree.backends.numpy.state import Level
from gputree.backends.numpy.summarise import in_user_units
from gputree.engine.candidates import Proposals
from gputree.engine.elementwise import real
from gputree.engine.formulas import SCORE_STEPS, score_scale
from gputree.engine.sorting import sort_in_segments
from gputree.ranges import group_ranges, offsets, places, running_sums


def _by_target(segments: Segments, output: int) -> tuple[np.ndarray, np.ndarray]:
    """One output's targets, and the order that sorts them within each segment."""
    targets = segments.training.targets[output].take(segments.rows)
    return targets, sort_in_segments(targets[None] + 0, segments.count, stable=True)[0][0]


def _prefix(values: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=sums[1:])
    return sums


def _deviations(
    segments: Segments,
    output: int,
    order: np.ndarray,
    begin: np.ndarray,
    end: np.ndarray,
    first: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The median, absolute deviation and weight of many runs [begin, end) of the ordered rows.

    A wavelet matrix: all runs settle one bit of their median's rank per pass, so the whole
    costs O(n log n). `first` is where each run's segment starts. `begin` and `end` are used up.
    """
    on_grid, by_target = segments.values.target[output], _by_target(segments, output)[1]
    rank = np.empty(len(by_target), np.int32)
    rank[by_target] = places(segments.count)
    rank, target = rank.take(order), on_grid.take(order)
    weight = segments.weight.take(order) if segments.training.criterion.weighted else None

    def in_runs(values: np.ndarray) -> np.ndarray:
        sums = _prefix(values)
        return sums.take(end) - sums.take(begin)

    all_target, all_weight = in_runs(target), end - begin if weight is None else in_runs(weight)
    half = (all_weight + 1) // 2
    median_rank = np.zeros(len(begin), rank.dtype)
    below_target, below_weight = np.zeros((2, len(begin)), np.int64)
    for bit in reversed(range(int(rank.max()).bit_length())):
        is_low = (rank & 1 << bit) == 0
        lows_before = _prefix(is_low)
        low_begin, low_end = lows_before.take(begin), lows_before.take(end)
        low_weight = low_end - low_begin if weight is None else in_runs(weight * is_low)
        goes_high = below_weight + low_weight < half
        median_rank += median_rank + goes_high
        for below, low in ((below_weight, low_weight), (below_target, in_runs(target * is_low))):
            low *= goes_high
            below += low

        # In place: each end moves to its place among the lows, or among the highs after them.
        for place, among_lows in ((begin, low_begin), (end, low_end)):
            place += lows_before[-1]
            place -= among_lows
            place -= among_lows
            place *= goes_high
            place += among_lows
        lows_first = np.concatenate([is_low.nonzero()[0], (~is_low).nonzero()[0]])
        rank, target = rank.take(lows_first), target.take(lows_first)
        weight = None if weight is None else weight.take(lows_first)

    if weight is None:  # rows were counted, and all of a segment weigh the same
        unit = segments.weight.take(first)
        all_weight, below_weight = all_weight * unit, below_weight * unit
    middle_row = by_target.take(first + median_rank, mode="clip")
    median = on_grid.take(middle_row) / real(segments.weight.take(middle_row))
    deviation = real(all_target - 2 * below_target) - median * real(all_weight - 2 * below_weight)
    return median, deviation, all_weight


def score_by_medians(
    segments: Segments, order: np.ndarray, is_cut: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The column, position and score of every admissible cut."""
    cut = np.flatnonzero(is_cut)
    column, position = np.divmod(cut, order.shape[1])
    segment = segments.segment.take(position)
    scorer, first = segments.scorer.take(segment), offsets(segments.count).take(segment)
    begin = cut - position + first
    sides = (begin, cut + 1), (cut + 1, begin + segments.count.take(segment))

    gain = SCORE_STEPS / scorer.table.score_scale.take(scorer.nodes)  # the node's whole risk
    for output in range(scorer.criterion.n_outputs):
        found = [
            _deviations(segments, output, order.ravel(), a.copy(), b.copy(), first)
            for a, b in sides
        ]
        median, deviation, weight = zip(*found, strict=True)
        gain -= (deviation[0] + deviation[1]) * (
            1 if scorer.factors is None else scorer.factors[output]
        )
    admitted = scorer.admits_sides(weight[0], median[0], median[1], directions[column, segment])
    kept = np.flatnonzero(np.broadcast_to(admitted, len(cut)))
    return column[kept], position[kept], scorer.score_of(gain)[kept]


def use_medians(level: Level) -> None:
    """Replace the means and variances of a new level with medians and absolute deviations."""
    training, table, criterion = level.training, level.nodes, level.training.criterion

    def describe(group: slice) -> None:
        count, nodes = table.count[group], np.arange(group.start, group.stop)
        segments, starts = Segments(level, nodes, count, level.rows_of(nodes)), offsets(count)
        weight, node_weight = segments.weight, table.weight[group].repeat(count)
        medians, risks = np.empty((2, criterion.n_outputs, len(count)))
        for output, on_grid in enumerate(segments.values.target):
            targets, order = _by_target(segments, output)
            twice_through = 2 * running_sums(weight.take(order), count)
            # With exactly half of the weight on each side, the median lies midway.
            low, high = (
                order.take(starts + np.add.reduceat(is_below, starts, dtype=np.intp))
                for is_below in (twice_through < node_weight, twice_through <= node_weight)
            )
            medians[output] = targets[low] + (targets[high] - targets[low]) / 2
            deviations = np.abs(on_grid - weight * (on_grid[low] / weight[low]).repeat(count))
            risks[output] = np.add.reduceat(deviations.take(order), starts)
        grid = table.grid.take(nodes)
        risk = (risks * grid.factors(criterion)).sum(axis=0)
        table.score_scale[group] = score_scale(risk)
        table.statistics[group] = in_user_units(
            criterion, grid, real(table.weight[group]), medians, risk
        )

    training.threads.map(describe, group_ranges(table.count, training.tuning.block_cells // 4))


def rescore(level: Level, proposals: Proposals) -> Proposals:
    """Judge splits that were worked out from sums by their absolute error instead."""
    training, score = level.training, np.full(len(proposals.left_rows), -1.0)
    chosen = np.flatnonzero(proposals.splits.score >= 0)
    splits = proposals.splits.at(chosen)
    sides_of = splitter(training, splits, proposals.routes.take(chosen))
    count = level.nodes.count[splits.node]

    def judge(group: slice) -> None:
        node = splits.node[group]
        segments = Segments(level, node, count[group], level.rows_of(node))
        sides = sides_of(Piece(group, level.start[node], count[group]), segments.rows)
        # Sorted by its side, a node's only cut is the split.
        order, is_tied = sort_in_segments(sides.goes_right[None].astype(np.float32), segments.count)
        directions = training.features.directions[splits.feature[group]][None]
        _, position, found = score_by_medians(
            segments, order, segments.has_enough_rows & ~is_tied, directions
        )
        score[chosen[group][segments.segment[position]]] = found

    training.threads.map(judge, group_ranges(count, training.tuning.block_cells // 4))
    return proposals._replace(splits=proposals.splits._replace(score=score))
