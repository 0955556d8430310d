"""A fitted tree whose tests may have many branches: ID3, C4.5 and CHAID."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gputree.tree.base import NO_CHILD, Cut, Tree
from gputree.tree.parts import Significance
from gputree.tree.targets import derived


@dataclass(eq=False, repr=False, kw_only=True)
class MultiwayTree(Tree):
    """A value that no branch takes stops at the test, and gets that node's own prediction.

    A test by thresholds has its first in `low` and `high`. A value above it takes the second
    child, and moves on to the next for as long as it is above that child's `upper_threshold`.
    """

    upper_low: np.ndarray  # infinite where a node is not a middle interval of its parent
    upper_high: np.ndarray
    shares_missing: bool = False
    significance: Significance | None = None

    is_multiway = True
    _PER_NODE = (*Tree._PER_NODE, "upper_low", "upper_high", "significance")

    @derived
    def upper_threshold(self) -> np.ndarray:
        return self.threshold_between(self.upper_low, self.upper_high)

    @derived
    def missing_child(self) -> np.ndarray:
        """NO_CHILD where a missing value stops, or is shared."""
        return self.missing_seen.copy()

    @derived
    def unseen_child(self) -> np.ndarray:
        return np.full(self.node_count, NO_CHILD, np.int8)

    def cuts_at(self, test: int) -> Iterator[Cut]:
        child = self.first_child.item(test)
        cut = Cut(self.low[test], self.high[test], self.threshold.item(test))
        while cut.high != np.inf:
            yield cut
            child += 1
            cut = Cut(
                self.upper_low[child], self.upper_high[child], self.upper_threshold.item(child)
            )

    def cuts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        feature, low, high = super().cuts()
        upper_feature = np.where(np.isfinite(self.upper_low), self.feature[self.parent], -1)
        return (
            np.append(feature, upper_feature),
            np.append(low, self.upper_low),
            np.append(high, self.upper_high),
        )

    def with_cuts(self, low: np.ndarray, high: np.ndarray) -> Self:
        (low, upper_low), (high, upper_high) = np.split(low, 2), np.split(high, 2)
        return replace(self, low=low, high=high, upper_low=upper_low, upper_high=upper_high)
