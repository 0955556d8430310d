"""Score every bin edge, bound every bin's inside, and keep the bins that could hold the best."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numpy.cart.histogram import Histograms
from gputree.backends.numpy.state import Level, Training
from gputree.engine.elementwise import real
from gputree.engine.formulas import ROUNDING_SHARE
from gputree.engine.problem import UNORDERED, Criterion
from gputree.engine.scoring import Scorer, add_terms, rows_of
from gputree.engine.thresholds import Batch
from gputree.ranges import slices


class LiveBins(NamedTuple):
    slot: np.ndarray
    place: np.ndarray
    feature: np.ndarray
    bin: np.ndarray
    missing_right: np.ndarray
    floor: np.ndarray  # per slot: a gain below this cannot win

    def at(self, index: np.ndarray) -> "LiveBins":
        return LiveBins(*(column.take(index) for column in self[:-1]), self.floor)  # type: ignore[call-arg]


def scan(
    training: Training,
    level: Level,
    batch: Batch,
    histograms: Histograms,
    least_gain: np.ndarray | float = 0.0,
) -> LiveBins:
    n_slots, n_places = histograms.feature.shape
    lines = histograms.sums.reshape(n_slots * n_places, *histograms.sums.shape[2:])
    nodes = batch.nodes["node"]
    slack = Scorer(level.nodes, nodes).slack
    wanted = np.flatnonzero(training.features.roles[histograms.feature] != UNORDERED)

    def scan_lines(chunk: slice) -> tuple[np.ndarray, ...]:
        sums, source = _edge_sums(training.criterion, lines.take(wanted[chunk], axis=0))
        slot, place = np.divmod(wanted[chunk].take(source), n_places)
        feature = histograms.feature[slot, place]
        is_right = np.arange(len(source)) < len(wanted[chunk])
        best_edge, bound = _gains(training, Scorer(level.nodes, nodes[slot, None]), feature, sums)
        reached = np.full(n_slots, -1.0)
        np.maximum.at(reached, slot, best_edge)
        floor = np.maximum(reached - slack, least_gain)
        line, bins = np.divmod(np.flatnonzero(bound >= floor[slot, None]), bound.shape[1])
        return slot[line], place[line], bins, is_right[line], bound[line, bins], floor[None]

    chunks = slices(len(wanted), training.tuning.block_cells // 2 // lines[0].size) or [slice(0)]
    parts = zip(*training.threads.map(scan_lines, chunks), strict=True)
    slot, place, bins, is_right, bound, floors = map(np.concatenate, parts)
    found = LiveBins(
        slot, place, histograms.feature[slot, place], bins, is_right, floors.max(axis=0)
    )
    return found.at(np.flatnonzero(bound >= found.floor[slot]))


def _edge_sums(criterion: Criterion, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Left sums at all edges, as (channels, lines, edges), and the source of each line.

    Lines with missing rows appear a second time, at the end, with those rows on the left.
    """
    running = lines.transpose(1, 0, 2)
    missing = running[:, :, -1] - running[:, :, -2]
    again = np.flatnonzero(rows_of(criterion, missing))
    source = np.concatenate([np.arange(len(lines)), again])
    sums = np.empty((len(running), len(source), running.shape[2]), np.int64)
    sums[:, : len(lines), 0] = 0
    sums[:, : len(lines), 1:] = running[:, :, :-1]
    sums[:, len(lines) :] = sums[:, again] + missing[:, again, None]
    return sums, source


def _gains(
    training: Training, scorer: Scorer, feature: np.ndarray, sums: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each line's best admissible edge, and each bin's bound; -1 where no cut is admissible."""
    criterion, min_rows = training.criterion, training.limits.min_leaf_rows
    left, left_weight, rows = scorer.sides(sums)
    terms, divisor = scorer.terms(left, left_weight)
    terms /= divisor
    if criterion.is_logarithmic:
        np.abs(terms, out=terms)  # rounding can leave a term just below zero
    edge = add_terms(terms)

    max_rows = scorer.table.count[scorer.nodes] - min_rows
    has_enough = (rows[:, 1:] > rows[:, :-1]) & (rows[:, 1:] >= min_rows)
    is_admissible = has_enough & (rows[:, 1:] <= max_rows)
    if scorer.restricts_sums:
        direction = training.features.directions[feature, None]
        is_admissible &= scorer.admits_sums(left[..., 1:], left_weight[:, 1:], direction)
    admissible_edge = np.where(is_admissible, edge[:, 1:], -1)

    has_inside = np.isnan(training.bins.only_value[feature, :-1])
    has_inside &= has_enough & (rows[:, :-1] < max_rows)
    best_edge, bound = admissible_edge.max(axis=1), admissible_edge
    # Features with few values need no bounds at all.
    is_needed = has_inside.any(axis=1)
    lines = slice(None) if 4 * is_needed.sum() > 3 * len(feature) else np.flatnonzero(is_needed)
    scorer = scorer.take(np.arange(len(feature))[lines, None])
    if criterion.name == "squared_error":
        inside = _spread_bound(scorer, edge[lines], sums[:, lines], left_weight[lines])
    else:
        inside = _corner_bound(scorer, terms[:, lines], left[:, lines], left_weight[lines])
    bound[lines] = np.where(has_inside[lines], inside, bound[lines])
    return best_edge, bound


def _corner_bound(
    scorer: Scorer, edge_terms: np.ndarray, left: np.ndarray, left_weight: np.ndarray
) -> np.ndarray:
    """A term is convex, so within a bin it peaks where all or none of its class has gone left.

    A Poisson target lies between 0 and 1 on the grid, so it counts as a share of a class.
    """
    in_bin = left[..., 1:] - left[..., :-1]
    bound = np.maximum(edge_terms[..., 1:], edge_terms[..., :-1])
    for corner, corner_weight in (
        (left[..., 1:], left_weight[:, :-1] + in_bin),
        (left[..., :-1], left_weight[:, 1:] - in_bin),
    ):
        terms, divisor = scorer.terms(corner, corner_weight)
        terms /= divisor
        np.maximum(bound, terms, out=bound)
    return add_terms(bound)


def _spread_bound(
    scorer: Scorer, edge: np.ndarray, sums: np.ndarray, left_weight: np.ndarray
) -> np.ndarray:
    """Cauchy-Schwarz: a cut can beat its bin's edges only by what the bin's own spread allows."""
    in_bin, n_outputs = sums[..., 1:] - sums[..., :-1], scorer.criterion.n_outputs
    pooled = real(in_bin[:n_outputs]) ** 2
    pooled = add_terms(pooled if scorer.factors is None else pooled * scorer.factors)
    up_to, beyond = real(left_weight), real(scorer.weight - left_weight)
    bin_weight = real(left_weight[:, 1:] - left_weight[:, :-1])
    # Each row's square was rounded down by less than 1.
    squares = (in_bin[n_outputs] + in_bin[-1]) * (1 + ROUNDING_SHARE * n_outputs)
    spread = np.maximum(squares * bin_weight - pooled, 0)
    reach = np.sqrt(spread * scorer.weight) / (
        np.sqrt(up_to[:, 1:] * beyond[:, :-1]) + np.sqrt(up_to[:, :-1] * beyond[:, 1:])
    )
    reach += np.sqrt(np.maximum(edge[:, 1:], edge[:, :-1]))
    return reach * reach
