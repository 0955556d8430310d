"""What only some kinds of tree hold: weighted sums, linear models and significance tests."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from gputree.tree.targets import Arrays, PerNode, derived


@dataclass(eq=False, repr=False)
class Terms(PerNode):
    """Shaped (nodes, most terms). Spare terms come last, and repeat the first feature times 0."""

    feature: np.ndarray
    coefficient: np.ndarray
    share: np.ndarray  # of the sum's spread among the node's training rows
    size: np.ndarray  # the column's largest magnitude among the rows that the sum was fitted to


@dataclass(eq=False, repr=False)
class LinearModels(PerNode):
    """A prediction is the intercept plus each term in order, in float64, clipped to the bounds."""

    intercept: np.ndarray
    coefficient: np.ndarray  # (nodes, regressors)
    fill: np.ndarray  # what stands in for a missing value
    lower: np.ndarray
    upper: np.ndarray
    explained: np.ndarray  # (nodes, regressors): each term's spread, as a share of the root's


@dataclass(eq=False, repr=False)
class CategoryEffects(Arrays):
    """Terms added after the numeric ones: the effect of a row's category, times a node's scale."""

    feature: np.ndarray
    count: np.ndarray  # each feature's number of effects: one per level, then one for missing
    effect: np.ndarray  # feature after feature
    scale: np.ndarray  # (nodes, features)
    explained: np.ndarray  # (nodes, features): as in `LinearModels`

    def take(self, nodes: np.ndarray) -> Self:
        return replace(self, scale=self.scale[nodes], explained=self.explained[nodes])


@dataclass(eq=False, repr=False)
class Significance(PerNode):
    """Each node's best split by CHAID's test, taken or not; NaN where none was tried."""

    statistic: np.ndarray  # chi-square for classes, F for a number
    dof: np.ndarray
    within_dof: np.ndarray  # F's second degrees of freedom; NaN for chi-square
    log_p: np.ndarray  # natural logarithm of the adjusted p, which itself may underflow

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(values, getattr(other, name), equal_nan=True)
            for name, values in self.__getstate__().items()
        )

    @derived
    def p(self) -> np.ndarray:
        return np.exp(self.log_p)


class OptionalParts:
    """Lets any tree be asked for these. The kind of tree that has one makes it a field."""

    is_multiway: ClassVar[bool] = False  # a test may have many branches, or none for some values
    shares_missing: bool = False  # a missing value goes down every branch, by `Tree.share`
    significance: Significance | None = None
    terms: Terms | None = None
    models: LinearModels | None = None
    regressors: np.ndarray = np.empty(0, np.int32)  # the numeric columns that some model reads
    effects: CategoryEffects | None = None

    @cached_property
    def effect_terms(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Each categorical feature's effects and its scale in each node, in the order of adding."""
        if (own := self.effects) is None:
            return {}
        terms = zip(np.split(own.effect, own.count.cumsum()[:-1]), own.scale.T, strict=True)
        return dict(zip(own.feature.tolist(), terms, strict=True))

    @property
    def term_features(self) -> np.ndarray:
        """The numeric columns, and then the categorical ones, that some linear model reads."""
        return np.array([*self.regressors, *self.effect_terms], np.intp)
