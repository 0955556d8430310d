"""Find each cell's place in its leaf's histogram. Twin: backends/numpy/hoeffding/."""

import numpy as np

from gputree.backends.numba.runtime import scalars  # noqa: F401  (compiles `whole`)
from gputree.backends.numba.runtime.compiling import Entry, inlined
from gputree.backends.numba.runtime.records import Doubles, Longs, Record
from gputree.engine.elementwise import whole
from gputree.engine.protocols.hoeffding import LEAF_BINS, Additions, RoutedRows


class Counting(Record):
    """The fields of `RoutedRows`, and the result."""

    table: Doubles
    slot: Longs
    label: Longs
    edges: Doubles
    n_levels: Longs
    n_classes: int
    cell: Longs


def stream_histogram(rows: RoutedRows) -> Additions:
    counting = Counting(
        table=np.ascontiguousarray(rows.table),
        slot=np.ascontiguousarray(rows.slot, np.int64),
        label=np.ascontiguousarray(rows.label, np.int64),
        edges=np.ascontiguousarray(rows.edges),
        n_levels=np.ascontiguousarray(rows.n_levels, np.int64),
        n_classes=rows.n_classes,
        cell=np.empty(rows.table.size, np.int64),
    )
    find_cells(counting)
    return Additions.of(rows, counting.cell)


@Entry
def find_cells(counting: Counting) -> int:
    n_levels, n_classes = counting.n_levels, counting.n_classes
    n_features = len(n_levels)
    n_bins = n_places = n_features * LEAF_BINS
    for feature in range(n_features):
        n_places += n_levels[feature]
    for row in range(len(counting.slot)):
        values, cells = counting.table[row * n_features :], counting.cell[row * n_features :]
        edges, first_level = counting.edges[counting.slot[row] * n_bins :], n_bins
        first_cell = counting.slot[row] * n_places * n_classes + counting.label[row]
        for feature in range(n_features):
            value, first_bin = values[feature], feature * LEAF_BINS
            if n_levels[feature] and value >= 0:
                place = first_level + whole(value)
            else:
                place = first_bin + _bin_of(edges[first_bin:], value)
            cells[feature] = first_cell + place * n_classes
            first_level += n_levels[feature]
    return 0


@inlined
def _bin_of(edges: Doubles, value: float) -> int:
    """A binary search of LEAF_BINS, written out so that it has no branch. NaN counts as above."""
    found = (not value <= edges[15]) << 4
    found += (not value <= edges[found + 7]) << 3
    found += (not value <= edges[found + 3]) << 2
    found += (not value <= edges[found + 1]) << 1
    return found + (not value <= edges[found])
