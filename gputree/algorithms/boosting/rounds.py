"""The rounds of boosting. Everything here reads integer sums, so it is the same on all backends."""

import math
from itertools import count
from typing import NamedTuple

import numpy as np

from gputree.algorithms.boosting.leaf_values import fill_inner_nodes, keep_monotonic, leaf_values
from gputree.algorithms.cart.pruning import prune
from gputree.engine import losses
from gputree.engine.formulas import MAX_SHIFT, SUM_BITS
from gputree.engine.losses import Loss
from gputree.engine.protocols.boosting import HELD_OUT, IN_BAG, OUT_OF_BAG, ScoredRows
from gputree.engine.trainer import Trainer
from gputree.tree import Tree

MAX_SCORE = 1e152  # the square of a residual must stay finite
SCALE_STEP_BITS = 8  # the sums' scale moves in steps of this size, so that it seldom has to


class Settings(NamedTuple):
    loss: Loss  # Huber's parameter is the share of the rows whose loss is quadratic
    learning_rate: float
    ccp_alpha: float
    n_rows: int  # that have weight and are not held out
    bag_rows: int  # how many of those a bag has on average


class Round(NamedTuple):
    trees: list[Tree]
    losses: np.ndarray  # the mean for each role, after the round; NaN if it has no rows
    earlier_losses: np.ndarray | None  # the same before it, for a fit's first round at least


class Rows:
    """A table's scores, and their mean losses."""

    def __init__(self, trainer: Trainer, rows: ScoredRows) -> None:
        self.scores, self._weight_scale = trainer.encoded.scores(rows), rows.weight_scale
        self._highest_shift = SUM_BITS - rows.n_rows.bit_length()
        self._shift = self._shift_for(1.0)
        self.draw_bag(0, 1.0)

    def draw_bag(self, seed: int, share: float) -> np.ndarray:
        weights = self.scores.draw_bag(seed, share)
        self._weights = np.where(weights > 0, weights / self._weight_scale, np.nan)
        return weights

    def update_gradients(self, loss: Loss) -> np.ndarray:
        """Returns each role's mean loss. The sums are taken again if their scale did not suit."""
        while True:
            scale = math.ldexp(1.0, self._shift)
            sums, highest = self.scores.update_gradients(loss, scale)
            used, self._shift = self._shift, self._shift_for(highest)
            if used == self._shift:
                return sums / scale / self._weights

    def _shift_for(self, highest_loss: float) -> int:
        """It depends on no earlier round, so a warm start finds the same losses as one long fit."""
        most = min(self._highest_shift - math.frexp(highest_loss)[1], MAX_SHIFT)
        return most - most % SCALE_STEP_BITS


class Booster:
    def __init__(
        self, trainer: Trainer, settings: Settings, own: ScoredRows, others: ScoredRows | None
    ) -> None:
        """`own` are the rows of the trainer's table, and `others` a table that is all held out."""
        self._trainer, self._settings, self._loss = trainer, settings, settings.loss
        self._own, self._others = Rows(trainer, own), others and Rows(trainer, others)
        self._n_columns, self._weight_unit = own.start.shape[1], own.weight_unit
        self._highest_score, self._is_first = 0.0, True

    def round(self, seeds: np.ndarray) -> Round:
        """`seeds` has one for each column's tree. The first also draws the bag."""
        own, settings = self._own, self._settings
        if settings.bag_rows < settings.n_rows:
            self._draw_bag(int(seeds[0]))
        earlier = None
        if self._loss.kind == losses.HUBER:
            self._loss = Loss(losses.HUBER, own.scores.error_quantile(settings.loss.parameter))
        if self._is_first or self._loss.kind == losses.HUBER:
            earlier = own.update_gradients(self._loss)
        trees = [self._add_tree(at, seeds[at : at + 1]) for at in range(self._n_columns)]
        found, self._is_first = own.update_gradients(self._loss), False
        if self._others:
            found[HELD_OUT] = self._others.update_gradients(self._loss)[HELD_OUT]
        return Round(trees, found, earlier)

    def _draw_bag(self, seed: int) -> None:
        """Draw again until there are rows both in the bag and out of it."""
        share = self._settings.bag_rows / self._settings.n_rows
        for attempt in count():
            if self._own.draw_bag(seed + attempt, share)[[IN_BAG, OUT_OF_BAG]].all():
                return

    def _add_tree(self, column: int, seed: np.ndarray) -> Tree:
        scores, settings = self._own.scores, self._settings
        [(tree, grown)] = self._trainer.grow_with_nodes(scores.roots(column, seed))
        tree = prune(tree, settings.ccp_alpha, "impurity")
        is_whole = tree.node_count == len(grown.feature)
        scores.find_leaves(tree, None if is_whole else _places_in(tree, grown.feature >= 0))
        if self._loss.kind != losses.SQUARED:  # whose best value is the mean that a leaf has
            self._reset_leaves(tree, column)
        steps = tree.targets.value[:, 0] * settings.learning_rate
        self._highest_score += np.abs(steps).max()
        if not self._highest_score <= MAX_SCORE:
            raise ValueError(
                f"Boosting diverged: its scores passed {MAX_SCORE:g}. Lower learning_rate, which "
                f"is {settings.learning_rate:g}."
            )
        scores.add(column, steps)
        if self._others:
            self._others.scores.find_leaves(tree, None)
            self._others.scores.add(column, steps)
        return tree

    def _reset_leaves(self, tree: Tree, column: int) -> None:
        features = self._trainer.problem.features
        values = leaf_values(
            tree,
            self._own.scores,
            column,
            self._n_columns,
            self._loss,
            self._weight_unit,
            self._settings.learning_rate,
        )
        fill_inner_nodes(tree, values)
        if features.has_directions:
            keep_monotonic(tree, values, features.directions)
            fill_inner_nodes(tree, values)
        tree.targets.value = values[:, None] + 0.0


def _places_in(tree: Tree, is_test: np.ndarray) -> np.ndarray:
    """For each node of the tree that `tree` was cut back from, the node that now has its rows."""
    places, start, end = np.zeros(len(is_test), np.int32), 0, 1
    while start < end:
        parents = places[start:end][is_test[start:end], None]
        children = np.where(tree.is_leaf[parents], parents, tree.first_child[parents] + (0, 1))
        start, end = end, end + children.size
        places[start:end] = children.ravel()
    return places
