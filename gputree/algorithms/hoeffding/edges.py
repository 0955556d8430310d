"""Where a leaf's bins begin and end. The last axis of `edges` is sorted, and ends in infinities."""

import numpy as np

from gputree.engine.protocols.hoeffding import N_EDGES

_POWERS = np.array([float(f"1e{power}") for power in range(-300, 301)])
_ONE = len(_POWERS) // 2
_SIX_DIGITS = 1e-5


def edges_between(sample: np.ndarray) -> np.ndarray:
    """Put an edge after each sampled value. A value that repeats gets a bin to itself."""
    is_value = sample < np.inf
    spread = np.where(is_value, sample, -np.inf).max(axis=-1, keepdims=True) - sample[..., :1]
    margin = np.where(spread > 0, spread / N_EDGES, 1)
    following = np.roll(sample, -1, axis=-1)
    starts_run = (sample == following) & (sample != np.roll(sample, 1, axis=-1))
    low = np.where(starts_run, sample - margin, sample)
    high = np.where(following < np.inf, following, sample + margin)
    short = _short_decimal_near_middle(low, high)
    edges = np.where(is_value & (low <= short) & (short < high) & (low > -np.inf), short, sample)
    return np.sort(edges + 0.0, axis=-1)


def _short_decimal_near_middle(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return a number of few digits, since edges become thresholds that people read."""
    power = np.maximum(_POWERS.searchsorted(high / 2 - low / 2, "right") - 1, 0)
    # Negative powers of ten are not exact, so divide by the positive ones.
    up, down = _POWERS[np.maximum(power, _ONE)], _POWERS[np.maximum(2 * _ONE - power, _ONE)]
    return np.rint((low / 2 + high / 2) / up * down) * up / down


def central_edge(edges: np.ndarray, has_rows: np.ndarray, cut: np.ndarray) -> np.ndarray:
    """Return the threshold for a cut after bin `cut`: the edge most nearly midway between rows.

    Any edge across the empty bins that follow gives the same split. The first would cut a 0/1
    column at 0, since a repeated value lies on the upper edge of its bin. `has_rows` is by bin, as
    `edges` is; `cut` lacks that last axis.
    """
    bins, cut = np.arange(edges.shape[-1]), cut[..., None]
    following = (has_rows & (bins > cut)).argmax(axis=-1, keepdims=True)
    start = np.where(cut > 0, np.take_along_axis(edges, cut - 1, -1), -np.inf)
    middle = start / 2 + np.take_along_axis(edges, following, -1) / 2
    own, last = (np.take_along_axis(edges, at, -1) for at in (cut, np.maximum(following - 1, cut)))
    distance = np.abs(edges - np.fmin(np.fmax(middle, own), last))
    nearest = np.where((own <= edges) & (edges <= last), distance, np.inf).argmin(axis=-1)
    return np.take_along_axis(edges, nearest[..., None], -1)[..., 0]


def _edge_just_below(value: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return a short decimal just below each value. The next float below 0 is -5e-324."""
    gap = np.where(edges > value, edges, np.inf).min(axis=1, keepdims=True) - value
    margin = np.minimum(gap / N_EDGES, np.where(value == 0, 1, np.abs(value) * _SIX_DIGITS))
    short = _short_decimal_near_middle(value - margin, value)
    return np.where((-np.inf < short) & (short < value), short + 0.0, np.nextafter(value, -np.inf))


def with_new_outer_bin(
    edges: np.ndarray, sums: np.ndarray, value: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Close the outer bin that `value` lies in at that value, and open an empty bin beyond it.

    To make room, the lightest two neighbouring bins merge. Returns the new `edges`, shaped (pairs,
    N_EDGES), and `sums`, shaped (pairs, N_EDGES + 1, classes).
    """
    pair, n_finite = np.arange(len(edges))[:, None], (edges < np.inf).sum(axis=1, keepdims=True)
    is_top = (edges < value[:, None]).sum(axis=1, keepdims=True) == n_finite
    new_edge = np.where(is_top, value[:, None], _edge_just_below(value[:, None], edges))
    edges = np.sort(np.hstack([edges, new_edge]), axis=1)
    opened, bins = np.where(is_top, n_finite + 1, 0), np.arange(N_EDGES + 2)
    sums = sums[pair, np.minimum(bins - (bins > opened), N_EDGES)] * (bins != opened)[..., None]

    weight = sums.sum(axis=2)
    cost = np.where(edges < np.inf, weight[:, :-1] + weight[:, 1:], -1)
    cost[pair, opened - is_top] = np.iinfo(np.int64).max
    kept = bins[:-1] + (bins[:-1] >= cost.argmin(axis=1)[:, None])
    return edges[pair, kept[:, :-1]], np.diff(sums.cumsum(axis=1)[pair, kept], axis=1, prepend=0)


def recoded_edges(codes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Move edges or thresholds on an ordered column, after its levels moved to `places`."""
    is_inside = (codes >= 0) & (codes < np.inf)
    level = np.where(is_inside, np.minimum(codes, len(places) - 1), 0).astype(np.intp)
    return np.where(is_inside, places.take(level) + np.minimum(codes - level, 0.5), codes)
