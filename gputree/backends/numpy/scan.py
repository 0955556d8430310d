"""Score every bin edge, bound every bin's inside, and keep the bins that could hold the best."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numpy import gain
from gputree.backends.numpy.state import Level, Training
from gputree.backends.numpy.threads import slices
from gputree.backends.protocol import MISSING_BIN, Batch, Criterion


class LiveBins(NamedTuple):
    slot: np.ndarray
    feature: np.ndarray
    bin: np.ndarray
    missing_right: np.ndarray
    bound: np.ndarray  # on the gain of any cut in the bin or at its upper edge


def scan(training: Training, level: Level, batch: Batch, histograms: np.ndarray) -> LiveBins:
    n_slots, n_features = histograms.shape[:2]
    lines = histograms.reshape(n_slots * n_features, *histograms.shape[2:])
    nodes = batch.nodes["node"]
    slack = gain.slack(level.weight[nodes], level.score_scale[nodes])

    def scan_lines(chunk: slice) -> tuple[LiveBins, np.ndarray]:
        sums, source = _edge_sums(training.criterion, lines[chunk])
        slot, feature = np.divmod(chunk.start + source, n_features)
        is_right = np.arange(len(source)) < chunk.stop - chunk.start
        best_edge, bound = _gains(training, level, nodes[slot], feature, sums)
        reached = np.full(n_slots, -1.0)
        np.maximum.at(reached, slot, best_edge)
        floor = np.maximum(reached - slack, 0)
        line, bins = np.divmod(np.flatnonzero(bound >= floor[slot, None]), MISSING_BIN)
        return LiveBins(slot[line], feature[line], bins, is_right[line], bound[line, bins]), floor

    chunks = slices(len(lines), training.tuning.block_cells // lines[0].size)
    parts, floors = zip(*training.threads.map(scan_lines, chunks), strict=True)
    found = LiveBins(*map(np.concatenate, zip(*parts, strict=True)))
    live = np.flatnonzero(found.bound >= np.max(floors, axis=0)[found.slot])
    return LiveBins(*(column.take(live) for column in found))


def _edge_sums(criterion: Criterion, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Left sums at all edges, as (channels, lines, edges), and the source of each line.

    Lines with missing rows appear a second time, at the end, with those rows on the left.
    """
    running = lines.transpose(1, 0, 2)
    missing = running[:, :, MISSING_BIN] - running[:, :, MISSING_BIN - 1]
    again = np.flatnonzero(gain.rows_of(criterion, missing))
    source = np.concatenate([np.arange(len(lines)), again])
    sums = np.empty((len(running), len(source), MISSING_BIN + 1), np.int64)
    sums[:, : len(lines), 0] = 0
    sums[:, : len(lines), 1:] = running[:, :, :MISSING_BIN]
    sums[:, len(lines) :] = sums[:, again] + missing[:, again, None]
    return sums, source


def _gains(
    training: Training, level: Level, node: np.ndarray, feature: np.ndarray, sums: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each line's best admissible edge, and each bin's bound; -1 where no cut is admissible."""
    criterion, min_rows = training.criterion, training.limits.min_leaf_rows
    left, total = gain.terms_of(criterion, sums), gain.terms_of(criterion, level.sums[node].T)
    total, weight = total[:, :, None], level.weight[node, None]
    rows = gain.rows_of(criterion, sums)
    left_weight = (
        rows
        if criterion.counts_only
        else gain.weight_of(criterion, sums, level.grid.weight_shift[node, None])
    )
    terms, divisor = gain.gain_terms(criterion, left, total, left_weight, weight)
    terms /= divisor
    np.abs(terms, out=terms)  # rounding can leave an entropy term just below zero
    edge = gain.add_terms(terms)

    max_rows = level.count[node, None] - min_rows
    is_filled = rows[:, 1:] > rows[:, :-1]
    has_enough = is_filled & (rows[:, 1:] >= min_rows)
    admissible_edge = np.where(has_enough & (rows[:, 1:] <= max_rows), edge[:, 1:], -1)

    has_inside = np.isnan(training.bins.only_value[feature, :MISSING_BIN])
    has_inside &= has_enough & (rows[:, :-1] < max_rows)
    if criterion.n_classes:
        inside = _corner_bound(criterion, terms, left, total, left_weight, weight)
    else:
        inside = _spread_bound(edge, sums, left_weight, weight)
    return admissible_edge.max(axis=1), np.where(has_inside, inside, admissible_edge)


def _corner_bound(
    criterion: Criterion,
    edge_terms: np.ndarray,
    left: np.ndarray,
    total: np.ndarray,
    left_weight: np.ndarray,
    weight: np.ndarray,
) -> np.ndarray:
    """A term is convex, so within a bin it peaks where all or none of its class has gone left."""
    in_bin = left[..., 1:] - left[..., :-1]
    bound = np.maximum(edge_terms[..., 1:], edge_terms[..., :-1])
    for corner, corner_weight in (
        (left[..., 1:], left_weight[:, :-1] + in_bin),
        (left[..., :-1], left_weight[:, 1:] - in_bin),
    ):
        terms, divisor = gain.gain_terms(criterion, corner, total, corner_weight, weight)
        terms /= divisor
        np.maximum(bound, terms, out=bound)
    return gain.add_terms(bound)


def _spread_bound(
    edge: np.ndarray, sums: np.ndarray, left_weight: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """Cauchy-Schwarz: a cut can beat its bin's edges only by what the bin's own spread allows."""
    in_bin = sums[..., 1:] - sums[..., :-1]
    target = in_bin[gain.TARGET].astype(np.float64)
    up_to, beyond = left_weight.astype(np.float64), (weight - left_weight).astype(np.float64)
    bin_weight = (left_weight[:, 1:] - left_weight[:, :-1]).astype(np.float64)
    # Each row's square was rounded down by less than 1.
    squares = (in_bin[gain.SQUARES] + in_bin[gain.ROWS]) * (1 + 1e-14)
    spread = np.maximum(squares * bin_weight - target * target, 0)
    reach = np.sqrt(spread * weight) / (
        np.sqrt(up_to[:, 1:] * beyond[:, :-1]) + np.sqrt(up_to[:, :-1] * beyond[:, 1:])
    )
    reach += np.sqrt(np.maximum(edge[:, 1:], edge[:, :-1]))
    return reach * reach
