"""What CART, and the algorithms that extend it, ask of a backend."""

from typing import NamedTuple, Protocol

import numpy as np

from gputree.engine.candidates import Proposals
from gputree.engine.problem import Criterion
from gputree.engine.protocols.core import Level, Workspace
from gputree.engine.scoring import Bounds
from gputree.tree import CategoryRoutes
from gputree.tree.targets import ClassWeights, TargetMoments

ALL_LEVELS = slice(None)


class Grown(NamedTuple):
    """Every node, level by level; the fields are as in `Tree`."""

    feature: np.ndarray
    low: np.ndarray
    high: np.ndarray
    missing_seen: np.ndarray
    n_rows: np.ndarray
    statistics: np.ndarray  # per node: the weight of each class, or weight, values and impurity
    categories: CategoryRoutes


class WholeTree(NamedTuple):
    nodes: Grown
    gain: np.ndarray  # under a limit on leaves: of each node's best split, as in `NodeTable`


def node_targets(
    criterion: Criterion, statistics: np.ndarray, clipped: np.ndarray | None = None
) -> ClassWeights | TargetMoments:
    if criterion.n_classes:
        return ClassWeights(statistics, criterion.classes_per_output, criterion.name, clipped)
    value = statistics[:, 1:-1] if clipped is None else clipped[:, None]
    return TargetMoments(statistics[:, 0], value, statistics[:, -1], criterion.name)


class CartWorkspace[AnyLevel: Level](Workspace[AnyLevel], Protocol):
    """Each node keeps the best split that any of the searches has found for it.

    Each node shuffles the features its own way. A `draw` is the range of that order to search.
    """

    def search_thresholds(self, level: AnyLevel, draw: range) -> None:
        """Find each open node's best threshold among the drawn, ordered features."""

    def random_cuts(self, level: AnyLevel, draw: range) -> None:
        """Try one random threshold of each drawn, ordered feature in each open node."""

    def search_sets(self, level: AnyLevel, draw: range) -> bool:
        """Find each open node's best set of categories among the drawn, unordered features.

        A backend that leaves this to the host, through `group_sums` and `offer`, returns False.
        """

    def offer(self, level: AnyLevel, proposals: Proposals) -> np.ndarray:
        """Add splits that the host found. Return the index of each node's best among them."""

    def constrain(self, level: AnyLevel, bounds: Bounds) -> None:
        """From now on, admit only the splits whose sides stay within these bounds."""

    def partition(
        self, level: AnyLevel, min_gain: float, routes: CategoryRoutes
    ) -> AnyLevel | None:
        """Split the nodes that gain at least `min_gain`, and return their children, if any.

        The level is recorded for `grown`. `routes` give each category's side in the sets that the
        host chose.
        """

    def grown(self, levels: slice = ALL_LEVELS) -> Grown:
        """The nodes of these recorded levels, numbered from 0."""

    def grown_trees(self) -> list[Grown]:
        """The recorded nodes, tree by tree."""
