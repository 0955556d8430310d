"""Fixed point: choosing each node's grid, and putting rows on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gputree.backends.numpy.state import Training
from gputree.engine.elementwise import real
from gputree.engine.formulas import CENTRE_BITS, MAX_SHIFT, REGRID_BITS, SUM_BITS, portable_log
from gputree.engine.problem import Criterion
from gputree.engine.scoring import Grid, add_in_order
from gputree.ranges import gather, spread


@dataclass(frozen=True)
class RowValues:
    criterion: Criterion
    target: np.ndarray  # (outputs, rows): the class, or weight x centred target on the grid
    weight: np.ndarray  # on the grid, as whole numbers of any type; may need broadcasting
    factors: np.ndarray | None = None

    def spreads(self) -> np.ndarray:
        """Each row's part in the impurity that no split can change: y², or -y log y."""
        target = real(self.target)
        if self.criterion.is_logarithmic:
            parts = target * portable_log(self.weight / np.maximum(target, 1))
        else:
            parts = target * (target / self.weight)
        return add_in_order(parts if self.factors is None else parts * self.factors)

    def amounts(self) -> Iterator[tuple[Any, np.ndarray | None]]:
        """What the rows add, and to which channel (one, or one per row). None adds 1."""
        criterion = self.criterion
        weight = self.weight.astype(np.int64) if criterion.weighted else None
        if criterion.n_classes:
            yield from ((classes.astype(np.intp), weight) for classes in self.target)
        else:
            yield from enumerate(self.target)
            yield criterion.n_outputs, self.spreads().astype(np.int64)
            if criterion.weighted:
                yield criterion.n_outputs + 1, weight
        if not criterion.counts_only:
            yield criterion.n_channels - 1, None

    def by_channel(self) -> tuple[list[int], list[np.ndarray]]:
        """Every channel but the spread, and what each row adds to it."""
        criterion, n_rows = self.criterion, self.target.shape[1]
        if criterion.n_classes:
            output = np.arange(criterion.n_outputs).repeat(criterion.classes_per_output)
            amounts = [self.target[at] == own for own, at in enumerate(output)]
            if criterion.weighted:
                amounts = [self.weight * each for each in amounts]
        else:
            amounts = [*self.target, *[self.weight] * criterion.weighted]
        if not criterion.counts_only:
            amounts.append(np.ones(n_rows, bool))
        spread_channel = None if criterion.n_classes else criterion.n_outputs
        return [at for at in range(criterion.n_channels) if at != spread_channel], amounts

    def summed(self, index: np.ndarray, size: int) -> np.ndarray:
        """Shaped (channels, size): each row added to the place that `index` gives it."""
        sums = np.zeros((self.criterion.n_channels, size), np.int64)
        for channel, amount in self.amounts():
            np.add.at(sums.ravel(), index + channel * size, 1 if amount is None else amount)
        return sums


def row_weights(
    training: Training, rows: np.ndarray, first_weight: np.ndarray, count: np.ndarray
) -> np.ndarray:
    assert training.weights is not None
    first = first_weight.min()
    if first == first_weight.max():
        return gather(training.weights[first:], rows)
    return gather(training.weights, rows + first_weight.repeat(count))


def row_values(
    training: Training, grid: Grid, rows: np.ndarray, nodes: np.ndarray, count: np.ndarray
) -> RowValues:
    """`rows` holds `count[i]` rows for the grid of `nodes[i]`."""
    criterion, target = training.criterion, training.targets.take(rows, axis=1, mode="wrap")
    if criterion.counts_only:
        return RowValues(criterion, target, np.ones(1))
    if not criterion.needs_grid:
        return RowValues(
            criterion, target, row_weights(training, rows, grid.first_weight.take(nodes), count)
        )
    grid = grid.take(nodes)
    weight = spread(np.ldexp(1.0, grid.weight_shift), count)
    if training.weights is not None:
        weight = weight * row_weights(training, rows, grid.first_weight, count)
        np.maximum(np.rint(weight, out=weight), 1, out=weight)
    if criterion.n_classes:
        return RowValues(criterion, target, weight)
    is_positive = target > 0 if criterion.is_logarithmic else None
    target -= spread(grid.centre, count)
    target *= spread(np.ldexp(1.0, grid.target_shift), count)
    target *= weight
    target = np.rint(target, out=target).astype(np.int64)
    if is_positive is not None:
        np.maximum(target, is_positive, out=target)
    factors = spread(grid.factors(criterion), count) if criterion.n_outputs > 1 else None
    return RowValues(criterion, target, weight, factors)


def choose_grid(
    criterion: Criterion,
    count: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
    heaviest: np.ndarray,
    first_weight: np.ndarray,
    inherited: Grid | None,
) -> tuple[Grid, np.ndarray]:
    """Each node's grid, from its count and extremes alone, and whether it is the parent's."""
    if criterion.is_logarithmic:
        centre = np.zeros_like(lowest)
    else:
        # A centre of few bits leaves whole-number targets exact.
        step = np.frexp(highest - lowest)[1] - CENTRE_BITS
        middle = np.ldexp(np.rint(np.ldexp(lowest / 2 + highest / 2, -step)), step)
        centre = np.where(lowest == highest, lowest, middle) + 0.0
    reach = np.maximum(np.maximum(highest - centre, centre - lowest), 2.0 ** -(MAX_SHIFT + 1))
    size_bits = np.frexp(count * float(criterion.n_outputs))[1] + np.frexp(heaviest)[1]
    target_shift = -np.frexp(reach)[1] * (not criterion.n_classes)
    own = Grid(centre, target_shift, np.minimum(SUM_BITS - size_bits, MAX_SHIFT), first_weight)
    if inherited is None:
        return own, np.zeros(len(count), bool)
    finer = (own.target_shift - inherited.target_shift).max(axis=0)
    keeps = finer + own.weight_shift - inherited.weight_shift < REGRID_BITS
    return Grid(*(np.where(keeps, *pair) for pair in zip(inherited, own, strict=True))), keeps
