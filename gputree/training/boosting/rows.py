"""From checked training data to the rows that boosting scores, and the constant they start from.

The targets are read part by part where they lie, and summed as integers. So neither the order of
the rows nor their spread over workers can change a result.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.algorithms.boosting.first_scores import constant_regressor, scores_of
from gputree.engine import losses
from gputree.engine.formulas import MAX_SHIFT, SUM_BITS, weight_on_grid
from gputree.engine.losses import Loss
from gputree.engine.protocols.boosting import ScoredRows
from gputree.training.data import TargetPart, TrainingData
from gputree.type_names import HeldTable


class TrainingRows:
    """The rows of X. Trees grow on the *active* ones, which have weight and are not held out."""

    def __init__(self, data: TrainingData, held_out: np.ndarray | None) -> None:
        self._data, self.held_out = data, held_out
        self._n_rows, parts = data.table.shape[0], data.read_parts(_extent_of, held_out)
        self.n_kept = self._n_rows - (0 if held_out is None else int(held_out.sum()))
        self.n_active = sum(part.n_active for part in parts)
        self._heaviest_active = max(part.heaviest_active for part in parts)
        self._heaviest_held_out = max(part.heaviest_held_out for part in parts)
        self._lowest = min(part.lowest for part in parts)
        self._highest = max(part.highest for part in parts)
        if not self.n_active:
            raise ValueError("Every row that early stopping leaves for training has zero weight.")
        if held_out is not None and not self._heaviest_held_out:
            raise ValueError("Every row that early stopping holds out has zero weight.")
        if data.classes_per_output[0] and self._lowest == self._highest:
            raise ValueError(
                "y contains 1 class after sample_weight trimmed classes with zero weights, while a "
                "minimum of 2 classes are required."
            )

    def best_constant(self, loss: Loss) -> np.ndarray:
        """The score with the least loss, for each column."""
        read = partial(self._data.read_parts, held_out=self.held_out)
        grid = _Grid(_weight_unit(self._heaviest_active), _weight_scale(self._n_rows))
        if n_classes := self._data.classes_per_output[0]:
            totals = np.sum(read(partial(_class_totals, grid, n_classes)), axis=0)
            return scores_of(loss.kind, totals[None] / totals.sum())[0]
        if loss.kind == losses.SQUARED:
            centre = self._lowest / 2 + self._highest / 2
            exponent = math.frexp(self._highest - self._lowest)[1]
            sums = read(partial(_deviation_and_weight, grid, centre, exponent))
            deviation, weight = np.sum(sums, axis=0).tolist()
            return np.array([centre + math.ldexp(deviation / weight, exponent)])
        [(targets, weights)] = read(_active)  # a quantile needs all the rows in one part
        relative = None if weights is None else weights * grid.unit
        return constant_regressor(loss).fit(targets, targets, relative).constant_.ravel()

    def scored(self, data: TrainingData, start: np.ndarray) -> ScoredRows:
        """`data` has these same rows, wherever the fit now holds them."""
        heaviest = max(self._heaviest_active, self._heaviest_held_out)
        unit = 1.0 if data.weights is None else _weight_unit(heaviest)
        columns = data.targets, data.weights, self.held_out, start
        scale, has_zero_weights = _weight_scale(self._n_rows), self.n_active < self.n_kept
        return ScoredRows(None, self._n_rows, *columns, unit, scale, has_zero_weights)


def all_held_out(
    table: HeldTable, targets: np.ndarray, weights: np.ndarray | None, start: np.ndarray
) -> ScoredRows:
    n_rows, unit = table.shape[0], 1.0 if weights is None else _weight_unit(weights.max())
    columns = targets, weights, np.ones(n_rows, bool), start
    has_zero_weights = weights is not None and not weights.all()
    return ScoredRows(table, n_rows, *columns, unit, _weight_scale(n_rows), has_zero_weights)


def _weight_unit(heaviest: float) -> float:
    return math.ldexp(1.0, min(-math.frexp(heaviest)[1], MAX_SHIFT))


def _weight_scale(n_rows: int) -> float:
    return math.ldexp(1.0, SUM_BITS - n_rows.bit_length())


class _Extent(NamedTuple):
    n_active: int
    heaviest_active: float
    heaviest_held_out: float
    lowest: float  # of the active rows' targets
    highest: float


def _extent_of(part: TargetPart) -> _Extent:
    def heaviest(weights: np.ndarray | None) -> float:
        return 1.0 if weights is None else float(weights.max(initial=0))

    (targets, weights), heaviest_held_out = _active(part), 0.0
    if part.held_out is not None:
        heaviest_held_out = heaviest(None if part.weights is None else part.weights[part.held_out])
    lowest, highest = (targets.min(), targets.max()) if len(targets) else (np.inf, -np.inf)
    return _Extent(
        len(targets), heaviest(weights), heaviest_held_out, float(lowest), float(highest)
    )


def _active(part: TargetPart) -> tuple[np.ndarray, np.ndarray | None]:
    """The targets and weights of the rows that trees grow on."""
    targets, weights, held_out = part
    if weights is None:
        return targets if held_out is None else targets[~held_out], None
    is_active = weights > 0 if held_out is None else (weights > 0) & ~held_out
    return targets[is_active], weights[is_active]


class _Grid(NamedTuple):
    """As `weight_unit` and `weight_scale` of `ScoredRows`."""

    unit: float
    scale: float

    def steps(self, weights: np.ndarray) -> np.ndarray:
        return weight_on_grid(weights * self.unit, self.scale)


def _class_totals(grid: _Grid, n_classes: int, part: TargetPart) -> np.ndarray:
    labels, weights = _active(part)
    if weights is None:
        return np.bincount(labels, minlength=n_classes)
    totals = np.zeros(n_classes, np.int64)
    np.add.at(totals, labels, grid.steps(weights).astype(np.int64))
    return totals


def _deviation_and_weight(
    grid: _Grid, centre: float, exponent: int, part: TargetPart
) -> tuple[int, int]:
    """Two sums, whose ratio is the mean's distance from `centre` in units of 2^exponent."""
    targets, weights = _active(part)
    steps = np.broadcast_to(grid.scale if weights is None else grid.steps(weights), len(targets))
    deviations = np.rint(np.ldexp(targets - centre, -exponent) * steps)
    return int(deviations.sum(dtype=np.int64)), int(steps.sum(dtype=np.int64))
