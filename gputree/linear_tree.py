"""A fitted tree whose leaves hold linear models."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gputree.node_targets import PerNode
from gputree.tree import Tree


@dataclass(eq=False, repr=False)
class LinearModels(PerNode):
    """The intercept plus each term in order, in float64, and then held within the bounds."""

    intercept: np.ndarray
    coefficient: np.ndarray  # (nodes, regressors)
    fill: np.ndarray  # what stands in for a missing value
    lower: np.ndarray
    upper: np.ndarray
    explained: np.ndarray  # (nodes, regressors): each term's spread, as a share of the root's


@dataclass(eq=False, repr=False, kw_only=True)
class LinearTree(Tree):
    """Every node has a model, and its leaves' are used. `targets` holds the plain means."""

    regressors: np.ndarray  # the columns that some model reads
    models: LinearModels

    def _of_nodes(self, nodes: np.ndarray) -> Self:
        return replace(super()._of_nodes(nodes), models=self.models.take(nodes))

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """The variance that each column's splits remove, and that its terms explain in leaves."""
        totals = super().compute_feature_importances(normalize=False).astype(np.float64)
        totals[self.regressors] += (
            self.models.explained[self.is_leaf].sum(axis=0) * self.impurity[0]
        )
        return totals / totals.sum() if normalize and totals.any() else totals
