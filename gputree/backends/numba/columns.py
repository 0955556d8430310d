"""The table as the compiled grower reads it.

Each cell of a dense table has a 16-bit *code*: 0 if it is missing, and otherwise one that never
falls as the value rises. In an *exact* column each code stands for one value. In the others, rows
that share a code are told apart by reading their cells.
"""

from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.records import (
    Bytes,
    Doubles,
    Floats,
    Ints,
    Longs,
    Record,
    Shorts,
)
from gputree.backends.numba.runtime.scalars import bits_of_single
from gputree.engine.elementwise import larger, single, where

MAX_CODE = 255 << 8  # so that an inexact column just fills 255 bins
NOT_EXACT = -1

# An inexact column's code is interpolated between knots, chosen by the leading bits of
# float32(value - centre). Their spacing is logarithmic, which suits tails and outliers alike.
KNOT_SHIFT = 20
N_KNOTS = (1 << 32 - KNOT_SHIFT) + 1


class Columns(Record):
    n_rows: int
    n_features: int
    n_levels: Ints  # of each unordered column; 0 for the others

    is_abandoned: bool  # set by Ctrl-C, so that every thread stops at its next feature

    is_single: bool  # whether the cells are `floats`, rather than `doubles`
    floats: Floats
    doubles: Doubles
    row_step: int
    feature_step: int

    codes: Shorts  # (features, code_step)
    code_step: int
    n_codes: Ints  # each column's highest possible code
    first_value: Longs  # where a column's `values` begin, or NOT_EXACT
    values: Doubles  # by code
    centres: Doubles
    first_knot: Longs
    knots: Shorts

    # The leading bits of the codes, as `bin_of` gives them, for histograms of whole rows.
    row_bins: Bytes  # (rows, features)
    wide_row_bins: Shorts  # in their place, if an exact column has too many codes for a byte
    row_shifts: Ints
    first_row_bin: Ints  # of each feature in such a histogram, and then its number of bins
    least_rows: Ints  # that a node needs before a feature's part of it is worth searching

    # A sparse table's entries go column by column. In each, NaN comes first and then values rise.
    column_start: Longs
    entry_rows: Ints
    entry_features: Ints
    entry_keys: Longs
    row_start: Longs
    row_entries: Longs  # the entries' numbers, row by row
    row_features: Ints


@inlined
def cell(columns: Columns, row: int, feature: int) -> float:
    at = row * columns.row_step + feature * columns.feature_step
    return columns.floats[at] if columns.is_single else columns.doubles[at]


@inlined
def codes_of(columns: Columns, feature: int) -> Shorts:
    return columns.codes[feature * columns.code_step :]


@inlined
def bin_of(code: int, lowest: int, shift: int) -> int:
    """Bin 0 is for missing values, and bin 1 begins at the code `lowest`."""
    return larger(code - lowest >> shift, -1) + 1


@inlined
def knot_key(value: float, centre: float) -> int:
    """32 bits in the order of the values."""
    bits = bits_of_single(single(value - centre + 0.0))
    return (bits ^ (bits >> 31 & 0x7FFFFFFF)) + (1 << 31)


@inlined
def interpolated_code(knots: Shorts, key: int) -> int:
    below, above = knots[key >> KNOT_SHIFT], knots[(key >> KNOT_SHIFT) + 1]
    return below + ((above - below) * (key & (1 << KNOT_SHIFT) - 1) >> KNOT_SHIFT)


@loop
def code_up_to(columns: Columns, feature: int, value: float, lowest: int, highest: int) -> int:
    """No higher value has a lower code than this, nor a lower value a higher one."""
    if columns.first_value[feature] == NOT_EXACT:
        knots = columns.knots[columns.first_knot[feature] :]
        return interpolated_code(knots, knot_key(value, columns.centres[feature]))
    values, code, n_left = (
        columns.values[columns.first_value[feature] :],
        lowest,
        highest - lowest + 1,
    )
    while n_left > 1:
        half = n_left >> 1
        code += where(values[code + half] <= value, half, 0)
        n_left -= half
    return code
