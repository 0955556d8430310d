"""Sum each new node's rows, and decide whether it may split."""

from typing import NamedTuple, Protocol

import numpy as np

from gputree.backends.numpy.grid import choose_grid, row_values, row_weights
from gputree.backends.numpy.pieces import Piece, cut_ranges
from gputree.backends.numpy.state import Level, Training
from gputree.engine import formulas, scoring
from gputree.engine.elementwise import real
from gputree.engine.formulas import portable_log
from gputree.engine.problem import Criterion
from gputree.engine.protocols.core import LARGE_NODE, Roots
from gputree.engine.scoring import Grid, NodeTable, add_in_order
from gputree.ranges import offsets, spread
from gputree.tree import LEAF


class NewNodes(NamedTuple):
    rows: np.ndarray
    start: np.ndarray
    n_rows: np.ndarray
    parent: np.ndarray
    path: np.ndarray
    first_weight: np.ndarray | None = None  # of roots; the others inherit it
    grid: Grid | None = None  # of roots that carry on from nodes of another tree


class Ranges(NamedTuple):
    """The rows of some nodes, which are in ascending order."""

    rows: np.ndarray
    node: np.ndarray
    start: np.ndarray
    n_rows: np.ndarray

    def at(self, index: np.ndarray | slice) -> "Ranges":
        return Ranges(self.rows, self.node[index], self.start[index], self.n_rows[index])

    def place_of(self, node: int) -> int | None:
        at = int(self.node.searchsorted(node))
        return at if node in self.node[at : at + 1] else None


class Measurer(Protocol):
    """What `summarise` must know of some nodes' rows. Results have an entry for each node."""

    def extremes(self, ranges: Ranges, first_weight: np.ndarray) -> np.ndarray:
        """Maxima: of the negated targets, of the targets (0 for classes), and of the weights."""

    def sums(self, ranges: Ranges, grid: Grid) -> np.ndarray:
        """The channels, and then the fractions that the spread channel left over."""


class RowMeasurer:
    """Finds out by reading every row."""

    def __init__(self, training: Training) -> None:
        self.training = training

    def extremes(self, ranges: Ranges, first_weight: np.ndarray) -> np.ndarray:
        return _extremes(self.training, ranges.rows, self._pieces(ranges), first_weight).T

    def sums(self, ranges: Ranges, grid: Grid) -> np.ndarray:
        return _sums(self.training, ranges.rows, self._pieces(ranges), ranges.n_rows, grid)

    def _pieces(self, ranges: Ranges) -> list[Piece]:
        size = self.training.tuning.block_cells // 2 // self.training.criterion.n_outputs
        return cut_ranges(ranges.start, ranges.n_rows, size) if ranges.n_rows.any() else []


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
    training: Training,
    new: NewNodes,
    parents: Level | None,
    are_pairs: bool = True,
    measurer: Measurer | None = None,
) -> Level:
    criterion, limits = training.criterion, training.limits
    rows, start, count, parent, path, first_weight, inherited = new
    if first_weight is None:
        assert parents
        first_weight = parents.nodes.grid.first_weight.take(parent)
    depth = parents.depth + 1 if parents else 0
    measurer, ranges = (
        measurer or RowMeasurer(training),
        Ranges(rows, np.arange(len(count)), start, count),
    )
    if not criterion.needs_grid:
        zeros = np.zeros((1, len(count)), np.int32)
        grid, keeps_grid = Grid(zeros, zeros, zeros[0], first_weight), np.ones(len(count), bool)
        # A right child's counts are what its sibling leaves of their parent's.
        summed = slice(None, None, 2 if parents and are_pairs else 1)
        sums = measurer.sums(ranges.at(summed), grid.take(ranges.node[summed]))[:, :-1].copy()
        if parents and are_pairs:
            others = parents.nodes.sums.take(parent[summed], axis=0) - sums
            sums = np.hstack([sums, others]).reshape(len(count), -1)
    else:
        maxima = measurer.extremes(ranges, first_weight).T
        lowest, highest, heaviest = (
            -maxima[: len(maxima) // 2],
            maxima[len(maxima) // 2 : -1],
            maxima[-1],
        )
        inherited = parents.nodes.grid.take(parent) if parents else inherited
        grid, keeps_grid = choose_grid(
            criterion, count, lowest, highest, heaviest, first_weight, inherited
        )
        measured = measurer.sums(ranges, grid)
        sums, fractions = measured[:, :-1].copy(), measured[:, -1]

    weight = scoring.weight_of(criterion, sums.T, grid.weight_shift)
    if criterion.n_classes:
        by_class = sums[:, : criterion.n_classes]
        is_pure = (weight == by_class.T).sum(axis=0) == criterion.n_outputs
        risk = _class_risk(criterion, scoring.terms_of(criterion, sums.T), weight)
        statistics = (
            np.ldexp(by_class, -grid.weight_shift[:, None])
            if criterion.needs_grid
            else by_class.astype(np.int32)
        )
    else:
        is_pure = (lowest == highest).all(axis=0)
        risk, statistics = _moments(criterion, sums.T, fractions, real(weight), grid)
        statistics[:, 1:-1] = np.where(lowest == highest, lowest, statistics[:, 1:-1].T).T
        statistics[:, -1] *= ~is_pure

    is_open = ~is_pure & (count >= limits.min_split_rows) & (depth < limits.max_depth)
    is_small = count <= training.tuning.small_node_rows
    nodes = np.flatnonzero(is_open & ~is_small)
    large = np.empty(len(nodes), LARGE_NODE)
    if len(nodes):
        sibling = nodes ^ 1 if depth else nodes
        large["node"], large["start"], large["count"] = nodes, start[nodes], count[nodes]
        large["parent"], large["keeps_grid"] = parent[nodes], keeps_grid[nodes]
        large["sibling_start"], large["sibling_count"] = start[sibling], count[sibling]
    table = NodeTable(
        criterion,
        limits.min_leaf_rows,
        count,
        is_open,
        path,
        grid,
        sums,
        weight,
        score_scale=score_scale(risk),
        statistics=statistics,
        feature=np.full(len(count), LEAF, np.int32),
        gain=np.full(len(count), formulas.NO_GAIN),
    )
    return Level(training, depth, rows, start, table, np.flatnonzero(is_open & is_small), large)


def score_scale(risk: np.ndarray) -> np.ndarray:
    return formulas.SCORE_STEPS / np.maximum(risk, formulas.MIN_RISK)


def _extremes(
    training: Training, rows: np.ndarray, pieces: list[Piece], first_weight: np.ndarray
) -> np.ndarray:
    criterion = training.criterion
    n_outputs = 1 if criterion.n_classes else criterion.n_outputs

    def measure(piece: Piece) -> np.ndarray:
        piece_rows, starts = piece.of(rows), offsets(piece.length)
        found = np.zeros((2 * n_outputs + 1, len(starts)))
        if not criterion.n_classes:
            targets = training.targets.take(piece_rows, axis=1)
            found[:n_outputs] = -np.minimum.reduceat(targets, starts, axis=1)
            found[n_outputs:-1] = np.maximum.reduceat(targets, starts, axis=1)
        found[-1] = 1
        if criterion.weighted:
            weights = row_weights(training, piece_rows, first_weight[piece.ranges], piece.length)
            found[-1] = np.maximum.reduceat(weights, starts)
        return found

    maxima = np.full((2 * n_outputs + 1, len(first_weight)), -np.inf)
    for piece, found in zip(pieces, training.threads.map(measure, pieces), strict=True):
        maxima[:, piece.ranges] = np.maximum(maxima[:, piece.ranges], found)
    return maxima


def _sums(
    training: Training, rows: np.ndarray, pieces: list[Piece], count: np.ndarray, grid: Grid
) -> np.ndarray:
    criterion, nodes = training.criterion, np.arange(len(count))
    width = criterion.n_channels

    def add(piece: Piece) -> tuple[np.ndarray, np.ndarray | int]:
        values = row_values(training, grid, piece.of(rows), nodes[piece.ranges], piece.length)
        sums, starts = np.zeros((len(piece.length), width), np.int64), offsets(piece.length)

        def total(per_row: np.ndarray) -> np.ndarray:
            return np.add.reduceat(per_row.astype(np.int64, copy=False), starts, axis=-1)

        if criterion.is_binary and criterion.counts_only:
            sums[:, 1] = np.add.reduceat(values.target[0], starts, dtype=np.int32)
            sums[:, 0] = piece.length - sums[:, 1]
        elif criterion.is_binary:
            sums[:, 1] = total(values.weight * values.target[0])
            sums[:, 0] = total(values.weight) - sums[:, 1]
        elif criterion.n_classes:
            node_start = spread(np.arange(0, sums.size, width), piece.length)
            weight = values.weight.astype(np.int64) if criterion.weighted else 1
            for classes in values.target:
                np.add.at(sums.ravel(), node_start + classes, weight)
        else:
            spreads = values.spreads()
            whole = np.floor(spreads)
            sums[:, : criterion.n_outputs] = total(values.target).T
            sums[:, criterion.n_outputs] = total(whole)
            if criterion.weighted:
                sums[:, -2] = total(values.weight)
            return sums, total(np.rint((spreads - whole) * formulas.FRACTION_STEPS))
        return sums, 0

    totals = np.zeros((len(count), width + 1), np.int64)
    for piece, (sums, fractions) in zip(pieces, training.threads.map(add, pieces), strict=True):
        totals[piece.ranges, :-1] += sums
        totals[piece.ranges, -1] += fractions
    if not criterion.counts_only:
        totals[:, -2] = count
    return totals


def _class_risk(criterion: Criterion, total: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weight x impurity, in the units of the gain."""
    whole, rest = real(weight), real(weight - total)
    if not criterion.is_logarithmic:
        return add_in_order(real(total) * rest) / whole
    terms = real(total) * portable_log(whole / np.maximum(real(total), 1))
    if criterion.is_binary:
        terms += rest * portable_log(whole / np.maximum(rest, 1))
    return add_in_order(terms)


def _moments(
    criterion: Criterion, sums: np.ndarray, fractions: np.ndarray, weight: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """The risk on the grid, and weight, means and impurity in the user's units."""
    target = real(sums[: criterion.n_outputs])
    spreads = sums[criterion.n_outputs] + fractions / formulas.FRACTION_STEPS
    mean = target / weight
    pooled = target * (
        portable_log(weight / np.maximum(target, 1)) if criterion.is_logarithmic else mean
    )
    pooled = add_in_order(pooled * grid.factors(criterion) if len(pooled) > 1 else pooled)
    # Below this floor the difference is rounding error.
    risk = np.maximum(np.abs(spreads - pooled), spreads * formulas.MIN_RISK_SHARE)
    # Summed before dividing, so that whole-number targets get the correctly rounded mean.
    scale = np.ldexp(1.0, grid.target_shift)
    value = (grid.centre * scale * weight + target) / weight / scale
    return risk, in_user_units(criterion, grid, weight, value, risk)


def in_user_units(
    criterion: Criterion, grid: Grid, weight: np.ndarray, value: np.ndarray, risk: np.ndarray
) -> np.ndarray:
    """A level's statistics. `value` is in the user's units already."""
    statistics = np.empty((len(weight), criterion.n_outputs + 2))
    statistics[:, 0] = np.ldexp(weight, -grid.weight_shift)
    statistics[:, 1:-1] = value.T
    shift = criterion.target_power * grid.target_shift.min(axis=0)
    statistics[:, -1] = np.ldexp(risk / weight / criterion.n_outputs, -shift)
    return statistics
