"""The compiled loop for many small trees. It applies each test in turn to a whole block of rows.

Most rows are not at that test, and stay where they are. That wastes comparisons, but they take
16 rows at once and read memory in order, so for small trees it beats walking each row down.
"""

from gputree.backends.numba.predict.coded_tests import MISSING, NO_LOOKUP, CodedTests, Codes
from gputree.backends.numba.runtime import scalars  # noqa: F401  (compiles `where` and `whole`)
from gputree.backends.numba.runtime.compiling import Entry, loop
from gputree.backends.numba.runtime.records import Doubles, Floats, Record
from gputree.engine.elementwise import where, whole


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
    codes: Codes  # (columns, rows); a column of categories holds its latest group's codes
    categories: Codes  # (columns of categories, rows)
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
    codes = sift.codes[column * sift.block_rows :]
    half = (starts[column + 1] - starts[column] + 1) >> 1
    for row in range(n_rows):
        codes[row] = 0
    while half:
        middles = sift.tests.thresholds[starts[column] + half - 1 :]
        for row in range(n_rows):
            codes[row] += half * (values[row] > middles[codes[row]])
        half >>= 1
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
    tests, reached, n_rows = sift.tests, sift.reached, sift.block_rows
    n_numeric = len(tests.threshold_starts) - 1
    for row in range(n_rows):
        reached[row] = 0
    for test in range(tests.first_tests[tree], tests.first_tests[tree + 1]):
        column = tests.columns[test]
        codes = sift.codes[column * n_rows :]
        if tests.lookup_starts[test] != NO_LOOKUP:
            lookup = tests.lookups[tests.lookup_starts[test] :]
            categories = sift.categories[(column - n_numeric) * n_rows :]
            for row in range(n_rows):
                codes[row] = lookup[categories[row]]
        node, first_child = tests.nodes[test], tests.first_children[test]
        mask, limit = tests.masks[test], tests.limits[test]
        for row in range(n_rows):
            child = first_child + (codes[row] & mask > limit)
            reached[row] = where(reached[row] == node, child, reached[row])
