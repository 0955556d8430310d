"""Find each cell's place in its leaf's histogram. Twin: kernels/hoeffding/stream_histogram.cu."""

import numpy as np

from gputree.engine.protocols.hoeffding import (
    LEAF_BINS,
    Additions,
    RoutedRows,
    first_level_places,
    n_places,
)
from gputree.ranges import gather, slices

BLOCK_CELLS = 1 << 14  # the search passes over a block many times, so it must stay in cache


def stream_histogram(rows: RoutedRows) -> Additions:
    n_rows, n_features = rows.table.shape
    edges, first_bin = rows.edges.reshape(-1), np.arange(n_features) * LEAF_BINS
    unordered = np.flatnonzero(rows.n_levels)
    first_level, width = first_level_places(rows.n_levels)[unordered], n_places(rows.n_levels)
    cell = np.empty((n_rows, n_features), np.intp)
    for block in slices(n_rows, BLOCK_CELLS // n_features):
        values, slot, place = rows.table[block], rows.slot[block, None], cell[block]
        first_edge = slot * (n_features * LEAF_BINS)
        np.add(first_edge, first_bin, out=place)
        step = LEAF_BINS
        while step := step // 2:
            is_above = ~(values <= gather(edges[step - 1 :], place))  # NaN counts as above
            place += is_above.view(np.uint8) * np.uint8(step)
        if len(unordered):
            place -= first_edge
            codes = np.fmax(values[:, unordered], -1).astype(np.intp)
            place[:, unordered] = np.where(codes >= 0, first_level + codes, place[:, unordered])
            place += slot * width
        place *= rows.n_classes
        place += rows.label[block, None]
    return Additions.of(rows, cell)
