"""Nodes, and the gains and scores of their cuts, as arrays. formulas.py has the arithmetic.

A gain is a sum of terms: one per class or output, or a single one for two classes. Arrays of
sums have the terms or channels on their first axis. docs/architecture.md explains the grid.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gputree.engine import formulas
from gputree.engine.elementwise import real
from gputree.engine.problem import Criterion


class Grid(NamedTuple):
    """Weights count in 2^-weight_shift; targets run from the centre, in 2^-target_shift."""

    centre: np.ndarray  # (outputs, nodes)
    target_shift: np.ndarray  # (outputs, nodes)
    weight_shift: np.ndarray
    first_weight: np.ndarray  # where the weights of the node's tree begin

    def take(self, nodes: np.ndarray) -> "Grid":
        return Grid(*(part.take(nodes, axis=-1) for part in self))

    def factors(self, criterion: Criterion) -> np.ndarray:
        """What brings each output's term to the scale of the node's widest output."""
        extra_bits = self.target_shift - self.target_shift.min(axis=0)
        return np.ldexp(1.0, -criterion.target_power * extra_bits)


class Bounds(NamedTuple):
    """Per node, on its grid: a side's least weight, and the range of a side's mean."""

    min_weight: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@dataclass
class NodeTable:
    """One level's nodes on the host."""

    criterion: Criterion
    min_leaf_rows: int
    count: np.ndarray
    is_open: np.ndarray
    path: np.ndarray  # a hash of the seed and the turns from the root
    grid: Grid
    sums: np.ndarray  # (nodes, channels)
    weight: np.ndarray
    score_scale: np.ndarray  # turns a gain into a score
    statistics: np.ndarray
    feature: np.ndarray  # of the best split so far
    gain: np.ndarray  # of that split, per unit of the root's weight; or NO_GAIN
    bounds: Bounds | None = None

    @classmethod
    def unmeasured(cls, criterion: Criterion, count: np.ndarray, path: np.ndarray) -> "NodeTable":
        """For a shard, which only reads rows. The sums and splits are known to the coordinator."""
        zeros, none = np.zeros((1, len(count)), np.int32), np.empty(0)
        grid = Grid(zeros, zeros, zeros[0], zeros[0])
        return cls(criterion, 1, count, none, path, grid, none, none, none, none, none, none)


def terms_of(criterion: Criterion, sums: np.ndarray) -> np.ndarray:
    return sums[1:2] if criterion.is_binary else sums[: criterion.n_classes or criterion.n_outputs]


def _class_total(criterion: Criterion, sums: np.ndarray) -> np.ndarray:
    if criterion.is_binary:
        return sums[0] + sums[1]
    return sums[: criterion.classes_per_output[0]].sum(axis=0)


def rows_of(criterion: Criterion, sums: np.ndarray) -> np.ndarray:
    return _class_total(criterion, sums) if criterion.counts_only else sums[-1]


def weight_of(criterion: Criterion, sums: np.ndarray, weight_shift: np.ndarray) -> np.ndarray:
    if criterion.n_classes:
        return _class_total(criterion, sums)
    return sums[-2] if criterion.weighted else sums[-1] << weight_shift


def add_terms(terms: np.ndarray) -> np.ndarray:
    return terms[0] if len(terms) == 1 else terms.sum(axis=0)


def add_in_order(terms: np.ndarray) -> np.ndarray:
    return terms[0] if len(terms) == 1 else np.add.accumulate(terms)[-1]


class Scorer:
    """Judges cuts in `nodes`, an array that broadcasts against the cuts' left sums."""

    def __init__(
        self, table: NodeTable, nodes: np.ndarray, total: np.ndarray | None = None
    ) -> None:
        self.table, self.nodes, self.criterion = table, nodes, table.criterion
        if total is None:
            total = terms_of(self.criterion, np.moveaxis(table.sums.take(nodes, axis=0), -1, 0))
        self.total = total

    def take(self, index: np.ndarray) -> "Scorer":
        return Scorer(
            self.table,
            self.nodes.take(index),
            self.total.reshape(len(self.total), -1).take(index, axis=1),
        )

    @cached_property
    def weight(self) -> np.ndarray:
        return self.table.weight.take(self.nodes)

    @cached_property
    def factors(self) -> np.ndarray | None:
        if self.criterion.n_classes or self.criterion.n_outputs == 1:
            return None
        return self.table.grid.take(self.nodes).factors(self.criterion)

    @property
    def slack(self) -> np.ndarray:
        """A gain this far below another cannot reach its score, whatever the rounding."""
        scale = self.table.score_scale.take(self.nodes)
        return formulas.gain_slack(scale, self.weight, self.criterion.n_outputs)

    def sides(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The terms, weight and rows in sums of every channel."""
        criterion, rows = self.criterion, rows_of(self.criterion, sums)
        if criterion.counts_only:
            return terms_of(criterion, sums), rows, rows
        shift = self.table.grid.weight_shift.take(self.nodes)
        return terms_of(criterion, sums), weight_of(criterion, sums, shift), rows

    def terms(
        self, left: np.ndarray, left_weight: np.ndarray, is_exact: bool = False
    ) -> tuple[np.ndarray, np.ndarray | float]:
        """The terms of a gain, and the divisor they share. An empty side gives 0."""
        total, weight = self.total, self.weight
        divisor: np.ndarray | float = 1.0
        if self.criterion.is_logarithmic:
            terms = formulas.information_term(left, total, left_weight, weight, is_exact)
            if self.criterion.is_binary:
                other = left_weight - left, weight - total
                terms += formulas.information_term(*other, left_weight, weight, is_exact)
        else:
            terms = formulas.squared_term(left, total, left_weight, weight)
            divisor = formulas.squared_divisor(left_weight, weight)
        if self.factors is not None:
            terms *= self.factors
        return terms, divisor

    def rough_gain(self, left: np.ndarray, left_weight: np.ndarray) -> np.ndarray:
        """The gain to within `slack`, for ruling cuts out."""
        terms, divisor = self.terms(left, left_weight)
        return (
            np.abs(add_terms(terms))
            if self.criterion.is_logarithmic
            else add_terms(terms) / divisor
        )

    def score_of(self, gain: np.ndarray) -> np.ndarray:
        return formulas.score_of(gain, self.table.score_scale.take(self.nodes))

    def score(self, left: np.ndarray, left_weight: np.ndarray) -> np.ndarray:
        """The whole number that ranks a split; bit for bit the same on every backend."""
        terms, divisor = self.terms(left, left_weight, is_exact=True)
        return self.score_of(add_in_order(terms) / divisor)

    def admits_rows(self, left_rows: np.ndarray) -> np.ndarray:
        least = self.table.min_leaf_rows
        return (left_rows >= least) & (left_rows <= self.table.count.take(self.nodes) - least)

    @property
    def restricts_sums(self) -> bool:
        return self.table.bounds is not None or self.criterion.name == "poisson"

    def admits_sums(
        self, left: np.ndarray, left_weight: np.ndarray, direction: np.ndarray | int
    ) -> np.ndarray | bool:
        """`direction` is the monotonic constraint on the cut's feature."""
        admitted: np.ndarray | bool = True
        if self.criterion.name == "poisson":  # a mean of 0 has infinite loss on any other value
            admitted = ((left > 0) & (left < self.total)).all(axis=0)
        if self.table.bounds is not None:
            right_weight = self.weight - left_weight
            means = (
                real(left[0]) / real(left_weight),
                real(self.total[0] - left[0]) / real(right_weight),
            )
            admitted &= self.admits_sides(left_weight, *means, direction)
        return admitted

    def admits_sides(
        self,
        left_weight: np.ndarray,
        left_value: np.ndarray,
        right_value: np.ndarray,
        direction: np.ndarray | int,
    ) -> np.ndarray | bool:
        if self.table.bounds is None:
            return True
        min_weight, lower, upper = (part.take(self.nodes) for part in self.table.bounds)
        is_monotone = (left_value - right_value) * direction <= 0
        is_monotone &= np.minimum(left_value, right_value) >= lower
        is_monotone &= np.maximum(left_value, right_value) <= upper
        is_heavy = np.minimum(left_weight, self.weight - left_weight) >= min_weight
        return is_heavy & (is_monotone | (direction == 0))

    def admitted_score(self, sums: np.ndarray, direction: np.ndarray | int) -> np.ndarray:
        """The score of a cut with these channels on its left; -1 if it is not admissible."""
        left, left_weight, rows = self.sides(sums)
        admitted = self.admits_rows(rows) & self.admits_sums(left, left_weight, direction)
        return np.where(admitted, self.score(left, left_weight), -1)
