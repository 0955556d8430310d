"""What the NumPy primitives share: the training data, and a level of nodes."""

from dataclasses import dataclass, field

import numpy as np

from gputree.backends.numpy.encode import Bins, category_codes
from gputree.backends.numpy.pieces import Piece, cut_ranges
from gputree.engine.candidates import Candidates
from gputree.engine.host_table import Table
from gputree.engine.problem import Criterion, Features, Limits, Problem
from gputree.engine.scoring import NodeTable
from gputree.ranges import gather, spans, spread
from gputree.threads import Threads
from gputree.tuning import Tuning


@dataclass(frozen=True)
class Training:
    table: Table
    bins: Bins
    categories: np.ndarray  # (unordered features, rows); missing is one past the last category
    targets: np.ndarray  # (outputs, rows)
    weights: np.ndarray | None  # flat; trees that have their own come one after another
    criterion: Criterion
    limits: Limits
    features: Features
    tuning: Tuning
    threads: Threads
    origins: np.ndarray | None = None  # C4.5 copies rows; this is the table's row for each copy

    @classmethod
    def of(
        cls, problem: Problem, table: Table, bins: Bins, tuning: Tuning, threads: Threads
    ) -> "Training":
        categories = category_codes(table, problem.features.n_levels)
        weights = None if problem.weights is None else problem.weights.ravel()
        data = table, bins, categories, np.ascontiguousarray(problem.targets.T), weights
        return cls(*data, problem.criterion, problem.limits, problem.features, tuning, threads)

    def columns(self, rows: np.ndarray, feature: np.ndarray, count: np.ndarray) -> np.ndarray:
        """Values as (columns, rows). Node i has `count[i]` rows, and features `feature[:, i]`."""
        if self.features.are_drawn:
            return self.table.cells(rows, spread(feature, count))
        return self.table.columns(rows, feature[:, 0])

    def table_rows(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.origins is None else self.origins.take(rows)


@dataclass
class Level:
    """A node's rows are rows[start : start + nodes.count]."""

    training: Training
    depth: int
    rows: np.ndarray
    start: np.ndarray
    nodes: NodeTable
    small: np.ndarray  # the numbers of the open small nodes
    large: np.ndarray  # the other open nodes, as LARGE_NODE
    splits: list[Candidates] = field(default_factory=list)  # the best so far; copies share it

    @property
    def open_rows(self) -> int:
        return int(self.nodes.count @ self.nodes.is_open)

    def rows_of(self, node: np.ndarray) -> np.ndarray:
        return gather(self.rows, spans(self.start[node], self.nodes.count[node]))

    def pieces(self, node: np.ndarray) -> list[Piece]:
        size = self.training.tuning.block_cells // 4
        return cut_ranges(self.start[node], self.nodes.count[node], size)
