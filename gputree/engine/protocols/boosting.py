"""What boosting asks of a backend: to keep each row's scores, where the rows are."""

from typing import NamedTuple, Protocol

import numpy as np

from gputree.engine.losses import Loss
from gputree.engine.protocols.core import Roots
from gputree.tree import Tree
from gputree.type_names import HeldColumn, HeldTable

# A row's role in one round. Only the rows in the bag shape its trees.
IN_BAG, OUT_OF_BAG, HELD_OUT, N_ROLES = range(4)


class ScoredRows(NamedTuple):
    table: HeldTable | None  # None for the table that the trees grow on
    n_rows: int
    targets: HeldColumn  # (rows, 1): numbers, or class numbers
    weights: HeldColumn | None
    held_out: np.ndarray | None  # a mask of the rows that are never in a bag
    start: np.ndarray  # the first scores: (rows, columns), or (1, columns) for all rows
    # A power of two. A weight times this is a *relative weight*, which is at most 1.
    weight_unit: float
    weight_scale: float  # a relative weight times this is `weight_on_grid`'s integer
    has_zero_weights: bool
    # Only for `Shard.scores`: each row's number in the whole table, as int32, by which it is drawn.
    # A shard's trees may be finished elsewhere, so `find_leaves` walks all of its rows.
    row_numbers: np.ndarray | None = None


class Scores(Protocol):
    """Each row's scores, gradients and leaf. A round grows a tree for each *column* of scores.

    All sums are integers, so that their order cannot matter.
    """

    def draw_bag(self, seed: int, share: float) -> np.ndarray:
        """Give the rows their roles, and return each role's weight on the grid.

        A row is in the bag if it has weight, is not held out, and `bag_share` is below `share`.
        """

    def update_gradients(self, loss: Loss, scale: float) -> tuple[np.ndarray, float]:
        """Returns each role's sum of relative weight x loss x `scale`, and the highest unscaled."""

    def roots(self, column: int, seed: np.ndarray) -> Roots:
        """For growing a tree on this column's gradients in the bag."""

    def find_leaves(self, tree: Tree, leaf_of_node: np.ndarray | None) -> None:
        """Note each row's leaf, for the three methods below.

        The rows in the bag have one from growing. If the tree has been cut back since,
        `leaf_of_node` gives each grown node's place in it. The other rows walk down the tree.
        """

    def leaf_sums(
        self, column: int, loss: Loss, centre: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        """For each node, the sum over the bag of relative weight x a term x the node's `scale`.

        A classifier's term is the curvature. Huber's is the residual less `centre`, clipped.
        """

    def leaf_quantiles(self, share: float, n_nodes: int) -> np.ndarray:
        """For each node, the lowest residual up to which its bag has this share of its weight."""

    def add(self, column: int, steps: np.ndarray) -> None:
        """Add its leaf's step to each row's score."""

    def error_quantile(self, share: float) -> float:
        """As `leaf_quantiles`, for the residuals' sizes in all rows that are not held out."""
