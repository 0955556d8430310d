"""One long cell in a list does not make every cell that long."""

import tracemalloc

import numpy as np
import pytest

from gputree import C45Classifier, DecisionTreeClassifier

N_ROWS, LONG = 2000, "x" * 2000
WORDS = [LONG, *["a", "b"] * (N_ROWS // 2)]


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, C45Classifier])
@pytest.mark.parametrize("row_type", [list, tuple, np.array])
def test_a_long_cell_or_label_costs_only_its_own_length(estimator, row_type):
    X = [row_type([word, at % 2]) for at, word in enumerate(WORDS)]
    estimator().fit(X[1:9], WORDS[1:9])  # for the imports
    tracemalloc.start()
    try:
        predicted = estimator().fit(X, WORDS).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert predicted[1:].tolist() == WORDS[1:]
    assert peak < N_ROWS * len(LONG)  # a quarter of one padded column


def test_rows_of_text_must_have_one_length():
    with pytest.raises(ValueError, match="must have the same length"):
        DecisionTreeClassifier().fit([["a", 1], ["b"]], [0, 1])
