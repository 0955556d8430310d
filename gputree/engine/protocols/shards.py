"""Growing one tree from rows that lie on several workers.

Each worker's backend holds a `Shard`. `AllShards` adds up their answers, and from those totals a
`Coordinator` chooses the splits.
"""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from gputree.engine.candidates import Candidates
from gputree.engine.protocols.boosting import ScoredRows, Scores
from gputree.engine.protocols.cart import CartWorkspace
from gputree.engine.protocols.core import Groups, Level, Roots
from gputree.engine.scoring import Grid, NodeTable
from gputree.engine.thresholds import Insides
from gputree.threads import Threads
from gputree.tree import CategoryRoutes
from gputree.tuning import Tuning


class RootWeight(NamedTuple):
    """The root's weight, in units of 2^-shift. Limits on gain and weight are shares of it."""

    weight: int
    shift: int

    @classmethod
    def of(cls, root: NodeTable) -> Self:
        return cls(int(root.weight[0]), int(root.grid.weight_shift[0]))


class SubtreeRoots(NamedTuple):
    """Nodes whose subtrees one worker finishes. Its table lists their rows node after node."""

    root: RootWeight
    node: np.ndarray  # numbered through the whole tree
    n_rows: np.ndarray
    levels_left: np.ndarray
    path: np.ndarray
    allowed: np.ndarray  # (2, nodes): the range that monotonic constraints leave their values
    grid: Grid

    def at(self, index: np.ndarray) -> "SubtreeRoots":
        columns: list[Any] = [np.take(column, index, axis=-1) for column in self[1:-1]]
        return SubtreeRoots(self.root, *columns, self.grid.take(index))  # type: ignore[call-arg]

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        def joined(records: list[Any]) -> list[Any]:
            return [np.concatenate(each, axis=-1) for each in zip(*records, strict=True)]

        grid = Grid(*joined([part.grid for part in parts]))
        return cls(parts[0].root, *joined([part[1:-1] for part in parts]), grid)  # type: ignore[call-arg]


class SharedBins(Protocol):
    """The bins that the coordinator chose, in which every shard puts its cells."""

    @property
    def centre(self) -> np.ndarray: ...

    @property
    def last_rung(self) -> np.ndarray: ...

    @property
    def only_value(self) -> np.ndarray: ...

    def are_within(self, values: np.ndarray, /) -> np.ndarray:
        """Given a value for each feature and bin: whether it falls in that bin or a lower one."""


class Shard(Protocol):
    """Some rows of a table, on the bins of all, sorted into the nodes of one level.

    It is asked only about nodes that have rows here. A pair is one node and one feature.
    """

    only_value: np.ndarray  # (features, bins): the one value that these rows have there, or NaN
    n_rows: np.ndarray  # of each node

    def scores(self, rows: ScoredRows) -> Scores:
        """As `Prepared.scores`, for this shard's own rows."""

    def start(self, roots: Roots) -> None:
        """Begin one tree. It leaves `roots.leaves` as they are."""

    def extremes(self, node: np.ndarray) -> np.ndarray:
        """Per node, the maxima of: the negated targets, the targets, and the weights."""

    def use_grid(self, grid: Grid) -> None: ...

    def sums(self, node: np.ndarray) -> np.ndarray:
        """Per node: its channels, then the fractions that rounding cut from its sum of squares."""

    def histogram(self, node: np.ndarray, summed: np.ndarray, draw: range) -> np.ndarray:
        """Sum the rows of the nodes `summed`, using the grids and drawn features of `node`."""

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
        """Send the rows to the children of these splits, which become the current level.

        Returns each split's lowest value on the right, and whether it met a missing one. Unlike the
        other methods, this one also gets nodes that have no rows here.
        """


class AllShards(Protocol):
    """Every row of the table. A method that `Shard` also has returns the total of all shards."""

    message_bytes: int  # the most that one answer should hold

    def start(self, roots: Roots) -> int:
        """Begin one tree, and return its number of rows."""

    def extremes(self, node: np.ndarray) -> np.ndarray: ...

    def sums(self, node: np.ndarray, grid: Grid) -> np.ndarray: ...

    def histogram(self, node: np.ndarray, summed: np.ndarray, draw: range) -> np.ndarray: ...

    def search_bins(self, nodes: NodeTable, bins: Insides) -> list[Candidates]:
        """Gather the cells of these bins, and run `Coordinator.search_cells` on them."""

    def group_sums(self, node: np.ndarray, feature: np.ndarray) -> Groups: ...

    def value_ranges(self, node: np.ndarray, feature: np.ndarray) -> np.ndarray: ...

    def side_sums(self, node: np.ndarray, feature: np.ndarray, pivot: np.ndarray) -> np.ndarray: ...

    def partition(self, splits: Candidates, routes: CategoryRoutes) -> tuple[np.ndarray, ...]:
        """Each child's number of rows, followed by what `Shard.partition` returns."""


class BinCells(NamedTuple):
    """Rows gathered from some bins, each with only its value of its bin's feature."""

    values: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None
    order: np.ndarray  # lists them bin after bin
    start: np.ndarray  # in `order`, of each bin that is searched


class CoordinatingWorkspace[AnyLevel: Level](CartWorkspace[AnyLevel], Protocol):
    root_weight: RootWeight

    def close_nodes(self, level: AnyLevel, node: np.ndarray) -> AnyLevel:
        """Search these nodes no further."""


class Coordinator(Protocol):
    """Knows the problem and its bins, but holds no rows, so it is cheap to send to a worker."""

    @property
    def bins(self) -> SharedBins: ...

    def with_only_values(self, only_value: np.ndarray) -> Self:
        """Replace the guesses that came from a sample by what the shards found."""

    def workspace(
        self, roots: Roots, shards: AllShards, sizes: Tuning
    ) -> CoordinatingWorkspace: ...

    def scores(self, rows: ScoredRows) -> Scores:
        """As `Prepared.scores`, for rows that bring their own table."""

    def search_cells(
        self, nodes: NodeTable, bins: Insides, cells: BinCells, threads: Threads
    ) -> Candidates:
        """Each node's best cut inside these bins."""
