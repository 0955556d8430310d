"""Score every bin edge, bound every bin's inside, and keep the bins that could hold the best."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numpy.cart.histogram import Histograms
from gputree.backends.numpy.state import Level, Training
from gputree.engine import formulas
from gputree.engine.elementwise import real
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

    def at(self, index: np.ndarray) -> "LiveBins":
        return LiveBins(*(field.take(index) for field in self))


def scan(level: Level, batch: Batch, histograms: Histograms) -> LiveBins:
    training, nodes, n_places = level.training, batch.nodes["node"], histograms.feature.shape[1]
    by_pair = histograms.sums.reshape(-1, *histograms.sums.shape[2:])
    slack = Scorer(level.nodes, nodes).slack
    ordered = np.flatnonzero(training.features.roles[histograms.feature] != UNORDERED)

    def scan_pairs(some: slice) -> tuple[np.ndarray, ...]:
        """The bins that these pairs alone leave live, their bounds, and each node's floor."""
        sums, source = _edge_sums(training.criterion, by_pair.take(ordered[some], axis=0))
        slot, place = np.divmod(ordered[some].take(source), n_places)
        feature = histograms.feature[slot, place]
        best_edge, bound = _gains(training, Scorer(level.nodes, nodes[slot, None]), feature, sums)
        floor = np.zeros(len(nodes))  # a gain below this cannot win
        np.maximum.at(floor, slot, best_edge - slack[slot])
        at, bins = np.divmod(np.flatnonzero(bound >= floor[slot, None]), bound.shape[1])
        missing_right = at < len(ordered[some])
        return slot[at], place[at], feature[at], bins, missing_right, bound[at, bins], floor[None]

    blocks = slices(len(ordered), training.tuning.block_cells // 2 // by_pair[0].size) or [slice(0)]
    parts = zip(*training.threads.map(scan_pairs, blocks), strict=True)
    *fields, bound, floors = map(np.concatenate, parts)
    live = LiveBins(*fields)
    return live.at(np.flatnonzero(bound >= floors.max(axis=0)[live.slot]))


def _edge_sums(criterion: Criterion, by_pair: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Left sums at all edges, as (channels, pairs, edges), and the source of each pair.

    Pairs with missing rows appear a second time, at the end, with those rows on the left.
    """
    running, n_pairs = by_pair.transpose(1, 0, 2), len(by_pair)
    missing = running[:, :, -1] - running[:, :, -2]
    again = np.flatnonzero(rows_of(criterion, missing))
    sums = np.empty((len(running), n_pairs + len(again), running.shape[2]), np.int64)
    sums[:, :n_pairs, 0], sums[:, :n_pairs, 1:] = 0, running[:, :, :-1]
    sums[:, n_pairs:] = sums[:, again] + missing[:, again, None]
    return sums, np.concatenate([np.arange(n_pairs), again])


def _gains(
    training: Training, scorer: Scorer, feature: np.ndarray, sums: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's best admissible edge, and each bin's bound; -1 where no cut is admissible."""
    criterion, min_rows = training.criterion, training.limits.min_leaf_rows
    left, left_weight, rows = scorer.sides(sums)
    terms = np.divide(*scorer.terms(left, left_weight))
    if criterion.is_logarithmic:
        np.abs(terms, out=terms)  # rounding can leave a term just below zero
    edge = add_terms(terms)

    max_rows = scorer.table.count[scorer.nodes] - min_rows
    has_enough = (rows[:, 1:] > rows[:, :-1]) & (rows[:, 1:] >= min_rows)
    is_admissible = has_enough & (rows[:, 1:] <= max_rows)
    if scorer.restricts_sums:
        direction = training.features.directions[feature, None]
        is_admissible &= scorer.admits_sums(left[..., 1:], left_weight[:, 1:], direction)
    upper_edge = np.where(is_admissible, edge[:, 1:], -1)

    if criterion.name == "squared_error":
        inside = _spread_bound(scorer, edge, sums, left_weight)
    else:
        inside = _corner_bound(scorer, terms, left, left_weight)
    has_inside = np.isnan(training.bins.only_value[feature, :-1])
    has_inside &= has_enough & (rows[:, :-1] < max_rows)
    return upper_edge.max(axis=1), np.where(has_inside, inside, upper_edge)


def _corner_bound(
    scorer: Scorer, edge_terms: np.ndarray, left: np.ndarray, left_weight: np.ndarray
) -> np.ndarray:
    """A term is convex, so within a bin it peaks where all or none of its class has gone left.

    A Poisson target lies between 0 and 1 on the grid, so it counts as a share of a class.
    """
    in_bin = np.diff(left)
    only_own = np.divide(*scorer.terms(left[..., 1:], left_weight[:, :-1] + in_bin))
    only_others = np.divide(*scorer.terms(left[..., :-1], left_weight[:, 1:] - in_bin))
    edges = np.maximum(edge_terms[..., 1:], edge_terms[..., :-1])
    return add_terms(np.maximum(edges, np.maximum(only_own, only_others)))


def _spread_bound(
    scorer: Scorer, edge: np.ndarray, sums: np.ndarray, left_weight: np.ndarray
) -> np.ndarray:
    in_bin, n_outputs = np.diff(sums), scorer.criterion.n_outputs
    pooled = real(in_bin[:n_outputs]) ** 2
    pooled = add_terms(pooled if scorer.factors is None else pooled * scorer.factors)
    squares = in_bin[n_outputs] + in_bin[-1]  # each row's square was rounded down by less than 1
    better_edge = np.maximum(edge[:, 1:], edge[:, :-1])
    weights = left_weight[:, :-1], left_weight[:, 1:], scorer.weight
    return formulas.spread_bound(better_edge, squares, pooled, *weights, n_outputs)
