"""The compiled formulas give the bits that NumPy's do."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gputree.backends.numba.runtime.compiling import Entry
from gputree.backends.numba.runtime.records import Doubles, Flag, Hashes, Ints, Record
from gputree.backends.numba.runtime.scalars import bit_length, count_below, prefetch
from gputree.engine import draws, formulas
from gputree.engine.pivots import drawn_pivots


class Counts(Record):
    keys: Ints
    n_below: int


class Case(Record):
    is_poisson: Flag
    counts: Counts
    paths: Hashes
    lowest: Doubles
    highest: Doubles
    found: Doubles


def evaluate(case):
    for at in range(len(case.lowest)):
        found, lowest, highest = case.found[5 * at :], case.lowest[at], case.highest[at]
        found[0] = formulas.grid_centre(lowest, highest)
        found[1] = formulas.grid_target_shift(lowest, highest, found[0])
        found[2] = formulas.spread_of(abs(lowest), abs(highest), case.is_poisson)
        found[3] = drawn_pivots(case.paths[at], at, lowest, highest)[0]
        found[4] = draws.bootstrap_share(case.paths[at], at)
    prefetch(case.found, 1 << 40)
    case.counts.n_below = count_below(case.counts.keys[1:], 9)
    return bit_length(len(case.lowest))


def test_formulas_at_every_magnitude():
    random = np.random.default_rng(0)
    scale = 10.0 ** random.uniform(-323, 150, 3000)
    lowest, highest = np.sort(random.standard_normal((2, 3000)) * scale, axis=0)
    highest[::7] = lowest[::7]
    paths, counts = draws.mix(np.arange(3000)), Counts(keys=np.arange(17, dtype=np.int32))
    case = Case(is_poisson=True, counts=counts, paths=paths, lowest=lowest, highest=highest)
    case.found = np.empty((3000, 5))
    assert (Entry(evaluate)(case), counts.n_below) == (12, 8)
    with np.errstate(all="ignore"):
        centre = formulas.grid_centre(lowest, highest)
        expected = (
            *(centre, formulas.grid_target_shift(lowest, highest, centre)),
            formulas.spread_of(abs(lowest), abs(highest), True),
            drawn_pivots(paths, np.arange(3000), lowest, highest)[0],
            draws.bootstrap_share(paths, np.arange(3000)),
        )
    assert_array_equal(case.found.T, expected)


def test_an_array_of_another_type_is_refused():
    with pytest.raises(TypeError, match="contiguous array of int32"):
        Counts(keys=np.arange(3))
