"""A fitted tree whose leaves hold linear models."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gputree.tree.base import Tree
from gputree.tree.targets import Arrays, PerNode


@dataclass(eq=False, repr=False)
class LinearModels(PerNode):
    """The intercept plus each term in order, in float64, and then held within the bounds."""

    intercept: np.ndarray
    coefficient: np.ndarray  # (nodes, regressors)
    fill: np.ndarray  # what stands in for a missing value
    lower: np.ndarray
    upper: np.ndarray
    explained: np.ndarray  # (nodes, regressors): each term's spread, as a share of the root's


@dataclass(eq=False, repr=False)
class CategoryEffects(Arrays):
    """Terms that follow those of the numbers: the effect of a row's category, times a scale."""

    feature: np.ndarray
    count: np.ndarray  # of each one's effects: one for each level, and last one for a missing value
    effect: np.ndarray  # feature after feature
    scale: np.ndarray  # (nodes, features)
    explained: np.ndarray  # (nodes, features): as in `LinearModels`

    def take(self, nodes: np.ndarray) -> Self:
        return replace(self, scale=self.scale[nodes], explained=self.explained[nodes])


def level_codes(column: np.ndarray, n_levels: int) -> np.ndarray:
    """A missing value is one more level, the last."""
    return np.fmin(column, n_levels, dtype=np.float64).astype(np.intp)


def effects_of(column: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """For each cell of a column of categories. An unseen category, which is negative, has none."""
    codes = level_codes(column, len(effects) - 1)
    return np.where(codes < 0, 0, effects.take(codes))


@dataclass(eq=False, repr=False, kw_only=True)
class LinearTree(Tree):
    """Every node has a model, and its leaves' are used. `targets` holds the plain means."""

    regressors: np.ndarray  # the numeric columns that some model reads
    models: LinearModels
    effects: CategoryEffects | None = None

    _PER_NODE = (*Tree._PER_NODE, "models", "effects")

    @cached_property
    def effect_terms(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """By feature, in the order of adding: its effects, and their scale in each node."""
        if (own := self.effects) is None:
            return {}
        terms = zip(np.split(own.effect, own.count.cumsum()[:-1]), own.scale.T, strict=True)
        return dict(zip(own.feature.tolist(), terms, strict=True))

    @property
    def term_features(self) -> np.ndarray:
        """The numbers and then the categories that some model reads."""
        return np.array([*self.regressors, *self.effect_terms], np.intp)

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """The variance that each column's splits remove, and that its terms explain in leaves."""
        totals = super().compute_feature_importances(normalize=False).astype(np.float64)
        explained = np.hstack([each.explained for each in (self.models, self.effects) if each])
        totals[self.term_features] += explained[self.is_leaf].sum(axis=0) * self.impurity[0]
        return totals / totals.sum() if normalize and totals.any() else totals
