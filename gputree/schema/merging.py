"""One schema for trees that were grown on different tables of the same columns."""

from dataclasses import replace

import numpy as np

from gputree.schema.columns import CategoryColumn, Column, NumberColumn, RankedColumn
from gputree.schema.exact import exact_union, holds
from gputree.schema.schema import Schema
from gputree.tree import CategoryRoutes, Tree


def merged(first: Schema, second: Schema) -> Schema:
    """A schema with the categories and the cuts of both."""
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
    """A column with the categories or the cuts of both, or None if their types differ."""
    if first == second:
        return first
    if type(first) is not type(second) or first.expects != second.expects:
        return None
    if isinstance(first, CategoryColumn):
        assert isinstance(second, CategoryColumn)
        if first.is_withheld and first.kind == second.kind:
            return second
        if "ordered" in (first.kind, second.kind):
            return None
        return with_levels_of(first, second)
    if isinstance(first, RankedColumn):
        assert isinstance(second, RankedColumn)
        pairs = (first.cuts, second.cuts), (first.low, second.low), (first.high, second.high)
        dtype = np.result_type(first.cuts, second.cuts)
        if dtype.kind == "f" or not all(holds(dtype, own) for pair in pairs for own in pair):
            return None
        cuts, low, high = (np.concatenate([own.astype(dtype) for own in pair]) for pair in pairs)
        cuts, once = np.unique(cuts, return_index=True)
        kind = "datetime" if first.kind != second.kind else first.kind
        return RankedColumn(kind, cuts, low[once], high[once], first.zone)
    return NumberColumn()  # booleans beside other numbers


def with_levels_of(first: CategoryColumn, second: CategoryColumn) -> CategoryColumn | None:
    levels = exact_union(first.levels, second.levels)
    if levels is None:
        return None
    is_retyped = first.level_kind == "boolean" and levels.dtype != bool
    return replace(first, levels=levels, level_kind="number" if is_retyped else first.level_kind)


def recoded(tree: Tree, own: Schema, wider: Schema) -> Tree:
    """The same tree, changed to read tables that `wider` encodes rather than `own`."""
    if own == wider:
        return tree
    routes, (feature, low, high) = tree.categories, map(np.copy, tree.cuts())
    category, tested = routes.category, tree.feature[routes.node]
    for at, (old, new) in enumerate(zip(own.columns, wider.columns, strict=True)):
        if isinstance(old, CategoryColumn) and isinstance(new, CategoryColumn) and old != new:
            places = new.levels.searchsorted(old.levels.astype(new.levels.dtype))
            # If the model's file withheld these levels, all their routes lead to the same child,
            # and need no recoding.
            if (category[tested == at] < len(places)).all():
                category[tested == at] = places.take(category[tested == at])
        elif isinstance(old, RankedColumn) and isinstance(new, RankedColumn):
            places = np.append(new.encode(old.cuts), len(new.cuts))
            tests = np.flatnonzero(feature == at)
            low[tests] = places.take(low[tests].astype(np.intp))
            high[tests] = np.where(np.isinf(high[tests]), np.inf, low[tests] + 1)
    categories = CategoryRoutes(CategoryRoutes.key_of(routes.node, category), routes.child)
    return replace(tree.with_cuts(low, high), categories=categories)
