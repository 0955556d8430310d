"""Bins for a table that hundreds of trees will search.

A late round's gradients look like noise, so that a bin's bound rules it out only if the bin is
narrow: the gain that it may hide grows with its rows, over the root of the rows beyond it. Bins
therefore get that many rows. A column with more values than such bins is also sorted once, so that
a live bin's rows can be read in order.
"""

import math

import numpy as np

from gputree.backends.numba.columns import MAX_CODE, NOT_EXACT, Columns, cell, codes_of
from gputree.backends.numba.runtime.compiling import Entry, inlined
from gputree.backends.numba.runtime.records import Doubles, Ints, Longs, Record, Shorts
from gputree.backends.numba.sorting import Sorter, key_of, new_sorter, sort
from gputree.engine.elementwise import smaller, where
from gputree.threads import Threads
from gputree.tuning import NUMBA, Tuning

BINS_PER_ROOT_OF_ROWS = 2
EXACT_BINS_FACTOR = 4  # a column with up to this many times more values gets a bin for each
SEVERAL_VALUES = NOT_SORTED = -1


class Bins(Record):
    """Bin 0 of each feature is for missing values."""

    # (rows, features): each cell's place in a histogram, from the start of its feature's *group*.
    # That saves an addition for each cell. A group is as many features as 16 bits can count.
    of_rows: Shorts
    groups: Ints  # the first feature of each, and then the number of features
    offset: Shorts  # of each feature in its group
    first: Ints  # where each feature begins in a histogram, and then the number of bins
    n_bins: Ints

    step: int  # the next three are shaped (features, step)
    code: Ints  # of the bin's one value, or SEVERAL_VALUES
    value: Doubles
    start: Ints  # in the feature's `order`

    first_place: Longs  # of each feature in `order`, or NOT_SORTED
    order: Ints  # the rows by value; `~row` for one that has the same value as the row before


class Binning(Record):
    columns: Columns
    bins: Bins
    first_feature: int
    feature_step: int
    most_bins: int
    sorter: Sorter
    column: Shorts


def make_bins(columns: Columns, sizes: Tuning, threads: Threads) -> Bins:
    n_rows, n_features = columns.n_rows, columns.n_features
    most_bins = (
        int(min(BINS_PER_ROOT_OF_ROWS * math.sqrt(n_rows), MAX_CODE // (2 * EXACT_BINS_FACTOR))) + 1
    )
    if sizes.max_bins < NUMBA.max_bins:
        most_bins = min(most_bins, sizes.max_bins)
    step = EXACT_BINS_FACTOR * most_bins + 4
    is_sorted = (columns.n_codes > step - 2) | (columns.first_value == NOT_EXACT)
    is_sorted &= columns.n_levels == 0
    bins = Bins(
        of_rows=np.empty((n_rows, n_features), np.uint16),
        n_bins=columns.n_codes + np.int32(1),
        step=step,
        code=np.empty((n_features, step), np.int32),
        value=np.empty((n_features, step)),
        start=np.empty((n_features, step), np.int32),
        first_place=np.where(is_sorted, (is_sorted.cumsum() - 1) * n_rows, NOT_SORTED),
        order=np.empty((np.count_nonzero(is_sorted), n_rows), np.int32),
    )
    n_parts = min(
        threads.count, n_rows * n_features // (sizes.block_cells // 4 + 1) + 1, n_features
    )

    def bin_part(part: int) -> None:
        scratch = {"sorter": new_sorter(n_rows), "column": np.empty(n_rows, np.uint16)}
        own = {"first_feature": part, "feature_step": n_parts, "most_bins": most_bins}
        bin_features(Binning(columns=columns, bins=bins, **own, **scratch))

    threads.map(bin_part, range(n_parts))
    bins.first = np.append(0, bins.n_bins.cumsum()).astype(np.int32)
    groups = [0]
    while groups[-1] < n_features:
        groups.append(
            bins.first.searchsorted(bins.first.item(groups[-1]) + (1 << 16), "right").item() - 1
        )
    bins.groups = np.array(groups, np.int32)
    bins.offset = (bins.first[:-1] - bins.first[groups[:-1]].repeat(np.diff(groups))).astype(
        np.uint16
    )
    bins.of_rows += bins.offset
    return bins


@Entry
def bin_features(job: Binning) -> None:
    columns, bins = job.columns, job.bins
    for feature in range(job.first_feature, columns.n_features, job.feature_step):
        column = codes_of(columns, feature)
        if bins.first_place[feature] != NOT_SORTED:
            _bin_sorted(job, feature, _sort_column(job, feature))
            column = job.column
        elif not columns.n_levels[feature]:
            for code in range(bins.n_bins[feature]):
                bins.code[feature * bins.step + code] = code
                bins.value[feature * bins.step + code] = columns.values[
                    columns.first_value[feature] + code
                ]
        for row in range(columns.n_rows):
            bins.of_rows[row * columns.n_features + feature] = column[row]


@inlined
def _sort_column(job: Binning, feature: int) -> int:
    """Put the rows that have a value in the sorter, and return how many they are."""
    columns, sorter, n_known = job.columns, job.sorter, 0
    codes, is_exact = codes_of(columns, feature), columns.first_value[feature] != NOT_EXACT
    for row in range(columns.n_rows):
        sorter.keys[n_known] = codes[row] if is_exact else key_of(cell(columns, row, feature))
        sorter.items[n_known], job.column[row] = row, 0
        n_known += codes[row] != 0
    sort(sorter, 0, n_known)
    return n_known


@inlined
def _bin_sorted(job: Binning, feature: int, n_known: int) -> None:
    """No value is divided between bins, and one that would fill a bin gets it to itself."""
    bins, keys, rows = job.bins, job.sorter.keys, job.sorter.items
    order, first = bins.order[bins.first_place[feature] :], feature * bins.step
    rows_per_root = math.sqrt(8 * n_known) / job.most_bins
    n_bins = start = 0
    while start < n_known:
        size = int(rows_per_root * math.sqrt(smaller(start, n_known - start))) + 1
        end = smaller(start + size, n_known) if n_bins < bins.step - 3 else n_known
        last = keys[end - 1]
        if last != keys[start] and end - 1 + size < n_known and keys[end - 1 + size] == last:
            while keys[end - 1] == last:
                end -= 1
        else:
            while end < n_known and keys[end] == last:
                end += 1
        n_bins += 1
        code = codes_of(job.columns, feature)[rows[start]]
        bins.code[first + n_bins] = where(keys[start] == keys[end - 1], code, SEVERAL_VALUES)
        bins.value[first + n_bins] = cell(job.columns, rows[start], feature)
        bins.start[first + n_bins] = start
        for at in range(start, end):
            is_repeat = at > start and keys[at] == keys[at - 1]
            order[at], job.column[rows[at]] = rows[at] ^ -int(is_repeat), n_bins
        start = end
    bins.start[first + n_bins + 1], bins.n_bins[feature] = n_known, n_bins + 1
