"""Weighted sums of a row's cells. Twin: kernels/common/terms.cuh."""

from collections.abc import Callable

import numpy as np


def add_terms(
    read: Callable[[np.ndarray], np.ndarray],
    feature: np.ndarray,
    coefficient: np.ndarray,
    per_row: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """In order. Both arrays are (terms, sums); spare terms repeat the first feature, times 0."""
    total = read(per_row(feature[0])) * per_row(coefficient[0])
    for term in range(1, np.count_nonzero(coefficient.any(axis=1))):
        total += read(per_row(feature[term])) * per_row(coefficient[term])
    return total
