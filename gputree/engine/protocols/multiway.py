"""What the primitives for trees of many branches take and return."""

from typing import NamedTuple, Protocol

import numpy as np

from gputree.engine.protocols.core import Level, Workspace
from gputree.tree import CategoryRoutes

# Blended probabilities are summed in these parts of 1, so that their order cannot matter.
BLEND_STEPS = 2.0**60
TIED_SHARE = 1e-9  # a class this close to the heaviest, as a share, differs only by rounding


class ChildPlan(NamedTuple):
    """Splits, and the next level that is made of their children.

    That level may hold only some of the children of the first and the last split. A missing
    cell goes to every child of its split, with its weight times the child's share.
    """

    node: np.ndarray
    feature: np.ndarray
    pivot: np.ndarray  # for an ordered feature: a value above it takes the second child
    first_child: np.ndarray  # in the next level; negative if that begins at a later child
    n_children: np.ndarray
    routes: CategoryRoutes
    parent: np.ndarray  # this and the rest are for each node of the next level
    n_rows: np.ndarray
    share: np.ndarray | None  # None if the table has no missing cell


class CutRules(NamedTuple):
    """Per node, on its grid: which cuts count, and which gains are tied.

    A side must weigh `side_share` of the known weight less `weight_slack`, but never has to
    weigh more than `most`, and always at least `least`.
    """

    side_share: np.ndarray
    weight_slack: np.ndarray
    most: np.ndarray
    least: np.ndarray
    gain_slack: np.ndarray


class BestCuts(NamedTuple):
    """Per feature and node, among its known values: the first cut tied with the best.

    Where no cut counts, every field is zero.
    """

    n_cuts: np.ndarray
    gain: np.ndarray  # in nats, on the node's grid
    low: np.ndarray
    high: np.ndarray
    left_weight: np.ndarray
    known_weight: np.ndarray
    left_rows: np.ndarray
    known_rows: np.ndarray

    @classmethod
    def zeros(cls, shape: tuple[int, int], cell_type: np.dtype) -> "BestCuts":
        types = {"gain": np.dtype(np.float64), "low": cell_type, "high": cell_type}
        return cls(*(np.zeros(shape, types.get(name, np.int64)) for name in cls._fields))


def with_ties_made_equal(by_class: np.ndarray) -> np.ndarray:
    """So that the first of the heaviest classes wins, however their fractions were rounded."""
    heaviest = by_class.max(axis=1, keepdims=True)
    return np.where(by_class >= heaviest * (1 - TIED_SHARE), heaviest, by_class)


class MultiwayWorkspace[AnyLevel: Level](Workspace[AnyLevel], Protocol):
    """`tabulate` and `best_cuts` take each of the features in each of the nodes."""

    def tabulate(
        self, level: AnyLevel, node: np.ndarray, feature: np.ndarray, width: int
    ) -> np.ndarray:
        """`group_sums` for few levels, shaped (channels, width, nodes, features)."""

    def best_cuts(
        self, level: AnyLevel, node: np.ndarray, feature: np.ndarray, rules: CutRules
    ) -> BestCuts: ...

    def descend(self, level: AnyLevel, plan: ChildPlan) -> AnyLevel:
        """The next `Level`. This one is left as it was, so that other children can follow."""
