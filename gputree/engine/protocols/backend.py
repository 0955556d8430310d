"""A whole backend: reading columns, encoding a problem, and predicting."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from gputree.arrays import Array
from gputree.cells import HostTable
from gputree.engine.draws import Sampling
from gputree.engine.problem import Problem
from gputree.engine.protocols.boosting import ScoredRows, Scores
from gputree.engine.protocols.cart import CartWorkspace, WholeTree
from gputree.engine.protocols.core import Level, Roots
from gputree.engine.protocols.hoeffding import Additions, BinCuts, DueLeaves, RoutedRows
from gputree.engine.protocols.incremental import IncrementalWorkspace
from gputree.engine.protocols.linear import LinearWorkspace
from gputree.engine.protocols.multiway import MultiwayWorkspace
from gputree.engine.protocols.shards import Shard, SharedBins, SubtreeRoots
from gputree.threads import Threads
from gputree.tree import Tree
from gputree.tree.boosted import Boosted
from gputree.tree.forest import Forest
from gputree.tree.linear import LinearTree
from gputree.tree.multiway import MultiwayTree
from gputree.tuning import Tuning


@dataclass(frozen=True)
class Column[Own]:
    """Numbers as float64, with their range; the range is NaN if any value is."""

    values: Own
    lowest: float
    highest: float


class Binned(NamedTuple):
    """An earlier encoding's `bins`, to reuse. Only `rows` have been filled in since."""

    bins: object
    rows: slice


class FullWorkspace[AnyLevel: Level](
    IncrementalWorkspace[AnyLevel], LinearWorkspace[AnyLevel], MultiwayWorkspace[AnyLevel], Protocol
):
    """The primitives of every family."""


class Prepared(Protocol):
    """A problem that is encoded and in place, from which any number of trees can grow."""

    @property
    def tuning(self) -> Tuning: ...

    def bootstrap(self, sampling: Sampling, seeds: np.ndarray) -> Array:
        """Each tree's count of draws of each row, for `Roots.weights`."""

    def leaves(self, tree: Tree, rows: np.ndarray) -> np.ndarray: ...

    def scores(self, rows: ScoredRows) -> Scores:
        """Start keeping these rows' scores, for a problem that is boosted."""

    def map[Item, Result](
        self,
        work: Callable[[Self, Item], Result],
        items: Sequence[Item],
        trees_per_item: int = 1,
    ) -> list[Result]:
        """Run `work` on each item, in parallel where that is faster."""


class Encoded(Prepared, Protocol):
    """Its trees grow a level at a time, under any policy."""

    @property
    def bins(self) -> object:
        """What a later `Binned` can reuse, or None if that saves this backend no time."""

    def workspace(self, roots: Roots | None = None) -> FullWorkspace:
        """Start growing these roots: by default, one tree with the problem's own seed."""

    def subtrees(self, roots: SubtreeRoots, weights: np.ndarray | None) -> CartWorkspace:
        """For growing these nodes of a sharded tree further. The table holds just their rows."""


@runtime_checkable
class WholeTrees(Prepared, Protocol):
    """It grows plain CART trees all by itself, and reports how many more rows are in leaves."""

    def grow_whole(self, roots: Roots, on_rows_done: Callable[[int], None]) -> list[WholeTree]: ...

    def grow_subtrees(
        self, roots: SubtreeRoots, weights: np.ndarray | None, on_rows_done: Callable[[int], None]
    ) -> WholeTree:
        """As `Encoded.subtrees`. The subtrees share their levels."""


class Backend[Own](Protocol):
    """`Own` is the backend's type of array. Predictions lie where their table does."""

    name: str

    def read_column(self, column: Own) -> Column[Own]: ...

    def read_classes(self, column: Own) -> tuple[np.ndarray, Own]:
        """The sorted distinct labels, and each row's index into them."""

    def encode(
        self, problem: Problem, binned: Binned | None = None
    ) -> AbstractContextManager[Encoded]: ...

    def whole_trees(self, problem: Problem) -> AbstractContextManager[WholeTrees] | None:
        """A faster way to plain CART trees than `encode`, if this backend has one for them."""

    def shard(self, problem: Problem, bins: SharedBins, threads: Threads) -> Shard:
        """Hold the problem's rows as one worker's part of a larger table."""

    def predict(
        self, tree: Tree, table: Own | HostTable, outputs: np.ndarray | None
    ) -> Own | np.ndarray:
        """Each row's leaf number, or that leaf's entry in `outputs`, where the table is."""

    def stream_histogram(self, rows: RoutedRows) -> Additions:
        """What these rows add to the histograms of a stream's leaves."""

    def stream_cuts(self, leaves: DueLeaves) -> BinCuts: ...

    def blend(
        self, tree: MultiwayTree, table: Own | HostTable, labels: np.ndarray | None
    ) -> Own | np.ndarray:
        """Each row's probabilities, or predicted label. A missing value takes every branch."""

    def evaluate(self, tree: LinearTree, table: Own | HostTable) -> Own | np.ndarray:
        """The value of the linear model in each row's leaf."""

    def forest_leaves(self, forest: Forest, table: Own | HostTable) -> Own | np.ndarray:
        """Shaped (rows, trees)."""

    def average(
        self, forest: Forest, table: Own | HostTable, labels: np.ndarray | None
    ) -> Own | np.ndarray:
        """Each row's mean over its leaves' values; given `labels`, the predicted one."""

    def boost(
        self, model: Boosted, table: Own | HostTable, loss: int | None, labels: np.ndarray | None
    ) -> Own | np.ndarray:
        """Each row's scores, with no second axis if it has only one.

        Given a classifier's `loss`, its probabilities; given `labels` too, the predicted one.
        """
