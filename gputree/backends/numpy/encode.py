"""Give every cell a one-byte bin. Bins only need to be monotone and roughly even."""

from dataclasses import dataclass

import numpy as np

from gputree.backends.numpy.table import Table, check_block
from gputree.backends.numpy.threads import Threads, slices
from gputree.backends.protocol import MISSING_BIN, N_BINS
from gputree.tuning import Tuning

SAMPLE_ROWS = 8192

# A value is looked up by the top half of float32(value - centre): its "rung". Rungs are spaced
# logarithmically, which suits offsets, heavy tails and outliers alike.
N_RUNGS = 1 << 16
SIGN_RUNG = 1 << 15
INFINITE_RUNG = 0x7F80


@dataclass(frozen=True)
class Bins:
    codes: np.ndarray  # (feature groups, rows, group width)
    only_value: np.ndarray  # (features, bins): the one value in a bin, or NaN if it has several
    has_missing: bool


def encode(table: Table, tuning: Tuning, threads: Threads) -> Bins:
    only_value = np.full((table.n_features, N_BINS), np.nan, table.dtype)
    if table.n_rows <= tuning.small_node_rows:
        return Bins(np.empty((0, 0, 0), np.uint8), only_value, check_block(table.array))

    codes = np.empty((len(table.groups), table.n_rows, table.group_width), np.uint8)
    sample = np.random.default_rng(0).integers(table.n_rows, size=min(SAMPLE_ROWS, table.n_rows))
    has_missing = False
    for features, group_codes in zip(table.groups, codes, strict=True):
        has_missing |= _encode_group(
            table, features, sample, group_codes, only_value[features], tuning, threads
        )
    return Bins(codes, only_value, has_missing)


def _encode_group(
    table: Table,
    features: slice,
    sample: np.ndarray,
    codes: np.ndarray,
    only_value: np.ndarray,
    tuning: Tuning,
    threads: Threads,
) -> bool:
    width = len(only_value)
    lookup = np.full((width, N_RUNGS), MISSING_BIN, np.uint8)
    with np.errstate(all="ignore"):
        lines = np.sort(table.lines(sample, features), axis=1)
        centres = [
            _choose_bins(line[np.isfinite(line)], tuning.max_bins, *outputs)
            for line, *outputs in zip(lines, lookup, only_value, strict=True)
        ]

    # Tiled, because broadcasting along a short last axis is several times slower.
    blocks = slices(table.n_rows, tuning.block_cells // width)
    centre = np.tile(np.array(centres, table.dtype), (blocks[0].stop, 1))
    column = np.tile(np.arange(width, dtype=np.uint32), (blocks[0].stop, 1))
    lookup_start, bins_start = column * N_RUNGS, column * N_BINS
    guessed = only_value.ravel()
    must_verify = not np.isnan(guessed).all()

    def encode_block(rows: slice) -> bool:
        block = np.ascontiguousarray(table.array[rows, features])
        has_missing = check_block(block, features.start)
        index = _rungs(block - centre[: len(block)])
        index += lookup_start[: len(block)]
        codes[rows, :width] = block_codes = lookup.take(index)
        if must_verify:
            bins = bins_start[: len(block)] + block_codes
            guess = guessed.take(bins)
            guessed[bins[(block < guess) | (block > guess)]] = np.nan
        return has_missing

    return any(threads.map(encode_block, blocks))


def _rungs(centred: np.ndarray) -> np.ndarray:
    return centred.astype(np.float32, copy=False).view(np.uint32) >> 16


def _signed_rungs(centred: np.ndarray) -> np.ndarray:
    rungs = _rungs(centred).view(np.int32)
    return np.where(rungs >= SIGN_RUNG, SIGN_RUNG - rungs, rungs)


def _choose_bins(
    sample: np.ndarray, max_bins: int, lookup: np.ndarray, only_value: np.ndarray
) -> float:
    """Fill one feature's lookup from its sorted sample, guess `only_value`, return the centre."""
    if not len(sample):
        sample = np.zeros(1, sample.dtype)
    options = [(_signed_rungs(sample - centre), centre) for centre in (0, sample[len(sample) // 2])]
    rungs, centre = max(options, key=lambda option: np.count_nonzero(np.diff(option[0])))

    edges = rungs[:-1][rungs[1:] != rungs[:-1]]  # the last rung of each bin but the last
    if len(edges) >= max_bins:
        edges = rungs[np.arange(1, max_bins) * len(rungs) // max_bins]
        # A rung that fills several quantiles gets a bin to itself.
        repeated = np.append(edges[1:] == edges[:-1], False)
        edges = np.unique(np.maximum(edges - repeated, -INFINITE_RUNG))
    widths = np.diff(edges, prepend=-INFINITE_RUNG - 1, append=INFINITE_RUNG)
    by_rung = np.arange(len(widths), dtype=np.uint8).repeat(widths)
    lookup[: INFINITE_RUNG + 1] = by_rung[INFINITE_RUNG:]
    lookup[SIGN_RUNG : SIGN_RUNG + INFINITE_RUNG + 1] = by_rung[INFINITE_RUNG::-1]

    ends = np.append(rungs.searchsorted(edges, "right"), len(rungs))
    starts = np.append(0, ends[:-1])
    filled = np.flatnonzero(ends > starts + 1)
    constant = filled[sample[starts[filled]] == sample[ends[filled] - 1]]
    only_value[constant] = sample[starts[constant]] + 0  # -0.0 becomes 0.0
    return centre
