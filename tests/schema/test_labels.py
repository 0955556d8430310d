"""Integer labels are counted, and get the numbers that sorting them would give."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gputree.engine.problem import label_type
from gputree.training.inputs import read_labels


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", ">i4", "i8", "u8"])
@pytest.mark.parametrize("span", [0, 1, 2, 255, 256, 65_535, 65_536])
def test_counted_labels_match_sorted_ones(dtype, span):
    rng = np.random.default_rng(span)
    low, high = (0, 1) if dtype == "?" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    span = min(span, high - low)
    for lowest, n_between in ((low, 400), (high - span, 400), (low, 0)):
        steps = [*rng.choice([0, span], 1 << 14), *rng.integers(0, span + 1, n_between)]
        y = (np.array(steps).astype(object) + lowest).astype(dtype)
        [classes], numbers = read_labels(y, len(y))
        expected, places = np.unique(y, return_inverse=True)
        assert_array_equal(classes, expected)
        assert classes.dtype == y.dtype
        assert_array_equal(numbers[:, 0], places.astype(label_type(len(classes))), strict=True)
