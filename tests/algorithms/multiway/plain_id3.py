"""ID3, one node at a time."""

import numpy as np

from tests.algorithms.multiway.plain_tree import Column, Node, class_sums, gain_of

TIED = 1e-11


def plain_id3(table, max_depth=None, n_bins=5, max_levels=256):
    X, y, weights, nominal = table.weighty()
    columns = [
        Column(values, weights, at in nominal or _are_codes(values, max_levels), n_bins)
        for at, values in enumerate(X.T)
    ]

    def sums(rows):
        return class_sums(y[rows], weights[rows], table.n_classes)

    def grow(rows, depth):
        node = Node(sums(rows))
        splits = [
            {code: rows[column.codes[rows] == code] for code in sorted(set(column.codes[rows]))}
            for column in columns
        ]
        gains = [gain_of([sums(part) for part in split.values()]) for split in splits]
        if depth == max_depth or max(gains) < TIED:
            return node
        node.feature = next(at for at, gain in enumerate(gains) if gain > max(gains) - TIED)
        split = splits[node.feature]
        columns[node.feature].route(node, [[code] for code in split])
        node.children = [grow(part, depth + 1) for part in split.values()]
        return node

    return grow(np.arange(len(y)), 0)


def _are_codes(values, max_levels):
    distinct = set(values[~np.isnan(values)])
    return len(distinct) <= max_levels and all(value.is_integer() for value in distinct)
