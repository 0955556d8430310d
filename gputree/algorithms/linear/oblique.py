"""CART with one more kind of test: a sparse weighted sum, fitted to the node's rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree.algorithms.cart.policy import CartPolicy
from gputree.algorithms.linear.least_squares import Fits, Scatter, select_terms, solve
from gputree.algorithms.linear.sampling import RegressionSetup, quantized_samples
from gputree.engine.problem import Problem
from gputree.engine.protocols.cart import Grown
from gputree.engine.protocols.core import Level
from gputree.engine.protocols.linear import (
    CODE_OFFSET,
    PROJECTION_STEPS,
    LinearWorkspace,
    MarginFilter,
    Projections,
    QuantizedRows,
)
from gputree.engine.scoring import NodeTable
from gputree.tree import Tree
from gputree.tree.oblique import ObliqueTree
from gputree.tree.parts import Terms

MIN_ROWS = 16  # for fitting a direction
MAX_DIRECTIONS = 3  # with more classes, each of the node's heaviest against the rest
MARGIN_STEPS = 8
NORMAL_STEPS = 2.0**40  # per unit of margin
HALF_STEP = 0.499
LEAST_SHARE = 0.001  # a term must remove about this share of the squared error, or more
LEAD = 1.02  # an oblique split must gain this many times what the best plain one does
TERM_CHARGE = 2.0  # and, for each term after the first, this many rows' worth of impurity more


class Directions(NamedTuple):
    """The linear combinations tried in each node. One whose `scale` is 0 is unused."""

    projections: Projections
    share: np.ndarray  # each term's share of the combination's spread
    size: np.ndarray  # the largest absolute value of each term's column


class ObliquePolicy(CartPolicy):
    _workspace: LinearWorkspace[Level]

    def __init__(
        self,
        workspace: LinearWorkspace[Level],
        problem: Problem,
        setup: RegressionSetup,
        max_terms: int,
    ) -> None:
        super().__init__(workspace, problem)
        self._setup, self._max_terms = setup, min(max_terms, len(setup.plan.columns))
        n_classes = problem.criterion.n_classes
        self._n_directions = min(n_classes, MAX_DIRECTIONS) if n_classes > 2 else 1
        self._tried: list[Directions] = []
        self._n_nodes = 0

    def open_level(self, level: Level) -> None:
        super().open_level(level)
        self._table = self._workspace.describe(level)
        self._first, self._n_nodes = self._n_nodes, self._n_nodes + len(self._table.count)

    def propose(self, level: Level, draw: range) -> None:
        super().propose(level, draw)
        table, n_rows = self._table, self._setup.rows_of(self._table)
        nodes = np.flatnonzero(table.is_open & (n_rows >= MIN_ROWS) & (self._max_terms > 1))
        found = [
            self._directions(table, own, quantized)
            for own, quantized in quantized_samples(
                self._workspace, level, table, nodes, self._setup, self._n_directions
            )
        ]
        if not any(len(each.share) for each in found):
            return
        projections = Projections(
            *map(np.concatenate, zip(*(each.projections for each in found), strict=True))
        )
        share, node = np.concatenate([each.share for each in found]), projections.node
        size = np.concatenate([each.size for each in found])
        further_terms = np.count_nonzero(share, axis=2).max(axis=1) - 1
        self._workspace.raise_score_to_beat(
            level, node, LEAD, TERM_CHARGE * further_terms / n_rows[node]
        )
        combined, own_level = self._workspace.project(level, projections)
        combined.search_thresholds(own_level, range(self._n_directions))
        self._tried.append(Directions(projections._replace(node=node + self._first), share, size))

    def _directions(
        self, table: NodeTable, nodes: np.ndarray, quantized: QuantizedRows
    ) -> Directions:
        """Fit a sparse linear model in each node: to the target, or to each heavy class."""
        slot, margins = np.arange(len(nodes)).repeat(self._n_directions), None
        n_columns = len(self._setup.plan.columns)
        if table.criterion.n_classes:
            heaviest = np.argsort(-table.statistics[nodes], axis=1, kind="stable")
            normal = np.zeros((len(slot), n_columns + 1), np.int64)
            margins = MarginFilter(
                heaviest[:, : self._n_directions].ravel(), normal, np.ones_like(slot)
            )
        scatter = self._scatter(quantized, slot, margins)
        charge = 2 * np.log(n_columns)

        def cost(error: np.ndarray, weight: np.ndarray, n_terms: int) -> np.ndarray:
            per_term = np.maximum(
                (np.log(np.maximum(weight, 2)) + charge) / np.maximum(weight, 1), LEAST_SHARE
            )
            return np.log(error + 1e-300) + n_terms * per_term

        fits = select_terms(scatter, np.ones(n_columns, bool), cost, self._max_terms)
        coefficient = solve(scatter, fits)
        if margins is not None:
            self._widen_margins(quantized, slot, margins.label, scatter, fits, coefficient)
        return self._in_user_units(nodes, quantized, slot, scatter, coefficient)

    def _scatter(
        self, quantized: QuantizedRows, slot: np.ndarray, margins: MarginFilter | None
    ) -> Scatter:
        moments = self._workspace.moments(quantized, slot, margins)
        return Scatter.of_moments(moments, self._setup.row_weight, quantized.rounding[slot])

    def _widen_margins(
        self,
        quantized: QuantizedRows,
        slot: np.ndarray,
        label: np.ndarray,
        scatter: Scatter,
        fits: Fits,
        coefficient: np.ndarray,
    ) -> None:
        """Newton's method on the squared hinge loss: fit again to the rows near the boundary.

        Least squares alone tilts the boundary towards the rows that lie far from it.
        """
        pairs = np.flatnonzero(fits.n_terms > 1)
        near = scatter.at(pairs)
        for _ in range(MARGIN_STEPS):
            if not len(pairs):
                return
            own = coefficient[pairs]
            intercept = near.mean[:, -1] - (own * near.mean[:, :-1]).sum(axis=1)
            normal = np.column_stack([intercept, own]) * NORMAL_STEPS
            normal[:, 1:] = normal[:, 1:].clip(-NORMAL_STEPS, NORMAL_STEPS)
            normal = np.rint(normal.clip(-(2.0**61), 2.0**61)).astype(np.int64)
            margins = MarginFilter(label[pairs], normal, np.full(len(pairs), int(NORMAL_STEPS)))
            before, near = near.weight, self._scatter(quantized, slot[pairs], margins)
            # Stop where too few rows are left to fix a direction, or their weight hardly changed.
            is_sound = (near.weight > 3 * fits.n_terms[pairs]) & (np.abs(near.mean[:, -1]) < 1)
            is_sound &= np.abs(near.weight - before) > 0.03 * before
            pairs, near = pairs[is_sound], near.at(is_sound)
            coefficient[pairs] = solve(near, Fits(*(each[pairs] for each in fits)))

    def _in_user_units(
        self,
        nodes: np.ndarray,
        quantized: QuantizedRows,
        slot: np.ndarray,
        scatter: Scatter,
        coefficient: np.ndarray,
    ) -> Directions:
        """Turn coefficients of codes into coefficients of the columns themselves.

        The term with the widest spread comes first, and its coefficient is 1.
        """
        pair = np.arange(len(slot))[:, None]
        spread = np.abs(coefficient) * np.sqrt(scatter.squares[:, :-1])
        order = np.argsort(-spread, axis=1, kind="stable")[:, : self._max_terms]
        spread, per_code, scale = (
            each[pair, order] for each in (spread, coefficient, quantized.scale[slot])
        )
        per_unit = np.where(spread > 0, per_code * scale / 2, 0)
        mean = (
            quantized.lowest[slot][pair, order]
            + (scatter.mean[pair, order] + CODE_OFFSET) / scale * 2
        )
        variance = np.einsum(
            "pa,pab,pb->p", coefficient, scatter.products[:, :-1, :-1], coefficient
        )
        normalised = per_unit / per_unit[:, :1]
        centre = np.where(spread > 0, normalised * mean, 0).sum(axis=1)
        steps = PROJECTION_STEPS * np.abs(per_unit[:, 0]) / np.sqrt(variance / scatter.weight)

        is_sound = (
            (spread[:, 1] > 0) & np.isfinite(centre * steps) & np.isfinite(normalised).all(axis=1)
        )
        is_term = (spread > 0) & is_sound[:, None]
        feature = self._setup.plan.columns[np.where(is_term, order, order[:, :1])]
        has_any = is_sound.reshape(len(nodes), -1).any(axis=1)

        def by_node(values: np.ndarray) -> np.ndarray:
            return values.reshape(len(nodes), self._n_directions, *values.shape[1:])[has_any]

        terms = by_node(feature), by_node(np.where(is_term, normalised, 0))
        frame = by_node(np.where(is_sound, centre, 0)), by_node(np.where(is_sound, steps, 0))
        share = np.where(is_term, spread / spread.sum(axis=1, keepdims=True), 0)
        size = np.maximum(-quantized.lowest, quantized.highest)[slot[:, None], order]
        projections = Projections(nodes[has_any], *terms, *frame)
        return Directions(projections, by_node(share), by_node(size))

    def make_tree(self, nodes: Grown) -> Tree:
        tree = super().make_tree(nodes)
        low, high, feature = (
            tree.low.astype(np.float64),
            tree.high.astype(np.float64),
            tree.feature.copy(),
        )
        shape = (tree.node_count, max(self._max_terms, 1))
        terms = Terms(*(np.zeros(shape, kind) for kind in ("i4", "f8", "f4", "f8")))
        for projections, share, size in self._tried:
            taken = np.flatnonzero(feature[projections.node] >= tree.n_features)
            node = projections.node[taken]
            at = taken, feature[node] - tree.n_features
            terms.feature[node], terms.coefficient[node] = (
                projections.feature[at],
                projections.coefficient[at],
            )
            terms.share[node], feature[node] = share[at], terms.feature[node, 0]
            terms.size[node] = size[at]
            # A row's sum lies up to half a step from the whole number that was searched.
            for bound, inwards in ((low, HALF_STEP), (high, -HALF_STEP)):
                bound[node] = (
                    projections.centre[at] + (bound[node] + inwards) / projections.scale[at]
                )
        most = max(np.count_nonzero(terms.coefficient.any(axis=0)), 1)
        terms = Terms(*(each[:, :most].copy() for each in terms.__getstate__().values()))
        plain = replace(tree, feature=feature, low=low, high=high)
        return ObliqueTree(**plain.__getstate__(), terms=terms)
