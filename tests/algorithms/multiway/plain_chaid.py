"""CHAID, one node and one pair of groups at a time."""

import math
from functools import cache
from itertools import combinations

import numpy as np
from scipy import special, stats

from tests.algorithms.multiway.plain_tree import Column, Node, class_sums

TIED = 1e-7


class TieError(Exception):
    """Two merges are equally good, and Kass does not say which comes first."""


@cache
def n_groupings(n_levels, n_groups, is_nominal, floats=False):
    """Counted by where the last level goes: alone, or into a group of the others."""
    if not 0 < n_groups <= n_levels:
        return int(n_groups == n_levels)
    places = n_groups if is_nominal or floats else 1
    alone, joined = (n_groupings(n_levels - 1, r, is_nominal) for r in (n_groups - 1, n_groups))
    return alone + places * joined


def chi_square(table):
    table = table[:, table.sum(axis=0) > 0]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic = ((table - expected) ** 2 / expected).sum()
    dof = (table.shape[0] - 1) * (table.shape[1] - 1)
    return statistic, dof, math.log(special.chdtrc(dof, statistic)) if dof else 0.0


def f_test(samples):
    """Each sample is a group's targets and weights."""
    means = [np.average(y, weights=weights) for y, weights in samples]
    sizes = [weights.sum() for _, weights in samples]
    between = np.dot(sizes, (means - np.average(means, weights=sizes)) ** 2)
    within = sum(w @ (y - mean) ** 2 for (y, w), mean in zip(samples, means, strict=True))
    dof, within_dof = len(samples) - 1, sum(sizes) - len(samples)
    if within < 1e-12 or within_dof <= 0:
        raise TieError
    statistic = between / dof / (within / within_dof)
    return statistic, dof, math.log(special.fdtrc(dof, within_dof, statistic))


def cautious_chi_square(table):
    table = table[:, table.sum(axis=0) > 0]
    tests = (stats.chi2_contingency(table, lambda_=kind) for kind in ("pearson", "log-likelihood"))
    return math.log(max(test.pvalue for test in tests))


def cautious_f_test(samples):
    means = np.array([np.average(y, weights=weights) for y, weights in samples])
    sizes = np.array([weights.sum() for _, weights in samples])
    squares = np.array([w @ (y - mean) ** 2 for (y, w), mean in zip(samples, means, strict=True)])
    dof, within_dof = len(samples) - 1, sizes.sum() - len(samples)
    if within_dof <= 0:
        raise TieError
    precision = sizes / np.maximum(squares / np.maximum(sizes - 1, 1), squares.sum() / within_dof)
    between = precision @ (means - np.average(means, weights=precision)) ** 2
    return math.log(special.fdtrc(dof, within_dof, between / dof))


class PlainChaid:
    def __init__(
        self,
        table,
        alpha_merge=0.05,
        alpha_split=0.05,
        bonferroni=True,
        exhaustive=False,
        max_depth=None,
        min_samples_split=2,
        min_samples_leaf=1,
        n_bins=10,
    ):
        vars(self).update({name: value for name, value in locals().items() if name != "self"})
        X, self.y, self.weights, nominal = table.weighty()
        self.columns = [
            Column(values, self.weights, at in nominal, n_bins) for at, values in enumerate(X.T)
        ]
        self.root = self.grow(np.arange(len(X)), 0)

    def sums(self, rows):
        y, weights = self.y[rows], self.weights[rows]
        if self.table.n_classes:
            return class_sums(y, weights, self.table.n_classes)
        return np.array([weights.sum(), weights @ y])

    def test(self, parts):
        if self.table.n_classes:
            return chi_square(np.array([self.sums(rows) for rows in parts]))
        return f_test([(self.y[rows], self.weights[rows]) for rows in parts])

    def cautious_log_p(self, parts):
        scales = np.ones(len(parts))
        if (self.weights % 1).any():
            per_row = np.array([self.weights[rows].mean() for rows in parts])
            scales = 1 / np.maximum(per_row, 1) / np.mean(self.weights**2)
        scaled = list(zip(parts, scales, strict=True))
        if self.table.n_classes:
            return cautious_chi_square(np.array([self.sums(rows) * by for rows, by in scaled]))
        return cautious_f_test([(self.y[rows], self.weights[rows] * by) for rows, by in scaled])

    def group(self, column, rows):
        """The feature's test and its groups of levels, or None if it cannot split."""
        codes = column.codes[rows]
        groups = [(code,) for code in sorted(set(codes))]
        n_levels, floats, tried = len(groups), column.missing in codes, []

        @cache
        def rows_of(group):
            return rows[np.isin(codes, group)]

        @cache
        def log_p(first, second):
            return self.test([rows_of(first), rows_of(second)])[2]

        def pairs():
            return [
                (first, second)
                for (a, first), (b, second) in combinations(enumerate(groups), 2)
                if column.is_nominal or b == a + 1 or second == (column.missing,)
            ]

        def merged(pairs):
            best, *others = sorted(pairs, key=lambda pair: -log_p(*pair))
            tied = [pair for pair in others if log_p(*pair) > log_p(*best) - TIED]
            # Equal distributions end up together in any order, if at least two kinds remain.
            n_kinds = len(groups) - len({second for _, second in [best, *tied]})
            is_harmless = log_p(*best) > -TIED and n_kinds > 1
            if tied and not (is_harmless and column.is_nominal and not self.exhaustive):
                raise TieError
            return sorted([*(g for g in groups if g not in best), tuple(sorted(sum(best, ())))])

        def sizes():
            return [len(rows_of(group)) for group in groups]

        def try_groups():
            if len(groups) < 2 or min(sizes()) < self.min_samples_leaf:
                return
            statistic, dof, own = self.test([rows_of(group) for group in groups])
            if self.bonferroni:
                ways = n_groupings(n_levels, len(groups), column.is_nominal, floats)
                stages, r = n_levels - 1 if self.exhaustive else 1, len(groups)
                if self.bonferroni == "strict":
                    own = self.cautious_log_p([rows_of(group) for group in groups])
                    stages = r - 1 if r == n_levels else r * (r - 1)
                own += math.log(ways * stages)
            tried.append(((statistic, dof, own), groups))

        while len(groups) > 2:
            if self.exhaustive:
                try_groups()
            elif max(log_p(*pair) for pair in pairs()) <= math.log(self.alpha_merge):
                break
            groups = merged(pairs())
        while len(groups) > 2 and min(sizes()) < self.min_samples_leaf:
            smallest = groups[np.argmin(sizes())]
            groups = merged([pair for pair in pairs() if smallest in pair])
        try_groups()
        return min(reversed(tried), key=lambda own: own[0][2], default=None)

    def grow(self, rows, depth):
        node = Node(self.sums(rows))
        is_small = len(rows) < max(self.min_samples_split, 2 * self.min_samples_leaf)
        if depth == self.max_depth or is_small or len(set(self.y[rows])) == 1:
            return node
        try:
            found = {at: own for at, c in enumerate(self.columns) if (own := self.group(c, rows))}
        except TieError:
            node.is_tied = True
            return node
        if not found:
            return node
        least = min(test[2] for test, _ in found.values())
        feature = next(at for at, (test, _) in found.items() if test[2] < least + 1e-9)
        (statistic, dof, log_p), groups = found[feature]
        if self.bonferroni == "strict" and not depth:
            log_p += math.log(sum(len(set(column.codes)) > 1 for column in self.columns))
        node.significance = statistic, dof, min(log_p, 0)
        if min(log_p, 0) <= math.log(self.alpha_split):
            node.feature, column = feature, self.columns[feature]
            column.route(node, groups)
            parts = [rows[np.isin(column.codes[rows], group)] for group in groups]
            node.children = [self.grow(part, depth + 1) for part in parts]
        return node
