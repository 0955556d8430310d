"""What the primitives for oblique splits and linear leaves take and return.

Linear models are fitted from *quantized rows*. Each is a list of 16-bit *codes*: a constant 1, the
chosen columns, and the target. Sums of products of codes are integers, so their order cannot matter
and both backends fit the same models.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from gputree.engine.protocols.cart import CartWorkspace
from gputree.engine.protocols.core import Level
from gputree.engine.scoring import SCORE_STEPS

MAX_COLUMNS = 64
CODE_STEPS = 65520  # across a node's range; it has many divisors, so regular values lie on it
CODE_OFFSET = CODE_STEPS // 2
CODE_ROUNDING = 0.5001234  # no simple fraction, so that a column's unit cannot tip a tie
MAX_CODED_WEIGHT = 1 << 16
MAX_CODED_TOTAL = 1 << 32  # of all weights; times a product of two codes, it fits an int64
PROJECTION_STEPS = 2.0**20  # per standard deviation
MAX_PROJECTION = 1e30
LEAST_SPREAD = 2.0**-40  # of a column's size: a deviation below this may be only float64's rounding
RESIDUAL_SHIFT, MAX_RESIDUAL = 16, 1 << 12


class QuantizationPlan(NamedTuple):
    columns: np.ndarray
    fill: np.ndarray  # per column: what stands in for a missing value
    weight_scale: float  # makes weights whole numbers
    row_hashes: np.ndarray  # per row of the table: random bits, which decide the samples it is in


class ResidualBands(NamedTuple):
    """Per slot: a residual for each row, and some ranges of each column's codes.

    The residual is the sum of a row's codes times `normal`, shifted right by RESIDUAL_SHIFT and
    held within MAX_RESIDUAL. A band's sums, over its rows, are of the weight times the residual
    times each code but the target's, and last of the weight alone.
    """

    normal: np.ndarray  # whole numbers, whose sum with any codes is exact in float64
    low: np.ndarray  # (slots, bands, columns)
    high: np.ndarray


class QuantizedRows[Arrays](NamedTuple):
    """Its nodes are called slots. A class target is its number, and has no range."""

    n_rows: np.ndarray
    lowest: np.ndarray  # (slots, columns and target)
    highest: np.ndarray
    has_missing: np.ndarray
    data: Arrays

    @property
    def scale(self) -> np.ndarray:
        return code_scale(self.lowest, self.highest)

    @property
    def rounding(self) -> np.ndarray:
        """`float_rounding`, in steps of the codes."""
        return float_rounding(self.lowest, self.highest) * self.scale


class MarginFilter(NamedTuple):
    """Per pair: one class against the rest, as a target of 1 or -1.

    A row counts only if that target times the sum of its codes times `normal` is below `reach`.
    """

    label: np.ndarray
    normal: np.ndarray  # whole numbers, for the 1 and the columns
    reach: np.ndarray


class CutWindows(NamedTuple):
    """Per pair: its rows in the order of one column, in groups of about equal weight.

    The groups divide the known weight from `start` to `end`, and the outer ones take the rest.
    Equal values stay together, placed by their middle. One more group holds the missing ones.
    """

    slot: np.ndarray
    feature: np.ndarray
    start: np.ndarray
    end: np.ndarray


class Projections(NamedTuple):
    """Per node and direction: a sum of terms, less `centre`, times `scale`, rounded to float32."""

    node: np.ndarray
    feature: np.ndarray  # (nodes, directions, terms)
    coefficient: np.ndarray
    centre: np.ndarray
    scale: np.ndarray


def code_scale(lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """For the halves of values, whose differences cannot overflow. 0 for a constant."""
    with np.errstate(all="ignore"):
        scale = CODE_STEPS / (highest / 2 - lowest / 2)
    return np.where(np.isfinite(scale), scale, 0)


def float_rounding(lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """For the halves of values: a deviation too small to fit a slope to. 0 for the target.

    A slope across so small a step would be huge, and would cancel against the intercept.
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
    """`extra` is a share of the node's weight x impurity. No split stays no split."""
    return np.where(score < 0, score, np.rint(score * factor + extra * SCORE_STEPS))


def stand_in_projections(n_rows: int, n_directions: int, dtype: np.dtype[Any]) -> np.ndarray:
    """For the rows that are not projected: values that let bins be chosen from any sample."""
    pattern = np.random.default_rng(0).standard_normal(4093) * PROJECTION_STEPS
    return np.resize(pattern.astype(dtype), (n_rows, n_directions))


class LinearWorkspace[AnyLevel: Level](CartWorkspace[AnyLevel], Protocol):
    def quantize_rows(
        self, level: AnyLevel, node: np.ndarray, share: np.ndarray, plan: QuantizationPlan
    ) -> QuantizedRows:
        """About this share of each node's rows."""

    def moments(
        self, quantized: QuantizedRows, slot: np.ndarray, margins: MarginFilter | None
    ) -> np.ndarray:
        """A matrix of weighted sums of products of codes, for each of these slots."""

    def moments_along(
        self, quantized: QuantizedRows, windows: CutWindows, n_groups: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """`moments` of each pair's groups, and the highest value in each but the missing one."""

    def residual_sums(self, quantized: QuantizedRows, bands: ResidualBands) -> np.ndarray:
        """Shaped (slots, bands, columns, sums)."""

    def count_sides(
        self, level: AnyLevel, node: np.ndarray, feature: np.ndarray, pivot: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Each node's highest value up to its pivot, its rows up to there, and its missing rows."""

    def raise_score_to_beat(
        self, level: AnyLevel, node: np.ndarray, factor: float, extra: np.ndarray
    ) -> None:
        """Raise the score that later candidates must beat, as `score_to_beat` does."""

    def project(
        self, level: AnyLevel, projections: Projections
    ) -> tuple[CartWorkspace[AnyLevel], AnyLevel]:
        """Where to search these sums. Their candidates join the level's, as further features."""
