"""Making a fit route dates just as the finished model will.

A fit sees dates and long integers as ranks, and cuts halfway between two ranks. A finished model
cuts halfway between two values. Rows that a tree did not grow on can lie between those two places.
"""

from dataclasses import replace

import numpy as np

from gputree.schema import RankedColumn, Schema
from gputree.tree import Tree


def cutting_between_neighbours(tree: Tree, ranked: list[int]) -> Tree:
    """The same tree for the rows of X, with no rank of theirs inside any test's gap."""
    tests = np.flatnonzero(np.isin(tree.feature, ranked) & np.isfinite(tree.high))
    low, high = tree.low.copy(), tree.high.copy()
    low[tests] = np.floor(tree.threshold_between(low[tests], high[tests]))
    high[tests] = low[tests] + 1
    return tree.with_cuts(low, high)


def by_nearest_rank(schema: Schema) -> Schema:
    """For a validation table: gives a value the rank of the nearest one in X."""
    columns = list(schema.columns)
    for at, column in enumerate(columns):
        if isinstance(column, RankedColumn):
            ranks = np.arange(len(column.cuts))
            columns[at] = column.with_thresholds(ranks[:-1], ranks[1:], cuts_at_low=False)[0]
    return replace(schema, columns=tuple(columns))
