"""What the grower, the algorithms and the estimators ask of a backend."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from gputree.engine.candidates import Proposals
from gputree.engine.draws import Sampling
from gputree.engine.problem import Criterion, Features, Problem
from gputree.engine.protocols.hoeffding import Additions, Tally
from gputree.engine.protocols.linear import Bands, Margins, Panel, PanelPlan, Projections, Windows
from gputree.engine.protocols.multiway import BestCuts, CutRules, Descent
from gputree.engine.scoring import Bounds, NodeTable
from gputree.tree import CategoryRoutes, Tree
from gputree.tree.forest import Forest
from gputree.tree.linear import LinearTree
from gputree.tree.multiway import MultiwayTree
from gputree.tree.targets import ClassWeights, TargetMoments
from gputree.tuning import Tuning

ALL_LEVELS = slice(None)
N_BINS = 256
MISSING_BIN = N_BINS - 1
FINER = 16  # a second histogram, where the first leaves too much live, has this many times more


@dataclass(frozen=True)
class Column:
    """Numbers as float64, with their range; the range is NaN if any value is."""

    values: Any
    lowest: float
    highest: float


# An open node that needs a histogram. Its rows are [start, start + count) of its level's list.
LARGE_NODE = np.dtype(
    [
        (name, np.int32)
        for name in (
            "node",
            "start",
            "count",
            "parent",
            "keeps_grid",
            "sibling_start",
            "sibling_count",
        )
    ]
)


@dataclass(frozen=True)
class Batch:
    """Large nodes searched together, one histogram slot each.

    A slot first sums the rows [build_start, build_start + build_count). Then, if it has a
    `parent_slot`, it becomes that earlier histogram less the one in `sibling_slot`.
    """

    nodes: np.ndarray  # of LARGE_NODE
    build_start: np.ndarray
    build_count: np.ndarray
    parent_slot: np.ndarray  # -1 for none
    sibling_slot: np.ndarray

    @classmethod
    def built_whole(cls, nodes: np.ndarray) -> "Batch":
        none = np.full(len(nodes), -1)
        return cls(nodes, nodes["start"], nodes["count"], none, none)


class Roots(NamedTuple):
    """Trees that grow together. Every level lists the nodes of one tree after another."""

    seeds: np.ndarray
    weights: Any | None = None  # (trees, rows), in place of the problem's
    included: np.ndarray | None = None  # a mask of the rows

    @classmethod
    def of(cls, features: Features, included: np.ndarray | None = None) -> "Roots":
        return cls(np.array([features.seed], np.uint64), None, included)


class Changes(NamedTuple):
    """How a node differs from the one of an earlier memo. Added rows have the top numbers."""

    memo: Any
    n_added: int
    removed: np.ndarray


class Binned(NamedTuple):
    """An earlier encoding's `bins`, of the same table but for these rows, which it left unused."""

    bins: Any
    rows: slice


class Groups(NamedTuple):
    """The groups that have rows, sorted by pair and then by group."""

    pair: np.ndarray
    group: np.ndarray
    sums: np.ndarray  # (groups, channels)


class Grown(NamedTuple):
    """Every node, level by level; the fields are as in `Tree`."""

    feature: np.ndarray
    low: np.ndarray
    high: np.ndarray
    missing_seen: np.ndarray
    n_rows: np.ndarray
    statistics: np.ndarray  # per node: the weight of each class, or weight, values and impurity
    categories: CategoryRoutes


def node_targets(
    criterion: Criterion, statistics: np.ndarray, clipped: np.ndarray | None = None
) -> ClassWeights | TargetMoments:
    if criterion.n_classes:
        return ClassWeights(statistics, criterion.classes_per_output, criterion.name, clipped)
    value = statistics[:, 1:-1] if clipped is None else clipped[:, None]
    return TargetMoments(statistics[:, 0], value, statistics[:, -1], criterion.name)


class Level(Protocol):
    """Nodes of one depth; binary siblings are 2k and 2k + 1. The rest stays with the backend."""

    depth: int
    open_rows: int  # rows in nodes that may still split
    large: np.ndarray  # of LARGE_NODE


class Workspace(Protocol):
    """The primitives that grow trees. What they return as `Any` is opaque to callers.

    A `draw` is the places of each node's shuffled features that a search looks at.
    """

    tuning: Tuning
    histogram_bytes: int  # for one feature of one node, with what `scan` adds

    def root(self) -> Any:
        """The first `Level`: for each tree, every included row of positive weight."""

    def histogram(self, level: Any, batch: Batch, parents: Any, draw: range) -> Any:
        """Running sums over the bins, shaped (slots, drawn features, channels, bins)."""

    def scan(self, level: Any, batch: Batch, histograms: Any) -> Any:
        """Score the bin edges, bound the insides, and return the bins that could win."""

    def refine(self, level: Any, batch: Batch, histograms: Any, live: Any) -> Any:
        """Try every cut in the live bins; return candidate splits."""

    def small_nodes(self, level: Any, draw: range) -> Iterator[Any]:
        """Try every cut in the open nodes that are not large; yield candidate splits."""

    def random_cuts(self, level: Any, draw: range) -> None:
        """Add one random cut of each drawn, ordered feature to each open node's candidates."""

    def search_sets(self, level: Any, draw: range) -> bool:
        """Add a set of categories of each drawn, unordered feature to each open node's candidates.

        A backend that leaves this to the host, through `group_sums` and `offer`, returns False.
        """

    def reduce(self, level: Any, candidates: Any) -> None:
        """Let each node keep the best of its candidates so far."""

    def unresolved(self, level: Any) -> Any:
        """The same level, with only the nodes that have no candidate yet still open."""

    def partition(self, level: Any, min_gain: float, routes: CategoryRoutes) -> Any | None:
        """Split the nodes that gain this much, record the level, and return the next if any.

        `routes` are those of the sets that the host chose.
        """

    def grown(self, levels: slice = ALL_LEVELS) -> Grown:
        """The nodes of these levels, numbered from 0."""

    def grown_trees(self) -> list[Grown]:
        """Each root's own nodes."""

    # For growing a tree again after its rows have changed.

    def settle(self, level: Any, node: np.ndarray) -> Any:
        """The same level, with these nodes no longer open."""

    def recall(self, changes: dict[int, Changes]) -> dict[int, Any]:
        """Offer earlier memos for the next search's nodes; the result fills with its own.

        A backend that counts rows faster than it could keep memos leaves it empty.
        """

    # For decisions made on the host. A pair is one node and one feature.

    def describe(self, level: Any) -> NodeTable: ...

    def constrain(self, level: Any, bounds: Bounds) -> None: ...

    def group_sums(self, level: Any, node: np.ndarray, feature: np.ndarray) -> Groups:
        """Sum each pair's rows by category; missing is one more."""

    def offer(self, level: Any, proposals: Proposals) -> np.ndarray:
        """Add each node's best proposal to its candidates; return the indices of those."""

    # For trees of many branches. These take each of the features in each of the nodes.

    def tabulate(self, level: Any, node: np.ndarray, feature: np.ndarray, width: int) -> np.ndarray:
        """`group_sums` for few levels, shaped (channels, width, nodes, features)."""

    def best_cuts(
        self, level: Any, node: np.ndarray, feature: np.ndarray, rules: CutRules
    ) -> BestCuts: ...

    def descend(self, level: Any, descent: Descent) -> Any:
        """The next `Level`. This one is left as it was, so that other children can follow."""

    # For oblique splits and linear leaves; linear.py explains the arguments.

    def panel(self, level: Any, node: np.ndarray, share: np.ndarray, plan: PanelPlan) -> Panel:
        """About this share of each node's rows."""

    def moments(self, panel: Panel, slot: np.ndarray, margins: Margins | None) -> np.ndarray:
        """A matrix of weighted sums of products of codes, for each of these slots."""

    def moments_along(
        self, panel: Panel, windows: Windows, n_groups: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """`moments` of each pair's groups, and the highest value in each but the missing one."""

    def residual_sums(self, panel: Panel, bands: Bands) -> np.ndarray:
        """Shaped (slots, bands, columns, sums)."""

    def sides(
        self, level: Any, node: np.ndarray, feature: np.ndarray, pivot: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Each node's highest value up to its pivot, its rows up to there, and its missing rows."""

    def demand(self, level: Any, node: np.ndarray, factor: float, extra: np.ndarray) -> None:
        """Raise the score that later candidates must beat, as `demanded_score` does."""

    def project(self, level: Any, projections: Projections) -> tuple["Workspace", Any]:
        """Where to search these sums. Their candidates join the level's, as further features."""


class Job[Given, Made](Protocol):
    """Work on an `Encoded`. It can be pickled, and then reports no progress of its own."""

    def __call__(self, encoded: Any, item: Given) -> Made: ...

    def report_done(self) -> None: ...


class Encoded(Protocol):
    """A problem that is binned and in place, from which any number of trees can grow."""

    @property
    def tuning(self) -> Tuning: ...

    @property
    def bins(self) -> Any:
        """For `Binned`, if that saves this backend any time."""

    def workspace(self, roots: Roots | None = None) -> Workspace:
        """By default, for one tree with the problem's own seed."""

    def bootstrap(self, sampling: Sampling, seeds: np.ndarray) -> Any:
        """Each tree's count of draws of each row, for `Roots.weights`."""

    def leaves(self, tree: Tree, rows: np.ndarray) -> np.ndarray: ...

    def map[Item, Result](
        self,
        work: Job[Item, Result],
        items: Sequence[Item],
        trees_per_item: int = 1,
    ) -> list[Result]:
        """Do whole jobs, side by side where that is faster."""


class Backend(Protocol):
    name: str

    def read_column(self, column: Any) -> Column: ...

    def read_classes(self, column: Any) -> tuple[np.ndarray, Any]:
        """The sorted distinct labels, and each row's index into them."""

    def encode(
        self, problem: Problem, binned: Binned | None = None
    ) -> AbstractContextManager[Encoded]: ...

    def predict(self, tree: Tree, table: Any, outputs: np.ndarray | None) -> Any:
        """Each row's leaf number, or that leaf's entry in `outputs`, where the table is."""

    def tally(self, rows: Tally) -> Additions:
        """What these rows add to the histograms of a stream's leaves."""

    def blend(self, tree: MultiwayTree, table: Any, labels: np.ndarray | None) -> Any:
        """Each row's probabilities, its missing values being shared; or its likeliest label."""

    def evaluate(self, tree: LinearTree, table: Any) -> Any:
        """The value of the linear model in each row's leaf."""

    def forest_leaves(self, forest: Forest, table: Any) -> Any:
        """Shaped (rows, trees)."""

    def average(self, forest: Forest, table: Any, labels: np.ndarray | None) -> Any:
        """Each row's mean of the values of its leaves; or the label with the highest."""
