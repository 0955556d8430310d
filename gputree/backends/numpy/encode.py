"""Give every cell a bin. Bins only need to be monotone and roughly even."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gputree.backends.numpy.pieces import Piece
from gputree.engine.host_table import Table, check_block
from gputree.engine.protocols.core import N_BINS
from gputree.engine.protocols.shards import SharedBins
from gputree.ranges import gather, slices, spread
from gputree.threads import Threads
from gputree.tuning import Tuning

SAMPLE_ROWS = 512  # times the square root of the number of bins

# A value is looked up by the top 18 bits of float32(value - centre): its "rung". Rungs are spaced
# logarithmically, which suits offsets, heavy tails and outliers alike.
RUNG_SHIFT = 14
N_RUNGS = 1 << (32 - RUNG_SHIFT)
SIGN_RUNG = N_RUNGS // 2
INFINITE_RUNG = 0x7F800000 >> RUNG_SHIFT


@dataclass(frozen=True)
class Bins:
    """The codes come in both layouts: a histogram reads whole rows, all else single features."""

    by_row: np.ndarray  # (feature groups, rows, group width)
    by_feature: np.ndarray  # (features, rows)
    centre: np.ndarray  # per feature
    last_rung: np.ndarray  # (features, bins)
    only_value: np.ndarray  # (features, bins): the one value in a bin, or NaN if it has several
    has_missing: bool = False

    @property
    def exist(self) -> bool:
        return self.by_feature.size > 0

    @property
    def n_bins(self) -> int:
        """The last one is for missing values."""
        return self.only_value.shape[1]

    def codes_of(self, rows: np.ndarray, piece: Piece, feature: np.ndarray) -> np.ndarray:
        """The codes of the piece's rows, each range in its own feature."""
        if not piece.has_long_ranges:
            index = spread(feature * self.by_feature.shape[1], piece.length) + piece.of(rows)
            return gather(self.by_feature, index)
        ranges = zip(feature.tolist(), piece.start.tolist(), piece.length.tolist(), strict=True)
        return np.concatenate(
            [gather(self.by_feature[f], rows[at : at + n]) for f, at, n in ranges]
        )

    def bin_of(self, feature: np.ndarray, value: np.ndarray) -> np.ndarray:
        rung = _signed_rungs(value - self.centre[feature])
        return (self.last_rung[feature] < rung[:, None]).sum(axis=1, dtype=np.uint8)

    def are_within(self, values: np.ndarray) -> np.ndarray:
        """Whether a value for each feature and bin lies in that bin or an earlier one."""
        return _signed_rungs(values - self.centre[:, None]) <= self.last_rung


def _blank_bins(table: Table, n_rows: int, n_bins: int) -> Bins:
    by_feature = np.empty((table.n_features, n_rows), np.min_scalar_type(n_bins - 1))
    row_shape = (len(table.groups), n_rows, table.group_width)
    return Bins(
        by_feature[..., None] if table.n_features == 1 else np.empty(row_shape, by_feature.dtype),
        by_feature,
        np.empty(table.n_features, table.dtype),
        np.full((table.n_features, n_bins), INFINITE_RUNG, np.int32),
        np.full((table.n_features, n_bins), np.nan, table.dtype),
    )


def choose_bins(table: Table, max_bins: int, n_bins: int = N_BINS) -> Bins:
    """Bins that hold no rows yet, so their `only_value` is a guess."""
    bins = _blank_bins(table, 0, n_bins)
    sample = np.random.default_rng(0).integers(
        table.n_rows, size=min(SAMPLE_ROWS * math.isqrt(n_bins), table.n_rows)
    )
    with np.errstate(all="ignore"):
        for features in table.groups:
            lines = np.sort(table.lines(sample, features), axis=1)
            bins.centre[features] = [
                _choose_edges(line[np.isfinite(line)], max_bins, *outputs)
                for line, *outputs in zip(
                    lines, bins.last_rung[features], bins.only_value[features], strict=True
                )
            ]
    return bins


def encode(
    table: Table,
    tuning: Tuning,
    threads: Threads,
    n_bins: int = N_BINS,
    chosen: SharedBins | None = None,
) -> Bins:
    if table.n_rows <= tuning.small_node_rows:
        return replace(_blank_bins(table, 0, n_bins), has_missing=table.check(tuning.block_cells))
    chosen = chosen or choose_bins(table, tuning.max_bins, n_bins)
    bins = replace(
        _blank_bins(table, table.n_rows, n_bins),
        centre=chosen.centre,
        last_rung=chosen.last_rung,
        only_value=chosen.only_value.copy(),
    )
    gaps = [_encode_group(table, at, bins, tuning, threads) for at in range(len(table.groups))]
    return replace(bins, has_missing=any(gaps))


def with_rows(bins: Bins, table: Table, rows: slice) -> Bins:
    """Put further rows in the same bins. Their codes are written in place."""
    if rows.start == rows.stop:
        return bins
    values = table.array[rows].astype(table.dtype, copy=False).T
    is_missing, only_value = np.isnan(values), bins.only_value.copy()
    if bins.exist:
        with np.errstate(over="ignore"):
            rungs = _signed_rungs(values - bins.centre[:, None])
        codes = np.array(
            [edges.searchsorted(own) for edges, own in zip(bins.last_rung, rungs, strict=True)]
        )
        codes[is_missing] = bins.n_bins - 1
        bins.by_feature[:, rows] = codes
        for by_row, features in zip(bins.by_row, table.groups, strict=True):
            by_row[rows, : features.stop - features.start] = codes[features].T
        codes += np.arange(0, only_value.size, bins.n_bins)[:, None]
        only_value.put(codes[only_value.take(codes) != values], np.nan)
    return replace(
        bins, only_value=only_value, has_missing=bins.has_missing or bool(is_missing.any())
    )


def _encode_group(table: Table, group: int, bins: Bins, tuning: Tuning, threads: Threads) -> bool:
    features = table.groups[group]
    only_value = bins.only_value[features]
    width = len(only_value)
    lookup = np.full((width, N_RUNGS), bins.n_bins - 1, bins.by_feature.dtype)
    widths = np.diff(bins.last_rung[features], prepend=-INFINITE_RUNG - 1)
    for own, own_widths in zip(lookup, widths, strict=True):
        by_rung = np.arange(bins.n_bins, dtype=lookup.dtype).repeat(own_widths)
        own[: INFINITE_RUNG + 1] = by_rung[INFINITE_RUNG:]
        own[SIGN_RUNG : SIGN_RUNG + INFINITE_RUNG + 1] = by_rung[INFINITE_RUNG::-1]

    # Tiled, because broadcasting along a short last axis is several times slower.
    blocks = slices(table.n_rows, tuning.block_cells // width)
    centre = np.tile(bins.centre[features], (blocks[0].stop, 1))
    column = np.tile(np.arange(width, dtype=np.uint32), (blocks[0].stop, 1))
    lookup_start, bins_start = column * N_RUNGS, column * bins.n_bins
    guessed = only_value.ravel()
    must_verify = not np.isnan(guessed).all()

    read = table.blocks(features)

    def encode_block(rows: slice) -> bool:
        block = read(rows)
        has_missing = check_block(block, features.start)
        index = _rungs(block - centre[: len(block)])
        index += lookup_start[: len(block)]
        bins.by_row[group, rows, :width] = codes = lookup.take(index)
        bins.by_feature[features, rows] = codes.T
        if must_verify:
            places = bins_start[: len(block)] + codes
            guess = guessed.take(places)
            guessed[places[(block < guess) | (block > guess)]] = np.nan
        return has_missing

    return any(threads.map(encode_block, blocks))


def _rungs(centred: np.ndarray) -> np.ndarray:
    return centred.astype(np.float32, copy=False).view(np.uint32) >> RUNG_SHIFT


def _signed_rungs(centred: np.ndarray) -> np.ndarray:
    rungs = _rungs(centred).view(np.int32)
    return np.where(rungs >= SIGN_RUNG, SIGN_RUNG - rungs, rungs)


def _choose_edges(
    sample: np.ndarray, max_bins: int, last_rung: np.ndarray, only_value: np.ndarray
) -> float:
    """From one feature's sorted sample: fill `last_rung`, guess `only_value`, return the centre."""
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
