"""Sum each new node's rows, and decide whether it may split."""

from typing import NamedTuple, Protocol

import numpy as np

from gputree.backends.numpy.grid import choose_grid, row_values, row_weights
from gputree.backends.numpy.pieces import Piece, combined, cut_ranges
from gputree.backends.numpy.state import Level, Training
from gputree.engine import formulas, scoring
from gputree.engine.elementwise import real, whole
from gputree.engine.problem import Criterion
from gputree.engine.protocols.core import LARGE_NODE, Roots
from gputree.engine.scoring import Grid, NodeTable, add_in_order
from gputree.ranges import offsets
from gputree.tree import LEAF


class NewNodes(NamedTuple):
    rows: np.ndarray
    start: np.ndarray
    n_rows: np.ndarray
    parent: np.ndarray
    path: np.ndarray
    first_weight: np.ndarray | None = None  # of roots; the others inherit it
    grid: Grid | None = None  # of roots that carry on from nodes of another tree


class Measurer(Protocol):
    """What `summarise` must know of new nodes' rows. Results have an entry for each node."""

    def extremes(self, first_weight: np.ndarray) -> np.ndarray:
        """Maxima: of the negated targets, of the targets (0 for classes), and of the weights."""

    def sums(self, grid: Grid) -> np.ndarray:
        """The channels, and then the fractions that the spread channel left over."""


class RowMeasurer:
    """Reads every row. A node's rows are rows[start : start + count]."""

    def __init__(
        self, training: Training, rows: np.ndarray, start: np.ndarray, count: np.ndarray
    ) -> None:
        self._training, self._rows, self._n_nodes = training, rows, len(count)
        size = training.tuning.block_cells // 4 // training.criterion.n_outputs
        self._pieces = cut_ranges(start, count, size)

    def extremes(self, first_weight: np.ndarray) -> np.ndarray:
        training, criterion = self._training, self._training.criterion
        n_targets = 1 if criterion.n_classes else criterion.n_outputs

        def measure(piece: Piece) -> np.ndarray:
            rows, starts = piece.of(self._rows), offsets(piece.length)
            found = np.zeros((2 * n_targets + 1, len(starts)))
            if not criterion.n_classes:
                targets = training.targets.take(rows, axis=1)
                found[:n_targets] = -np.minimum.reduceat(targets, starts, axis=1)
                found[n_targets:-1] = np.maximum.reduceat(targets, starts, axis=1)
            found[-1] = 1
            if criterion.weighted:
                weights = row_weights(training, rows, first_weight[piece.ranges], piece.length)
                found[-1] = np.maximum.reduceat(weights, starts)
            return found.T

        maxima = np.full((self._n_nodes, 2 * n_targets + 1), -np.inf)
        return combined(training.threads, measure, self._pieces, np.maximum, maxima)

    def sums(self, grid: Grid) -> np.ndarray:
        training, nodes = self._training, np.arange(self._n_nodes)

        def add(piece: Piece) -> np.ndarray:
            count, criterion = piece.length, training.criterion
            values = row_values(training, grid, piece.of(self._rows), nodes[piece.ranges], count)
            if criterion.n_classes:
                sums = values.summed(nodes[: len(count)].repeat(count), len(count))
                return np.vstack([sums, np.zeros_like(count)]).T
            spreads, fractions = formulas.spread_parts(values.spreads())
            weights = [whole(values.weight)] if criterion.weighted else []
            per_row = [*values.target, spreads, *weights, fractions]
            *channels, fractions = (np.add.reduceat(each, offsets(count)) for each in per_row)
            return np.column_stack([*channels, count, fractions])

        totals = np.zeros((len(nodes), training.criterion.n_channels + 1), np.int64)
        return combined(training.threads, add, self._pieces, np.add, totals)


def root_nodes(training: Training, roots: Roots) -> NewNodes:
    n_rows, n_trees = training.table.n_rows, len(roots.seeds)
    exists = np.ones(n_rows, bool) if roots.included is None else roots.included
    if training.weights is not None:
        exists = exists & (training.weights.reshape(-1, n_rows) > 0)
    rows = [np.flatnonzero(own) for own in np.broadcast_to(exists, (n_trees, n_rows))]
    count, trees = np.array(list(map(len, rows))), np.arange(n_trees)
    first_weight = trees * n_rows * (roots.weights is not None)
    return NewNodes(np.concatenate(rows), offsets(count), count, trees, roots.seeds, first_weight)


def summarise(
    training: Training, new: NewNodes, parents: Level | None, measurer: Measurer | None = None
) -> Level:
    criterion, limits, depth = training.criterion, training.limits, 0
    rows, start, count, parent, path, first_weight, inherited = new
    if parents:
        depth, inherited = parents.depth + 1, parents.nodes.grid.take(parent)
        first_weight = inherited.first_weight
    assert first_weight is not None
    measurer = measurer or RowMeasurer(training, rows, start, count)
    if criterion.needs_grid:
        maxima = measurer.extremes(first_weight).T
        lowest, highest = -maxima[: len(maxima) // 2], maxima[len(maxima) // 2 : -1]
        extremes = lowest, highest, maxima[-1]
        grid, keeps_grid = choose_grid(criterion, count, *extremes, first_weight, inherited)
    else:
        zeros = np.zeros((1, len(count)), np.int32)
        grid, keeps_grid = Grid(zeros, zeros, zeros[0], first_weight), np.ones(len(count), bool)
    measured = measurer.sums(grid)
    sums, fractions = measured[:, :-1].copy(), measured[:, -1]

    weight = scoring.weight_of(criterion, sums.T, grid.weight_shift)
    if criterion.n_classes:
        is_pure = (weight == sums.T[: criterion.n_classes]).sum(axis=0) == criterion.n_outputs
        risk, statistics = _class_statistics(criterion, sums, weight, grid)
    else:
        is_pure = (lowest == highest).all(axis=0)
        risk, statistics = _moments(criterion, sums.T, fractions, real(weight), grid)
        statistics[:, 1:-1] = np.where(lowest == highest, lowest, statistics[:, 1:-1].T).T
        statistics[:, -1] *= ~is_pure

    is_open = ~is_pure & (count >= limits.min_split_rows) & (depth < limits.max_depth)
    is_small = count <= training.tuning.small_node_rows
    nodes = np.flatnonzero(is_open & ~is_small)
    large = np.empty(len(nodes), LARGE_NODE)
    if len(nodes):  # only binary trees have large nodes
        sibling = nodes ^ 1 if depth else nodes
        large["node"], large["start"], large["count"] = nodes, start[nodes], count[nodes]
        large["parent"], large["keeps_grid"] = parent[nodes], keeps_grid[nodes]
        large["sibling_start"], large["sibling_count"] = start[sibling], count[sibling]
    no_split = np.full(len(count), LEAF, np.int32), np.full(len(count), formulas.NO_GAIN)
    measures = grid, sums, weight, formulas.score_scale(risk), statistics
    table = NodeTable(criterion, limits.min_leaf_rows, count, is_open, path, *measures, *no_split)
    return Level(training, depth, rows, start, table, np.flatnonzero(is_open & is_small), large)


def _class_statistics(
    criterion: Criterion, sums: np.ndarray, weight: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """The risk on the grid, and each class's weight in the user's units."""
    is_entropy, by_class = criterion.is_logarithmic, sums[:, : criterion.n_classes]
    total = scoring.terms_of(criterion, sums.T)
    terms = add_in_order(formulas.class_risk_term(total, weight, is_entropy, criterion.is_binary))
    risk = terms if is_entropy else terms / real(weight)
    if criterion.needs_grid:
        return risk, np.ldexp(by_class, -grid.weight_shift[:, None])
    return risk, by_class.astype(np.int32)


def _moments(
    criterion: Criterion, sums: np.ndarray, fractions: np.ndarray, weight: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """The risk on the grid, and weight, means and impurity in the user's units."""
    target = real(sums[: criterion.n_outputs])
    pooled = formulas.spread_of(target, weight, criterion.is_logarithmic) * grid.factors(criterion)
    risk = formulas.regression_risk(sums[criterion.n_outputs], fractions, add_in_order(pooled))
    value = formulas.mean_target(target, weight, grid.centre, np.ldexp(1.0, grid.target_shift))
    return risk, in_user_units(criterion, grid, weight, value, risk)


def in_user_units(
    criterion: Criterion, grid: Grid, weight: np.ndarray, value: np.ndarray, risk: np.ndarray
) -> np.ndarray:
    """Each node's weight, values and impurity. `value` is in the user's units already."""
    shift = criterion.target_power * grid.target_shift.min(axis=0)
    impurity = np.ldexp(risk / weight / criterion.n_outputs, -shift)
    return np.column_stack([np.ldexp(weight, -grid.weight_shift), *value, impurity])
