"""Leaving out of a shipped model the values of the columns that it does not read."""

from dataclasses import replace

import numpy as np

from gputree.missing_words import MISSING_WORDS
from gputree.schema import CategoryColumn, Column, RankedColumn, Schema
from gputree.tree import Tree

_LIKE_MISSING = {"", *map(str.lower, MISSING_WORDS)}


def without_unread_values(schema: Schema, trees: list[Tree]) -> Schema:
    """A schema with which the trees predict the same. Every column keeps its name and type."""
    if schema.is_numeric:
        return schema
    positions, columns = np.arange(schema.n_features), list(schema.columns)
    is_tested = np.any([np.isin(positions, tree.feature) for tree in trees], axis=0)
    is_read = np.any([np.isin(positions, columns_read(tree)) for tree in trees], axis=0)
    for at, column in enumerate(columns):
        # A value outside an order counts as missing, so even a test for that reads the levels.
        if not (is_read[at] or (is_tested[at] and column.kind == "ordered")):
            columns[at] = _withheld(column, is_tested[at])
    return replace(schema, columns=tuple(columns))


def columns_read(tree: Tree) -> np.ndarray:
    """The columns whose values can change what the tree predicts."""
    return np.append(columns_tested_by_value(tree), tree.term_features)


def columns_tested_by_value(tree: Tree) -> np.ndarray:
    """The columns that some test reads for more than whether they are missing."""
    routes = tree.categories
    reads = (tree.feature >= 0) & np.isfinite(tree.high)
    # A binary test that sends all its categories left only asks whether the value is missing.
    if not tree.is_multiway:
        reads[routes.node] = False
        reads[routes.node[routes.child > 0]] = True
    return tree.feature[reads]


def _withheld(column: Column, is_tested: bool) -> Column:
    if isinstance(column, RankedColumn):
        return column.with_training_values(column.cuts[:0])
    if not isinstance(column, CategoryColumn) or not len(column.levels):
        return column
    is_kept = np.zeros(len(column.levels), bool)
    if is_tested and column.level_kind == "text":
        # The command line reads a word such as NA as missing, unless it is a level.
        is_kept[:] = [level.strip().lower() in _LIKE_MISSING for level in column.levels]
    return replace(column, levels=column.levels[is_kept], is_withheld=True)
