"""Ruling out live bins by what the previous fit found inside them.

A cut's *remainder* is the weight x impurity of its two sides, so the best cut has the least. Adding
a row never lowers a remainder, and removing one lowers it by a bounded amount. So a bin whose least
remainder was far above the best cut's still cannot win.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.numpy.grid import row_values
from gputree.backends.numpy.state import Level
from gputree.engine.candidates import Candidates
from gputree.engine.formulas import SCORE_STEPS
from gputree.engine.protocols.core import N_BINS
from gputree.engine.scoring import Scorer
from gputree.engine.thresholds import Insides


class BinBounds(NamedTuple):
    least: dict[int, float]  # by `bin_keys`: no cut in the bin has a lower remainder
    best: float  # some admissible cut has a remainder no higher than this
    spare_rows: int  # that cut stays admissible if at most this many rows are removed


NOTHING_KNOWN = BinBounds({}, np.inf, 0)


def bin_keys(feature: np.ndarray, bins: np.ndarray, missing_right: np.ndarray) -> np.ndarray:
    return (feature * N_BINS + bins) * 2 + missing_right


def loosened(
    known: BinBounds, level: Level, node: int, added: np.ndarray, removed: np.ndarray
) -> BinBounds:
    """Return the bounds that still hold after these changes, allowing for rounding."""
    criterion, own = level.training.criterion, np.array([node])

    def weights_of(rows: np.ndarray) -> np.ndarray:
        values = row_values(level.training, level.nodes.grid, rows, own, np.array([len(rows)]))
        return np.broadcast_to(values.weight, rows.shape)

    joined, left = weights_of(added), weights_of(removed)

    def most_added(weights: np.ndarray) -> float:
        if criterion.is_logarithmic:
            return float(weights @ (1 + np.log((level.nodes.weight[node] + left.sum()) / weights)))
        # On its grid, a target lies between -1 and 1.
        per_weight = 1 if criterion.is_binary else 2 if criterion.n_classes else 4
        return per_weight * float(weights.sum())

    rounding = 4 * Scorer(level.nodes, own).slack.item()
    drop, rise = most_added(left) + rounding, most_added(joined) + rounding
    least = {key: each - drop for key, each in known.least.items()}
    best = known.best + rise if len(removed) <= known.spare_rows else np.inf
    return BinBounds(least, best, 0)


def could_win(known: BinBounds, bins: Insides) -> list[bool]:
    keys = bin_keys(bins.feature, bins.bin, bins.missing_right).tolist()
    return [known.least.get(key, -np.inf) <= known.best for key in keys]


def tightened(known: BinBounds, level: Level, bins: Insides, cuts: Candidates) -> BinBounds:
    """Return one node's bounds after these bins were searched, and gave these cuts."""
    training, table, scorer = level.training, level.nodes, Scorer(level.nodes, bins.node)
    left, left_weight, rows_before = scorer.sides(bins.before)
    keys = bin_keys(bins.feature, bins.bin, bins.missing_right)
    cut_keys = bin_keys(
        cuts.feature, training.bins.bin_of(cuts.feature, cuts.low), cuts.missing_right
    )
    order, score = keys.argsort(), np.full(len(keys), -1.0)
    np.maximum.at(score, order[keys.searchsorted(cut_keys, sorter=order)], cuts.score)

    # The search skips cuts that leave too few rows. A bin with any of those gets no bound.
    rows_after = table.count[bins.node] - rows_before - bins.n_rows
    spare = np.minimum(rows_before, rows_after) - training.limits.min_leaf_rows
    whole = np.flatnonzero((spare >= 0) & (score >= 0))
    if not len(whole):
        return BinBounds(known.least, np.inf, 0)
    best, scale = whole[score[whole].argmax()], table.score_scale[bins.node[0]]
    least = (SCORE_STEPS - np.maximum(score, scorer.score(left, left_weight))) / scale
    found = dict(zip(keys[whole].tolist(), least[whole].tolist(), strict=True))
    return BinBounds(known.least | found, (SCORE_STEPS - score[best]) / scale, int(spare[best]))
