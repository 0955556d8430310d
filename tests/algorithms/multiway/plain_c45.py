"""C4.5 release 8, one node at a time. It stores its empty leaves."""

import math
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from tests.algorithms.multiway.plain_tree import Node, bits, class_sums, gain_of

EQUAL = 1e-6


class WeightedRows(NamedTuple):
    index: np.ndarray
    weight: np.ndarray

    def where(self, is_kept):
        return WeightedRows(self.index[is_kept], self.weight[is_kept])


class Candidate(NamedTuple):
    feature: int
    gain: float
    ratio: float
    middle: float | None = None


class PlainC45:
    def __init__(
        self,
        table,
        pruning=True,
        confidence=0.25,
        min_samples_leaf=2,
        subtree_raising=True,
        max_depth=None,
    ):
        self.X, self.y, weights, nominal = table.weighty()
        self.n_classes, self.least, self.max_depth = table.n_classes, min_samples_leaf, max_depth
        self.confidence, self.raises, self.n_raised = confidence, subtree_raising, 0
        self.values = [np.unique(column[~np.isnan(column)]) for column in self.X.T]
        self.levels = {at: sorted(set(filter(np.isfinite, table.X[:, at]))) for at in nominal}
        many = {at for at in nominal if len(self.values[at]) >= 0.3 * weights.sum() - EQUAL}
        self.not_averaged = many if len(many) < self.X.shape[1] else set()
        rows = WeightedRows(np.arange(len(self.y)), weights)
        self.root = self.grow(rows, 0)
        self.collapse(self.root)
        if pruning:
            self.prune(self.root, rows)

    def sums(self, rows):
        return class_sums(self.y[rows.index], rows.weight, self.n_classes)

    def candidate(self, rows, feature):
        cells, total = self.X[rows.index, feature], rows.weight.sum()
        known = rows.weight[~np.isnan(cells)].sum()

        def gain(groups):
            return gain_of(groups) * known / total

        def ratio(gain, groups):
            return gain / bits([group.sum() for group in groups] + [total - known])

        if feature in self.levels:
            groups = [self.sums(rows.where(cells == value)) for value in self.values[feature]]
            if sum(group.sum() >= self.least - EQUAL for group in groups) < 2:
                return None
            return Candidate(feature, gain(groups), ratio(gain(groups), groups))
        side = max(min(0.1 * known / len(set(self.y)), 25), self.least)
        cuts = []
        for low, high in pairwise(np.unique(cells[~np.isnan(cells)])):
            groups = [self.sums(rows.where(cells <= low)), self.sums(rows.where(cells >= high))]
            if min(group.sum() for group in groups) >= side - EQUAL:
                cuts.append((gain(groups), groups, (low + high) / 2))
        if not cuts:
            return None
        top = max(cut[0] for cut in cuts)
        best, groups, middle = next(cut for cut in cuts if cut[0] >= top - EQUAL)
        best -= math.log2(len(cuts)) / total
        return Candidate(feature, best, ratio(best, groups), middle) if best >= EQUAL else None

    def grow(self, rows, depth):
        node = Node(self.sums(rows))
        is_small = node.sums.sum() < 2 * self.least - EQUAL
        if depth == self.max_depth or is_small or errors_of(node.sums) < EQUAL:
            return node
        found = [own for at in range(self.X.shape[1]) if (own := self.candidate(rows, at))]
        averaged = [own.gain for own in found if own.feature not in self.not_averaged]
        found = [own for own in found if averaged and own.gain >= np.mean(averaged) - 1e-3]
        top = max((own.ratio for own in found), default=0)
        if top <= EQUAL:
            return node
        best = next(own for own in found if own.ratio >= top - EQUAL)
        node.feature, values = best.feature, self.values[best.feature]
        if best.middle is None:
            node.child_of = {value: at for at, value in enumerate(self.levels[best.feature])}
        else:
            node.thresholds = [values[values <= best.middle + 1e-12].max()]
        node.children = [self.grow(part, depth + 1) for part in self.divide(node, rows)]
        return node

    def divide(self, node, rows):
        branch = np.array([node.branch(cell) for cell in self.X[rows.index, node.feature]], float)
        missing = rows.where(np.isnan(branch))
        parts = [rows.where(branch == at) for at in range(len(node.child_of or "<>"))]
        known = sum(part.weight.sum() for part in parts)
        return [
            WeightedRows(
                np.append(part.index, missing.index),
                np.append(part.weight, missing.weight * part.weight.sum() / known),
            )
            if len(part.index)
            else part
            for part in parts
        ]

    def collapse(self, node):
        if sum(errors_of(leaf.sums) for leaf in leaves_of(node)) >= errors_of(node.sums) - 1e-3:
            node.children = []
        for child in node.children:
            self.collapse(child)

    def estimate(self, sums):
        n, errors = sums.sum(), errors_of(sums)
        if n < EQUAL:
            return 0
        z = NormalDist().inv_cdf(1 - self.confidence)

        def added(errors):
            if errors + 0.5 >= n:
                return max(n - errors, 0)
            f = (errors + 0.5) / n
            root = math.sqrt(f / n - f * f / n + z * z / (4 * n * n))
            return n * (f + z * z / (2 * n) + z * root) / (1 + z * z / n) - errors

        if errors >= 1:
            return errors + added(errors)
        exact = n * (1 - self.confidence ** (1 / n))
        return errors + exact + errors * (added(1) - exact)

    def estimate_with(self, node, rows):
        """Of the subtree, if these rows reached it."""
        if not node.children:
            return self.estimate(self.sums(rows))
        return sum(map(self.estimate_with, node.children, self.divide(node, rows)))

    def prune(self, node, rows):
        node.sums = self.sums(rows)
        if not node.children:
            return
        for child, part in zip(node.children, self.divide(node, rows), strict=True):
            self.prune(child, part)
        heaviest = max(child.sums.sum() for child in node.children)
        largest = [child for child in node.children if child.sums.sum() >= heaviest - EQUAL][-1]
        as_tree = sum(self.estimate(leaf.sums) for leaf in leaves_of(node))
        as_raised = self.estimate_with(largest, rows) if self.raises else math.inf
        if self.estimate(node.sums) <= min(as_tree, as_raised) + 0.1 + EQUAL:
            node.children = []
        elif as_raised <= as_tree + 0.1 + EQUAL:
            self.n_raised += 1
            vars(node).update(vars(largest))
            self.prune(node, rows)


def errors_of(sums):
    return sums.sum() - sums.max()


def leaves_of(node):
    return [leaf for child in node.children for leaf in leaves_of(child)] or [node]


def probabilities(node, row):
    total = node.sums.sum()
    if node.children and np.isnan(row[node.feature]):
        reached = [child for child in node.children if child.sums.any()]
        return sum(child.sums.sum() / total * probabilities(child, row) for child in reached)
    branch = node.branch(row[node.feature]) if node.children else None
    if branch is None or not node.children[branch].sums.any():
        return node.sums / total
    return probabilities(node.children[branch], row)
