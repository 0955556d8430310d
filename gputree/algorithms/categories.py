"""Splitting an unordered column into two sets of categories, from the sums of each.

Missing values count as one more category. Twin: kernels/category_sets.cuh.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.candidates import Candidates, Proposals
from gputree.backends.draws import random_bits, uniform
from gputree.backends.numpy.sorting import sort_in_segments
from gputree.backends.problem import MAX_EXHAUSTIVE_LEVELS, MAX_ORDERINGS, Features
from gputree.backends.protocol import Groups
from gputree.backends.scoring import NodeTable, Scorer, real, rows_of
from gputree.ranges import first_maxima, offsets, places, running_sums, slices
from gputree.tree import CategoryRoutes

MAX_MEDIAN_LEVELS = 6
SUBSET_SUMS_AT_ONCE = 1 << 19


class Subsets(NamedTuple):
    score: np.ndarray  # per pair; negative for no split
    goes_right: np.ndarray  # per group


def propose_subsets(
    table: NodeTable, features: Features, node: np.ndarray, feature: np.ndarray, groups: Groups
) -> Proposals:
    is_median = table.criterion.name == "absolute_error" and not features.random_cuts
    if is_median:
        node, feature, groups, chosen_set = _one_pair_per_set(node, feature, groups)
    count, sums = np.bincount(groups.pair, minlength=len(node)), np.ascontiguousarray(groups.sums.T)
    scorer = Scorer(table, node)
    if features.random_cuts:
        bits = random_bits(table.path[node], feature)
        rank = uniform(random_bits(bits.repeat(count), groups.group))
        subsets = _along(scorer, count, sums, rank, (uniform(bits) * (count - 1)).astype(np.intp))
    else:
        subsets = _best_sets(scorer, count, sums)
    if is_median:
        _take_sets(subsets, count, chosen_set)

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
    )


def _one_pair_per_set(
    node: np.ndarray, feature: np.ndarray, groups: Groups
) -> tuple[np.ndarray, np.ndarray, Groups, np.ndarray]:
    """Sums cannot rank sets by absolute error, so propose every set of a few categories."""
    count = np.bincount(groups.pair, minlength=len(node))
    is_few = (count > 1) & (count <= MAX_MEDIAN_LEVELS)
    copies = np.where(is_few, 2 ** (np.minimum(count, MAX_MEDIAN_LEVELS) - 1) - 1, 1)
    source = np.arange(len(node)).repeat(copies)
    chosen_set = np.where(is_few[source], places(copies), -1)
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
    return _along(scorer, count, sums, real(own) / real(weight) + 0)


def _along(
    scorer: Scorer,
    count: np.ndarray,
    sums: np.ndarray,
    rank: np.ndarray,
    cut: np.ndarray | None = None,
) -> Subsets:
    """The best cut in the order of `rank`, or the one after place `cut`."""
    order = sort_in_segments(rank[None], count, stable=True)[0][0]
    at_groups = scorer.take(np.arange(len(count)).repeat(count))
    score = at_groups.admitted_score(running_sums(sums.take(order, axis=1), count), 0)
    best = first_maxima(score, count) if cut is None else offsets(count) + cut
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
            improves = found.score > best.score[pairs]
            best.score[pairs[improves]] = found.score[improves]
            improves = improves.repeat(count[pairs])
            best.goes_right[members[improves]] = found.goes_right[improves]
    return best


def _exhaustively(scorer: Scorer, sums: np.ndarray) -> Subsets:
    """`sums` is (channels, pairs, groups)."""
    left = sums[..., :1]
    for group in range(1, sums.shape[-1]):
        left = np.concatenate([left, left + sums[..., group, None]], axis=-1)
    score = scorer.admitted_score(left, 0)
    goes_right = _goes_right(score.argmax(axis=1)[:, None], np.arange(sums.shape[-1]))
    return Subsets(score.max(axis=1), goes_right)
