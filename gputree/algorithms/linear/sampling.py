"""The rows and columns from which a node's linear models are fitted."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gputree.algorithms.linear.row_order import row_hashes, sampled_rows
from gputree.engine.protocols.core import Level
from gputree.engine.protocols.linear import (
    MAX_CODED_TOTAL,
    MAX_CODED_WEIGHT,
    LinearWorkspace,
    QuantizationPlan,
    QuantizedRows,
)
from gputree.engine.scoring import NodeTable
from gputree.ranges import group_ranges

MIN_SAMPLE, ROWS_PER_SAMPLED = 2048, 64  # a node's sample is 2,048 rows, or 1 in 64 if more
MAX_REPEATS = 1024  # whole weights up to this count as repeated rows
LEAST_HEAVIEST = 1e-300  # below this, the factor that quantizes the weights would overflow
LEAST_SHARE = 1e-100  # of the heaviest weight, so that a weight's square does not underflow
BUDGET_PER_NUMBER = 128
SAMPLE_ROWS = 1 << 14  # for summaries of the whole table


def _most_coded_weight(n_rows: int) -> int:
    return min(MAX_CODED_WEIGHT, MAX_CODED_TOTAL // n_rows)


def _are_repeats(weights: np.ndarray) -> bool:
    """Whether each of these positive weights counts as that many rows."""
    is_small = weights.max() <= min(MAX_REPEATS, _most_coded_weight(len(weights)))
    return bool(is_small and (weights == weights.round()).all())


class CountedRows(NamedTuple):
    """A table's rows of positive weight, in the order in which floats are added up."""

    order: np.ndarray
    weight: np.ndarray  # of each in that order, counted in rows
    # The weight of one observation. It is 1 in a row that stands for several.
    observation_weight: np.ndarray | float

    @classmethod
    def of(cls, weights: np.ndarray | None, order: np.ndarray) -> "CountedRows":
        own = np.ones(len(order)) if weights is None else weights.ravel()[order]
        if _are_repeats(own):
            return cls(order, own, 1.0)
        own = np.maximum(own / own.max(), LEAST_SHARE)
        own /= own.mean()
        return cls(order, own, own)

    @property
    def are_repeats(self) -> bool:
        """Whether the weights are counts of rows, which are quantized without rounding."""
        return isinstance(self.observation_weight, float)


class RegressionSetup(NamedTuple):
    """How one fit quantizes its rows, and what weight counts as one row."""

    plan: QuantizationPlan
    unit: float  # the weight of one row, in the user's units

    @classmethod
    def of(
        cls, columns: np.ndarray, fill: np.ndarray, weights: np.ndarray | None, order: np.ndarray
    ) -> "RegressionSetup":
        """`order` lists the rows of positive weight."""
        hashes = row_hashes(order, len(order if weights is None else weights))
        plan = QuantizationPlan(columns, fill, 1.0, hashes)
        if weights is None or _are_repeats(own := weights[order]):
            return cls(plan, 1.0)
        if own.max() < LEAST_HEAVIEST:
            raise ValueError(
                f"Every sample_weight is below {LEAST_HEAVIEST:g}, too small to fit equations "
                "with; multiply them all by one factor."
            )
        scale = float(_most_coded_weight(len(order)) / own.max())
        return cls(plan._replace(weight_scale=scale), float(own.mean()))

    @property
    def row_weight(self) -> float:
        """The weight of one row, after quantizing."""
        return self.unit * self.plan.weight_scale

    def rows_of(self, table: NodeTable) -> np.ndarray:
        """Each node's weight, counted in rows."""
        return np.ldexp(table.weight.astype(np.float64), -table.grid.weight_shift) / self.unit


def middle_range(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The ends of the middle 90%, which one huge value does not move."""
    some = sampled_rows(np.arange(len(values)), SAMPLE_ROWS)
    return np.quantile(values[some], [0.0501, 0.9499], method="inverted_cdf", weights=weight[some])


def sampled_share(count: np.ndarray) -> np.ndarray:
    return np.clip(MIN_SAMPLE / count, 1 / ROWS_PER_SAMPLED, 1)


def quantized_samples(
    workspace: LinearWorkspace[Level],
    level: Level,
    table: NodeTable,
    nodes: np.ndarray,
    setup: RegressionSetup,
    matrices_per_node: int,
    is_whole: bool = False,
) -> Iterator[tuple[np.ndarray, QuantizedRows]]:
    """Yield groups of nodes with their quantized rows, each group within the memory budget."""
    count, width = table.count[nodes], len(setup.plan.columns) + 2
    share = np.ones(len(nodes)) if is_whole else sampled_share(count)
    size = (count * share).astype(np.intp) * width // 4 + matrices_per_node * width * width
    for part in group_ranges(size, workspace.tuning.memory_budget // BUDGET_PER_NUMBER):
        yield nodes[part], workspace.quantize_rows(level, nodes[part], share[part], setup.plan)
