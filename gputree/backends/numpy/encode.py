"""Give every cell a bin. Bins only need to be monotone and roughly even."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gputree.engine.host_table import Table, check_block
from gputree.engine.protocols.core import MISSING_BIN, N_BINS
from gputree.engine.protocols.shards import SharedBins
from gputree.ranges import gather, slices
from gputree.threads import Threads
from gputree.tuning import Tuning

SAMPLE_ROWS = 8192
FEATURES_AT_ONCE = 48  # each needs a table of N_RUNGS bytes while it is encoded

# A value is looked up by the top 18 bits of float32(value - centre): its "rung". Rungs are spaced
# logarithmically, which suits offsets, heavy tails and outliers alike.
RUNG_SHIFT = 14
N_RUNGS = 1 << (32 - RUNG_SHIFT)
SIGN_RUNG = N_RUNGS // 2
INFINITE_RUNG = 0x7F800000 >> RUNG_SHIFT


@dataclass(frozen=True)
class Bins:
    codes: np.ndarray  # (features, rows): each cell's bin. Empty if every node is sorted whole
    centre: np.ndarray  # per feature
    last_rung: np.ndarray  # (features, bins)
    only_value: np.ndarray  # (features, bins): the one value in a bin, or NaN if it has several
    has_missing: bool = False

    def bin_of(self, feature: np.ndarray, value: np.ndarray) -> np.ndarray:
        rung = _signed_rungs(value - self.centre[feature])
        return (self.last_rung[feature] < rung[:, None]).sum(axis=1)

    def are_within(self, values: np.ndarray) -> np.ndarray:
        """Whether a value for each feature and bin lies in that bin or an earlier one."""
        return _signed_rungs(values - self.centre[:, None]) <= self.last_rung


def _blank_bins(table: Table) -> Bins:
    shape = table.n_features, N_BINS
    codes, centre = np.empty((shape[0], 0), np.uint8), np.empty(shape[0], table.dtype)
    last_rung = np.full(shape, INFINITE_RUNG, np.int32)
    return Bins(codes, centre, last_rung, np.full(shape, np.nan, table.dtype))


def choose_bins(table: Table, max_bins: int) -> Bins:
    """Bins from a sample. They hold no rows yet, so their `only_value` is a guess."""
    bins = _blank_bins(table)
    rows = np.random.default_rng(0).integers(table.n_rows, size=min(SAMPLE_ROWS, table.n_rows))
    with np.errstate(all="ignore"):
        for at in range(table.n_features):
            values = np.sort(table.cells(rows, np.array(at)))
            sample = values[np.isfinite(values)]
            bins.centre[at] = _choose_edges(
                sample, max_bins, bins.last_rung[at], bins.only_value[at]
            )
    return bins


def encode(
    table: Table, tuning: Tuning, threads: Threads, chosen: SharedBins | None = None
) -> Bins:
    if table.n_rows <= tuning.small_node_rows:
        return replace(_blank_bins(table), has_missing=table.check(tuning.block_cells))
    chosen = chosen or choose_bins(table, tuning.max_bins)
    codes = np.empty((table.n_features, table.n_rows), np.uint8)
    bins = Bins(codes, chosen.centre, chosen.last_rung, chosen.only_value.copy())
    has_missing = []
    for features in slices(table.n_features, FEATURES_AT_ONCE):
        lookup = _bin_of_each_rung(bins.last_rung[features])
        blocks = slices(table.n_rows, tuning.block_cells // len(lookup))
        has_missing += threads.map(partial(_encode_block, table, bins, features, lookup), blocks)
    return replace(bins, has_missing=any(has_missing))


def _bin_of_each_rung(last_rung: np.ndarray) -> np.ndarray:
    """Shaped (features, N_RUNGS). The rungs beyond infinity are those of NaN."""
    lookup = np.full((len(last_rung), N_RUNGS), MISSING_BIN, np.uint8)
    for own, widths in zip(lookup, np.diff(last_rung, prepend=-INFINITE_RUNG - 1), strict=True):
        ascending = np.arange(N_BINS, dtype=np.uint8).repeat(widths)
        own[: INFINITE_RUNG + 1] = ascending[INFINITE_RUNG:]
        own[SIGN_RUNG : SIGN_RUNG + INFINITE_RUNG + 1] = ascending[INFINITE_RUNG::-1]
    return lookup


def _encode_block(
    table: Table, bins: Bins, features: slice, lookup: np.ndarray, rows: slice
) -> bool:
    block = np.ascontiguousarray(table.array[rows, features])
    has_missing = check_block(block, features.start)
    first_rung = np.arange(0, lookup.size, N_RUNGS, dtype=np.uint32)
    codes = gather(lookup, _rungs(block - bins.centre[features]) + first_rung)
    _write_codes(bins, features, rows, block, codes)
    return has_missing


def _write_codes(
    bins: Bins, features: slice, rows: slice, block: np.ndarray, codes: np.ndarray
) -> None:
    """Also mark the bins that turn out to hold more than their `only_value`."""
    bins.codes[features, rows], only_value = codes.T, bins.only_value[features]
    if not np.isnan(only_value).all():
        place = codes + np.arange(0, only_value.size, N_BINS)
        guess = only_value.take(place)
        only_value.put(place[(block < guess) | (block > guess)], np.nan)


def with_rows(bins: Bins, table: Table, rows: slice) -> Bins:
    """Put further rows in the same bins. Their codes are written in place."""
    block = table.array[rows].astype(table.dtype, copy=False)
    has_missing = bins.has_missing or bool(np.isnan(block).any())
    bins = replace(bins, only_value=bins.only_value.copy(), has_missing=has_missing)
    if bins.codes.size:
        with np.errstate(over="ignore"):
            rungs = _signed_rungs(block - bins.centre).T
        codes = np.array(list(map(np.searchsorted, bins.last_rung, rungs))).T
        _write_codes(bins, slice(None), rows, block, np.where(np.isnan(block), MISSING_BIN, codes))
    return bins


def category_codes(table: Table, n_levels: np.ndarray) -> np.ndarray:
    """The unordered columns, as (features, rows). Missing is one past a feature's last category."""
    unordered, rows = np.flatnonzero(n_levels), np.arange(table.n_rows)
    codes = np.empty((len(unordered), table.n_rows), np.min_scalar_type(n_levels.max()))
    for own, feature in zip(codes, unordered, strict=True):
        own[:] = np.fmin(table.cells(rows, np.array([feature])), n_levels[feature])
    return codes


def _rungs(centred: np.ndarray) -> np.ndarray:
    return centred.astype(np.float32, copy=False).view(np.uint32) >> RUNG_SHIFT


def _signed_rungs(centred: np.ndarray) -> np.ndarray:
    rungs = _rungs(centred).view(np.int32)
    return np.where(rungs >= SIGN_RUNG, SIGN_RUNG - rungs, rungs)


def _choose_edges(
    sample: np.ndarray, max_bins: int, last_rung: np.ndarray, only_value: np.ndarray
) -> float:
    """From one feature's sorted sample, fill `last_rung`, guess `only_value`, return the centre."""
    if not len(sample):
        sample = np.zeros(1, sample.dtype)
    options = [(_signed_rungs(sample - centre), centre) for centre in (0, sample[len(sample) // 2])]
    rungs, centre = max(options, key=lambda option: np.count_nonzero(np.diff(option[0])))

    last = np.flatnonzero(np.append(rungs[1:] != rungs[:-1], True))
    if len(last) < max_bins:
        # Spare bins fence off the commonest values from any that the sample missed.
        commonest = last[np.argsort(-np.diff(last, prepend=-1))[: max_bins - 1 - len(last)]]
        edges = np.concatenate([rungs[last], rungs[commonest] - 1])
    else:
        edges = rungs[np.arange(1, max_bins) * len(rungs) // max_bins]
        edges[:-1] -= edges[1:] == edges[:-1]  # a rung that fills several quantiles gets its own
    edges = np.unique(np.maximum(edges, -INFINITE_RUNG))  # the last rung of each bin
    last_rung[: len(edges)] = edges

    ends = np.append(rungs.searchsorted(edges, "right"), len(rungs))
    starts = np.append(0, ends[:-1])
    filled = np.flatnonzero(ends > starts + 1)
    constant = filled[sample[starts[filled]] == sample[ends[filled] - 1]]
    only_value[constant] = sample[starts[constant]] + 0  # -0.0 becomes 0.0
    return centre
