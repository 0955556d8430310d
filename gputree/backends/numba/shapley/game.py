"""A model, packed for the loop that finds SHAP values."""

from itertools import pairwise

import numpy as np
from scipy.special import roots_legendre

from gputree.backends.numba.predict.nodes import MAX_NODES, can_pack, packed_nodes
from gputree.backends.numba.shapley.traversal import Game
from gputree.ranges import offsets
from gputree.tree import Tree
from gputree.tree.boosted import Boosted
from gputree.tree.forest import Forest
from gputree.tree.targets import ClassWeights


class PackedGame:
    """Threads may share it."""

    def __init__(self, model: Tree | Forest) -> None:
        forest = model if isinstance(model, Forest) else Forest([model])
        if not can_pack(forest):
            raise ValueError(f"SHAP values need a model of fewer than {MAX_NODES:,} nodes.")
        first = forest.trees[0]
        self.base = forest.start.copy() if isinstance(forest, Boosted) else np.zeros(forest.width)
        # Of two classes, the first loses what the second gains, so only the second is played for.
        self.is_mirrored = isinstance(first.targets, ClassWeights) and first.targets.n_classes == (
            2,
        )
        self.game = game = Game(
            nodes=packed_nodes(forest, None), shares_missing=first.shares_missing
        )
        game.width = len(self.base) - self.is_mirrored

        parts = [self._pack(forest, at, tree) for at, (tree, _) in enumerate(forest.each_tree())]
        n_children, game.shares, counts, outputs, game.payouts = map(
            np.concatenate, zip(*parts, strict=True)
        )
        game.n_children, game.payout_outputs = n_children.astype("i4"), outputs.astype("i4")
        game.payout_starts = np.append(0, counts.cumsum(dtype=np.int64))
        _add_quadrature(game, forest)
        # For each tree, about how many steps one row takes.
        self.steps = (
            np.array([tree.node_count for tree in forest.trees]) * game.n_points * game.width
        )

    def _pack(self, forest: Forest, at: int, tree: Tree) -> tuple[np.ndarray, ...]:
        """Add one tree's mean to `base`, and return its part of the game's arrays."""
        ends = np.flatnonzero(tree.is_leaf | tree.is_multiway)
        if isinstance(forest, Boosted):
            values, first_output = forest.steps(tree)[ends, None], at % forest.n_columns
        else:
            values, first_output = tree.targets.value_of(ends) / len(forest.trees), 0
        mean = (_reaches(tree) * tree.is_leaf)[ends] @ values
        self.base[first_output : first_output + len(mean)] += mean
        if not isinstance(tree.targets, ClassWeights):
            values = values - mean  # a large offset would only add rounding errors
        values = values[:, int(self.is_mirrored) :]
        end, output = values.nonzero()
        counts = np.bincount(ends[end], minlength=tree.node_count)
        return tree.n_children, tree.share, counts, output + first_output, values[end, output]


def _reaches(tree: Tree) -> np.ndarray:
    """The chance of reaching each node when no feature is known."""
    reaches = tree.share.copy()
    for start, end in pairwise(tree.level_starts[1:]):
        reaches[start:end] *= reaches[tree.parent[start:end]]
    return reaches


def _add_quadrature(game: Game, forest: Forest) -> None:
    """n points are exact for paths with up to 2n distinct features."""
    most_features = [
        min(tree.max_depth, len(np.unique(tree.feature[tree.feature >= 0])))
        for tree, _ in forest.each_tree()
    ]
    game.n_points = np.maximum((np.array(most_features, np.int64) + 1) // 2, 1)
    sizes, size_of_tree = np.unique(game.n_points, return_inverse=True)
    points, weights = np.hstack([roots_legendre(size) for size in sizes.tolist()])
    game.first_points = offsets(sizes).astype(np.int64)[size_of_tree]
    game.points, game.weights = (points + 1) / 2, weights / 2  # from [-1, 1] to [0, 1]
