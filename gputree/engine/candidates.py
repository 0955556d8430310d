"""Candidate splits on the host, and their one total order. Twin: kernels/common/candidate.cuh."""

from typing import NamedTuple, Self

import numpy as np

from gputree.engine.formulas import less_charge
from gputree.tree import CategoryRoutes


class Candidates(NamedTuple):
    """Splits that send values up to `low` left. Among equal scores, the lowest fields win."""

    node: np.ndarray
    score: np.ndarray
    feature: np.ndarray
    low: np.ndarray
    missing_right: np.ndarray

    def at(self, index: np.ndarray) -> "Candidates":
        return Candidates(*(column.take(index) for column in self))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    def winners(self, n_nodes: int) -> np.ndarray:
        """The index of each node's best candidate, in the order of the nodes."""
        index, node = np.arange(len(self.node)), self.node
        for column, sign in (
            (self.score, -1),
            (self.feature, 1),
            (self.low, 1),
            (self.missing_right, 1),
        ):
            rank = np.multiply(column.take(index), sign, dtype=np.float64)
            best = np.full(n_nodes, np.inf)
            np.minimum.at(best, node, rank)
            index = index.compress(rank == best.take(node))
            node = self.node.take(index)
            if len(index) == np.count_nonzero(best < np.inf):
                break
        winner = np.full(n_nodes, -1)
        winner[node] = index
        return winner.compress(winner >= 0)


class Proposals(NamedTuple):
    """Splits that were worked out on the host, from sums. A negative score is no split."""

    splits: Candidates
    left_rows: np.ndarray
    has_missing: np.ndarray
    routes: CategoryRoutes  # keyed by a split's index here, in place of a node
    charge: np.ndarray | float = 0.0  # for what each would gain by chance

    def charged(self) -> "Proposals":
        score = less_charge(self.splits.score, self.charge)
        return self._replace(splits=self.splits._replace(score=score), charge=0.0)

    def winners(self, n_nodes: int) -> np.ndarray:
        best = self.splits.winners(n_nodes)
        return best[self.splits.score[best] >= 0]
