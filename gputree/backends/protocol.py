"""What the grower and the estimators ask of a backend."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gputree.tree import Tree
from gputree.tuning import Tuning

N_BINS = 256
MISSING_BIN = N_BINS - 1
MAX_CLASSES = 1 << 16

# Sums are int64 in fixed point, so their order cannot matter. docs/architecture.md has the rules.
SUM_BITS = 62
REGRID_BITS = 8  # a child leaves its parent's grid once its own would be this much finer
MAX_SHIFT = 1000  # keeps a grid's scale a finite float64
SCORE_STEPS = 2.0**40  # a gain is scored in these parts of its node's weight x impurity


def too_many_classes() -> ValueError:
    return ValueError(
        f"y has more than {MAX_CLASSES:,} distinct labels, the limit for a classifier; "
        "to predict a number, use DecisionTreeRegressor."
    )


def label_type(n_classes: int) -> np.dtype[Any]:
    """Class numbers are read at random, so the narrowest type keeps most of them in cache."""
    return np.dtype(np.uint8 if n_classes <= 256 else np.int32)


@dataclass(frozen=True)
class Criterion:
    """The impurity, and the sums ("channels") that a set of rows is reduced to.

    Classes: one weight per class, then rows if weighted.
    Regression: target, squares, weight if weighted, then rows.
    """

    name: str  # "gini", "entropy" or "squared_error"
    n_classes: int  # 0 for regression
    weighted: bool

    @property
    def n_channels(self) -> int:
        return (self.n_classes or 3) + self.weighted

    @property
    def counts_only(self) -> bool:
        """Whether the sums are plain row counts, which need no fixed-point grid."""
        return self.n_classes > 0 and not self.weighted

    @property
    def gain_unit(self) -> float:
        """The impurity in one unit of gain: backends use nats, and one Gini term of two."""
        if self.name == "entropy":
            return 1 / np.log(2)
        return 2.0 if self.n_classes == 2 else 1.0


@dataclass(frozen=True)
class Limits:
    max_depth: int
    min_split_rows: int
    min_leaf_rows: int
    min_gain: float  # per unit of the root's weight


@dataclass(frozen=True)
class Problem:
    """Checked training data. Each array is NumPy's, or already the backend's own."""

    table: Any  # (rows, features)
    targets: Any  # class numbers, or float64
    weights: Any | None  # float64
    criterion: Criterion
    limits: Limits


@dataclass(frozen=True)
class Column:
    """A column as float64, with its range; the range is NaN if any value is."""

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


@dataclass(frozen=True)
class Grown:
    """Every node of a tree, level by level; the fields are as in `Tree`."""

    feature: np.ndarray
    low: np.ndarray
    high: np.ndarray
    missing_seen: np.ndarray
    n_rows: np.ndarray
    statistics: np.ndarray  # per node: the weight of each class, or weight, mean and variance


class Level(Protocol):
    """The nodes of one depth; siblings are 2k and 2k + 1. The rest stays with the backend."""

    depth: int
    open_rows: int  # rows in nodes that may still split
    large: np.ndarray  # of LARGE_NODE


class Workspace(Protocol):
    """The primitives, bound to one encoded problem. What they return is opaque to callers."""

    tuning: Tuning
    histogram_bytes: int  # for one node, with what `scan` adds

    def root(self) -> Any:
        """The first `Level`: every row of positive weight."""

    def histogram(self, level: Any, batch: Batch, parents: Any) -> Any:
        """Running sums over the bins, shaped (slots, features, channels, bins)."""

    def scan(self, level: Any, batch: Batch, histograms: Any) -> Any:
        """Score the bin edges, bound the insides, and return the bins that could win."""

    def refine(self, level: Any, batch: Batch, histograms: Any, live: Any) -> Any:
        """Try every cut in the live bins; return candidate splits."""

    def small_nodes(self, level: Any) -> Iterator[Any]:
        """Try every cut in the open nodes that are not large; yield candidate splits."""

    def reduce(self, level: Any, candidates: Any) -> None:
        """Give each node among the candidates its best one."""

    def partition(self, level: Any) -> Any | None:
        """Record this level, and return the next, if any node splits."""

    def grown(self) -> Grown: ...


class Backend(Protocol):
    name: str

    def read_column(self, column: Any) -> Column: ...

    def read_classes(self, column: Any) -> tuple[np.ndarray, Any]:
        """The sorted distinct labels, and each row's index into them."""

    def encode(self, problem: Problem) -> AbstractContextManager[Workspace]: ...

    def predict(self, tree: Tree, table: Any, outputs: np.ndarray | None) -> Any:
        """Each row's leaf number, or that leaf's entry in `outputs`, where the table is."""
