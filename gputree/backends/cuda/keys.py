"""Keys on the host. Twin: key_of and value_of in kernels/common/basics.cuh."""

import numpy as np


def keys_of(values: np.ndarray) -> np.ndarray:
    magnitude = np.abs(values).view(f"u{values.itemsize}")
    zero = magnitude.dtype.type(1 << 8 * values.itemsize - 1)
    return np.where(values < 0, zero - magnitude, zero + magnitude)


def values_of(keys: np.ndarray) -> np.ndarray:
    """The highest and the lowest key both come back as NaN."""
    zero = keys.dtype.type(1 << 8 * keys.itemsize - 1)
    magnitude = np.where(keys < zero, np.minimum(zero - keys, zero - 1), keys - zero)
    values = magnitude.view(f"f{keys.itemsize}")
    return np.where(keys < zero, -values, values)
