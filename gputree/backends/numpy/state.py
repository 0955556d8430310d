"""What the NumPy primitives share: the training data, and a level of nodes."""

from dataclasses import dataclass, field

import numpy as np

from gputree.backends.numpy.columns import CategoryColumns
from gputree.backends.numpy.encode import Bins
from gputree.engine.candidates import Candidates
from gputree.engine.host_table import Table
from gputree.engine.problem import Criterion, Features, Limits, Problem
from gputree.engine.scoring import NodeTable
from gputree.threads import Threads
from gputree.tuning import Tuning


@dataclass(frozen=True)
class Training:
    table: Table
    bins: Bins
    categories: CategoryColumns
    targets: np.ndarray  # (outputs, rows)
    weights: np.ndarray | None
    criterion: Criterion
    limits: Limits
    features: Features
    tuning: Tuning
    threads: Threads
    finer_bins: dict[int, Bins] = field(default_factory=dict)  # by feature, made when needed
    origins: np.ndarray | None = None  # once rows are shared: the table's row for each

    @classmethod
    def of(
        cls, problem: Problem, table: Table, bins: Bins, tuning: Tuning, threads: Threads
    ) -> "Training":
        return cls(
            table,
            bins,
            CategoryColumns(table, problem.features.n_levels),
            np.ascontiguousarray(problem.targets.T),
            None if problem.weights is None else problem.weights.ravel(),
            problem.criterion,
            problem.limits,
            problem.features,
            tuning,
            threads,
        )

    def lines(self, rows: np.ndarray, feature: np.ndarray, count: np.ndarray) -> np.ndarray:
        """A fresh (lines, rows) array, where each range of rows has `feature[line, range]`."""
        if self.features.are_drawn:
            return self.table.drawn_lines(rows, feature, count)
        return self.table.lines(rows, slice(feature[0, 0], feature[-1, 0] + 1))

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
    large: np.ndarray
    splits: list[Candidates] = field(default_factory=list)

    @property
    def open_rows(self) -> int:
        return int(self.nodes.count @ self.nodes.is_open)
