"""Each leaf's best split by its histogram, and whether the Hoeffding bound allows it yet."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gputree.algorithms.cart.categories import propose_subsets
from gputree.algorithms.hoeffding.edges import central_edge
from gputree.algorithms.hoeffding.histograms import Histograms
from gputree.engine.elementwise import real
from gputree.engine.formulas import NO_GAIN, SCORE_STEPS
from gputree.engine.problem import Criterion, Features
from gputree.engine.protocols.core import Groups
from gputree.engine.protocols.hoeffding import LEAF_BINS, first_level_places
from gputree.engine.scoring import Grid, NodeTable, Scorer
from gputree.ranges import places
from gputree.tree import LEAF, NONE_MISSING, CategoryRoutes

MAX_GRACE_PERIODS = 8  # between two looks at a leaf


@dataclass(frozen=True)
class Rules:
    criterion: str
    grace_period: int
    delta: float
    tie_threshold: float
    max_depth: int | None

    def bound(self, n_rows: np.ndarray) -> np.ndarray:
        """The Hoeffding bound. The gain of a binary split has a range of 1, in bits or Gini."""
        return np.sqrt(-math.log(self.delta) / (2 * n_rows))

    def next_look(self, n_rows: np.ndarray) -> np.ndarray:
        """Return the row count at which each leaf is next judged.

        The bound shrinks ever more slowly, so the gaps grow. One look falls just where the bound
        drops below `tie_threshold`.
        """
        grace = self.grace_period
        due = n_rows + np.clip(n_rows // 4, grace, MAX_GRACE_PERIODS * grace)
        ties_end = np.floor(self.bound(np.ones(1)) ** 2 / self.tie_threshold**2) + 1
        return np.where(n_rows < ties_end, np.minimum(due, ties_end), due).astype(np.int64)


class Splits(NamedTuple):
    feature: np.ndarray
    threshold: np.ndarray  # infinite to test for a missing value, and NaN for categories
    missing_seen: np.ndarray
    sides: np.ndarray  # (splits, 2, classes): the counted sums that would go each way
    routes: CategoryRoutes  # keyed by a split's index here

    def kept(self, is_kept: np.ndarray) -> "Splits":
        routes = self.routes.renumbered(np.where(is_kept, is_kept.cumsum() - 1, -1))
        return Splits._make([*(each[is_kept] for each in self[:-1]), routes])


class Verdict(NamedTuple):
    splits: Splits
    is_proven: np.ndarray
    is_stuck: np.ndarray  # the classes are mixed, yet these bins cannot part them at all


class _Choices(NamedTuple):
    """The best split of each leaf on each feature."""

    gain: np.ndarray  # per unit of the leaf's weight
    threshold: np.ndarray
    missing_seen: np.ndarray
    sides: np.ndarray


def judge(histograms: Histograms, slot: np.ndarray, n_levels: np.ndarray, rules: Rules) -> Verdict:
    """Find each slot's best split, and whether its lead over other features beats the bound."""
    sums, n_leaves, n_features = histograms.sums[slot], len(slot), len(n_levels)
    criterion = Criterion(rules.criterion, (sums.shape[2],), weighted=False)
    binned = sums[:, : n_features * LEAF_BINS].reshape(n_leaves, n_features, LEAF_BINS, -1)
    total = binned[:, 0].sum(axis=1) + sums[:, n_features * LEAF_BINS :][:, : n_levels[0]].sum(1)
    weight = real(total.sum(axis=1))
    n_effective = weight * weight / histograms.squares[slot]

    shape = (n_leaves, n_features)
    choices = _Choices(
        np.full(shape, NO_GAIN),
        np.full(shape, np.nan),
        np.full(shape, NONE_MISSING, np.int8),
        np.zeros((*shape, 2, sums.shape[2]), np.int64),
    )
    if len(ordered := np.flatnonzero(n_levels == 0)):
        edges = histograms.edges[slot[:, None], ordered]
        cuts = _best_cuts(_node_table(criterion, total, weight), binned[:, ordered], edges)
        for own, found in zip(choices, cuts, strict=True):
            own[:, ordered] = found
    routes = CategoryRoutes()
    if n_levels.any():
        routes = _add_subsets(choices, criterion, sums, total, n_effective, n_levels)

    leaf, feature = np.arange(n_leaves), choices.gain.argmax(axis=1)
    best, *split = (each[leaf, feature] for each in choices)
    choices.gain[leaf, feature] = 0  # not splitting is a rival too
    lead, bound = best - choices.gain.max(axis=1), rules.bound(n_effective)
    is_decided = (lead > bound) | (bound < rules.tie_threshold)
    leaf_of_pair = np.full(shape, -1)
    leaf_of_pair[leaf, feature] = leaf
    splits = Splits._make([feature, *split, routes.renumbered(leaf_of_pair.ravel())])
    is_stuck = (splits.sides.sum(axis=2).min(axis=1) == 0) & (np.count_nonzero(total, axis=1) > 1)
    is_stuck &= histograms.n_rows[slot] >= MAX_GRACE_PERIODS * rules.grace_period
    return Verdict(splits, is_decided & (best > 0), is_stuck)


def _node_table(criterion: Criterion, sums: np.ndarray, leaf_weight: np.ndarray) -> NodeTable:
    """Present histogram totals as nodes for `Scorer`. Integer weights serve as row counts."""
    weight, zeros = sums.sum(axis=1), np.zeros(len(sums), np.intp)
    return NodeTable(
        criterion,
        min_leaf_rows=1,
        count=weight,
        is_open=zeros == 0,
        path=zeros,
        grid=Grid(zeros[None], zeros[None], zeros, zeros),
        sums=sums,
        weight=weight,
        score_scale=SCORE_STEPS / leaf_weight,
        statistics=sums,
        feature=zeros + LEAF,
        gain=zeros + NO_GAIN,
    )


def _best_cuts(table: NodeTable, binned: np.ndarray, edges: np.ndarray) -> _Choices:
    by_class = np.ascontiguousarray(np.moveaxis(binned, -1, 0))
    missing = by_class[..., -1:]
    has_missing, is_cut = missing.sum(axis=(0, -1)) > 0, by_class.sum(axis=0) > 0
    is_cut[..., -1] = False  # a cut follows each bin of known values that has rows
    left = by_class.cumsum(axis=-1)
    if has_missing.any():
        left = np.concatenate([left, left + missing], axis=-1)
        is_cut = np.concatenate([is_cut, is_cut & has_missing[..., None]], axis=-1)
    leaf, feature = np.arange(len(binned))[:, None], np.arange(binned.shape[1])
    scorer, cuts = Scorer(table, leaf), np.flatnonzero(is_cut)
    at_cuts, rough = scorer.take(cuts // is_cut[0].size), np.full(is_cut.shape, -np.inf)
    rough.put(
        cuts, at_cuts.rough_gain(*at_cuts.sides(left.reshape(len(left), -1).take(cuts, 1))[:2])
    )
    cut = (rough >= (rough.max(axis=-1) - scorer.slack)[..., None]).argmax(axis=-1)
    left = left[:, leaf, feature, cut]
    gain = scorer.admitted_score(left, 0) / SCORE_STEPS * table.criterion.gain_unit
    left = np.moveaxis(left, 0, -1)
    sides = np.stack([left, table.sums[:, None] - left], axis=2)

    # A cut with every known value on one side only asks whether the value is missing.
    only_missing = sides[:, :, 1].sum(axis=-1) == missing.sum(axis=(0, -1))
    missing_right = cut < LEAF_BINS
    edge = central_edge(edges, is_cut[..., :LEAF_BINS], cut % LEAF_BINS)
    threshold = np.where(only_missing & missing_right, np.inf, edge)
    missing_seen = np.where(has_missing, missing_right, NONE_MISSING)
    return _Choices(gain, threshold, missing_seen, sides)


def _add_subsets(
    choices: _Choices,
    criterion: Criterion,
    sums: np.ndarray,
    total: np.ndarray,
    n_effective: np.ndarray,
    n_levels: np.ndarray,
) -> CategoryRoutes:
    """Fill in `choices` for the unordered features. Routes are keyed by flat index into it."""
    unordered = np.flatnonzero(n_levels)
    n_groups = n_levels[unordered] + 1
    of_feature, group = unordered.repeat(n_groups), places(n_groups)
    place = np.where(
        group < n_levels[of_feature],
        first_level_places(n_levels)[of_feature] + group,
        (of_feature + 1) * LEAF_BINS - 1,
    )
    leaf, at = np.nonzero(sums[:, place].any(axis=2))
    if not len(leaf):
        return CategoryRoutes()
    flat, first, pair, count = np.unique(leaf * len(n_levels) + of_feature[at], True, True, True)
    groups = Groups(pair, group[at], sums[leaf, place[at]])
    leaf, feature = np.divmod(flat, len(n_levels))
    # Rows of unlisted categories take no part, and so lower the gain per unit of weight.
    weight = real(total.sum(axis=1))
    table = _node_table(criterion, np.add.reduceat(groups.sums, first), weight[leaf])
    found = propose_subsets(table, Features.plain(n_levels), np.arange(len(flat)), feature, groups)

    # With many categories, some set always fits a few rows. Subtract that gain by chance.
    shares = total / weight[:, None]
    by_chance = 1.0 if criterion.is_logarithmic else 1 - (shares * shares).sum(axis=1)[leaf]
    gain = found.splits.score / SCORE_STEPS * criterion.gain_unit
    choices.gain[leaf, feature] = gain - np.maximum(count - 2, 0) * by_chance / n_effective[leaf]
    missing_right = found.splits.missing_right
    choices.missing_seen[leaf, feature] = np.where(found.has_missing, missing_right, NONE_MISSING)
    side = missing_right.take(pair).astype(np.intp)
    if len(found.routes.keys):
        side = found.routes.children(pair, groups.group, side)
    np.add.at(choices.sides, (leaf[pair], feature[pair], side), groups.sums)
    return found.routes.renumbered(flat)
