"""A tree's tests in the user's own terms."""

import numpy as np

from gputree.export import wording
from gputree.schema import CategoryColumn, Column, RankedColumn
from gputree.tree import NONE_MISSING, CategoryRoutes, Tree


def conditions(tree: Tree, node: int, column: Column, max_categories: int | None) -> list[str]:
    """For each child, the words that follow the column's name."""
    if isinstance(column, CategoryColumn) and tree.is_categorical[node]:
        listed = _categories_against_the_rest(tree, node)
        order = -1 if tree.unseen_child[node] else 1
        if not len(listed):
            return ["is not missing", "is missing"][::order]
        shown = _set_of(column, listed, max_categories)
        words = [f"not in {shown}", f"in {shown}"][::order]
    elif np.isinf(tree.high[node]):
        return ["is not missing", "is missing"]
    elif column.kind == "boolean":
        words = ["is False", "is True"]
    else:
        threshold = _threshold(tree, node, column)
        words = [f"<= {threshold}", f">  {threshold}"]
    if tree.missing_seen[node] != NONE_MISSING:
        words[tree.missing_seen[node]] += " or missing"
    return words


def _categories_against_the_rest(tree: Tree, node: int) -> np.ndarray:
    """The categories that do not go where unseen ones do."""
    routes = tree.categories
    start, end = routes.keys.searchsorted(routes.key_of(np.array([node, node + 1]), np.zeros(2)))
    own = CategoryRoutes(routes.keys[start:end], routes.child[start:end])
    return own.category[own.child != tree.unseen_child[node]]


def _set_of(column: CategoryColumn, codes: np.ndarray, max_categories: int | None) -> str:
    shown = [_level(column, code) for code in codes[:max_categories]]
    if len(shown) < len(codes):
        shown.append(f"... {len(codes) - len(shown):,} more")
    return "{" + ", ".join(shown) + "}"


def _level(column: CategoryColumn, code: int) -> str:
    return wording.level(column.levels[code], column.level_kind, column.zone)


def _threshold(tree: Tree, node: int, column: Column) -> str:
    threshold = tree.threshold[node]
    if isinstance(column, CategoryColumn):
        return _level(column, int(threshold))
    if not isinstance(column, RankedColumn):
        return wording.number_between(tree.low[node], tree.high[node], threshold)
    at = int(threshold)
    if column.kind == "integer":
        return str(column.cuts[at])
    low, high, cut = column.low[at], column.high[at], column.cuts[at]
    return wording.time_between(low, high, cut, column.kind, column.zone)
