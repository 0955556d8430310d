"""The fitted tree: flat arrays with one entry per node, numbered level by level."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

LEAF = -2  # `feature` and `threshold` of a leaf, as in scikit-learn
NONE_MISSING = -1  # `missing_seen` of a test that met no missing value in training


class _Arrays:
    """A dataclass of arrays. Derived arrays are cached, but never compared or pickled."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(value, getattr(other, name))
            if isinstance(value, np.ndarray)
            else value == getattr(other, name)
            for name, value in self.__getstate__().items()
        )

    __hash__ = None  # type: ignore[assignment]

    @property
    def nbytes(self) -> int:
        return sum(getattr(value, "nbytes", 0) for value in self.__getstate__().values())


@dataclass(eq=False, repr=False)
class ClassWeights(_Arrays):
    """What the nodes of a classifier know of their training rows."""

    by_class: np.ndarray  # (nodes, classes): row counts, or sums of sample weights
    criterion: str

    @cached_property
    def weight(self) -> np.ndarray:
        return self.by_class.sum(axis=1, dtype=np.float64)

    @cached_property
    def value(self) -> np.ndarray:
        return self.by_class / self.weight[:, None]

    @cached_property
    def impurity(self) -> np.ndarray:
        shares = self.value
        if self.criterion == "gini":
            return (shares * (1 - shares)).sum(axis=1)
        return 0.0 - (shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=1)


@dataclass(eq=False, repr=False)
class TargetMoments(_Arrays):
    """What the nodes of a regressor know of their training rows."""

    weight: np.ndarray
    value: np.ndarray  # the mean
    impurity: np.ndarray  # the variance


@dataclass(eq=False, repr=False)
class Tree(_Arrays):
    """A node's children are consecutive. A value up to `threshold` takes the first.

    `low` and `high` are the training values on either side of the cut. `high` is infinite
    where the test only asks whether the value is missing.
    """

    n_children: np.ndarray
    feature: np.ndarray
    low: np.ndarray
    high: np.ndarray
    missing_seen: np.ndarray  # the child that missing training values took
    n_node_samples: np.ndarray
    targets: ClassWeights | TargetMoments

    @property
    def node_count(self) -> int:
        return len(self.feature)

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return self.n_children == 0

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.is_leaf))

    @cached_property
    def first_child(self) -> np.ndarray:
        """For a leaf, where its children would have been."""
        return np.cumsum(self.n_children, dtype=np.intp) - self.n_children + 1

    @cached_property
    def max_depth(self) -> int:
        depth, level_start = 0, 0
        while (level_start := self.first_child[level_start]) < self.node_count:
            depth += 1
        return depth

    @cached_property
    def threshold(self) -> np.ndarray:
        low, high = self.low.astype(np.float64), self.high.astype(np.float64)
        middle = low / 2 + high / 2
        # Between neighbouring floats the middle can round up to `high`.
        separates = ((low <= middle) & (middle < high)) | np.isinf(high)
        return np.where(self.is_leaf, LEAF, np.where(separates, middle, low))

    @cached_property
    def missing_child(self) -> np.ndarray:
        """The child that a missing value takes: as in training, or else the heavier one."""
        child = self.missing_seen.astype(np.int8)
        unseen = np.flatnonzero((child == NONE_MISSING) & ~self.is_leaf)
        left = self.first_child[unseen]
        child[unseen] = self.targets.weight[left] <= self.targets.weight[left + 1]
        return child

    @cached_property
    def routes(self) -> dict[Any, Any]:
        """Where backends keep this tree in the form they predict with."""
        return {}

    def thresholds_as(self, dtype: np.dtype[Any]) -> np.ndarray:
        """Thresholds that route values of this float type exactly as the float64 ones do."""
        with np.errstate(over="ignore", under="ignore"):
            rounded = self.threshold.astype(dtype)
            return np.where(rounded > self.threshold, np.nextafter(rounded, -np.inf), rounded)

    def feature_importances(self, n_features: int) -> np.ndarray:
        """Each feature's share of the tree's total drop in impurity."""
        risk = self.targets.weight / self.targets.weight[0] * self.targets.impurity
        tests = np.flatnonzero(~self.is_leaf)
        if not len(tests):
            return np.zeros(n_features)
        drop = np.maximum(risk[tests] - np.add.reduceat(risk, self.first_child[tests]), 0)
        totals = np.bincount(self.feature[tests], drop, minlength=n_features)
        return totals / totals.sum() if totals.any() else totals
