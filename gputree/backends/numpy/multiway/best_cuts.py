"""Every feature's own best cut by entropy, and its count of cuts, from sorting whole nodes."""

import numpy as np

from gputree.backends.numpy.cart.class_sums import ClassSums
from gputree.backends.numpy.cart.segments import Segments
from gputree.backends.numpy.cart.small_nodes import MAX_ROWS_AT_ONCE
from gputree.backends.numpy.state import Level
from gputree.engine.elementwise import real, whole
from gputree.engine.protocols.multiway import BestCuts, CutRules
from gputree.engine.scoring import Scorer, add_in_order, terms_of
from gputree.engine.sorting import sort_in_segments
from gputree.ranges import group_ranges, offsets, slices


def best_cuts(level: Level, node: np.ndarray, feature: np.ndarray, rules: CutRules) -> BestCuts:
    training, cells = level.training, level.training.tuning.block_cells // 4
    found = BestCuts.zeros((len(feature), len(node)), training.table.dtype)
    # Nodes searched together cost as much as the one with most classes, so sort them by that.
    order = np.argsort(np.count_nonzero(level.nodes.sums[node], axis=1), kind="stable")
    count = level.nodes.count[node[order]]

    def search(task: tuple[slice, slice]) -> None:
        slots, places = order[task[0]], np.arange(len(feature))[task[1]]
        segments = Segments(level, node[slots], count[task[0]], level.rows_of(node[slots]))
        values = training.table.columns(training.table_rows(segments.rows), feature[places])
        own_rules = CutRules(*(each[slots] for each in rules))
        for some in slices(len(values), cells // len(segments.rows)):
            column, segment, cuts = _search_columns(segments, values[some], own_rules)
            for field, own in zip(found, cuts, strict=True):
                field[places[some][column], slots[segment]] = own

    tasks = [
        (nodes, features)
        for nodes in group_ranges(count, min(cells // min(len(feature), 8), MAX_ROWS_AT_ONCE // 2))
        for features in slices(len(feature), 32 * cells // int(count[nodes].sum()))
    ]
    training.threads.map(search, tasks)
    return found


def _search_columns(
    segments: Segments, values: np.ndarray, rules: CutRules
) -> tuple[np.ndarray, np.ndarray, BestCuts]:
    """The column and segment of each pair that has an allowed cut, and its best cut."""
    training, count, starts = segments.training, segments.count, offsets(segments.count)
    is_missing, values = np.isnan(values), np.fmin(values, np.inf) + 0  # -0.0 becomes 0.0
    order, is_tied = sort_in_segments(values, count)
    weight, side = None, segments.left_weight(order)
    if training.criterion.weighted:  # as it always is where a cell is missing
        weight = np.take_along_axis(segments.weight * ~is_missing, order, axis=1)
    sums = ClassSums(segments, order, weight)
    by_class = sums.totals.reshape(-1, len(count), sums.n_classes)

    # Missing rows sort last, so `side` is right for every cut among the others.
    total = by_class.sum(axis=2)
    least = np.minimum(real(total) * rules.side_share - rules.weight_slack, rules.most)
    least = whole(np.ceil(np.clip(np.maximum(least, rules.least), 1, 2.0**62)))
    sides = [side, total.repeat(count, axis=1) - side]
    is_cut = ~is_tied & (np.minimum(*sides) >= least.repeat(count, axis=1))

    rough = sums.rough_gains(np.zeros_like(sums.totals[0]), sums.totals, sides) * is_cut
    floor = np.maximum.reduceat(rough, starts, axis=1) - (rules.gain_slack + sums.error)
    is_near = is_cut & (rough >= floor.repeat(count, axis=1))
    column, position = np.divmod(np.flatnonzero(is_near), order.shape[1])
    segment, gain = segments.segment.take(position), np.empty(len(position))
    for some in slices(len(gain), training.tuning.block_cells // sums.n_classes):
        known = by_class[column[some] % len(by_class), segment[some]].T
        gain[some] = _exact_gains(segments, sums.left(column[some], position[some]), known)

    # The lowest cut among each pair's tied best ones wins.
    first = np.flatnonzero(np.diff(column * len(count) + segment, prepend=-1))
    highest = np.maximum.reduceat(gain, first).repeat(np.diff(first, append=len(gain)))
    best = np.flatnonzero(gain >= highest - rules.gain_slack.take(segment))
    best = best.take(best.searchsorted(first))
    column, segment, position = column[best], segment[best], position[best]
    low, high = (values[column, order[column, at]] for at in (position, position + 1))
    weights = side[column % len(side), position], total[column % len(total), segment]
    counts = np.add.reduceat([is_cut, is_missing], starts, axis=2, dtype=np.int32)
    n_cuts, n_missing = counts[:, column, segment]
    rows = position + 1 - starts[segment], count[segment] - n_missing
    return column, segment, BestCuts(n_cuts, gain[best], low, high, *weights, *rows)


def _exact_gains(segments: Segments, left: np.ndarray, total: np.ndarray) -> np.ndarray:
    """From each class's weight among the known rows; bit for bit what the GPU computes."""
    criterion = segments.training.criterion
    scorer = Scorer(segments.scorer.table, segments.nodes, terms_of(criterion, total))
    scorer.weight = total.sum(axis=0)
    terms, _ = scorer.terms(terms_of(criterion, left), left.sum(axis=0), is_exact=True)
    return add_in_order(terms)
