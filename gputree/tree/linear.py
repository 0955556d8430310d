"""A fitted tree whose leaves hold linear models."""

from dataclasses import dataclass, field

import numpy as np

from gputree.tree.base import Tree
from gputree.tree.parts import CategoryEffects, LinearModels


def level_codes(column: np.ndarray, n_levels: int) -> np.ndarray:
    """A missing value is one more level, the last."""
    return np.fmin(column, n_levels, dtype=np.float64).astype(np.intp)


def effects_of(column: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """The effect of each cell's category. It is 0 for an unseen one, whose code is negative."""
    codes = level_codes(column, len(effects) - 1)
    return np.where(codes < 0, 0, effects.take(codes))


@dataclass(eq=False, repr=False, kw_only=True)
class LinearTree(Tree):
    """Every node has a model, but only those of leaves predict. `targets` holds plain means."""

    regressors: np.ndarray = field()  # so that these two are required
    models: LinearModels = field()
    effects: CategoryEffects | None = None

    _PER_NODE = (*Tree._PER_NODE, "models", "effects")

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """The variance that each column's splits remove, and that its terms explain in leaves."""
        totals = super().compute_feature_importances(normalize=False).astype(np.float64)
        explained = np.hstack([each.explained for each in (self.models, self.effects) if each])
        totals[self.term_features] += explained[self.is_leaf].sum(axis=0) * self.impurity[0]
        return totals / totals.sum() if normalize and totals.any() else totals
