"""The compiled loop for many small trees. It applies each test in turn to a whole block of rows.

Most rows are not at that test, and stay where they are. That wastes comparisons, but they take
16 rows at once and read memory in order, so for small trees it beats walking each row down.
"""

from typing import Any

import numpy as np

from gputree.backends.numba.predict.coded_tests import (
    FIRST_PARTS,
    GROUP_COLUMNS,
    MISSING,
    NO_LOOKUP,
    CodedTests,
    Codes,
)
from gputree.backends.numba.runtime import scalars  # noqa: F401  (compiles `where` and `whole`)
from gputree.backends.numba.runtime.compiling import Entry, inlined, loop
from gputree.backends.numba.runtime.records import Doubles, Floats, Record
from gputree.engine.elementwise import smaller, where, whole

type Test = tuple[Codes, int, int, int, int]  # its codes, mask, limit, node and first child


class Sift(Record):
    """Some rows, a model, and where the scores go."""

    tests: CodedTests
    n_rows: int
    block_rows: int

    # The table is in one of these.
    singles: Floats
    doubles: Doubles
    row_step: int
    column_step: int

    # For the rows of a block.
    values: Doubles  # of one column
    codes: Codes  # (columns, rows)
    categories: Codes  # (features of categories, rows)
    reached: Codes  # the node at which each row is

    scores: Doubles  # (rows, columns of scores)


@Entry
def sift_rows(sift: Sift) -> None:
    tests, first_row = sift.tests, 0
    n_scores, reached = len(tests.start), sift.reached
    while first_row < sift.n_rows:
        n_rows = min(sift.block_rows, sift.n_rows - first_row)
        scores = sift.scores[first_row * n_scores :]
        _code_block(sift, first_row, n_rows)
        for column in range(n_scores):
            for row in range(n_rows):
                scores[row * n_scores + column] = tests.start[column]
        for tree in range(len(tests.roots)):
            _find_leaves(sift, tree)
            own, steps = scores[tree % n_scores :], tests.steps[tests.roots[tree] :]
            for row in range(n_rows):
                own[row * n_scores] += steps[reached[row]]
        first_row += n_rows


@loop
def _code_block(sift: Sift, first_row: int, n_rows: int) -> None:
    tests, values, step = sift.tests, sift.values, sift.row_step
    n_numeric = len(tests.threshold_starts) - 1
    for column in range(len(tests.features)):
        first = first_row * step + tests.features[column] * sift.column_step
        if len(sift.singles):
            singles = sift.singles[first:]
            for row in range(n_rows):
                values[row] = singles[row * step]
        else:
            doubles = sift.doubles[first:]
            for row in range(n_rows):
                values[row] = doubles[row * step]
        if column < n_numeric:
            _code_numbers(sift, column, n_rows)
        else:
            _code_categories(sift, column - n_numeric, n_rows)


@loop
def _code_numbers(sift: Sift, column: int, n_rows: int) -> None:
    """A binary search in which all rows take a step together, so that none waits for its reads."""
    starts, values = sift.tests.threshold_starts, sift.values
    codes, thresholds = (
        sift.codes[column * sift.block_rows :],
        sift.tests.thresholds[starts[column] :],
    )
    # The first steps compare every row with the same few thresholds, which vectors do well.
    part = (starts[column + 1] - starts[column] + 1) // FIRST_PARTS
    for row in range(n_rows):
        n_below = 0
        for later_part in range(1, FIRST_PARTS):
            n_below += values[row] > thresholds[later_part * part - 1]
        codes[row] = n_below * part
    while part > 1:
        part >>= 1
        middles = thresholds[part - 1 :]
        for row in range(n_rows):
            codes[row] += part * (values[row] > middles[codes[row]])
    for row in range(n_rows):
        codes[row] |= MISSING * (values[row] != values[row])


@loop
def _code_categories(sift: Sift, column: int, n_rows: int) -> None:
    n_levels, values = sift.tests.n_levels[column], sift.values
    categories = sift.categories[column * sift.block_rows :]
    for row in range(n_rows):
        value = values[row]
        is_known = (value >= 0) & (value < n_levels)
        categories[row] = whole(where(is_known, value, n_levels + (value != value)))


@loop
def _find_leaves(sift: Sift, tree: int) -> None:
    """Takes a whole block even if it is not full, as vector instructions need no odd ends then."""
    reached, n_rows = sift.reached, sift.block_rows
    test, last = sift.tests.first_tests[tree], sift.tests.first_tests[tree + 1] - 1
    for row in range(n_rows):
        reached[row] = 0
    # Three at a time, to read and write `reached` less often. Repeating a test moves no row.
    while test <= last:
        first = _prepared(sift, test)
        second = _prepared(sift, smaller(test + 1, last))
        third = _prepared(sift, smaller(test + 2, last))
        for row in range(n_rows):
            reached[row] = _after(third, row, _after(second, row, _after(first, row, reached[row])))
        test += 3


@inlined
def _prepared(sift: Sift, test: int) -> Test:
    tests = sift.tests
    if tests.lookup_starts[test] != NO_LOOKUP:
        _look_up(sift, tests.columns[test], tests.lookups[tests.lookup_starts[test] :])
    codes = sift.codes[tests.columns[test] * sift.block_rows :]
    return (
        codes,
        tests.masks[test],
        tests.limits[test],
        tests.nodes[test],
        tests.first_children[test],
    )


@loop
def _look_up(sift: Sift, column: int, lookup: Codes) -> None:
    """Fill in a group's codes."""
    n_rows, n_numeric = sift.block_rows, len(sift.tests.threshold_starts) - 1
    codes = sift.codes[column * n_rows :]
    categories = sift.categories[(column - n_numeric) // GROUP_COLUMNS * n_rows :]
    for row in range(n_rows):
        codes[row] = lookup[categories[row]]


@inlined
def _after(test: Test, row: int, reached: int) -> Any:
    """Where a row is after the test. The cast lets the compiler keep to vectors of 16-bit lanes."""
    codes, mask, limit, node, first_child = test
    return np.int16(where(reached == node, first_child + (codes[row] & mask > limit), reached))
