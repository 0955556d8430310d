"""CART on a backend that grows whole trees by itself, with no policy between its levels."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from gputree.algorithms.cart.best_first import best_splits_of
from gputree.algorithms.cart.policy import cart_tree
from gputree.engine.grower import OnLevel
from gputree.engine.protocols.backend import WholeTrees
from gputree.engine.protocols.cart import Grown
from gputree.engine.protocols.core import LARGE_NODE, Roots
from gputree.engine.trainer import Trainer
from gputree.tree import Tree


class WholeTreeTrainer(Trainer):
    def grow_with_nodes(self, roots: Roots) -> list[tuple[Tree, Grown]]:
        problem, max_leaves = self.problem, self.problem.limits.max_leaves
        on_rows_done = reporting_to(self.follow_tree(), self.n_rows * len(roots.seeds))
        grown = cast(WholeTrees, self.encoded).grow_whole(roots, on_rows_done)

        def make_tree(nodes: Grown, gain: np.ndarray) -> Tree:
            tree = cart_tree(problem, nodes)
            if max_leaves and tree.node_count > 2 * max_leaves:
                return best_splits_of(tree, gain, max_leaves - 1)
            return tree

        return [(make_tree(nodes, gain), nodes) for nodes, gain in grown]


class _Progress(NamedTuple):
    """Stands in for a level."""

    open_rows: int
    depth: int = 0
    large: np.ndarray = np.empty(0, LARGE_NODE)


def reporting_to(on_level: OnLevel, n_rows: int) -> Callable[[int], None]:
    def on_rows_done(more: int) -> None:
        nonlocal n_rows
        n_rows -= more
        on_level(_Progress(n_rows))

    on_rows_done(0)
    return on_rows_done
