"""A training problem as the backends receive it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

MAX_CLASSES = 1 << 16
UNORDERED = 2  # in `Features.roles`, beside the monotonic directions -1, 0 and 1

# Where one order of the categories may miss the best set, every set of this many is tried.
MAX_EXHAUSTIVE_LEVELS = 12
MAX_ORDERINGS = 8  # more categories are ordered by each of this many classes or outputs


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

    Classes: a weight per class of each output, then rows if weighted.
    Regression: a target per output, their spread, weight if weighted, then rows.
    """

    name: str  # "gini", "entropy", "squared_error", "poisson" or "absolute_error"
    classes_per_output: tuple[int, ...]  # zeros for regression
    weighted: bool
    whole_weights: bool = False  # each tree has its own, which count a row's draws

    @cached_property
    def n_outputs(self) -> int:
        return len(self.classes_per_output)

    @cached_property
    def n_classes(self) -> int:
        return sum(self.classes_per_output)

    @cached_property
    def n_channels(self) -> int:
        return (self.n_classes or self.n_outputs + 2) + self.weighted

    @cached_property
    def is_binary(self) -> bool:
        return self.classes_per_output == (2,)

    @cached_property
    def is_logarithmic(self) -> bool:
        return self.name in ("entropy", "poisson")

    @cached_property
    def counts_only(self) -> bool:
        """Whether the sums are plain row counts."""
        return self.n_classes > 0 and not self.weighted

    @cached_property
    def needs_grid(self) -> bool:
        """Whether the sums are in fixed point, rather than whole numbers to begin with."""
        return not self.n_classes or (self.weighted and not self.whole_weights)

    @property
    def target_power(self) -> int:
        """Scaling a target by s scales its impurity by s to this power."""
        return 2 if self.name == "squared_error" else 1

    @property
    def gain_unit(self) -> float:
        """The impurity in one unit of gain: backends use nats, and one Gini term of two."""
        unit = 1 / np.log(2) if self.name == "entropy" else 1.0 + self.is_binary
        return unit / self.n_outputs


@dataclass(frozen=True)
class Limits:
    max_depth: int
    min_split_rows: int
    min_leaf_rows: int
    min_gain: float = 0.0  # per unit of the root's weight
    min_weight_fraction: float = 0.0
    max_leaves: int | None = None


@dataclass(frozen=True)
class Features:
    """How each column may be split, and how many columns a node looks at."""

    n_levels: np.ndarray  # of each unordered column; 0 for the others
    directions: np.ndarray  # monotonic constraints
    n_drawn: int
    random_cuts: bool = False
    seed: int = 0
    level_weight: float = 0.0  # what each level of a set is charged: see gputree/tree/chance.py

    @classmethod
    def plain(cls, n_levels: np.ndarray, level_weight: float = 0.0) -> "Features":
        directions = np.zeros(len(n_levels), np.int8)
        return cls(n_levels, directions, len(n_levels), level_weight=level_weight)

    @cached_property
    def roles(self) -> np.ndarray:
        return np.where(self.n_levels > 0, UNORDERED, self.directions).astype(np.int8)

    @cached_property
    def are_drawn(self) -> bool:
        return self.n_drawn < len(self.n_levels)

    @cached_property
    def has_unordered(self) -> bool:
        return bool(self.n_levels.any())

    @cached_property
    def has_directions(self) -> bool:
        return bool(self.directions.any())


@dataclass(frozen=True)
class Problem[Cells, Column]:
    """Checked training data: on the host, already on the GPU, or on a cluster's workers."""

    table: Cells  # (rows, features), or a canonical SciPy CSR array
    targets: Column  # (rows, outputs): float64, or class numbers that run on through the outputs
    weights: Column | None  # (rows, 1), float64
    criterion: Criterion
    limits: Limits
    features: Features
    has_bins: bool = True  # without them, the host has checked the cells and chooses every split
    # How many scores boosting keeps for each row. If any, `targets` is empty, and each tree's
    # `Roots` bring their own.
    n_scores: int = 0

    @property
    def is_constrained(self) -> bool:
        return self.features.has_directions or self.limits.min_weight_fraction > 0
