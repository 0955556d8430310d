"""The moments of every node of a grown tree, from those of its leaves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gputree.algorithms.linear.least_squares import Scatter
from gputree.engine.protocols.linear import CODE_OFFSET, CODE_STEPS, float_rounding
from gputree.tree import Tree


class LeafMoments(NamedTuple):
    """The moments of some leaves, each in the codes of its own quantized rows."""

    node: np.ndarray
    scatter: Scatter
    lowest: np.ndarray
    highest: np.ndarray
    has_missing: np.ndarray


class NodeMoments(NamedTuple):
    """The moments of every node on one scale, where a value x is (x / 2 - origin) / span."""

    scatter: Scatter
    lowest: np.ndarray
    highest: np.ndarray
    has_missing: np.ndarray
    origin: np.ndarray
    span: np.ndarray

    def at(self, nodes: np.ndarray) -> "NodeMoments":
        ranges = self.lowest[nodes], self.highest[nodes], self.has_missing[nodes]
        return NodeMoments(self.scatter.at(nodes), *ranges, self.origin, self.span)


def tests_upwards(tree: Tree) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The tests of each level, the deepest first, with their left and right children."""
    for start, end in zip(tree.level_starts[-3::-1], tree.level_starts[-2:0:-1], strict=True):
        tests = start + np.flatnonzero(~tree.is_leaf[start:end])
        yield tests, tree.first_child[tests], tree.first_child[tests] + 1


def node_moments(tree: Tree, leaves: list[LeafMoments], target_noise: float) -> NodeMoments:
    """Put the leaves' moments on one scale, and add them up towards the root.

    It empties `leaves`, to save memory. `target_noise` is the standard deviation of an error that
    is added to every node, so that no model gets credit for removing it.
    """
    first = leaves[0]
    weight, mean, products, noise, lowest, highest, has_missing = arrays = [
        np.zeros((tree.node_count, *each.shape[1:]), each.dtype)
        for each in (*first.scatter, *first[2:])
    ]
    while leaves:
        node, scatter, *ranges = leaves.pop()
        for array, values in zip(arrays, (*scatter, *ranges), strict=True):
            array[node] = values

    # The origin is as near 0 as the range allows: subtracting an outlier would lose precision.
    low, high = lowest[tree.is_leaf] / 2, highest[tree.is_leaf] / 2
    origin, span = np.clip(0, low.min(axis=0), high.max(axis=0)), high.max(axis=0) - low.min(axis=0)
    span[span == 0] = 1
    step = (highest / 2 - lowest / 2) / span / CODE_STEPS
    mean = (lowest / 2 - origin) / span + (mean + CODE_OFFSET) * step
    products *= step[:, :, None]
    products *= step[:, None]
    noise *= step * step

    for tests, left, right in tests_upwards(tree):
        weight[tests], noise[tests] = weight[left] + weight[right], noise[left] + noise[right]
        share, gap = weight[right] / weight[tests], mean[right] - mean[left]
        mean[tests] = mean[left] + share[:, None] * gap
        between = (weight[left] * share)[:, None, None] * gap[:, :, None] * gap[:, None]
        products[tests] = products[left] + products[right] + between
        lowest[tests] = np.minimum(lowest[left], lowest[right])
        highest[tests] = np.maximum(highest[left], highest[right])
        has_missing[tests] = has_missing[left] | has_missing[right]
    # Two leaves can each be constant, and differ only by rounding.
    noise = np.maximum(noise, weight[:, None] * (float_rounding(lowest, highest) / span) ** 2)
    products[:, -1, -1] += noise[:, -1] + weight * (target_noise / 2 / span[-1]) ** 2
    scatter = Scatter(weight, mean, products, noise)
    return NodeMoments(scatter, lowest, highest, has_missing, origin, span)
