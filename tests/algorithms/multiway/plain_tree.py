"""The tree that the slow oracles grow, and its comparison with a fitted one."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pytest


@dataclass
class Node:
    """`sums` holds the classes' weights, or the weight and the weighted sum of a number."""

    sums: np.ndarray
    feature: int | None = None
    children: list["Node"] = field(default_factory=list)
    thresholds: list[float] = field(default_factory=list)
    child_of: dict[float, int] | None = None  # for categories
    missing_child: int | None = None
    significance: tuple[float, float, float] | None = None  # statistic, degrees of freedom, log p
    is_tied: bool = False  # the rules allow several splits here, so the oracle stopped

    def branch(self, value):
        if np.isnan(value):
            return self.missing_child
        if self.child_of is not None:
            return self.child_of.get(value)
        return sum(value > threshold for threshold in self.thresholds)

    def stop(self, row):
        branch = self.branch(row[self.feature]) if self.children else None
        return self if branch is None else self.children[branch].stop(row)


def class_sums(y, weights, n_classes):
    return np.bincount(y, weights, n_classes)


def bits(parts):
    """The entropy of the parts' shares."""
    total = sum(parts)
    return -sum(part / total * np.log2(part / total) for part in parts if part > 0)


def gain_of(groups):
    total = sum(groups)
    return bits(total) - sum(group.sum() / total.sum() * bits(group) for group in groups)


def intervals(column, weights, n_bins):
    """Each interval's training values."""
    is_known = ~np.isnan(column)
    values, weights = column[is_known], weights[is_known]
    distinct = sorted(set(values))
    if len(distinct) <= n_bins:
        return [[value] for value in distinct]
    through = [weights[values <= value].sum() for value in distinct]
    ends = {len(distinct)}
    for step in range(1, n_bins):
        reached = next(at for at, own in enumerate(through) if own * n_bins >= step * through[-1])
        ends.add(min(reached + 1, len(distinct) - 1))
    bounds = [0, *sorted(ends)]
    return [distinct[start:end] for start, end in pairwise(bounds)]


class Column:
    """Levels are numbered in order, and missing comes last."""

    def __init__(self, values, weights, is_nominal, n_bins):
        self.is_nominal = is_nominal
        self.levels = intervals(values, weights, len(values) if is_nominal else n_bins)
        self.missing = len(self.levels)
        code_of = {value: code for code, level in enumerate(self.levels) for value in level}
        self.codes = np.array([code_of.get(value, self.missing) for value in values])

    def route(self, node, groups):
        """Give the node a branch for each list of levels."""
        known = [[code for code in group if code != self.missing] for group in groups]
        node.missing_child = next((at for at, g in enumerate(groups) if self.missing in g), None)
        if self.is_nominal:
            node.child_of = {self.levels[c][0]: at for at, group in enumerate(known) for c in group}
            return
        runs = [group for group in known if group]
        node.thresholds = [
            (self.levels[max(runs[at - 1])][-1] + self.levels[min(runs[at])][0]) / 2
            for at in range(1, len(runs))
        ]


def assert_same_nodes(tree, node, at=0):
    """Return how many tests were compared."""
    if hasattr(tree.targets, "by_class"):
        assert tree.targets.by_class[at] == pytest.approx(node.sums, rel=1e-8, abs=1e-9)
    else:
        assert tree.targets.weight[at] == pytest.approx(node.sums[0])
        assert tree.targets.value[at, 0] == pytest.approx(node.sums[1] / node.sums[0])
    if node.is_tied:
        return 0
    if node.significance:
        found = tree.significance
        own = found.statistic[at], found.dof[at], found.log_p[at]
        assert own == pytest.approx(node.significance, rel=1e-6, abs=1e-6)
    children = [child for child in node.children if child.sums.any()]
    assert tree.n_children[at] == len(children)
    if not children:
        return 0
    first = tree.first_child[at]
    assert tree.feature[at] == node.feature
    if node.thresholds:
        found = [tree.threshold[at], *tree.upper_threshold[first + 1 :]]
        assert found[: len(node.thresholds)] == pytest.approx(node.thresholds, rel=1e-12)
    return 1 + sum(assert_same_nodes(tree, child, first + k) for k, child in enumerate(children))
