import itertools

import numpy as np
import pytest

from gputree.export.branches import Condition, branches
from gputree.export.reader import TreeReader
from gputree.tree import Cut
from tests.export.wording_oracle import KINDS, fitted


def takes(condition, values):
    known = np.full(len(values), condition.takes_known)
    if condition.above:
        known &= values > condition.above.threshold
    if condition.up_to:
        known &= values <= condition.up_to.threshold
    if condition.categories is not None:
        known &= np.isin(values, list(condition.categories)) ^ condition.excludes
    return np.where(np.isnan(values), condition.takes_missing, known)


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("kind", KINDS)
def test_branches_part_the_values_and_lead_where_apply_does(kind, gaps):
    model, _, X = fitted(kind, gaps)
    tree, cells = model.tree_, model.schema_.encode(X, "").astype(np.float64)
    reached = np.zeros(len(X), int)
    for test in np.flatnonzero(~tree.is_leaf).tolist():
        values, is_here = cells[:, tree.feature[test]], reached == test
        taken = {node: takes(condition, values) for node, condition in branches(tree, test)}
        assert list(sum(taken.values())) == list(~(np.isnan(values) & tree.shares_missing))
        for node, is_taken in taken.items():
            reached[is_here & is_taken] = node
    assert list(reached) == list(model.apply(X))


def test_narrowing_is_intersection():
    low, high = Cut(0, 1, 0.5), Cut(2, 3, 2.5)
    by_cut = [{"above": a, "up_to": b} for a in (None, low, high) for b in (None, low, high)]
    by_set = [
        {"categories": frozenset(members), "excludes": excludes}
        for members in ([0], [0, 1], [1, 2])
        for excludes in (False, True)
    ]
    values = np.array([0, 1, 2, 3, np.nan])
    for known in (by_cut, by_set):
        conditions = [
            Condition(0, **fields, takes_missing=takes_missing)
            for fields in [*known, {}, {"takes_known": False}]
            for takes_missing in (False, True)
        ]
        for first, second in itertools.product(conditions, repeat=2):
            both = takes(first, values) & takes(second, values)
            assert list(takes(first.narrowed(second), values)) == list(both)


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("kind", KINDS)
def test_the_reader_says_where_missing_values_go(kind, gaps):
    reader = TreeReader(fitted(kind, gaps)[0])
    for test in np.flatnonzero(~reader.tree.is_leaf).tolist():
        endings = ("or missing", "is missing")
        named = [node for node, words in reader.branches(test) if words.endswith(endings)]
        note, child = reader.missing_note(test), reader.tree.missing_child[test]
        if kind == "c45":
            assert not named
            assert "every branch" in note
        else:
            assert named == [test if child < 0 else reader.tree.first_child[test] + child]
            assert ("stop here" in note) == (child < 0)
