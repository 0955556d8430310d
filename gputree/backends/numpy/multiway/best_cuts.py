"""Every feature's own best cut by entropy, and its count of cuts, from sorting whole nodes."""

from itertools import product

import numpy as np

from gputree.backends.numpy.cart.class_sums import (
    ROUNDING,
    Cells,
    FewClasses,
    ManyClasses,
    XLogX,
    x_log_x,
    x_log_x_table,
)
from gputree.backends.numpy.cart.small_nodes import MAX_ROWS_AT_ONCE
from gputree.backends.numpy.grid import row_values
from gputree.backends.numpy.pieces import Piece
from gputree.backends.numpy.state import Level
from gputree.engine.elementwise import real
from gputree.engine.protocols.multiway import BestCuts, CutRules
from gputree.engine.scoring import Scorer, add_in_order, terms_of
from gputree.engine.sorting import sort_in_segments
from gputree.ranges import counts_within, group_ranges, offsets, slices

MANY_CLASSES = 8


def best_cuts(level: Level, node: np.ndarray, feature: np.ndarray, rules: CutRules) -> BestCuts:
    training = level.training
    # Nodes searched together cost as much as the one with most classes, so sort them by that.
    order = np.argsort(np.count_nonzero(level.nodes.sums[node], axis=1), kind="stable")
    node, rules = node[order], CutRules(*(each[order] for each in rules))
    count = level.nodes.count[node]
    cells = max(
        training.tuning.block_cells // min(training.criterion.n_classes, MANY_CLASSES) // 2, 1
    )
    found = BestCuts.zeros((len(feature), len(node)), training.table.dtype)
    term: XLogX = x_log_x
    if training.criterion.counts_only:
        term = x_log_x_table(int(count.max()).bit_length()).take

    def search(task: tuple[slice, slice]) -> None:
        nodes, features = task
        own_rules = CutRules(*(each[nodes] for each in rules))
        columns = _NodeColumns(level, node[nodes], feature[features], own_rules)
        for some in slices(len(columns.values), cells // len(columns.rows)):
            pair, cuts = columns.best_cuts(some, term)
            column, at = np.divmod(pair, nodes.stop - nodes.start)
            for field, values in zip(found, cuts, strict=True):
                field[column + features.start + some.start, order[nodes].take(at)] = values

    tasks: list[tuple[slice, slice]] = []
    for nodes in group_ranges(count, min(cells // min(len(feature), 8), MAX_ROWS_AT_ONCE // 2)):
        width = 8 * training.tuning.block_cells // int(count[nodes].sum())
        tasks += product([nodes], slices(len(feature), width))
    training.threads.map(search, tasks)
    return found


class _NodeColumns:
    """Some features' values in some nodes, node after node. A pair is a feature and a node."""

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
        self._weight = on_grid.weight.astype(np.int64) if training.criterion.weighted else None
        # Absent classes add nothing to a gain, so each node numbers only its own.
        rank = (level.nodes.sums[node, : training.criterion.n_classes] > 0).cumsum(axis=1) - 1
        self._labels, self._n_classes = on_grid.target[0], int(rank.max()) + 1
        if not training.criterion.is_binary:
            self._labels = rank[np.arange(len(node)).repeat(self._count), self._labels]
        self._block_cells = training.tuning.block_cells

    def best_cuts(self, columns: slice, term: XLogX) -> tuple[np.ndarray, BestCuts]:
        """Return the pairs that have an allowed cut, and the best cut of each."""
        values = self.values[columns]
        count = np.tile(self._count, len(values))
        start, known_rows = offsets(count), count
        rules = CutRules(*(np.tile(each, len(values)) for each in self._rules))
        if self._has_missing:
            known_rows = count - counts_within(np.flatnonzero(np.isnan(values)), count)
            np.fmin(values, np.inf, out=values)
        values += 0  # -0.0 becomes 0.0
        order, is_tied = sort_in_segments(values, self._count)

        weight = None if self._weight is None else self._weight.take(order.ravel())
        running = np.arange(order.size + 1) if weight is None else np.append(0, weight.cumsum())
        cells = Cells(
            self._labels.take(order.ravel()), self._n_classes, weight, running, count, known_rows
        )
        classes = (FewClasses if self._n_classes < MANY_CLASSES else ManyClasses)(cells)
        is_tied.ravel()[np.append(start + count, start + known_rows) - 1] = True
        end = np.flatnonzero(~is_tied) + 1
        before = running.take(start)
        total = running.take(start + known_rows) - before
        least = np.minimum(real(total) * rules.side_share - rules.weight_slack, rules.most)
        least = np.ceil(np.clip(np.maximum(least, rules.least), 1, 2.0**62)).astype(np.int64)

        n_cuts = counts_within(end, count)
        side = (end if weight is None else running.take(end)) - before.repeat(n_cuts)
        counts = (side >= least.repeat(n_cuts)) & (side <= (total - least).repeat(n_cuts))
        end, side = end.compress(counts), side.compress(counts)
        n_cuts = counts_within(end, count)
        sides = [side, total.repeat(n_cuts) - side]
        rough = classes.terms(end, n_cuts, sides, term) - term(sides[0]) - term(sides[1])

        pair, reach = np.flatnonzero(n_cuts), rules.gain_slack + ROUNDING * classes.n_terms * total
        n_cuts, tied = n_cuts.take(pair), rules.gain_slack.take(pair)
        near = np.flatnonzero(rough >= (_maxima(rough, n_cuts) - reach.take(pair)).repeat(n_cuts))
        n_near, end = counts_within(near, n_cuts), end.take(near)
        own, gain = pair.repeat(n_near), np.empty(len(near))
        for some in slices(len(near), self._block_cells // self._n_classes):
            ends = end[some], (start + known_rows).take(own[some])
            gain[some] = self._gains(*(classes.left(own[some], each) for each in ends))
        best = np.flatnonzero(gain >= (_maxima(gain, n_near) - tied).repeat(n_near))
        best = best.take(best.searchsorted(offsets(n_near)))
        end, column = end.take(best), pair // len(self._count)
        low, high = (values[column, order.take(at)] for at in (end - 1, end))
        weights, rows = (
            (side.take(near.take(best)), total[pair]),
            (end - start[pair], known_rows[pair]),
        )
        return pair, BestCuts(n_cuts, gain.take(best), low, high, *weights, *rows)

    def _gains(self, left: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Compute gains bit for bit as the GPU does."""
        criterion = self._table.criterion
        scorer = Scorer(self._table, self._node, terms_of(criterion, total))
        scorer.weight = total.sum(axis=0)
        return add_in_order(
            scorer.terms(terms_of(criterion, left), left.sum(axis=0), is_exact=True)[0]
        )


def _maxima(values: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.maximum.reduceat(values, offsets(count))
