"""Sums of residuals times codes, in bands of each column. Twin: kernels/linear/moments.cu."""

import numpy as np

from gputree.backends.numpy.linear.quantized_rows import Quantized
from gputree.backends.numpy.state import Training
from gputree.engine.protocols.linear import MAX_RESIDUAL, RESIDUAL_SHIFT, ResidualBands
from gputree.ranges import group_ranges, offsets, slices

BLOCK_ROWS = 512  # times a weight, a residual and a code, it is below 2^53


def residual_sums(training: Training, quantized: Quantized, bands: ResidualBands) -> np.ndarray:
    (_, codes, weights), count = quantized.data, quantized.n_rows
    start, normal = offsets(count), np.ldexp(bands.normal.astype(np.float64), -RESIDUAL_SHIFT)
    found = np.zeros((*bands.low.shape, codes.shape[1]), np.int64)

    def add(slots: slice) -> None:
        for slot in range(slots.start, slots.stop):
            low, high = bands.low[slot, ..., None], bands.high[slot, ..., None]
            for block in slices(count[slot], BLOCK_ROWS):
                rows = slice(start[slot] + block.start, start[slot] + block.stop)
                columns = codes[rows].T.copy()
                terms = columns.astype(np.float64)
                terms *= np.floor(normal[slot] @ terms).clip(-MAX_RESIDUAL, MAX_RESIDUAL)
                terms[-1] = 1
                if weights is not None:
                    terms *= weights[rows]
                is_inside = (columns[1:-1] >= low) & (columns[1:-1] <= high)
                sums = is_inside.reshape(-1, terms.shape[1]).astype(np.float64) @ terms.T
                found[slot] += sums.astype(np.int64).reshape(found.shape[1:])

    training.threads.map(add, group_ranges(count, training.tuning.block_cells // 16))
    return found
