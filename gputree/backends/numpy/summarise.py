"""Sum each new node's rows, and decide whether it may split."""

import numpy as np

from gputree.backends.numpy import gain
from gputree.backends.numpy.grid import choose_grid, row_values
from gputree.backends.numpy.state import Grid, Level, Training
from gputree.backends.numpy.threads import Piece, cut_ranges, offsets, spread
from gputree.backends.protocol import LARGE_NODE, SCORE_STEPS

FRACTION_STEPS = 2.0**30  # squares keep a second word, or one outlier would blur the variance
MIN_RISK = 2.0**-60


def summarise(
    training: Training,
    depth: int,
    rows: np.ndarray,
    start: np.ndarray,
    count: np.ndarray,
    parent: np.ndarray,
    parent_grid: Grid | None,
) -> Level:
    criterion, limits = training.criterion, training.limits
    pieces = cut_ranges(start, count, training.tuning.block_cells // 2)
    if criterion.counts_only:
        zeros = np.zeros(len(count), np.int32)
        grid, keeps_grid = Grid(zeros, zeros, zeros), np.ones(len(count), bool)
    else:
        lowest, highest, heaviest = _extremes(training, rows, pieces, len(count))
        is_pure = (lowest == highest) & (not criterion.n_classes)
        inherited = parent_grid and Grid(*(part.take(parent) for part in parent_grid))
        grid, keeps_grid = choose_grid(count, lowest, highest, heaviest, inherited, is_pure)

    sums, square_fractions = _sums(training, rows, pieces, count, grid)
    weight = gain.weight_of(criterion, sums.T, grid.weight_shift)
    if criterion.n_classes:
        by_class = sums[:, : criterion.n_classes]
        is_pure = by_class.max(axis=1) == weight
        risk = gain.class_risk(criterion, gain.terms_of(criterion, sums.T), weight)
        statistics = (
            np.ldexp(by_class, -grid.weight_shift[:, None])
            if criterion.weighted
            else by_class.astype(np.int32)
        )
    else:
        risk, statistics = _moments(sums, square_fractions, weight.astype(np.float64), grid)

    is_open = ~is_pure & (count >= limits.min_split_rows) & (depth < limits.max_depth)
    is_small = count <= training.tuning.small_node_rows
    nodes = np.flatnonzero(is_open & ~is_small)
    large = np.empty(len(nodes), LARGE_NODE)
    if len(nodes):
        sibling = nodes ^ 1 if depth else nodes
        large["node"], large["start"], large["count"] = nodes, start[nodes], count[nodes]
        large["parent"], large["keeps_grid"] = parent[nodes], keeps_grid[nodes]
        large["sibling_start"], large["sibling_count"] = start[sibling], count[sibling]
    return Level(
        depth,
        rows,
        start,
        count,
        grid,
        sums,
        weight,
        score_scale=SCORE_STEPS / np.maximum(risk, MIN_RISK),
        statistics=statistics,
        small=np.flatnonzero(is_open & is_small),
        large=large,
        open_rows=int(count @ is_open),
    )


def _extremes(
    training: Training, rows: np.ndarray, pieces: list[Piece], n_nodes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's lowest and highest target (0 for classes), and its largest weight."""

    def measure(piece: Piece) -> np.ndarray:
        piece_rows, starts = piece.of(rows), offsets(piece.length)
        found = np.zeros((3, len(starts)))
        if not training.criterion.n_classes:
            targets = training.targets.take(piece_rows)
            found[0] = -np.minimum.reduceat(targets, starts)
            found[1] = np.maximum.reduceat(targets, starts)
        weights = training.weights
        found[2] = 1 if weights is None else np.maximum.reduceat(weights.take(piece_rows), starts)
        return found

    maxima = np.full((3, n_nodes), -np.inf)
    for piece, found in zip(pieces, training.threads.map(measure, pieces), strict=True):
        maxima[:, piece.ranges] = np.maximum(maxima[:, piece.ranges], found)
    return -maxima[0], maxima[1], maxima[2]


def _sums(
    training: Training, rows: np.ndarray, pieces: list[Piece], count: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    criterion = training.criterion
    width = criterion.n_channels + 1  # the last column is for the fractions of squares

    def add(piece: Piece) -> np.ndarray:
        values = row_values(training, grid, piece.of(rows), piece.ranges, piece.length)
        sums = np.zeros((len(piece.length), width), np.int64)
        if criterion.n_classes == 2 and criterion.counts_only:
            sums[:, 1] = np.add.reduceat(values.target, offsets(piece.length), dtype=np.int32)
            sums[:, 0] = piece.length - sums[:, 1]
        elif criterion.n_classes:
            index = spread(np.arange(0, sums.size, width), piece.length) + values.target
            weight = values.weight.astype(np.int64) if criterion.weighted else 1
            np.add.at(sums.ravel(), index, weight)
        else:
            squares = values.squares()
            whole = np.floor(squares)
            channels = {
                gain.TARGET: values.target,
                gain.SQUARES: whole,
                width - 1: np.rint((squares - whole) * FRACTION_STEPS),
            }
            if criterion.weighted:
                channels[gain.WEIGHT] = values.weight
            starts = offsets(piece.length)
            for channel, per_row in channels.items():
                sums[:, channel] = np.add.reduceat(per_row.astype(np.int64, copy=False), starts)
        return sums

    totals = np.zeros((len(count), width), np.int64)
    for piece, sums in zip(pieces, training.threads.map(add, pieces), strict=True):
        totals[piece.ranges] += sums
    if not criterion.counts_only:
        totals[:, -2] = count
    return totals[:, :-1], totals[:, -1]


def _moments(
    sums: np.ndarray, square_fractions: np.ndarray, weight: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """The risk on the grid, and weight, mean and variance in the user's units."""
    target = sums[:, gain.TARGET].astype(np.float64)
    squares = sums[:, gain.SQUARES] + square_fractions / FRACTION_STEPS
    mean = target / weight
    # Below this floor the difference is rounding error.
    risk = np.maximum(squares - target * mean, squares * 2.0**-52)
    statistics = np.empty((len(sums), 3))
    statistics[:, 0] = np.ldexp(weight, -grid.weight_shift)
    statistics[:, 1] = grid.centre + np.ldexp(mean, -grid.target_shift)
    statistics[:, 2] = np.ldexp(risk / weight, -2 * grid.target_shift)
    return risk, statistics
