"""Fixed point: choosing each node's grid, and putting rows on it."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numpy.state import Grid, Training
from gputree.backends.numpy.threads import spread
from gputree.backends.protocol import MAX_SHIFT, REGRID_BITS, SUM_BITS


class RowValues(NamedTuple):
    target: np.ndarray  # the class, or weight x centred target on the grid
    weight: np.ndarray  # on the grid, as whole float64s; may need broadcasting

    def squares(self) -> np.ndarray:
        target = self.target.astype(np.float64)
        return target * (target / self.weight)


def row_values(
    training: Training, grid: Grid, rows: np.ndarray, nodes: np.ndarray | slice, count: np.ndarray
) -> RowValues:
    """`rows` holds `count[i]` rows for the grid of `nodes[i]`."""
    target = training.targets.take(rows)
    if training.criterion.counts_only:
        return RowValues(target, np.ones(1))
    weight = spread(np.ldexp(1.0, grid.weight_shift[nodes]), count)
    if training.weights is not None:
        weight = np.maximum(np.rint(training.weights.take(rows) * weight), 1)
    if not training.criterion.n_classes:
        target -= spread(grid.centre[nodes], count)
        target *= spread(np.ldexp(1.0, grid.target_shift[nodes]), count)
        target *= weight
        target = np.rint(target, out=target).astype(np.int64)
    return RowValues(target, weight)


def choose_grid(
    count: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
    heaviest: np.ndarray,
    inherited: Grid | None,
    is_pure: np.ndarray,
) -> tuple[Grid, np.ndarray]:
    """Each node's grid, from its count and extremes alone, and whether it is the parent's."""
    # A centre of few bits leaves whole-number targets exact.
    step = np.frexp(highest - lowest)[1] - 4
    middle = np.ldexp(np.rint(np.ldexp(lowest / 2 + highest / 2, -step)), step)
    centre = np.where(lowest == highest, lowest, middle) + 0.0
    reach = np.maximum(highest - centre, centre - lowest)
    own = Grid(
        centre,
        np.minimum(-np.frexp(reach)[1], MAX_SHIFT),
        np.minimum(SUM_BITS - np.frexp(count)[1] - np.frexp(heaviest)[1], MAX_SHIFT),
    )
    if inherited is None:
        return own, np.zeros(len(count), bool)
    finer = own.target_shift - inherited.target_shift + own.weight_shift - inherited.weight_shift
    keeps = (finer < REGRID_BITS) & ~is_pure
    return Grid(*(np.where(keeps, *pair) for pair in zip(inherited, own, strict=True))), keeps
