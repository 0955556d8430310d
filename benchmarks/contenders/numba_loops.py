"""The compiled loops of the Numba tree. All release the GIL.

A histogram is (feature, bin, channel). The channels are the class counts or, for regression,
the count and the sum of targets.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

BINS = 256
SMALL_ROWS = 128  # a node this small visits only the bins that its rows fall in
MOST_WAITING = 34  # the smaller child goes first, so at most log2(rows) nodes wait
DESCENT_ROWS = 64

# The right child follows the left. A leaf has left == 0.
NODE = np.dtype([("left", "u4"), ("feature", "u4"), ("threshold", "f4"), ("value", "f4")])

compiled = njit(nogil=True, cache=True, error_model="numpy")


class Data(NamedTuple):
    codes: np.ndarray  # (row, feature)
    edges: np.ndarray  # (feature, bin)
    y: np.ndarray
    classes: int  # 0 for regression


@compiled
def encode(X: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> None:
    for row in range(len(X)):
        for feature in range(X.shape[1]):
            value, code = X[row, feature], np.uint64(0)
            for shift in range(7, -1, -1):  # a binary search with no branch to mispredict
                step = np.uint64(1 << shift)
                code += step * np.uint64(edges[feature, code + step - np.uint64(1)] < value)
            codes[row, feature] = code


@compiled
def accumulate(data: Data, rows: np.ndarray, histogram: np.ndarray) -> None:
    codes, _, y, classes = data
    for row in rows:
        target = y[row]
        if classes:
            for feature in range(codes.shape[1]):
                histogram[feature, codes[row, feature], np.uint32(target)] += 1
        else:
            for feature in range(codes.shape[1]):
                histogram[feature, codes[row, feature], 0] += 1
                histogram[feature, codes[row, feature], 1] += target


@compiled
def _totals(data: Data, rows: np.ndarray) -> np.ndarray:
    totals = np.zeros(max(data.classes, 2))
    for row in rows:
        if data.classes:
            totals[np.uint32(data.y[row])] += 1
        else:
            totals[0] += 1
            totals[1] += data.y[row]
    return totals


@compiled
def _is_pure(y: np.ndarray, rows: np.ndarray) -> bool:
    index = 1
    while index < len(rows) and y[rows[index]] == y[rows[0]]:
        index += 1
    return index == len(rows)


@compiled
def _best_edge(data: Data, rows: np.ndarray, histogram: np.ndarray) -> tuple[int, int]:
    """Return a feature, or -1, and the last bin on its left. Clears a small node's histogram."""
    codes, _, _, classes = data
    is_small = len(rows) <= SMALL_ROWS
    totals = _totals(data, rows) if is_small else histogram[0].sum(axis=0)
    left = np.empty_like(totals)
    occupied = np.empty(BINS // 64, np.uint64)
    best_score, best_feature, best_bin = -1.0, -1, 0
    for feature in range(codes.shape[1]):
        occupied[:] = np.uint64(0) if is_small else ~np.uint64(0)
        if is_small:
            for row in rows:
                code = codes[row, feature]
                occupied[code >> 6] |= np.uint64(1) << np.uint64(code & 63)
        left[:] = 0
        for word in range(len(occupied)):
            bits = occupied[word]
            while bits:
                code = 64 * word + np.int64(trailing_zeros(bits))
                bits &= bits - np.uint64(1)
                n_left = left_squares = right_squares = 0.0
                for channel in range(len(left)):
                    left[channel] += histogram[feature, code, channel]
                    if is_small:
                        histogram[feature, code, channel] = 0
                    if classes or channel == 0:
                        n_left += left[channel]
                    if classes or channel == 1:
                        left_squares += left[channel] ** 2
                        right_squares += (totals[channel] - left[channel]) ** 2
                if 0 < n_left < len(rows):
                    score = left_squares / n_left + right_squares / (len(rows) - n_left)
                    if score > best_score:
                        best_score, best_feature, best_bin = score, feature, code
    return best_feature, best_bin


@compiled
def _partition(column: np.ndarray, last_bin: int, rows: np.ndarray) -> int:
    """Stable, so that rows stay in memory order. Returns how many go left."""
    right = np.empty_like(rows)
    n_left = 0
    for index in range(len(rows)):
        row = rows[index]
        rows[n_left] = right[index - n_left] = row
        n_left += column[row] <= last_bin
    for index in range(n_left, len(rows)):
        rows[index] = right[index - n_left]
    return n_left


@compiled
def split(
    data: Data,
    nodes: np.ndarray,
    first_free: int,
    number: int,
    rows: np.ndarray,
    depth_left: int,
    histogram: np.ndarray,
) -> int:
    """Split a node and return how many rows went left, or make it a leaf and return 0.

    A small node takes an empty histogram, and leaves it empty.
    """
    node = nodes[number]
    if depth_left > 0 and not _is_pure(data.y, rows):
        if len(rows) <= SMALL_ROWS:
            accumulate(data, rows, histogram)
        feature, last_bin = _best_edge(data, rows, histogram)
        if feature >= 0:
            node.left, node.feature = first_free, feature
            node.threshold = data.edges[feature, last_bin]
            return _partition(data.codes[:, feature], last_bin, rows)
    totals = _totals(data, rows)
    node.value = totals.argmax() if data.classes else totals[1] / totals[0]
    return 0


@compiled
def grow_subtree(
    data: Data,
    nodes: np.ndarray,
    first_free: int,
    number: int,
    rows: np.ndarray,
    depth_left: int,
    histogram: np.ndarray,
) -> None:
    """Grow depth first. The node at place i of the stack has histogram i."""
    histograms = np.empty((MOST_WAITING, *histogram.shape))
    histograms[0] = histogram
    empty = np.zeros_like(histogram)
    stack = [(number, 0, len(rows), depth_left)]
    while stack:
        number, start, stop, depth_left = stack.pop()
        place = len(stack)
        own = histograms[place] if stop - start > SMALL_ROWS else empty
        middle = start + split(data, nodes, first_free, number, rows[start:stop], depth_left, own)
        if middle == start:
            continue
        small = (first_free, start, middle, depth_left - 1)
        large = (first_free + 1, middle, stop, depth_left - 1)
        if middle - start > stop - middle:
            small, large = large, small
        first_free += 2
        stack.append(large)
        stack.append(small)
        if depth_left > 1 and large[2] - large[1] > SMALL_ROWS:
            sibling = histograms[place + 1]
            sibling[:] = 0
            accumulate(data, rows[small[1] : small[2]], sibling)
            own -= sibling


@compiled
def descend(nodes: np.ndarray, X: np.ndarray, leaves: np.ndarray) -> None:
    """Move rows from the root to their leaves, a block at a time so that their loads overlap."""
    for start in range(0, len(X), DESCENT_ROWS):
        moving = True
        while moving:
            moving = False
            for row in range(start, min(start + DESCENT_ROWS, len(X))):
                node = nodes[leaves[row]]
                if node.left:
                    leaves[row] = node.left + (X[row, node.feature] > node.threshold)
                    moving = True
