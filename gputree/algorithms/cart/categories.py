"""Splitting an unordered column into two sets of categories, from the sums of each.

Missing values count as one more category. Twin: kernels/cart/category_sets.cuh.
"""

from typing import NamedTuple

import numpy as np

from gputree.engine import formulas
from gputree.engine.candidates import Candidates, Proposals
from gputree.engine.draws import random_bits, uniform
from gputree.engine.elementwise import real
from gputree.engine.formulas import less_charge
from gputree.engine.problem import MAX_EXHAUSTIVE_LEVELS, MAX_ORDERINGS, Features
from gputree.engine.protocols.core import Groups
from gputree.engine.scoring import NodeTable, Scorer, rows_of
from gputree.engine.sorting import sort_in_segments
from gputree.ranges import first_maxima, offsets, places, running_sums, slices
from gputree.tree import CategoryRoutes
from gputree.tree.chance import FREE_LEVELS, fewest_on_a_side

MAX_MEDIAN_LEVELS = 6
SUBSET_SUMS_AT_ONCE = 1 << 19
BEST_FOR_SQUARES, IN_ORDER = -1, -2  # in place of a set's number


class Subsets(NamedTuple):
    score: np.ndarray  # per pair; negative for no split
    goes_right: np.ndarray  # per group


def propose_subsets(
    table: NodeTable, features: Features, node: np.ndarray, feature: np.ndarray, groups: Groups
) -> Proposals:
    is_median = table.criterion.name == "absolute_error" and not features.random_cuts
    if is_median:
        node, feature, groups, chosen_set = _one_pair_per_set(features, node, feature, groups)
    count, sums = np.bincount(groups.pair, minlength=len(node)), np.ascontiguousarray(groups.sums.T)
    scorer = Scorer(table, node)
    if features.random_cuts:
        bits = random_bits(table.path[node], feature)
        rank = uniform(random_bits(bits.repeat(count), groups.group))
        cut = (uniform(bits) * (count - 1)).astype(np.intp)
        subsets = _along(scorer, count, sums, _order_by(rank, count), (cut, cut + 1))
    else:
        subsets = _best_sets(scorer, count, sums)
    charge = _charges(table, node, count, features.level_weight)
    # A cut in the levels' own order is free, as a number's threshold is.
    if is_median:
        _take_sets(subsets, count, chosen_set)
        to_beat = np.where(chosen_set == IN_ORDER, -np.inf, np.inf)
    else:
        to_beat = np.where(charge > 0, less_charge(subsets.score, charge), np.inf)
    charge[_cut_in_order(scorer, count, sums, subsets, to_beat)] = 0

    # The first category goes left, however the sets were found.
    starts = offsets(count)
    goes_right = subsets.goes_right ^ subsets.goes_right.take(starts).repeat(count)
    last = starts + count - 1
    has_missing = groups.group.take(last) == features.n_levels[feature]
    is_listed = (subsets.score >= 0).repeat(count)
    is_listed[last[has_missing]] = False
    keys = CategoryRoutes.key_of(groups.pair.compress(is_listed), groups.group.compress(is_listed))
    return Proposals(
        Candidates(node, subsets.score, feature, np.zeros(len(node)), goes_right.take(last)),
        np.add.reduceat(rows_of(table.criterion, sums) * ~goes_right, starts),
        has_missing,
        CategoryRoutes(keys, goes_right.compress(is_listed).astype(np.int32)),
        charge,
    )


def _charges(
    table: NodeTable, node: np.ndarray, count: np.ndarray, level_weight: float
) -> np.ndarray:
    """In scores, what sets of `count` levels would gain by chance."""
    if not level_weight:
        return np.zeros(len(node))
    criterion, weight = table.criterion, real(table.weight.take(node))
    whole = np.full(len(node), formulas.SCORE_STEPS)
    if criterion.n_classes:
        shares = real(table.sums[node, : criterion.n_classes]) / weight[:, None]
        variance, scale = (shares * (1 - shares)).max(axis=1), table.score_scale.take(node)
        whole = formulas.class_impurity_score(
            variance, weight, scale, criterion.gain_unit, criterion.is_logarithmic
        )
    shift = table.grid.weight_shift.take(node)
    return formulas.set_charge(level_weight, count, weight, shift, whole)


def _cut_in_order(
    scorer: Scorer, count: np.ndarray, sums: np.ndarray, subsets: Subsets, to_beat: np.ndarray
) -> np.ndarray:
    """Take the best cut in the order of the groups where it beats that score. Return where."""
    is_tried = to_beat < np.inf
    pairs, members = np.flatnonzero(is_tried), np.flatnonzero(is_tried.repeat(count))
    if not len(pairs):
        return pairs
    own, fewest = count[pairs], fewest_on_a_side(count[pairs])
    own_sums, in_order = sums.take(members, axis=1), np.arange(len(members))
    found = _along(scorer.take(pairs), own, own_sums, in_order, (fewest - 1, own - fewest))
    return _take_better(subsets, found, to_beat[pairs], pairs, members, count)


def _take_better(
    best: Subsets,
    found: Subsets,
    to_beat: np.ndarray,
    pairs: np.ndarray,
    members: np.ndarray,
    count: np.ndarray,
) -> np.ndarray:
    """`found` is for these pairs, whose groups are `members`. Return the pairs that improved."""
    improves = found.score > to_beat
    best.score[pairs[improves]] = found.score[improves]
    is_replaced = improves.repeat(count[pairs])
    best.goes_right[members[is_replaced]] = found.goes_right[is_replaced]
    return pairs[improves]


def _one_pair_per_set(
    features: Features, node: np.ndarray, feature: np.ndarray, groups: Groups
) -> tuple[np.ndarray, np.ndarray, Groups, np.ndarray]:
    """Sums cannot rank sets by absolute error, so propose every set of a few categories.

    Of more, propose the best for squared error and, if that is charged, the best cut IN_ORDER.
    """
    count = np.bincount(groups.pair, minlength=len(node))
    is_few = (count > 1) & (count <= MAX_MEDIAN_LEVELS)
    copies = np.where(is_few, 2 ** (np.minimum(count, MAX_MEDIAN_LEVELS) - 1) - 1, 1)
    copies += (count > FREE_LEVELS) & (features.level_weight > 0)
    source = np.arange(len(node)).repeat(copies)
    chosen_set = np.where(is_few[source], places(copies), BEST_FOR_SQUARES - places(copies))
    members = offsets(count)[source].repeat(count[source]) + places(count[source])
    pair = np.arange(len(source)).repeat(count[source])
    return (
        node[source],
        feature[source],
        Groups(pair, groups.group[members], groups.sums[members]),
        chosen_set,
    )


def _take_sets(subsets: Subsets, count: np.ndarray, chosen_set: np.ndarray) -> None:
    is_chosen = (chosen_set >= 0).repeat(count)
    subsets.score[chosen_set >= 0] = 0
    subsets.goes_right[is_chosen] = _goes_right(chosen_set.repeat(count), places(count))[is_chosen]


def _goes_right(number: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Group 0 is on the left, and so is group i + 1 if the set's number has bit i."""
    return (number << 1 | 1) >> group & 1 == 0


def _by_share(scorer: Scorer, count: np.ndarray, sums: np.ndarray, term: np.ndarray) -> Subsets:
    """With one term and no limits, a best set is a prefix of this order (Fisher 1958)."""
    pair = np.arange(len(count)).repeat(count)
    terms, weight, _ = scorer.take(pair).sides(sums)
    own = terms[0] if len(terms) == 1 else terms[term.take(pair), np.arange(len(pair))]
    return _along(scorer, count, sums, _order_by(real(own) / real(weight) + 0, count))


def _order_by(rank: np.ndarray, count: np.ndarray) -> np.ndarray:
    return sort_in_segments(rank[None], count, stable=True)[0][0]


def _along(
    scorer: Scorer,
    count: np.ndarray,
    sums: np.ndarray,
    order: np.ndarray,
    cuts: tuple[np.ndarray, np.ndarray] | None = None,
) -> Subsets:
    """The best cut in this order of the groups; if given, after a place in the range `cuts`."""
    at_groups = scorer.take(np.arange(len(count)).repeat(count))
    score = at_groups.admitted_score(running_sums(sums.take(order, axis=1), count), 0)
    if cuts is not None:
        first, end = (each.repeat(count) for each in cuts)
        place = places(count)
        score = np.where((first <= place) & (place < end), score, -1.0)
    best = first_maxima(score, count)
    goes_right = np.empty(len(order), bool)
    goes_right[order] = np.arange(len(order)) > best.repeat(count)
    return Subsets(score.take(best), goes_right)


def _best_sets(scorer: Scorer, count: np.ndarray, sums: np.ndarray) -> Subsets:
    """Try every set of a few categories; order many by each of the heaviest classes in turn."""
    if len(scorer.total) == 1 and scorer.table.min_leaf_rows == 1 and not scorer.restricts_sums:
        return _by_share(scorer, count, sums, np.zeros(len(count), np.intp))
    best = Subsets(np.full(len(count), -1.0), np.zeros(sums.shape[1], bool))
    starts = offsets(count)
    for n_groups in np.unique(count[(count > 1) & (count <= MAX_EXHAUSTIVE_LEVELS)]).tolist():
        same_size = np.flatnonzero(count == n_groups)
        for chunk in slices(len(same_size), SUBSET_SUMS_AT_ONCE // len(sums) >> n_groups - 1):
            pairs = same_size[chunk]
            members = starts[pairs, None] + np.arange(n_groups)
            found = _exhaustively(scorer.take(pairs[:, None]), sums[:, members])
            best.score[pairs], best.goes_right[members] = found

    is_many = count > MAX_EXHAUSTIVE_LEVELS
    if is_many.any():
        pairs, members = np.flatnonzero(is_many), np.flatnonzero(is_many.repeat(count))
        many, own_sums = scorer.take(pairs), sums.take(members, axis=1)
        importance = many.total if many.factors is None else many.factors
        for term in np.argsort(-importance, axis=0, kind="stable")[:MAX_ORDERINGS]:
            found = _by_share(many, count[pairs], own_sums, term)
            _take_better(best, found, best.score[pairs], pairs, members, count)
    return best


def _exhaustively(scorer: Scorer, sums: np.ndarray) -> Subsets:
    """`sums` is (channels, pairs, groups)."""
    left = sums[..., :1]
    for group in range(1, sums.shape[-1]):
        left = np.concatenate([left, left + sums[..., group, None]], axis=-1)
    score = scorer.admitted_score(left, 0)
    goes_right = _goes_right(score.argmax(axis=1)[:, None], np.arange(sums.shape[-1]))
    return Subsets(score.max(axis=1), goes_right)
