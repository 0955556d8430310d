"""Absolute error. It has no sums to put in a histogram, so every node is sorted whole."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numpy.cart.cuts import Segments
from gputree.backends.numpy.cart.partition import Splitter
from gputree.backends.numpy.grid import row_values
from gputree.backends.numpy.pieces import Piece
from gputree.backends.numpy.state import Level, Training
from gputree.backends.numpy.summarise import in_user_units, score_scale
from gputree.engine.candidates import Proposals
from gputree.engine.elementwise import real
from gputree.engine.formulas import SCORE_STEPS
from gputree.engine.sorting import sort_in_segments
from gputree.ranges import group_ranges, offsets, places, running_sums


class Ranked(NamedTuple):
    """One output's rows, ranked by target within each segment."""

    rank: np.ndarray
    target: np.ndarray  # weight x target on the grid
    weight: np.ndarray | None  # None if every row of a segment has the weight `unit`
    unit: np.ndarray
    by_rank: np.ndarray  # the targets on the grid, sorted within each segment


def _rank(
    targets: np.ndarray, on_grid: np.ndarray, weight: np.ndarray, count: np.ndarray, weighted: bool
) -> Ranked:
    order = sort_in_segments(targets[None] + 0, count, stable=True)[0][0]
    rank = np.empty(len(order), np.int32)
    rank[order] = places(count)
    return Ranked(
        rank, on_grid, weight if weighted else None, weight, (on_grid / real(weight)).take(order)
    )


def _prefix(values: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=sums[1:])
    return sums


def _deviations(
    ranked: Ranked, order: np.ndarray, begin: np.ndarray, end: np.ndarray, first: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The median, absolute deviation and weight of many runs [begin, end) of the ordered rows.

    A wavelet matrix: all runs settle one bit of their median's rank per pass, so the whole
    costs O(n log n). `first` is where each run's segment starts. `begin` and `end` are used up.
    """
    rank, target = ranked.rank.take(order), ranked.target.take(order)
    weight = None if ranked.weight is None else ranked.weight.take(order)

    def in_runs(values: np.ndarray) -> np.ndarray:
        sums = _prefix(values)
        return sums.take(end) - sums.take(begin)

    all_target, all_weight = in_runs(target), end - begin if weight is None else in_runs(weight)
    half = (all_weight + 1) // 2
    median_rank = np.zeros(len(begin), rank.dtype)
    below_target, below_weight = np.zeros((2, len(begin)), np.int64)
    for bit in reversed(range(int(ranked.rank.max()).bit_length())):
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

    if weight is None:
        all_weight, below_weight = (
            each * ranked.unit.take(first) for each in (all_weight, below_weight)
        )
    median = ranked.by_rank.take(first + median_rank, mode="clip")
    deviation = real(all_target - 2 * below_target) - median * real(all_weight - 2 * below_weight)
    return median, deviation, all_weight


class MedianSegments(Segments):
    def _prepare(self, rows: np.ndarray, before: np.ndarray) -> None:
        training, count, self._line_cells = self._training, self._count, 8 * len(rows)
        weight = np.broadcast_to(self._values.weight, len(rows)).astype(np.int64)
        outputs = zip(training.targets.take(rows, axis=1), self._values.target, strict=True)
        self._ranked = [
            _rank(*output, weight, count, training.criterion.weighted) for output in outputs
        ]

    def _search(
        self, order: np.ndarray, is_tied: np.ndarray, directions: np.ndarray, reached: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        cut = np.flatnonzero(self._is_admissible & ~is_tied)
        line, position = np.divmod(cut, order.shape[1])
        segment = self._segment.take(position)
        scorer, first = self._scorer.take(segment), offsets(self._count).take(segment)
        begin = cut - position + first
        runs = (begin, cut + 1), (cut + 1, begin + self._count.take(segment))

        gain = SCORE_STEPS / scorer.table.score_scale.take(scorer.nodes)
        for output, ranked in enumerate(self._ranked):
            found = [_deviations(ranked, order.ravel(), a.copy(), b.copy(), first) for a, b in runs]
            median, deviation, weight = zip(*found, strict=True)
            factor = 1 if scorer.factors is None else scorer.factors[output]
            gain -= (deviation[0] + deviation[1]) * factor
        admitted = scorer.admits_sides(weight[0], median[0], median[1], directions[line, segment])
        score = np.where(admitted, scorer.score_of(gain), -1)
        np.maximum.at(reached, segment, score)
        best = np.flatnonzero(score == reached.take(segment))
        return line[best], position[best], score[best]


def use_medians(training: Training, level: Level) -> None:
    """Replace the means and variances of a new level with medians and absolute deviations."""
    table, criterion = level.nodes, training.criterion

    def describe(group: slice) -> None:
        count, nodes = table.count[group], np.arange(group.start, group.stop)
        rows, starts = Piece(group, level.start[group], count).of(level.rows), offsets(count)
        values = row_values(training, table.grid, rows, nodes, count)
        weight, half = np.broadcast_to(values.weight, len(rows)), table.weight[group].repeat(count)
        medians, risks = np.empty((2, criterion.n_outputs, len(count)))
        for output, targets in enumerate(training.targets.take(rows, axis=1)):
            order = sort_in_segments(targets[None] + 0, count, stable=True)[0][0]
            twice_through = 2 * running_sums(weight.take(order).astype(np.int64), count)
            # With exactly half of the weight on each side, the median lies midway.
            low, high = (
                order.take(starts + np.add.reduceat(is_below, starts, dtype=np.intp))
                for is_below in (twice_through < half, twice_through <= half)
            )
            medians[output] = targets[low] + (targets[high] - targets[low]) / 2
            on_grid = values.target[output]
            deviations = np.abs(on_grid - weight * (on_grid[low] / weight[low]).repeat(count))
            risks[output] = np.add.reduceat(deviations.take(order), starts)
        grid = table.grid.take(nodes)
        risk = (risks * grid.factors(criterion)).sum(axis=0)
        table.score_scale[group] = score_scale(risk)
        table.statistics[group] = in_user_units(
            criterion, grid, real(table.weight[group]), medians, risk
        )

    training.threads.map(describe, group_ranges(table.count, training.tuning.block_cells // 4))


def rescore(training: Training, level: Level, proposals: Proposals) -> Proposals:
    """Judge splits that were worked out from sums by their absolute error instead."""
    splits, score = proposals.splits, np.full(len(proposals.left_rows), -1.0)
    chosen = np.flatnonzero(splits.score >= 0)
    splitter = Splitter(training, level, splits.at(chosen), proposals.routes, chosen, len(score))
    start, count = level.start[splits.node[chosen]], level.nodes.count[splits.node[chosen]]

    def judge(group: slice) -> None:
        piece, own = Piece(group, start[group], count[group]), chosen[group]
        rows = piece.of(level.rows)
        nothing = np.zeros((training.criterion.n_channels, len(own)), np.int64)
        segments = MedianSegments(training, level, splits.node[own], piece.length, rows, nothing)
        sides = splitter.sides(piece, rows).goes_right.astype(np.float32)
        cuts = segments.best_cuts(
            sides[None], training.features.directions[splits.feature[own]][None]
        )
        score[own[cuts.segment]] = cuts.score

    training.threads.map(judge, group_ranges(count, training.tuning.block_cells // 4))
    return proposals._replace(splits=splits._replace(score=score))
