"""The best cut between the bins of a stream's leaves. Twin: engine/stream_cuts.py."""

import numpy as np

from gputree.backends.numba.runtime import scalars  # noqa: F401  (compiles the formulas)
from gputree.backends.numba.runtime.compiling import Entry, loop
from gputree.backends.numba.runtime.records import Doubles, Longs, Record
from gputree.engine import formulas
from gputree.engine.formulas import SCORE_STEPS
from gputree.engine.protocols.hoeffding import LEAF_BINS, BinCuts, DueLeaves

MISSING_BIN = LEAF_BINS - 1
BOUND_MARGIN = 1 + 1e-6  # far more than rounding can take off a bound


class CutSearch(Record):
    """The fields of `DueLeaves`, the feature being searched, and those of `BinCuts`."""

    sums: Longs
    slot: Longs
    features: Longs
    total: Longs
    sums_per_slot: int
    n_classes: int
    is_entropy: bool

    weight: int  # of the leaf
    left: Longs  # (cuts, classes)
    rough_gains: Doubles  # per cut; -inf for one that follows an empty bin, and so is no cut

    cut: Longs
    score: Doubles


def stream_cuts(leaves: DueLeaves) -> BinCuts:
    shape, n_classes = (len(leaves.slot), len(leaves.features)), leaves.total.shape[1]
    search = CutSearch(
        sums=np.ascontiguousarray(leaves.sums),
        slot=np.ascontiguousarray(leaves.slot, np.int64),
        features=leaves.features,
        total=np.ascontiguousarray(leaves.total),
        sums_per_slot=leaves.sums[0].size,
        n_classes=n_classes,
        is_entropy=leaves.criterion.is_logarithmic,
        left=np.empty((2 * LEAF_BINS, n_classes), np.int64),
        rough_gains=np.empty(2 * LEAF_BINS),
        cut=np.empty(shape, np.int64),
        score=np.empty(shape),
    )
    find_cuts(search)
    return BinCuts(search.cut, search.score)


@Entry
def find_cuts(search: CutSearch) -> int:
    n_classes, n_features = search.n_classes, len(search.features)
    for leaf in range(len(search.slot)):
        sums = search.sums[search.slot[leaf] * search.sums_per_slot :]
        total = search.total[leaf * n_classes :]
        search.weight = _sum_of(total, n_classes)
        scale = SCORE_STEPS / search.weight
        slack = formulas.gain_slack(scale, search.weight, 1)
        best_score = second_score = -1.0
        for at in range(n_features):
            bins, cut, score = sums[search.features[at] * LEAF_BINS * n_classes :], 0, -1.0
            n_cuts = _sum_left_sides(search, bins)
            if _may_gain(search, n_cuts, total, second_score / scale - slack):
                cut = _first_best_cut(search, n_cuts, total, slack)
                left = search.left[cut * n_classes :]
                if 0 < _sum_of(left, n_classes) < search.weight:
                    score = formulas.score_of(_gain(search, left, total, is_exact=True), scale)
            search.cut[leaf * n_features + at], search.score[leaf * n_features + at] = cut, score
            second_score = max(second_score, min(best_score, score))
            best_score = max(best_score, score)
    return 0


@loop
def _sum_of(sums: Longs, n_classes: int) -> int:
    weight = 0
    for label in range(n_classes):
        weight += sums[label]
    return weight


@loop
def _sum_left_sides(search: CutSearch, bins: Longs) -> int:
    """Fill in `left` for one feature's cuts, and return how many there are."""
    n_classes, missing = search.n_classes, bins[MISSING_BIN * search.n_classes :]
    n_cuts = 2 * LEAF_BINS if _sum_of(missing, n_classes) else LEAF_BINS
    for cut in range(n_cuts):
        last_bin, left, any_sum = cut & MISSING_BIN, search.left[cut * n_classes :], 0
        added, before = bins[last_bin * n_classes :], search.left[max(cut - 1, 0) * n_classes :]
        for label in range(n_classes):
            left[label] = added[label] + (before[label] if last_bin else (cut > 0) * missing[label])
            any_sum |= added[label]
        search.rough_gains[cut] = 0.0 if any_sum and last_bin != MISSING_BIN else -np.inf
    return n_cuts


@loop
def _may_gain(search: CutSearch, n_cuts: int, total: Longs, wanted: float) -> bool:
    """A gain in entropy is at most the cut's chi-square, which needs no logarithm."""
    if wanted <= 0 or not search.is_entropy:
        return True
    n_classes, weight = search.n_classes, search.weight
    for cut in range(n_cuts):
        if search.rough_gains[cut] < 0:
            continue
        left, squares = search.left[cut * n_classes :], 0.0
        left_weight = _sum_of(left, n_classes)
        for label in range(n_classes):
            term = formulas.squared_term(left[label], total[label], left_weight, weight)
            squares += term / max(total[label], 1)
        if squares * BOUND_MARGIN > wanted * left_weight * (weight - left_weight):
            return True
    return False


@loop
def _first_best_cut(search: CutSearch, n_cuts: int, total: Longs, slack: float) -> int:
    gains, best = search.rough_gains, -np.inf
    for cut in range(n_cuts):
        if gains[cut] >= 0:
            left = search.left[cut * search.n_classes :]
            gains[cut] = abs(_gain(search, left, total, is_exact=False))
            best = max(best, gains[cut])
    cut = 0
    while gains[cut] < best - slack:
        cut += 1
    return cut


@loop
def _gain(search: CutSearch, left: Longs, total: Longs, is_exact: bool) -> float:
    n_classes, weight, gain = search.n_classes, search.weight, 0.0
    left_weight = _sum_of(left, n_classes)
    if search.is_entropy:
        for label in range(n_classes):
            if total[label]:  # an absent class adds 0
                gain += formulas.information_term(
                    left[label], total[label], left_weight, weight, is_exact
                )
        return gain
    for label in range(int(n_classes == 2), n_classes):  # two classes have a single term
        gain += formulas.squared_term(left[label], total[label], left_weight, weight)
    return gain / formulas.squared_divisor(left_weight, weight)
