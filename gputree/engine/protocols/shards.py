"""What a tree that grows on several workers asks of the backend that holds some of its rows."""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from gputree.engine.candidates import Candidates
from gputree.engine.protocols.core import Groups, Roots
from gputree.engine.scoring import Grid, NodeTable
from gputree.tree import CategoryRoutes


class RootWeight(NamedTuple):
    """A tree's whole weight, in 2^-shift. Gains and least weights are shares of it."""

    weight: int
    shift: int

    @classmethod
    def of(cls, root: NodeTable) -> Self:
        return cls(int(root.weight[0]), int(root.grid.weight_shift[0]))


class Stems(NamedTuple):
    """Nodes whose subtrees grow apart from their tree. Their rows follow one another."""

    root: RootWeight
    node: np.ndarray  # numbered through the whole tree
    n_rows: np.ndarray
    levels_left: np.ndarray
    path: np.ndarray
    allowed: np.ndarray  # (2, stems): the range that monotonic constraints leave their values
    grid: Grid

    def at(self, index: np.ndarray) -> "Stems":
        columns: list[Any] = [np.take(column, index, axis=-1) for column in self[1:-1]]
        return Stems(self.root, *columns, self.grid.take(index))  # type: ignore[call-arg]

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        def joined(records: list[Any]) -> list[Any]:
            return [np.concatenate(each, axis=-1) for each in zip(*records, strict=True)]

        grid = Grid(*joined([part.grid for part in parts]))
        return cls(parts[0].root, *joined([part[1:-1] for part in parts]), grid)  # type: ignore[call-arg]


class Shard(Protocol):
    """Some rows of a table, on the bins of all, sorted into the nodes of one level.

    It is asked only about nodes that have rows here. A pair is one node and one feature.
    """

    only_value: np.ndarray  # as in `Bins`, for these rows
    n_rows: np.ndarray  # of each node

    def start(self, roots: Roots) -> None:
        """Begin one tree."""

    def extremes(self, node: np.ndarray) -> np.ndarray:
        """As `Measurer.extremes`."""

    def use_grid(self, grid: Grid) -> None: ...

    def sums(self, node: np.ndarray) -> np.ndarray:
        """As `Measurer.sums`."""

    def histogram(self, node: np.ndarray, summed: np.ndarray, draw: range) -> np.ndarray:
        """Of the rows of the nodes `summed`, with the grids and the features of `node`."""

    def rows_in_bins(
        self, node: np.ndarray, feature: np.ndarray, bins: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows of each bin, and how many. Bins come pair by pair, ascending within each."""

    def group_sums(self, node: np.ndarray, feature: np.ndarray) -> Groups: ...

    def value_ranges(self, node: np.ndarray, feature: np.ndarray) -> np.ndarray:
        """Shaped (pairs, 2): the negated lowest value and the highest, or NaN if none is known."""

    def side_sums(self, node: np.ndarray, feature: np.ndarray, pivot: np.ndarray) -> np.ndarray:
        """Shaped (pairs, 3, channels): the rows up to the pivot, beyond it, and missing."""

    def rows_of(self, node: np.ndarray) -> np.ndarray: ...

    def partition(self, splits: Candidates, routes: CategoryRoutes) -> tuple[np.ndarray, ...]:
        """Move on to the children of all these splits; return `Partition.high` and `has_missing`.

        Unlike the other methods, this one also gets nodes that have no rows here.
        """
