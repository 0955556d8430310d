"""Where a random cut falls. Twin: kernels/cart/random_cuts.cu."""

import numpy as np

from gputree.engine.draws import random_bits, uniform


def drawn_pivots(
    path: np.ndarray, feature: np.ndarray, lowest: np.ndarray, highest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's pivot, and whether its missing values go right."""
    bits = random_bits(path, feature)
    share = uniform(bits)
    drawn, pivot = lowest * (1 - share) + highest * share, lowest
    # As float32 if that fits, so that the table's own float type makes no difference.
    for dtype in {lowest.dtype: 0, np.dtype(np.float32): 0}:
        rounded = drawn.astype(dtype)
        pivot = np.where((lowest <= rounded) & (rounded < highest), rounded, pivot)
    # A constant feature can still part its missing rows from the rest.
    return pivot, (bits & 1 == 1) | (lowest == highest)
