"""What ID3, C4.5 and CHAID ask of a backend."""

from typing import NamedTuple, Protocol

import numpy as np

from gputree.engine.protocols.core import Level, Workspace
from gputree.tree import CategoryRoutes

# A row with a missing value blends the probabilities of several leaves. They are summed as
# integers, with this many steps to 1, so that their order cannot matter.
BLEND_STEPS = 2.0**60
TIED_SHARE = 1e-9  # a class this close to the heaviest, as a share, differs only by rounding


class ChildPlan(NamedTuple):
    """Splits that the host chose, and the next level that their children make.

    Children may be too many for one level, so a level may hold only some of those of its first and
    its last split. A row whose value is missing goes to every child of its split, with its weight
    multiplied by the child's `share`.
    """

    node: np.ndarray
    feature: np.ndarray
    pivot: np.ndarray  # for an ordered feature: a value above it takes the second child
    first_child: np.ndarray  # its place in the next level; negative if an earlier level had it
    n_children: np.ndarray
    routes: CategoryRoutes
    parent: np.ndarray  # this and the rest are for each node of the next level
    n_rows: np.ndarray
    share: np.ndarray | None  # None if the table has no missing cell


class CutRules(NamedTuple):
    """For each node: which cuts are allowed, and which gains count as tied.

    Each side of a cut must weigh at least max(least, min(most, side_share x known weight -
    weight_slack)), where the known weight is that of the rows that have a value. Gains within
    `gain_slack` are tied. Weights and gains are on the node's grid.
    """

    side_share: np.ndarray
    weight_slack: np.ndarray
    most: np.ndarray
    least: np.ndarray
    gain_slack: np.ndarray


class BestCuts(NamedTuple):
    """The best cut of each feature in each node, shaped (features, nodes).

    Only rows that have a value ("known") take part. Among tied cuts the lowest wins. Where no cut
    is allowed, every field is zero.
    """

    n_cuts: np.ndarray  # that were allowed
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
    """Give the classes that differ from the heaviest only by rounding exactly its weight.

    The first of them then wins, however their fractions of rows were added up.
    """
    heaviest = by_class.max(axis=1, keepdims=True)
    return np.where(by_class >= heaviest * (1 - TIED_SHARE), heaviest, by_class)


class MultiwayWorkspace[AnyLevel: Level](Workspace[AnyLevel], Protocol):
    """`tabulate` and `best_cuts` take every listed feature in every listed node."""

    def tabulate(
        self, level: AnyLevel, node: np.ndarray, feature: np.ndarray, width: int
    ) -> np.ndarray:
        """Return the sums of each category, shaped (channels, width, nodes, features).

        This is the dense form of `group_sums`, for features with fewer than `width` levels.
        """

    def best_cuts(
        self, level: AnyLevel, node: np.ndarray, feature: np.ndarray, rules: CutRules
    ) -> BestCuts:
        """Return each ordered feature's best cut by entropy, within these rules."""

    def descend(self, level: AnyLevel, plan: ChildPlan) -> AnyLevel:
        """Send the rows down these splits, and return the level of their children.

        `level` is left as it was, so that another plan can make the rest of its children.
        """
