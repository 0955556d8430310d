"""Fixed point: choosing each node's grid, and putting rows on it."""

from dataclasses import dataclass

import numpy as np

from gputree.backends.numpy.state import Training
from gputree.engine import formulas
from gputree.engine.elementwise import real, whole
from gputree.engine.problem import Criterion
from gputree.engine.scoring import Grid, add_in_order
from gputree.ranges import gather, spread


@dataclass(frozen=True)
class RowValues:
    """Some rows, each on its node's grid."""

    criterion: Criterion
    target: np.ndarray  # (outputs, rows): the class, or weight x centred target
    weight: np.ndarray  # whole numbers of any type; may need broadcasting
    factors: np.ndarray | None = None  # see `Grid.factors`

    def spreads(self) -> np.ndarray:
        parts = formulas.spread_of(real(self.target), self.weight, self.criterion.is_logarithmic)
        return add_in_order(parts if self.factors is None else parts * self.factors)

    def amounts(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each channel that the rows add to, and what they add. Either may be the same for all."""
        criterion, one = self.criterion, whole(1)
        weight = whole(self.weight) if criterion.weighted else one
        rows = [] if criterion.counts_only else [(whole(criterion.n_channels - 1), one)]
        if criterion.n_classes:
            return [(whole(classes), weight) for classes in self.target] + rows
        added = [*self.target, whole(self.spreads())]
        added += [weight] if criterion.weighted else []
        return [(whole(channel), amount) for channel, amount in enumerate(added)] + rows

    def summed(self, index: np.ndarray, size: int) -> np.ndarray:
        """Shaped (channels, size): each row added to the place that `index` gives it.

        `index` may be (columns, rows), to add each row once for every column.
        """
        sums = np.zeros((self.criterion.n_channels, size), np.int64)
        for channel, amount in self.amounts():
            per_cell = np.broadcast_to(amount, index.shape).ravel() if amount.ndim else amount
            np.add.at(sums.ravel(), (index + channel * size).ravel(), per_cell)
        return sums


def row_weights(
    training: Training, rows: np.ndarray, first_weight: np.ndarray, count: np.ndarray
) -> np.ndarray:
    assert training.weights is not None
    return gather(training.weights, rows + spread(first_weight, count))


def row_values(
    training: Training, grid: Grid, rows: np.ndarray, nodes: np.ndarray, count: np.ndarray
) -> RowValues:
    """`rows` holds `count[i]` rows of node `nodes[i]`, one node after another."""
    criterion, target = training.criterion, training.targets.take(rows, axis=1, mode="wrap")
    if criterion.counts_only:
        return RowValues(criterion, target, np.ones(1))
    grid = grid.take(nodes)
    if not criterion.needs_grid:
        return RowValues(criterion, target, row_weights(training, rows, grid.first_weight, count))
    weight = spread(np.ldexp(1.0, grid.weight_shift), count)
    if training.weights is not None:
        given = row_weights(training, rows, grid.first_weight, count)
        weight = formulas.weight_on_grid(given, weight)
    if criterion.n_classes:
        return RowValues(criterion, target, weight)
    centre, scale = spread(grid.centre, count), spread(np.ldexp(1.0, grid.target_shift), count)
    target = formulas.target_on_grid(target, centre, scale, weight, criterion.is_logarithmic)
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
    is_centred = not criterion.is_logarithmic
    centre = formulas.grid_centre(lowest, highest) if is_centred else np.zeros_like(lowest)
    target_shift = formulas.grid_target_shift(lowest, highest, centre) * (not criterion.n_classes)
    weight_shift = formulas.grid_weight_shift(count, criterion.n_outputs, heaviest)
    own = Grid(centre, target_shift, weight_shift, first_weight)
    if inherited is None:
        return own, np.zeros(len(count), bool)
    gained_bits = (target_shift - inherited.target_shift).max(axis=0)
    keeps = gained_bits + weight_shift - inherited.weight_shift < formulas.REGRID_BITS
    return Grid(*(np.where(keeps, *both) for both in zip(inherited, own, strict=True))), keeps
