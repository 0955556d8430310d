"""The estimators against plain recursive implementations, on awkward random tables."""

import numpy as np
import pytest

from gputree import C45Classifier, CHAIDClassifier, CHAIDRegressor, ID3Classifier, tuning
from tests.algorithms.multiway.plain_c45 import PlainC45, leaves_of, probabilities
from tests.algorithms.multiway.plain_chaid import PlainChaid
from tests.algorithms.multiway.plain_id3 import plain_id3
from tests.algorithms.multiway.plain_tree import assert_same_nodes
from tests.algorithms.multiway.tables import awkward

WEIGHTS = (None, "whole", "real")


def draw(seed, **choices):
    rng = np.random.default_rng([seed, 1])
    return {name: options[rng.integers(len(options))] for name, options in choices.items()}


def assert_same_stops(model, root, table):
    stops = [root.stop(row) for row in table.new_rows]
    rows = table.new_rows[[not node.is_tied for node in stops]]
    sums = np.array([node.sums for node in stops if not node.is_tied])
    if len(rows) and table.n_classes:
        assert model.predict_proba(rows) == pytest.approx(sums / sums.sum(axis=1, keepdims=True))
    elif len(rows):
        assert model.predict(rows) == pytest.approx(sums[:, 1] / sums[:, 0])


def check_id3(seed):
    shape = draw(seed, n_rows=(15, 60, 150), n_classes=(2, 3, 5), weights=WEIGHTS)
    options = draw(seed + 1, max_depth=(None, None, 2), n_bins=(2, 5, 40), max_levels=(0, 256))
    table = awkward(seed, **shape)
    model, root = table.fit(ID3Classifier, **options), plain_id3(table, **options)
    assert_same_stops(model, root, table)
    return assert_same_nodes(model.tree_, root)


def check_c45(seed):
    shape = draw(
        seed, n_rows=(20, 80, 160), n_classes=(2, 3, 5), weights=WEIGHTS, gaps=(True, True, False)
    )
    options = draw(
        seed + 1,
        pruning=(True, True, True, False),
        subtree_raising=(True, True, True, False),
        confidence=(0.05, 0.25, 0.5),
        min_samples_leaf=(1, 2, 2, 6),
        max_depth=(None, None, None, 3),
    )
    table = awkward(seed, **shape)
    with tuning.override(**({"memory_budget": 1 << 15} if seed % 2 else {})):
        model = table.fit(C45Classifier, **options)
    oracle = PlainC45(table, **options)
    assert_same_nodes(model.tree_, oracle.root)
    expected = np.array([probabilities(oracle.root, row) for row in table.new_rows])
    assert model.predict_proba(table.new_rows) == pytest.approx(expected)
    first_likeliest = (expected > expected.max(axis=1, keepdims=True) - 1e-9).argmax(axis=1)
    assert list(model.predict(table.new_rows)) == list(first_likeliest)
    assert model.get_n_leaves() + model.n_empty_leaves_ == len(leaves_of(oracle.root))
    return oracle.n_raised


def check_chaid(seed, n_classes, **fixed):
    weights = ("real", "real", None) if n_classes else WEIGHTS
    table = awkward(seed, 300, n_classes, most_levels=8, **draw(seed, weights=weights))
    options = draw(
        seed + 1,
        alpha_merge=(0.01, 0.05, 0.5),
        alpha_split=(0.05, 0.5),
        bonferroni=(True, True, False),
        exhaustive=(False, False, True),
        min_samples_leaf=(1, 1, 25),
        min_samples_split=(40, 100),
        n_bins=(4, 10),
        max_depth=(2, 3),
    )
    options |= fixed
    model = table.fit(CHAIDClassifier if n_classes else CHAIDRegressor, **options)
    root = PlainChaid(table, **options).root
    assert_same_stops(model, root, table)
    return assert_same_nodes(model.tree_, root)


def test_id3():
    assert sum(map(check_id3, range(20))) > 100


def test_c45_with_subtrees_raised():
    assert sum(map(check_c45, range(40))) > 3


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_chaid(n_classes):
    assert sum(check_chaid(seed + 100 * n_classes, n_classes) for seed in range(16)) > 25


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_strict_chaid(n_classes):
    assert sum(check_chaid(seed, n_classes, bonferroni="strict") for seed in range(6)) > 6


def check_many_levels(seed):
    """Rare levels often have equal shares of the classes, and those are pooled in one go."""
    table = awkward(seed, 300, n_classes=2 + seed % 2, weights="real" if seed % 4 else None)
    rng = np.random.default_rng(seed)
    codes = np.floor(40 * rng.random(300) ** 2) + 3 * table.y
    codes[rng.random(300) < 0.1] = np.nan
    table = table._replace(X=codes[:, None], nominal=[0])
    options = {"max_depth": 1, "bonferroni": seed % 3 > 0, "alpha_split": 1, "min_samples_leaf": 1}
    model = table.fit(CHAIDClassifier, **options)
    return assert_same_nodes(model.tree_, PlainChaid(table, **options).root)


def test_chaid_on_many_levels():
    assert sum(map(check_many_levels, range(8))) > 4
