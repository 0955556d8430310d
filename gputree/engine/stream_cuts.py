"""The best cut between the bins of a stream's leaves. Twin: backends/numba/hoeffding/."""

import numpy as np

from gputree.engine.elementwise import real
from gputree.engine.formulas import NO_GAIN, SCORE_STEPS
from gputree.engine.problem import Criterion
from gputree.engine.protocols.hoeffding import LEAF_BINS, BinCuts, DueLeaves
from gputree.engine.scoring import Grid, NodeTable, Scorer
from gputree.tree import LEAF


def as_node_table(criterion: Criterion, sums: np.ndarray, leaf_weight: np.ndarray) -> NodeTable:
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


def stream_cuts(leaves: DueLeaves) -> BinCuts:
    table = as_node_table(leaves.criterion, leaves.total, real(leaves.total.sum(axis=1)))
    place = leaves.features[:, None] * LEAF_BINS + np.arange(LEAF_BINS)
    binned = leaves.sums[leaves.slot[:, None, None], place]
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
    return BinCuts(cut, scorer.admitted_score(left[:, leaf, feature, cut], 0))
