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
from gputree.engine.protocols.backend import Backend
from gputree.engine.protocols.core import Groups
from gputree.engine.protocols.hoeffding import LEAF_BINS, DueLeaves, first_level_places
from gputree.engine.stream_cuts import as_node_table
from gputree.ranges import places
from gputree.tree import NONE_MISSING, CategoryRoutes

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
    """The best split of each leaf on each feature. For an ordered one, only its gain."""

    gain: np.ndarray  # per unit of the leaf's weight
    missing_seen: np.ndarray
    sides: np.ndarray


def judge(
    histograms: Histograms, slot: np.ndarray, n_levels: np.ndarray, rules: Rules, backend: Backend
) -> Verdict:
    """Find each slot's best split, and whether its lead over other features beats the bound.

    Only the splits that are proven are worked out in full.
    """
    sums, shape = histograms.sums, (len(slot), len(n_levels))
    criterion = Criterion(rules.criterion, (sums.shape[2],), weighted=False)
    total = sums[slot, :LEAF_BINS].sum(axis=1)  # every row has a place in the first feature
    if n_levels[0]:
        total += sums[:, len(n_levels) * LEAF_BINS :][slot, : n_levels[0]].sum(axis=1)
    weight = real(total.sum(axis=1))
    n_effective = weight * weight / histograms.squares[slot]

    choices = _Choices(
        np.full(shape, NO_GAIN),
        np.full(shape, NONE_MISSING, np.int8),
        np.zeros((*shape, 2, sums.shape[2]), np.int64),
    )
    cut, routes = np.zeros(shape, np.intp), CategoryRoutes()
    if len(ordered := np.flatnonzero(n_levels == 0)):
        cuts = backend.stream_cuts(DueLeaves(sums, slot, total, ordered, criterion))
        cut[:, ordered] = cuts.cut
        choices.gain[:, ordered] = cuts.score / SCORE_STEPS * criterion.gain_unit
    if len(ordered) < len(n_levels):
        routes = _add_subsets(choices, criterion, sums[slot], total, n_effective, n_levels)

    leaf, feature = np.arange(len(slot)), choices.gain.argmax(axis=1)
    best, missing_seen, sides = (each[leaf, feature] for each in choices)
    choices.gain[leaf, feature] = 0  # not splitting is a rival too
    lead, bound = best - choices.gain.max(axis=1), rules.bound(n_effective)
    is_proven = ((lead > bound) | (bound < rules.tie_threshold)) & (best > 0)

    is_cut, threshold = n_levels[feature] == 0, np.full(len(slot), np.nan)
    if len(at := np.flatnonzero(is_proven & is_cut)):
        pair = slot[at], feature[at]
        threshold[at], missing_seen[at], sides[at] = _cut_splits(
            histograms.binned()[pair], histograms.edges[pair], cut[at, feature[at]]
        )
    if len(routes.keys):
        leaf_of_pair = np.full(shape, -1)
        leaf_of_pair[leaf, feature] = leaf
        routes = routes.renumbered(leaf_of_pair.ravel())
    has_empty_side = np.where(is_cut, best < 0, ~sides.any(axis=2).all(axis=1))
    is_stuck = has_empty_side & ((total > 0).sum(axis=1) > 1)
    is_stuck &= histograms.n_rows[slot] >= MAX_GRACE_PERIODS * rules.grace_period
    return Verdict(Splits(feature, threshold, missing_seen, sides, routes), is_proven, is_stuck)


def _cut_splits(
    binned: np.ndarray, edges: np.ndarray, cut: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the `threshold`, `missing_seen` and `sides` of these cuts, as `BinCuts` numbers them.

    `binned` is shaped (cuts, LEAF_BINS, classes).
    """
    last_bin, missing_right = cut % LEAF_BINS, cut < LEAF_BINS
    running, missing = binned.cumsum(axis=1), binned[:, -1]
    left = running[np.arange(len(cut)), last_bin] + missing * ~missing_right[:, None]
    right = running[:, -1] - left
    has_rows = binned.any(axis=2)
    missing_seen = np.where(has_rows[:, -1], missing_right, NONE_MISSING)
    has_rows[:, -1] = False
    # A cut with every known value on one side only asks whether the value is missing.
    only_missing = missing_right & (right.sum(axis=1) == missing.sum(axis=1))
    threshold = np.where(only_missing, np.inf, central_edge(edges, has_rows, last_bin))
    return threshold, missing_seen, np.stack([left, right], axis=1)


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
    table = as_node_table(criterion, np.add.reduceat(groups.sums, first), weight[leaf])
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
