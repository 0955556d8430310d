"""What oblique trees and model trees ask of a backend.

Linear models are fitted from *quantized rows*. Each is a list of 16-bit *codes*: a constant 1, the
chosen columns, and the target. Sums of products of codes are integers, so their order cannot matter
and both backends fit the same models.

A *slot* is a node's position among the nodes that were quantized together. Values are halved before
they are subtracted, so that no difference overflows.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from gputree.engine.formulas import SCORE_STEPS
from gputree.engine.protocols.cart import CartWorkspace
from gputree.engine.protocols.core import Level

MAX_COLUMNS = 64
CODE_STEPS = 65520  # in a node's range; its many divisors keep evenly spaced values exact
CODE_OFFSET = CODE_STEPS // 2
CODE_ROUNDING = 0.5001234  # not 0.5, or a change of unit could round a tie the other way
MAX_CODED_WEIGHT = 1 << 16
MAX_CODED_TOTAL = 1 << 32  # the sum of the weights; times two codes, it fits an int64
PROJECTION_STEPS = 2.0**20  # per standard deviation
MAX_PROJECTION = 1e30
LEAST_SPREAD = 2.0**-40  # a spread below this share of the values may be float64's rounding
RESIDUAL_SHIFT, MAX_RESIDUAL = 16, 1 << 12


class QuantizationPlan(NamedTuple):
    """Which columns to quantize and how. One plan serves a whole fit."""

    columns: np.ndarray
    fill: np.ndarray  # per column: what stands in for a missing value
    weight_scale: float  # makes weights whole numbers
    row_hashes: np.ndarray  # per row of the table: random bits, which decide the samples it is in


class ResidualBands(NamedTuple):
    """For each slot: a linear model, and some ranges (*bands*) of each column's codes.

    A row's residual is the dot product of its codes with `normal`, shifted right by RESIDUAL_SHIFT
    and clipped to MAX_RESIDUAL either way. A band holds the codes from `low` to `high` inclusive.
    """

    normal: np.ndarray  # integers, small enough that the dot product is exact in float64
    low: np.ndarray  # (slots, bands, columns)
    high: np.ndarray


class QuantizedRows[Arrays](NamedTuple):
    """A sample of each of some nodes, with every column scaled to its range in that sample.

    A class label is not scaled: its code is the number of the class.
    """

    n_rows: np.ndarray
    lowest: np.ndarray  # (slots, columns and target)
    highest: np.ndarray
    has_missing: np.ndarray
    data: Arrays  # the codes themselves, which only the backend reads

    @property
    def scale(self) -> np.ndarray:
        return code_scale(self.lowest, self.highest)

    @property
    def rounding(self) -> np.ndarray:
        """The `float_rounding` of each slot and column, in steps of the codes."""
        return float_rounding(self.lowest, self.highest) * self.scale


class MarginFilter(NamedTuple):
    """For each matrix of `moments`: keep only the rows near a boundary, or on its wrong side.

    The target becomes 1 for class `label` and -1 for the others. A row counts if that target, times
    the dot product of its codes with `normal`, is below `reach`.
    """

    label: np.ndarray
    normal: np.ndarray  # integers: the intercept, and then a coefficient for each column
    reach: np.ndarray


class CutWindows(NamedTuple):
    """For pairs of a slot and a feature: the stretch of the sorted rows in which to try cuts.

    `start` and `end` are running totals of the weight of the rows that have a value. The stretch
    between them is divided into groups of about equal weight, and rows outside it join the first or
    the last group. A run of equal values goes whole to the group that its middle falls in. One more
    group holds the rows whose value is missing.
    """

    slot: np.ndarray
    feature: np.ndarray
    start: np.ndarray
    end: np.ndarray


class Projections(NamedTuple):
    """Linear combinations of features, for each node and direction.

    A row's projection is (the sum of coefficient x value - centre) x scale, rounded to a whole
    number and stored as float32.
    """

    node: np.ndarray
    feature: np.ndarray  # (nodes, directions, terms)
    coefficient: np.ndarray
    centre: np.ndarray
    scale: np.ndarray


def code_scale(lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """The steps of a code per unit of a halved value; 0 for a constant column."""
    with np.errstate(all="ignore"):
        scale = CODE_STEPS / (highest / 2 - lowest / 2)
    return np.where(np.isfinite(scale), scale, 0)


def float_rounding(lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """The spread of halved values below which no slope is fitted; 0 for the target.

    A slope across so small a spread would be huge, and would cancel against the intercept.
    """
    rounding = LEAST_SPREAD / 2 * np.maximum(-lowest, highest)
    rounding[:, -1] = 0
    return rounding


def codes_of(values: np.ndarray, lowest: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return np.floor((values / 2 - lowest / 2) * scale + CODE_ROUNDING) - CODE_OFFSET


def sample_limits(share: np.ndarray) -> np.ndarray:
    """A row is in its node's sample if its hash is at most this."""
    return np.minimum(share * 2.0**32, 2.0**32 - 1).astype(np.uint32)


def score_to_beat(score: np.ndarray, factor: float, extra: np.ndarray) -> np.ndarray:
    """Return score x factor + extra, where `extra` is a share of the node's weight x impurity.

    A negative score, which stands for no split, is left as it is.
    """
    return np.where(score < 0, score, np.rint(score * factor + extra * SCORE_STEPS))


def stand_in_projections(n_rows: int, n_directions: int, dtype: np.dtype[Any]) -> np.ndarray:
    """Return starting values for the table of projections, spread as real projections are.

    Only some nodes' rows are projected, but bins are chosen from a sample of all the rows.
    """
    pattern = np.random.default_rng(0).standard_normal(4093) * PROJECTION_STEPS
    return np.resize(pattern.astype(dtype), (n_rows, n_directions))


class LinearWorkspace[AnyLevel: Level](CartWorkspace[AnyLevel], Protocol):
    def quantize_rows(
        self, level: AnyLevel, node: np.ndarray, share: np.ndarray, plan: QuantizationPlan
    ) -> QuantizedRows:
        """Sample about this share of each node's rows, and return them quantized."""

    def moments(
        self, quantized: QuantizedRows, slot: np.ndarray, margins: MarginFilter | None
    ) -> np.ndarray:
        """Return each listed slot's weighted sums of products of codes, as a square matrix.

        A slot may be listed several times, each with its own entry in `margins`.
        """

    def moments_along(
        self, quantized: QuantizedRows, windows: CutWindows, n_groups: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Sort each window's rows into groups, and sum each group as `moments` does.

        Returns the moments, shaped (windows, n_groups + 1, codes, codes) with the missing values'
        group last, and the highest value in each of the other groups.
        """

    def residual_sums(self, quantized: QuantizedRows, bands: ResidualBands) -> np.ndarray:
        """Return sums over the rows in each band, shaped (slots, bands, columns, codes).

        Each is of weight x residual x code, except that the target's place holds the sum of the
        weights alone.
        """

    def count_sides(
        self, level: AnyLevel, node: np.ndarray, feature: np.ndarray, pivot: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Measure a cut at `pivot` in each of these nodes, on all its rows.

        Returns three arrays: the highest value up to the pivot, the number of rows up to the pivot,
        and the number of rows whose value is missing.
        """

    def raise_score_to_beat(
        self, level: AnyLevel, node: np.ndarray, factor: float, extra: np.ndarray
    ) -> None:
        """Raise the score of each node's best split, so that a later one must win by a margin.

        The new score is that of `score_to_beat`.
        """

    def project(
        self, level: AnyLevel, projections: Projections
    ) -> tuple[CartWorkspace[AnyLevel], AnyLevel]:
        """Return a workspace and a level whose columns are these linear combinations.

        A split found there competes with the splits of `level`. Its feature is numbered after the
        table's own.
        """
