"""Sorting many short runs of floats at once, as packed 64-bit integers."""

import numpy as np


def _keys(values: np.ndarray) -> np.ndarray:
    """Unsigned integers in the order of the values, none of which is NaN or -0.0."""
    signed = values.view(f"i{values.itemsize}")
    keys = signed >> (8 * values.itemsize - 1)
    keys |= np.iinfo(signed.dtype).min
    keys ^= signed
    return keys.view(f"u{values.itemsize}")


def sort_in_segments(
    values: np.ndarray, count: np.ndarray, stable: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Sort `values`, shaped (columns, rows), within consecutive segments of the given lengths.

    Return the order, and where a sorted value equals the next one in its segment.
    """
    n_columns, length = values.shape
    position_bits, segment_bits = (length - 1).bit_length(), len(count).bit_length()
    dropped_bits = max(8 * values.itemsize + position_bits + segment_bits - 64, 0)
    segment = (np.arange(len(count), dtype=np.uint64) << (64 - segment_bits)).repeat(count)
    tags = segment | np.arange(length, dtype=np.uint64)
    positions = (1 << position_bits) - 1

    keys = _keys(values)
    packed = (keys >> dropped_bits if dropped_bits else keys).astype(np.uint64, copy=False)
    packed <<= position_bits
    packed |= tags
    packed.sort(axis=1)
    order = (packed & positions).view(np.intp)
    packed >>= position_bits
    is_tied = np.zeros(values.shape, bool)
    np.equal(packed[:, 1:], packed[:, :-1], out=is_tied[:, :-1])
    if not dropped_bits or not is_tied.any():
        return order, is_tied

    # Keys that agree in their kept bits may still differ.
    ordered = keys.take(order + np.arange(0, n_columns * length, length)[:, None])
    for column in np.flatnonzero(
        (is_tied[:, :-1] & (ordered[:, 1:] < ordered[:, :-1])).any(axis=1)
    ):
        by_value = keys[column].argsort(stable=stable)
        ranks = np.sort(segment.take(by_value) | np.arange(length, dtype=np.uint64)) & positions
        order[column] = by_value.take(ranks.view(np.intp))
        ordered[column] = keys[column].take(order[column])
    is_tied[:, :-1] &= ordered[:, 1:] == ordered[:, :-1]
    return order, is_tied
