"""A schema for an endless stream, whose memory must not grow with the rows.

It lists a limited number of categories, and treats the rest as unseen. A ranked column lists no
training values, only one origin, and a cell is its distance from that: in nanoseconds for times.
"""

import math
import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree.cells import UNSEEN_CATEGORY
from gputree.schema.columns import CategoryColumn, Column, RankedColumn
from gputree.schema.exact import ATTOSECONDS, tick, ticks
from gputree.schema.schema import Schema
from gputree.tree import Tree, thresholds_as

COLUMN_BYTES = 128  # with its entries in the arrays that have one per column
CODED_COLUMN_BYTES = 2048
VALUE_BYTES = 200  # a level's entries in its column's array and dictionary


class LimitedSchema(NamedTuple):
    """A schema cut down to its limits, and how to recode data to match."""

    schema: Schema
    places: dict[int, np.ndarray]  # by column that gained levels: each old level's new code
    cells: dict[int, np.ndarray]  # by column: the new cell for each of the batch's codes

    def recoded(self, table: np.ndarray) -> np.ndarray:
        """Some of the batch's rows, recoded for `schema`, as a new float64 array."""
        table = table.astype(np.float64, order="C")
        for at, cells in self.cells.items():
            codes = np.fmin(table[:, at], len(cells) - 1).astype(np.intp)
            table[:, at] = cells.take(codes)
        return table


def value_bytes(values: np.ndarray) -> np.ndarray:
    """The memory that keeping each level or label takes."""
    if values.dtype.kind not in "OT":
        return np.full(len(values), VALUE_BYTES + 2 * values.itemsize)
    return VALUE_BYTES + np.fromiter(map(sys.getsizeof, values), np.int64, len(values))


def schema_bytes(schema: Schema) -> int:
    total = COLUMN_BYTES * schema.n_features
    total += sum(map(sys.getsizeof, schema.names or schema.labels or ()))
    for column in schema.columns:
        if isinstance(column, CategoryColumn):
            total += CODED_COLUMN_BYTES + int(value_bytes(column.levels).sum())
        elif isinstance(column, RankedColumn):
            total += CODED_COLUMN_BYTES
    return total


def without_values(schema: Schema) -> Schema:
    """The same columns, with no unordered categories or times yet."""

    def empty(column: Column) -> Column:
        if isinstance(column, RankedColumn):
            return column.with_training_values(column.cuts[:0].copy())
        if isinstance(column, CategoryColumn) and column.kind == "category":
            return replace(column, levels=column.levels[:0].copy())
        return column

    return replace(schema, columns=tuple(map(empty, schema.columns)))


def within_limits(
    known: Schema, wider: Schema, table: np.ndarray, max_levels: int, max_bytes: int
) -> LimitedSchema:
    """Cut down `wider`, which encoded the batch `table`, to the limits.

    The categories of `known` all stay. New ones are added in the order of their first rows.
    """
    columns, places, cells = list(wider.columns), {}, {}
    is_unordered = wider.n_levels > 0
    if is_unordered.any():
        max_bytes = (max_bytes - schema_bytes(without_values(wider))) // int(is_unordered.sum())
    for at, (old, new) in enumerate(zip(known.columns, wider.columns, strict=True)):
        if isinstance(new, RankedColumn):
            columns[at] = anchored = new.with_training_values(_origin(old, new, table[:, at]))
            cells[at] = np.append(_distances(new.cuts, anchored.cuts), np.nan)
        elif isinstance(new, CategoryColumn) and new is not old:
            old_places = _places_of_levels(old, new)
            if is_unordered[at]:
                is_kept = _kept_levels(new.levels, old_places, table[:, at], max_levels, max_bytes)
                unlisted = UNSEEN_CATEGORY if is_kept.any() else np.nan  # as `encode_column` has it
                codes = is_kept.cumsum() - 1
                cells[at] = np.append(np.where(is_kept, codes, unlisted), np.nan)
                old_places, is_unchanged = codes[old_places], 0 < len(old_places) == is_kept.sum()
                columns[at] = old if is_unchanged else replace(new, levels=new.levels[is_kept])
            if len(old_places) and columns[at] is not old:
                places[at] = old_places
    is_same = all(new is old for new, old in zip(columns, known.columns, strict=True))
    return LimitedSchema(
        known if is_same else replace(wider, columns=tuple(columns)), places, cells
    )


def _places_of_levels(old: Column, new: CategoryColumn) -> np.ndarray:
    """The new code of each old level. Empty if a blank column has now taken another type."""
    if isinstance(old, CategoryColumn) and (old.kind, old.expects) == (new.kind, new.expects):
        places = new.encode(old.levels)
        if (places >= 0).all():
            return places.astype(np.intp)
    return np.empty(0, np.intp)


def _kept_levels(
    levels: np.ndarray, old: np.ndarray, codes: np.ndarray, max_levels: int, max_bytes: int
) -> np.ndarray:
    is_kept = np.zeros(len(levels), bool)
    is_kept[old] = True
    if len(old) < max_levels:
        met, first_row = np.unique(codes[codes == codes].astype(np.intp), return_index=True)
        met = met[first_row.argsort()]
        new = met[~is_kept[met]][: max_levels - len(old)]
        room = max_bytes - value_bytes(levels[old]).sum()
        new = new[value_bytes(levels[new]) <= room]  # one huge text must not shut out the rest
        is_kept[new[value_bytes(levels[new]).cumsum() <= room]] = True
    return is_kept


def _origin(old: Column, new: RankedColumn, ranks: np.ndarray) -> np.ndarray:
    if isinstance(old, RankedColumn) and len(old.cuts):
        return old.cuts.astype(new.cuts.dtype)
    return new.cuts[ranks[ranks == ranks][:1].astype(np.intp)]


def _unit(values: np.ndarray) -> int:
    return ATTOSECONDS["ns"] if values.dtype.kind in "mM" else 1


def _distances(values: np.ndarray, origin: np.ndarray) -> np.ndarray:
    if not len(origin):
        return np.full(len(values), np.nan)
    own, start = ticks(values), ticks(origin)
    # The larger less the smaller always fits 64 unsigned bits.
    apart = np.maximum(own, start).astype(np.uint64) - np.minimum(own, start).astype(np.uint64)
    return np.where(own < start, -1.0, 1.0) * apart * (tick(values) / _unit(values))


def for_prediction(schema: Schema, tree: Tree, is_narrow: bool) -> tuple[Schema, Tree]:
    """Turn a stream's schema and tree into ordinary ones, which predict and export as usual.

    In the stream's tree, `low` is a threshold on the stream's cells. `is_narrow` says that the
    cells are all float32 values.
    """
    columns, low, high = list(schema.columns), tree.low.copy(), tree.high.copy()
    is_cut = np.isfinite(tree.threshold) & ~tree.is_leaf
    if is_narrow:  # exports need `low` and `high` to be float32 neighbours
        below = thresholds_as(low[is_cut], np.dtype(np.float32))
        low[is_cut], high[is_cut] = below, np.nextafter(below, np.inf)
    for at, column in enumerate(schema.columns):
        if isinstance(column, RankedColumn):
            on_column = tree.feature == at
            tests = np.flatnonzero(on_column & is_cut)
            cuts, places = np.unique(_values_at(tree.low[tests], column.cuts), return_inverse=True)
            after = (ticks(cuts) + 1).view(cuts.dtype)
            columns[at] = replace(column, cuts=cuts, low=cuts, high=after)
            low[on_column] = len(cuts)
            low[tests], high[tests] = places, places + 1
        elif isinstance(column, CategoryColumn) and column.kind == "ordered":
            tests = np.flatnonzero((tree.feature == at) & is_cut)
            low[tests] = np.clip(np.floor(tree.low[tests]), 0, len(column.levels) - 2)
            high[tests] = low[tests] + 1
    return replace(schema, columns=tuple(columns)), tree.with_cuts(low, high)


def _values_at(distances: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """The last value at or below each distance, allowing for how far-off values were rounded."""
    limits, unit, size = np.iinfo(ticks(origin).dtype), _unit(origin), tick(origin)
    values = [
        int(ticks(origin)[0]) + (math.floor(each) + int(math.ulp(each) / 2)) * unit // size
        for each in distances.tolist()
    ]
    inside = [min(max(each, limits.min + 1), limits.max - 1) for each in values]
    return np.array(inside, limits.dtype).view(origin.dtype)
