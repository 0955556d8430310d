"""One schema for trees that were grown on different tables of the same columns."""

from dataclasses import replace

import numpy as np

from gputree.schema.columns import CategoryColumn, Column, RankedColumn
from gputree.schema.schema import Schema
from gputree.tree import CategoryRoutes, Tree


def merged(first: Schema, second: Schema) -> Schema:
    """With the categories and the cuts of both."""
    if (first.names, first.n_features) != (second.names, second.n_features):
        raise ValueError("X must have the same columns as before, in the same order.")
    columns = [merged_column(*pair) for pair in zip(first.columns, second.columns, strict=True)]
    for at in [at for at, column in enumerate(columns) if column is None]:
        raise ValueError(
            f"Column {first.names[at] if first.names else at!r} of X must have the same type as "
            "before; if it is ordered, it must have the same categories too."
        )
    return replace(first, columns=tuple(filter(None, columns)))


def merged_column(first: Column, second: Column) -> Column | None:
    if first == second:
        return first
    if type(first) is not type(second) or first.expects != second.expects:
        return None
    if isinstance(first, CategoryColumn):
        assert isinstance(second, CategoryColumn)
        if "ordered" in (first.kind, second.kind):
            return None
        return replace(first, levels=np.union1d(first.levels, second.levels))
    if isinstance(first, RankedColumn):
        assert isinstance(second, RankedColumn)
        cuts, low, high = (
            np.concatenate([getattr(first, name), getattr(second, name)])
            for name in ("cuts", "low", "high")
        )
        cuts, once = np.unique(cuts, return_index=True)
        kind = "datetime" if first.kind != second.kind else first.kind
        column = RankedColumn(kind, cuts, low[once], high[once], first.zone)
        return column if cuts.dtype.kind != "f" else None
    return first


def recoded(tree: Tree, own: Schema, wider: Schema) -> Tree:
    """The tree for tables that the wider schema makes."""
    if own == wider:
        return tree
    routes, (feature, low, high) = tree.categories, map(np.copy, tree.cuts())
    category, tested = routes.category, tree.feature[routes.node]
    for at, (old, new) in enumerate(zip(own.columns, wider.columns, strict=True)):
        if isinstance(old, CategoryColumn) and isinstance(new, CategoryColumn) and old != new:
            places = new.levels.searchsorted(old.levels)
            category[tested == at] = places.take(category[tested == at])
        elif isinstance(old, RankedColumn) and isinstance(new, RankedColumn):
            places = np.append(new.cuts.searchsorted(old.cuts), len(new.cuts))
            tests = np.flatnonzero(feature == at)
            low[tests] = places.take(low[tests].astype(np.intp))
            high[tests] = np.where(np.isinf(high[tests]), np.inf, low[tests] + 1)
    categories = CategoryRoutes(CategoryRoutes.key_of(routes.node, category), routes.child)
    return replace(tree.with_cuts(low, high), categories=categories)
