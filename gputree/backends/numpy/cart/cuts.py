"""Sort segments of rows and try every cut. A rough gain picks the few that are scored exactly."""

from collections.abc import Callable

import numpy as np

from gputree.backends.numpy.cart.class_sums import ClassSums
from gputree.backends.numpy.cart.medians import score_by_medians
from gputree.backends.numpy.cart.segments import Segments
from gputree.engine.candidates import Candidates
from gputree.engine.formulas import SUM_BITS
from gputree.engine.sorting import sort_in_segments
from gputree.ranges import slices

MANY_TERMS = {"gini": 4, "entropy": 2}  # from here, `ClassSums` beats a running sum for each

type Scored = tuple[np.ndarray, np.ndarray, np.ndarray]  # the column, position and score of cuts


def best_cuts(
    segments: Segments, values: np.ndarray, feature: np.ndarray, missing_right: np.ndarray
) -> Candidates:
    """The best cut of each segment that has one.

    `values` is (columns, rows), with missing ones as the infinity of their side. `feature` and
    `missing_right` are (columns, segments).
    """
    training, found = segments.training, []
    search, work_per_cell = _choose_search(segments)
    n_columns = training.tuning.block_cells // work_per_cell // len(segments.rows)
    for some in slices(len(values), n_columns):
        own = values[some] + 0  # -0.0 becomes 0.0
        order, is_tied = sort_in_segments(own, segments.count)
        for at in np.flatnonzero(own.min(axis=1) == -np.inf) if training.bins.has_missing else ():
            # Missing rows alone on the left are no cut: that is the mirror of "is missing".
            is_tied[at] |= own[at].take(order[at]) == -np.inf
        is_cut = segments.has_enough_rows & ~is_tied
        directions = training.features.directions.take(feature[some])
        column, position, score = search(segments, order, is_cut, directions)
        segment, low = segments.segment.take(position), own[column, order[column, position]]
        pair = column + some.start, segment
        found.append(Candidates(segment, score, feature[pair], low, missing_right[pair]))
    cuts = Candidates.join(found)
    best = cuts.at(cuts.winners(len(segments.nodes)))
    return best._replace(node=segments.nodes.take(best.node))


def _choose_search(segments: Segments) -> tuple[Callable[..., Scored], int]:
    """The way to score these segments, and its working memory for each cell, in numbers."""
    criterion, n_terms = segments.training.criterion, len(segments.terms_before)
    if criterion.name == "absolute_error":
        return score_by_medians, 8
    is_possible = criterion.n_outputs == 1 and not segments.scorer.restricts_sums
    is_possible &= criterion.name == "entropy" or not criterion.needs_grid
    if is_possible and n_terms >= MANY_TERMS[criterion.name]:
        return _score_by_class, 2
    return _score_by_sums, 1 if n_terms == 1 else 4 * n_terms


def _score_by_sums(
    segments: Segments, order: np.ndarray, is_cut: np.ndarray, directions: np.ndarray
) -> Scored:
    left, weight = segments.left_terms(order), segments.left_weight(order)
    scorer, slack = segments.at_positions, segments.scorer.slack
    if scorer.restricts_sums:
        is_cut &= scorer.admits_sums(left, weight, directions.repeat(segments.count, axis=1))
    if len(left) == len(weight) == 1 < len(order):
        # At one position the gain is convex in the left sum, so only its extremes need a look.
        least = left.min(axis=1, keepdims=True, where=is_cut, initial=1 << SUM_BITS)
        most = left.max(axis=1, keepdims=True, where=is_cut, initial=-1 << SUM_BITS)
        gains = scorer.rough_gain(np.hstack([least, most]), weight).max(axis=0, keepdims=True)
        _, position = segments.near_best(gains, is_cut.any(axis=0), slack)
        column, at = is_cut[:, position].nonzero()
        position = position[at]
    else:
        column, position = segments.near_best(scorer.rough_gain(left, weight), is_cut, slack)
    weight = np.broadcast_to(weight, order.shape)[column, position]
    return column, position, scorer.take(position).score(left[:, column, position], weight)


def _score_by_class(
    segments: Segments, order: np.ndarray, is_cut: np.ndarray, directions: np.ndarray
) -> Scored:
    scorer, criterion, before = segments.scorer, segments.training.criterion, segments.terms_before
    total, left_weight = scorer.total, segments.left_weight(order)
    sums = ClassSums(segments, order, segments.weight.take(order) if criterion.weighted else None)
    sides = [left_weight, segments.at_positions.weight - left_weight]
    gains = sums.rough_gains(before.T.ravel(), total.T.ravel(), sides)
    column, position = segments.near_best(gains, is_cut, scorer.slack + sums.error)
    segment, score = segments.segment.take(position), np.empty(len(position))
    for some in slices(len(score), segments.training.tuning.block_cells // len(before)):
        left = sums.left(column[some], position[some]) + before[:, segment[some]]
        score[some] = scorer.take(segment[some]).score(left, left.sum(axis=0))
    return column, position, score
