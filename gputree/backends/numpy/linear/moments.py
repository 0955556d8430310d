"""Sums of products of quantized rows' codes.

Rows are summed in blocks so short that float64 matrix products are exact.
"""

import numpy as np

from gputree.backends.numpy.linear.quantized_rows import Quantized, QuantizedArrays
from gputree.backends.numpy.state import Training
from gputree.engine.elementwise import whole
from gputree.engine.protocols.linear import MAX_CODED_WEIGHT, CutWindows, MarginFilter
from gputree.engine.sorting import sort_in_segments
from gputree.ranges import counts_within, group_ranges, offsets, slices, spans

EXACT_WEIGHT = 1 << 23  # a block's most weight: times two codes, it is below 2^53
LONGEST_BLOCK = 320  # BLAS takes over half as long again, per row, on blocks of 1,024
BLOCK_CODES = 1 << 15


def moments(
    training: Training, quantized: Quantized, slot: np.ndarray, margins: MarginFilter | None
) -> np.ndarray:
    data = quantized.data
    start, count = offsets(quantized.n_rows).take(slot), quantized.n_rows.take(slot)
    found = np.zeros((len(slot), *data.codes.shape[1:] * 2), np.int64)

    def add(pairs: slice) -> None:
        own = count[pairs]
        index, label = spans(start[pairs], own), None
        if margins is not None:
            label = margins.label[pairs].astype(np.int16)
            side = np.where(data.codes[:, -1].take(index) == label.repeat(own), 1, -1)
            reach, normal = np.zeros(len(index), np.int64), margins.normal[pairs]
            for column in np.flatnonzero(normal.any(axis=0)).tolist():
                codes = data.codes.take(index * data.codes.shape[1] + column)
                reach += normal[:, column].repeat(own) * codes
            kept = np.flatnonzero(reach * side < margins.reach[pairs].repeat(own))
            index, own = index.take(kept), counts_within(kept, own)
        _add_products(data, index, own, label, found[pairs])

    training.threads.map(add, group_ranges(count, training.tuning.block_cells // 8))
    return found


def moments_along(
    training: Training, quantized: Quantized, windows: CutWindows, n_groups: int
) -> tuple[np.ndarray, np.ndarray]:
    data = quantized.data
    start, count = offsets(quantized.n_rows).take(windows.slot), quantized.n_rows.take(windows.slot)
    found = np.zeros((len(count), n_groups + 1, *data.codes.shape[1:] * 2), np.int64)
    highest = np.full((len(count), n_groups + 1), np.nan)

    def add(pairs: slice) -> None:
        own = count[pairs]
        index, first = spans(start[pairs], own), offsets(own)
        values = training.table.cells(data.rows.take(index), windows.feature[pairs].repeat(own))
        values = np.fmin(values, np.inf) + 0
        [order], [is_tied] = sort_in_segments(values[None], own)
        index, values = index.take(order), values.take(order)

        weight = 1 if data.weights is None else whole(data.weights.take(index))
        through = np.append(0, (weight * (values < np.inf)).cumsum())
        end = np.flatnonzero(~is_tied) + 1  # of each run of equal values
        begin, n_runs = np.append(0, end[:-1]), counts_within(end - 1, own)
        # A run's group is where the middle of its weight lies in the pair's window.
        low, earlier = windows.start[pairs], through.take(first)
        high = np.minimum(windows.end[pairs], through.take(first + own) - earlier)
        twice_middle = through[begin] + through[end] - (2 * (earlier + low)).repeat(n_runs)
        twice_width = 2 * np.maximum(high - low, 1).repeat(n_runs)
        group = (np.maximum(twice_middle, 0) * n_groups // twice_width).clip(max=n_groups - 1)
        group[values.take(begin) == np.inf] = n_groups
        group += np.arange(0, len(own) * (n_groups + 1), n_groups + 1).repeat(n_runs)

        size = np.bincount(group, end - begin, len(own) * (n_groups + 1)).astype(np.intp)
        highest[pairs].flat = np.where(size, values.take(size.cumsum() - 1), np.nan)
        _add_products(data, index, size, None, found[pairs].reshape(-1, *found.shape[2:]))

    training.threads.map(add, group_ranges(count, training.tuning.block_cells // 16))
    return found, highest[:, :-1]


def _add_products(
    data: QuantizedArrays,
    index: np.ndarray,
    count: np.ndarray,
    label: np.ndarray | None,
    sums: np.ndarray,
) -> None:
    """Add each group's products to `sums`. `index` lists `count` rows for each group in turn.

    Each group is padded to whole blocks, so that one `matmul` serves many groups.
    """
    longest = LONGEST_BLOCK if data.weights is None else EXACT_WEIGHT // MAX_CODED_WEIGHT
    typical = len(index) // max(int(np.count_nonzero(count)), 1)
    length = min(max(typical // 3 if typical > 96 else typical + typical // 4, 4), longest)
    n_blocks = -(-count // length)
    group = np.arange(len(count)).repeat(n_blocks)
    padded = np.full((len(group), length), len(data.codes) - 1)
    padded.ravel()[spans(offsets(n_blocks) * length, count)] = index
    for blocks in slices(len(group), 4 * BLOCK_CODES // (length + sums.shape[1]) // sums.shape[1]):
        rows, own = padded[blocks], group[blocks]
        codes = data.codes.take(rows, axis=0).astype(np.float64)
        if label is not None:  # the class becomes 1 or -1, and stays 0 in the padding
            codes[..., -1] = np.where(codes[..., -1] == label[own, None], 1, -1) * codes[..., 0]
        weighted = codes if data.weights is None else codes * data.weights.take(rows)[..., None]
        products = np.matmul(weighted.transpose(0, 2, 1), codes).astype(np.int64)
        starts = np.flatnonzero(np.diff(own, prepend=-1))
        sums[own[starts]] += np.add.reduceat(products, starts)
