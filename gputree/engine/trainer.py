"""Growing any number of trees from one encoding of the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, cast

import numpy as np

from gputree.engine.grower import Policy, grow
from gputree.engine.problem import Problem
from gputree.engine.protocols.backend import Encoded, Prepared
from gputree.engine.protocols.cart import CartWorkspace, Grown
from gputree.engine.protocols.core import Level, Roots
from gputree.ranges import offsets
from gputree.tree import Tree


class BinaryPolicy(Policy, Protocol):
    def make_tree(self, nodes: Grown) -> Tree:
        """From the nodes that the workspace recorded for one root."""


MakePolicy = Callable[[CartWorkspace, Problem], BinaryPolicy]


@dataclass(frozen=True)
class Trainer:
    problem: Problem
    encoded: Prepared
    to_host: Callable[[Any], Any]
    follow_tree: Callable[[], Callable[[Level], None]]  # gives each tree its progress callback
    make_policy: MakePolicy

    @property
    def n_rows(self) -> int:
        return self.problem.table.shape[0]

    def grow(self, included: np.ndarray | None = None) -> Tree:
        return self.grow_together(Roots.of(self.problem.features, included))[0]

    def grow_together(self, roots: Roots) -> list[Tree]:
        return [tree for tree, _ in self.grow_with_nodes(roots)]

    def grow_with_nodes(self, roots: Roots) -> list[tuple[Tree, Grown]]:
        """Each tree, and all the nodes that grew. A limit on leaves may have cut some off."""
        workspace = cast(Encoded, self.encoded).workspace(roots)
        policy = self.make_policy(workspace, self.problem)
        with np.errstate(all="ignore"):  # cuts that are ruled out may overflow or divide by zero
            grow(workspace, policy, self.follow_tree())
        return [(policy.make_tree(nodes), nodes) for nodes in workspace.grown_trees()]

    def leaves(self, tree: Tree, rows: np.ndarray) -> np.ndarray:
        return self.encoded.leaves(tree, rows)

    def host_targets(self) -> np.ndarray:
        """Shaped (rows, outputs); each output numbers its classes from 0."""
        classes = np.array(self.problem.criterion.classes_per_output)
        return self.to_host(self.problem.targets) - offsets(classes)

    def host_weights(self) -> np.ndarray | None:
        weights = self.problem.weights
        return None if weights is None else self.to_host(weights).ravel()

    def map[Item, Result](
        self,
        work: Callable[["Trainer", Item], Result],
        items: Sequence[Item],
        trees_per_item: int = 1,
    ) -> list[Result]:
        def work_on(encoded: Prepared, item: Item) -> Result:
            return work(replace(self, encoded=encoded), item)

        return self.encoded.map(work_on, items, trees_per_item)
