"""Giving every cell its code. columns.py says what the codes mean."""

import numpy as np
from scipy.sparse import csr_array

from gputree.backends.numba.columns import (
    KNOT_SHIFT,
    MAX_CODE,
    N_KNOTS,
    NOT_EXACT,
    Columns,
    bin_of,
    cell,
    codes_of,
    interpolated_code,
    knot_key,
)
from gputree.backends.numba.runtime.compiling import Entry, inlined, loop
from gputree.backends.numba.runtime.records import Bytes, Doubles, Ints, Longs, Record, Shorts
from gputree.backends.numba.runtime.scalars import bit_length
from gputree.backends.numba.sorting import LOWEST_KEY, Sorter, key_of, new_sorter, sort, value_of
from gputree.cells import MAX_ROWS, UnusableValueError
from gputree.engine.draws import MIX_STEP, mix
from gputree.engine.elementwise import smaller, unsigned, where, whole
from gputree.engine.host_table import as_table
from gputree.engine.protocols.core import N_BINS
from gputree.ranges import offsets, slices
from gputree.threads import Threads
from gputree.tuning import NUMBA, Tuning

FEW_VALUES = 4096  # a column of no more is always exact
ROWS_PER_VALUE = 4  # where many trees share the cost, so is one whose values repeat this often
GROUP = 8  # columns that are read together, so that a row is fetched once for them
BLOCK_ROWS = 256
EXACT_ROW_BINS = 16  # times the usual number: an exact column up to this keeps a bin for each code
ROWS_PER_BOUNDED_BIN = 8
SAMPLE_ROWS, CENTRE_SAMPLE_ROWS = 4096, 63
LIST_VALUES, CODE_ROWS = range(2)


class Encoder(Record):
    """One piece of work: the features, or the rows, from `start` to `end`."""

    task: int
    start: int
    end: int
    columns: Columns
    sorter: Sorter
    max_values: int
    max_code: int  # of an inexact column
    slots: Shorts  # a hash table for each column of a group, which gives a value's number
    met: Longs  # the keys that those numbers stand for
    n_met: Ints
    values: Doubles  # the result of LIST_VALUES, with `n_values`
    n_values: int
    knots: Shorts
    n_knots: int
    counts: Ints
    infinite_feature: int


def encode(
    array: np.ndarray,
    n_levels: np.ndarray,
    sizes: Tuning,
    threads: Threads,
    for_many_trees: bool,
    with_row_bins: bool,
) -> Columns:
    table = as_table(array)
    if array.dtype != table.dtype:
        table.check(sizes.block_cells)
    columns = _blank_columns(table.array.astype(table.dtype, copy=False), n_levels)
    n_rows, n_features = array.shape
    max_values = max(FEW_VALUES, for_many_trees * n_rows // ROWS_PER_VALUE)
    max_code = MAX_CODE
    if sizes.max_bins < NUMBA.max_bins:  # so that small tables can have inexact columns
        max_values, max_code = sizes.max_bins, sizes.max_bins**2
    max_values = min(max_values, n_rows, MAX_CODE)

    def list_values(features: slice) -> Encoder:
        width = features.stop - features.start
        return _run(
            Encoder(
                task=LIST_VALUES,
                start=features.start,
                end=features.stop,
                columns=columns,
                sorter=new_sorter(max(max_values, CENTRE_SAMPLE_ROWS)),
                max_values=max_values,
                max_code=max_code,
                slots=np.empty(GROUP << max_values.bit_length() + 1, np.uint16),
                met=np.empty(GROUP * (max_values + 2), np.int64),
                n_met=np.empty(GROUP, np.int32),
                values=np.empty(width * (max_values + 1)),
                knots=np.empty(width * N_KNOTS * (max_values < n_rows), np.uint16),
                counts=np.empty(max(2 * N_KNOTS, max_values + 1), np.int32),
            )
        )

    n_parts = threads.count * (array.size > sizes.block_cells // 4) or 1
    width = min(-(-n_features // n_parts), max(GROUP, 16 * sizes.block_cells // n_rows))
    parts = threads.map(list_values, slices(n_features, width))
    _join_parts(columns, parts)

    if with_row_bins:
        _plan_row_bins(columns, sizes.max_bins)

    def code_rows(rows: slice) -> None:
        sorter = parts[0].sorter
        _run(
            Encoder(task=CODE_ROWS, start=rows.start, end=rows.stop, columns=columns, sorter=sorter)
        )

    threads.map(code_rows, slices(n_rows, max(4 * sizes.block_cells // n_features, BLOCK_ROWS)))
    return columns


def _plan_row_bins(columns: Columns, max_bins: int) -> None:
    n_codes = columns.n_codes
    is_coarse = (n_codes > EXACT_ROW_BINS * max_bins) | (columns.first_value == NOT_EXACT)
    shifts = np.frexp((n_codes - 1) // max_bins)[1] * is_coarse
    n_bins = (n_codes - 1 >> shifts) + 2
    least_rows = n_bins * np.where(is_coarse, ROWS_PER_BOUNDED_BIN, 1)
    least_rows[is_coarse & (columns.n_levels > 0)] = MAX_ROWS
    name = "row_bins" if n_bins.max() <= N_BINS else "wide_row_bins"
    setattr(columns, name, np.empty((columns.n_rows, columns.n_features), columns.dtype_of(name)))
    columns.row_shifts, columns.least_rows = shifts.astype(np.int32), least_rows.astype(np.int32)
    columns.first_row_bin = np.append(0, n_bins.cumsum()).astype(np.int32)


def _blank_columns(array: np.ndarray, n_levels: np.ndarray) -> Columns:
    n_rows, n_features = array.shape
    code_step = n_rows | 32  # never a multiple of a page, at which columns would evict each other
    is_by_row, is_single = array.flags.c_contiguous, array.dtype == np.float32
    return Columns(
        n_rows=n_rows,
        n_features=n_features,
        n_levels=n_levels.astype(np.int32),
        is_single=is_single,
        row_step=n_features if is_by_row else 1,
        feature_step=1 if is_by_row else n_rows,
        codes=np.empty((n_features, code_step), np.uint16),
        code_step=code_step,
        n_codes=n_levels.astype(np.int32),
        first_value=np.zeros(n_features, np.int64),
        centres=np.empty(n_features),
        first_knot=np.zeros(n_features, np.int64),
        **{"floats" if is_single else "doubles": array},
    )


def _join_parts(columns: Columns, parts: list[Encoder]) -> None:
    n_values = n_knots = 0
    for part in parts:
        first_value = columns.first_value[part.start : part.end]
        first_value += n_values * (first_value != NOT_EXACT)
        columns.first_knot[part.start : part.end] += n_knots
        n_values, n_knots = n_values + part.n_values, n_knots + part.n_knots
    columns.values = np.concatenate([part.values[: part.n_values] for part in parts])
    columns.knots = np.concatenate([part.knots[: part.n_knots] for part in parts])


def encode_sparse(matrix: csr_array) -> Columns:
    matrix = matrix if matrix.data.all() else _without_zeros(matrix)
    bits = matrix.data.astype(np.float64).view(np.int64)
    keys = np.where(np.isnan(matrix.data), LOWEST_KEY, bits ^ (bits >> 63 & ~LOWEST_KEY))
    order = np.lexsort((keys, matrix.indices))
    numbers = np.empty_like(order)
    numbers[order] = np.arange(len(order))
    n_rows, n_features = matrix.shape
    return Columns(
        n_rows=n_rows,
        n_features=n_features,
        is_single=matrix.dtype == np.float32,
        column_start=offsets(np.bincount(matrix.indices, minlength=n_features + 1)),
        entry_rows=np.arange(n_rows, dtype=np.int32).repeat(np.diff(matrix.indptr)).take(order),
        entry_features=matrix.indices.take(order).astype(np.int32),
        entry_keys=keys.take(order),
        row_start=matrix.indptr.astype(np.int64),
        row_entries=numbers,
        row_features=np.ascontiguousarray(matrix.indices, np.int32),
    )


def _without_zeros(matrix: csr_array) -> csr_array:
    matrix = matrix.copy()
    matrix.eliminate_zeros()
    return matrix


def _run(encoder: Encoder) -> Encoder:
    encoder.infinite_feature = -1
    run_encoder(encoder)
    if encoder.infinite_feature >= 0:
        raise UnusableValueError(encoder.infinite_feature, np.dtype(np.float64))
    return encoder


@Entry
def run_encoder(encoder: Encoder) -> None:
    if encoder.task == LIST_VALUES:
        for first in range(encoder.start, encoder.end, GROUP):
            _list_values(encoder, first, smaller(first + GROUP, encoder.end))
    else:
        for first in range(encoder.start, encoder.end, BLOCK_ROWS):
            _code_rows(encoder, first, smaller(first + BLOCK_ROWS, encoder.end))


@loop
def _list_values(encoder: Encoder, start: int, end: int) -> None:
    """Code the exact columns among these, and choose the knots of the others."""
    columns = encoder.columns
    for slot in range(len(encoder.slots)):
        encoder.slots[slot] = 0
    for member in range(end - start):
        encoder.n_met[member] = 0
    for first in range(0, columns.n_rows, BLOCK_ROWS):
        last = smaller(first + BLOCK_ROWS, columns.n_rows)
        for feature in range(start, end):
            if (
                not columns.n_levels[feature]
                and encoder.n_met[feature - start] <= encoder.max_values
            ):
                _number_values(encoder, feature, feature - start, first, last)
    for feature in range(start, end):
        if encoder.n_met[feature - start] > encoder.max_values:
            _choose_knots(encoder, feature)
        elif not columns.n_levels[feature]:
            _rank_values(encoder, feature, feature - start)


@inlined
def _number_values(encoder: Encoder, feature: int, member: int, start: int, end: int) -> None:
    """For now, a value's code is its number in the order of meeting. Stops at one too many."""
    slot_bits = bit_length(encoder.max_values) + 1
    slots, met = (
        encoder.slots[member << slot_bits :],
        encoder.met[member * (encoder.max_values + 2) :],
    )
    codes, n_met = codes_of(encoder.columns, feature), whole(encoder.n_met[member])
    for row in range(start, end):
        value, number = cell(encoder.columns, row, feature), 0
        if value == value:
            key = key_of(value)
            slot = whole(unsigned(key ^ key >> 32) * np.uint64(MIX_STEP) >> 64 - slot_bits)
            while slots[slot] and met[slots[slot]] != key:
                slot = slot + 1 & (1 << slot_bits) - 1
            number = whole(slots[slot])
            if not number:
                number = n_met = n_met + 1
                slots[slot], met[number] = number, key
                if n_met > encoder.max_values:
                    break
        codes[row] = number
    encoder.n_met[member] = n_met


@inlined
def _rank_values(encoder: Encoder, feature: int, member: int) -> None:
    columns, sorter, n_met = encoder.columns, encoder.sorter, encoder.n_met[member]
    met, values = (
        encoder.met[member * (encoder.max_values + 2) :],
        encoder.values[encoder.n_values :],
    )
    for at in range(n_met):
        sorter.keys[at], sorter.items[at] = met[at + 1], at + 1
    sort(sorter, 0, n_met)
    code_of = encoder.counts
    code_of[0], values[0] = 0, np.nan
    for at in range(n_met):
        code_of[sorter.items[at]], values[at + 1] = at + 1, value_of(sorter.keys[at])
        if abs(values[at + 1]) == np.inf and encoder.infinite_feature < 0:
            encoder.infinite_feature = feature
    codes = codes_of(columns, feature)
    for row in range(columns.n_rows):
        codes[row] = code_of[codes[row]]
    columns.n_codes[feature], columns.first_value[feature] = n_met, encoder.n_values
    encoder.n_values += n_met + 1


@inlined
def _choose_knots(encoder: Encoder, feature: int) -> None:
    """So that a sample spreads evenly over the codes. The centre is 0 or the median."""
    columns, sorter, counts = encoder.columns, encoder.sorter, encoder.counts
    n_known = 0
    for number in range(CENTRE_SAMPLE_ROWS):
        value = cell(columns, whole(mix(number) >> 32) * columns.n_rows >> 32, feature)
        sorter.keys[n_known] = key_of(value)
        n_known += abs(value) < np.inf
    sort(sorter, 0, n_known)
    median = value_of(sorter.keys[n_known >> 1]) if n_known else 0.0

    for knot in range(2 * N_KNOTS):
        counts[knot] = 0
    n_known = crowding = 0  # how much more the sample crowds together around 0 than the median
    for number in range(SAMPLE_ROWS):
        value = cell(columns, whole(mix(number) >> 32) * columns.n_rows >> 32, feature)
        if value == value:
            plain = knot_key(value, 0.0) >> KNOT_SHIFT
            centred = N_KNOTS + (knot_key(value, median) >> KNOT_SHIFT)
            crowding += counts[plain] - counts[centred]
            counts[plain] += 1
            counts[centred] += 1
            n_known += 1
    knots, n_below = encoder.knots[encoder.n_knots :], 0
    for knot in range(N_KNOTS):
        knots[knot] = 1 + whole(n_below * ((encoder.max_code - 1) / (n_known + 1)))
        n_below += counts[knot + N_KNOTS * (crowding > 0)]
    columns.centres[feature] = median if crowding > 0 else 0.0
    columns.n_codes[feature], columns.first_value[feature] = encoder.max_code, NOT_EXACT
    columns.first_knot[feature] = encoder.n_knots
    encoder.n_knots += N_KNOTS


@loop
def _code_rows(encoder: Encoder, start: int, end: int) -> None:
    """Code the columns that are not exact, and fill in `row_bins`."""
    columns = encoder.columns
    for feature in range(columns.n_features):
        codes = codes_of(columns, feature)
        if columns.n_levels[feature]:
            for row in range(start, end):
                value = cell(columns, row, feature)
                codes[row] = whole(where(value == value, value, -1.0)) + 1
        elif columns.first_value[feature] == NOT_EXACT:
            knots, centre = columns.knots[columns.first_knot[feature] :], columns.centres[feature]
            for row in range(start, end):
                value = cell(columns, row, feature)
                codes[row] = interpolated_code(knots, knot_key(value, centre))
                if not abs(value) < np.inf:
                    codes[row] = 0
                    if value == value:
                        encoder.infinite_feature = feature
        if len(columns.row_bins):
            _bin_rows(columns, columns.row_bins, feature, start, end)
        elif len(columns.wide_row_bins):
            _bin_rows(columns, columns.wide_row_bins, feature, start, end)


@inlined
def _bin_rows(columns: Columns, bins: Bytes | Shorts, feature: int, start: int, end: int) -> None:
    codes, shift = codes_of(columns, feature), columns.row_shifts[feature]
    for row in range(start, end):
        bins[row * columns.n_features + feature] = bin_of(codes[row], 1, shift)
