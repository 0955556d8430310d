"""Each row's scores in a boosted model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gputree.backends.numpy.predict import predict
from gputree.backends.numpy.walker import Walker
from gputree.cells import HostTable
from gputree.engine import losses
from gputree.engine.draws import bag_share
from gputree.engine.formulas import portable_log, weight_on_grid
from gputree.engine.losses import Loss
from gputree.engine.protocols.boosting import HELD_OUT, IN_BAG, N_ROLES, OUT_OF_BAG, ScoredRows
from gputree.engine.protocols.core import Roots
from gputree.ranges import slices
from gputree.threads import Threads
from gputree.tree import Tree

BLOCK_SCORES = 1 << 14  # a series takes many passes, which this keeps within the cache

type Walk = Callable[[Tree, np.ndarray | slice], np.ndarray]  # gives the leaves of these rows


def walking(table: HostTable, threads: Threads) -> Walk:
    return lambda tree, rows: predict(Walker.of(tree, table).leaves, table[rows], None, threads)


class NumpyScores:
    def __init__(self, rows: ScoredRows, walk: Walk, walks_bag: bool = False) -> None:
        """`walks_bag` is for a grower that does not write its rows' leaves."""
        self._rows, self._walk = rows, walk
        self._walks_bag = walks_bag or rows.row_numbers is not None
        self._targets = np.ascontiguousarray(rows.targets.ravel(), np.float64)
        n_rows, n_columns = len(self._targets), rows.start.shape[1]
        weights = np.ones(n_rows) if rows.weights is None else rows.weights.ravel()
        self._weights = weights * rows.weight_unit
        on_grid = weight_on_grid(self._weights, rows.weight_scale)
        self._weights_on_grid = on_grid.astype(np.int64) * (weights > 0)
        self._scores, self._gradients = np.empty((2, n_columns, n_rows))
        self._scores[:], self._gradient_columns = rows.start.T, list(self._gradients[..., None])
        self._roles, self._leaves = np.empty(n_rows, np.uint8), np.zeros(n_rows, np.int32)

    def draw_bag(self, seed: int, share: float) -> np.ndarray:
        weights = self._assign_roles(seed, share)
        self._bag = self._roles == IN_BAG
        self._outside = np.flatnonzero(~self._bag)
        return weights

    def _assign_roles(self, seed: int, share: float) -> np.ndarray:
        is_drawn = self._weights_on_grid > 0
        if share < 1:
            given = self._rows.row_numbers
            numbers = np.arange(len(is_drawn)) if given is None else given
            is_drawn = is_drawn & (bag_share(np.array([seed], np.uint64), numbers) < share)
        self._roles[:] = np.where(is_drawn, IN_BAG, OUT_OF_BAG)
        if self._rows.held_out is not None:
            self._roles[self._rows.held_out] = HELD_OUT
        return _sums(self._roles, self._weights_on_grid, N_ROLES)

    def update_gradients(self, loss: Loss, scale: float) -> tuple[np.ndarray, float]:
        terms = np.empty(len(self._targets))
        for rows in slices(len(terms), BLOCK_SCORES // len(self._scores)):
            targets, scores = self._targets[rows], self._scores[:, rows]
            if loss.kind == losses.MULTINOMIAL:
                self._gradients[:, rows], terms[rows] = _multinomial(targets, scores)
            else:
                found = losses.gradient_and_loss(*loss, targets, scores[0])
                self._gradients[0, rows], terms[rows] = found
        terms *= self._weights
        return _sums(self._roles, losses.in_steps(terms * scale), N_ROLES), float(terms.max())

    def roots(self, column: int, seed: np.ndarray) -> Roots:
        bag = self._bag if len(self._outside) else None
        return Roots(seed, None, bag, self._gradient_columns[column], self._leaves)

    def find_leaves(self, tree: Tree, leaf_of_node: np.ndarray | None) -> None:
        # Rows walk down a copy, so that the model's own tree keeps nothing in its cache.
        if self._walks_bag:
            self._leaves[:] = self._walk(replace(tree), slice(None))
            return
        if leaf_of_node is not None:
            self._leaves[:] = leaf_of_node.take(self._leaves, mode="clip")
        if len(self._outside):
            self._leaves[self._outside] = self._walk(replace(tree), self._outside)

    def leaf_sums(
        self, column: int, loss: Loss, centre: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        if loss.kind == losses.HUBER:
            terms = losses.clipped(self._residuals() - centre.take(self._leaves), loss.parameter)
        else:
            terms = losses.curvature(loss.kind, self._gradients[column])
        amounts = losses.in_steps(terms * self._weights * scale.take(self._leaves))
        return _sums(self._leaves, amounts * self._bag, len(scale))

    def _residuals(self) -> np.ndarray:
        return self._targets - self._scores[0] + 0.0

    def leaf_quantiles(self, share: float, n_nodes: int) -> np.ndarray:
        weights = self._weights_on_grid * self._bag
        return _quantiles(self._residuals(), weights, self._leaves, n_nodes, share)

    def error_quantile(self, share: float) -> float:
        weights, group = self._weights_on_grid * (self._roles != HELD_OUT), self._leaves * 0
        return _quantiles(np.abs(self._residuals()), weights, group, 1, share).item()

    def add(self, column: int, steps: np.ndarray) -> None:
        self._scores[column] += steps.take(self._leaves)


def _sums(group: np.ndarray, amounts: np.ndarray, n_groups: int) -> np.ndarray:
    sums = np.zeros(n_groups, np.int64)
    np.add.at(sums, group, amounts)
    return sums


def _multinomial(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradients, shaped (classes, rows) as the scores are, and each row's loss."""
    below_top = scores - scores.max(axis=0)
    powers, is_own = losses.portable_exp(below_top), labels == np.arange(len(scores))[:, None]
    total = sum(powers)  # in a fixed order
    return is_own - powers / total, portable_log(total) - below_top.T[is_own.T]


def _quantiles(
    values: np.ndarray, weights: np.ndarray, group: np.ndarray, n_groups: int, share: float
) -> np.ndarray:
    """0 for a group that has no weight."""
    order = values.argsort()
    narrow = group.astype(np.min_scalar_type(n_groups))  # which NumPy sorts in linear time
    order = order.take(narrow.take(order).argsort(kind="stable"))
    totals = _sums(group, weights, n_groups)
    wanted = totals.cumsum() - totals + losses.quantile_weight(share, totals)
    return values.take(order.take(weights.take(order).cumsum().searchsorted(wanted))) * (totals > 0)
