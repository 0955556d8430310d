"""Every feature's own best cut by entropy, and its count of cuts, from sorting whole nodes."""

from collections.abc import Callable
from functools import lru_cache
from itertools import product

import numpy as np

from gputree.backends.branching import BestCuts, CutRules
from gputree.backends.numpy.grid import row_values
from gputree.backends.numpy.pieces import Piece
from gputree.backends.numpy.small_nodes import MAX_ROWS_AT_ONCE
from gputree.backends.numpy.sorting import sort_in_segments
from gputree.backends.numpy.state import Level
from gputree.backends.scoring import Scorer, add_in_order, portable_log, real, terms_of
from gputree.ranges import counts_within, group_ranges, offsets, slices

ROUNDING = 1e-13  # of a rough gain, per class and unit of weight


def best_cuts(level: Level, node: np.ndarray, feature: np.ndarray, rules: CutRules) -> BestCuts:
    training, count = level.training, level.nodes.count[node]
    cells = max(training.tuning.block_cells // training.criterion.n_classes // 2, 1)
    found = BestCuts.zeros((len(feature), len(node)), training.table.dtype)
    x_log_x: Callable[[np.ndarray], np.ndarray] = _x_log_x
    if training.criterion.counts_only:
        x_log_x = _x_log_x_table(int(count.max()).bit_length()).take

    def search(task: tuple[slice, slice]) -> None:
        nodes, features = task
        own_rules = CutRules(*(each[nodes] for each in rules))
        lines = _SortedLines(level, node[nodes], feature[features], own_rules)
        for some in slices(len(lines.values), cells // len(lines.rows)):
            pair, cuts = lines.best_cuts(some, x_log_x)
            line, at = np.divmod(pair, nodes.stop - nodes.start)
            for column, values in zip(found, cuts, strict=True):
                column[line + features.start + some.start, at + nodes.start] = values

    tasks: list[tuple[slice, slice]] = []
    for nodes in group_ranges(count, min(cells // min(len(feature), 8), MAX_ROWS_AT_ONCE // 2)):
        width = 8 * training.tuning.block_cells // int(count[nodes].sum())
        tasks += product([nodes], slices(len(feature), width))
    training.threads.map(search, tasks)
    return found


def _x_log_x(weight: np.ndarray) -> np.ndarray:
    terms = np.maximum(weight, 1, dtype=np.float64)
    return np.multiply(terms, np.log(terms), out=terms)


@lru_cache(maxsize=1)
def _x_log_x_table(n_bits: int) -> np.ndarray:
    return _x_log_x(np.arange(1 << n_bits))


class _SortedLines:
    """A line holds one feature of some nodes; a pair is one node's part of a line."""

    def __init__(
        self, level: Level, node: np.ndarray, feature: np.ndarray, rules: CutRules
    ) -> None:
        training = level.training
        self._table, self._node, self._rules = level.nodes, node, rules
        self._count = level.nodes.count[node]
        self.rows = Piece(slice(0), level.start[node], self._count).of(level.rows)
        span = slice(feature[0], feature[-1] + 1)
        self.values = training.table.lines(training.table_rows(self.rows), span)
        if len(self.values) > len(feature):
            self.values = self.values[feature - feature[0]]
        self._has_missing = training.bins.has_missing
        on_grid = row_values(training, level.nodes.grid, self.rows, node, self._count)
        self._labels = on_grid.target[0]
        self._weight = on_grid.weight.astype(np.int64) if training.criterion.weighted else None
        self._classes = np.flatnonzero(
            level.nodes.sums[node, : training.criterion.n_classes].any(0)
        )

    def best_cuts(
        self, lines: slice, x_log_x: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, BestCuts]:
        """The pairs that have a cut, and their best."""
        values = self.values[lines]
        count = np.tile(self._count, len(values))
        start, known_rows = offsets(count), count
        rules = CutRules(*(np.tile(each, len(values)) for each in self._rules))
        if self._has_missing:
            known_rows = count - counts_within(np.flatnonzero(np.isnan(values)), count)
            np.fmin(values, np.inf, out=values)
        values += 0  # -0.0 becomes 0.0
        order, is_tied = sort_in_segments(values, self._count)

        # Running sums with a leading 0: an end is the number of cells before a cut.
        running = self._running_sums(order)
        is_tied.ravel()[np.append(start + count, start + known_rows) - 1] = True
        end = np.flatnonzero(~is_tied) + 1
        before = running.take(start, axis=1)
        total = running.take(start + known_rows, axis=1) - before
        least = np.minimum(real(total[-1]) * rules.side_share - rules.weight_slack, rules.most)
        least = np.ceil(np.clip(np.maximum(least, rules.least), 1, 2.0**62)).astype(np.int64)

        n_cuts = counts_within(end, count)
        side = running[-1].take(end) - before[-1].repeat(n_cuts)
        counts = (side >= least.repeat(n_cuts)) & (side <= (total[-1] - least).repeat(n_cuts))
        end, side = end.compress(counts), side.compress(counts)
        n_cuts = counts_within(end, count)
        pair = np.flatnonzero(n_cuts)
        n_cuts, before, total = n_cuts.take(pair), before.take(pair, 1), total.take(pair, 1)

        other_side = total[-1].repeat(n_cuts) - side
        rough = -(x_log_x(side) + x_log_x(other_side))
        for sums, earlier, whole in zip(running[:-1], before, total, strict=False):
            left = sums.take(end) - earlier.repeat(n_cuts)
            right = whole.repeat(n_cuts) - left
            rough += x_log_x(left) + x_log_x(right)
            side -= left
            other_side -= right
        rough += x_log_x(side) + x_log_x(other_side)  # what is left of them is the last class
        tied = rules.gain_slack.take(pair)
        reach = tied + ROUNDING * len(running) * total[-1]
        near = np.flatnonzero(rough >= (_maxima(rough, n_cuts) - reach).repeat(n_cuts))

        n_near, end = counts_within(near, n_cuts), end.take(near)
        left = running.take(end, axis=1) - before.repeat(n_near, axis=1)
        gain = self._gains(left, total.repeat(n_near, axis=1))
        best = np.flatnonzero(gain >= (_maxima(gain, n_near) - tied).repeat(n_near))
        best = best.take(best.searchsorted(offsets(n_near)))
        end, line = end.take(best), pair // len(self._count)
        low, high = (values[line, order.take(at)] for at in (end - 1, end))
        weights, rows = (left[-1, best], total[-1]), (end - start[pair], known_rows[pair])
        return pair, BestCuts(n_cuts, gain.take(best), low, high, *weights, *rows)

    def _running_sums(self, order: np.ndarray) -> np.ndarray:
        """For each class present but the last, and then for all. Wrapping round does no harm."""
        running = np.zeros((len(self._classes), order.size + 1), np.int64)
        labels = self._labels.take(order.ravel())
        weight = None if self._weight is None else self._weight.take(order.ravel())
        for sums, label in zip(running, self._classes[:-1].tolist(), strict=False):
            sums[1:] = labels == label if weight is None else weight * (labels == label)
        running[-1, 1:] = 1 if weight is None else weight
        return np.cumsum(running, axis=1, out=running)

    def _gains(self, left: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Bit for bit as on the GPU."""
        criterion = self._table.criterion

        def terms(sums: np.ndarray) -> np.ndarray:
            return terms_of(criterion, np.vstack([sums[:-1], sums[-1] - sums[:-1].sum(axis=0)]))

        scorer = Scorer(self._table, self._node, terms(total))
        scorer.weight = total[-1]
        return add_in_order(scorer.terms(terms(left), left[-1], portable_log)[0])


def _maxima(values: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.maximum.reduceat(values, offsets(count))
