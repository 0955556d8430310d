"""Compiled predictions equal NumPy's, bit for bit."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import gputree
from gputree.backends import payback
from gputree.backends.numba.predict import coded_tests, nodes
from gputree.backends.numba.predict.walker import CompiledWalker

METHODS = ("apply", "predict", "predict_proba", "decision_function")
N_ROWS = 700
FEW_LEVELS, MANY_LEVELS = 0, 1  # the columns of categories


def table(seed, n_levels=(63, 150)):
    """Gaps everywhere, and two columns of categories: one fits a mask, and one does not."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(N_ROWS, 6))
    X[:, [FEW_LEVELS, MANY_LEVELS]] = random.integers(n_levels, size=(N_ROWS, 2))
    y = np.sin(X[:, 0]) + np.sin(X[:, 1]) + X[:, 2] + X[:, 3] * (1 + X[:, 4])
    X[random.random(X.shape) < 0.05] = np.nan
    return X, y + random.normal(size=N_ROWS) / 2


X, Y = table(0)
NEW_X = table(1, (70, 160))[0]
CLASSES = np.digitize(Y, [-2, -1, 0, 1, 2])
CATEGORIES = {"categorical_features": [FEW_LEVELS, MANY_LEVELS]}
SETS = CATEGORIES | {"category_penalty": 0}
ROUNDS = {"n_estimators": 12, "backend": "numpy"}
CASES = {
    "tree": (gputree.DecisionTreeClassifier(), CLASSES),
    "leaf": (gputree.DecisionTreeClassifier(), CLASSES * 0),
    "sets": (gputree.DecisionTreeRegressor(**SETS), Y),
    "oblique": (gputree.ObliqueTreeClassifier(max_depth=6, **CATEGORIES), Y > 0),
    "short sums": (gputree.ObliqueTreeRegressor(max_depth=3, max_terms=3), Y),
    "linear": (gputree.LinearTreeRegressor(), Y),
    "c45": (gputree.C45Classifier(pruning=False, **CATEGORIES), CLASSES),
    "chaid": (gputree.CHAIDClassifier(categorical_features=[FEW_LEVELS]), CLASSES),
    "two classes": (gputree.RandomForestClassifier(3, class_weight="balanced"), Y > 0),
    "six classes": (gputree.RandomForestClassifier(3, min_samples_split=5, **SETS), CLASSES),
    "outputs": (gputree.ExtraTreesClassifier(3, max_depth=9), np.c_[CLASSES, Y > 0]),
    "numbers": (gputree.RandomForestRegressor(3, max_depth=9), np.c_[Y, Y > 0]),
    "ones": (gputree.ExtraTreesRegressor(3), (Y > 0) * 1.0),
    "boosted numbers": (gputree.GradientBoostingRegressor(**ROUNDS, max_depth=5, **SETS), Y),
    "boosted leaves": (gputree.GradientBoostingRegressor(**ROUNDS), Y * 0),
    "boosted odds": (gputree.GradientBoostingClassifier(**ROUNDS, learning_rate=300), Y > 0),
    "exponential": (gputree.GradientBoostingClassifier(**ROUNDS, loss="exponential"), Y > 0),
    "boosted classes": (gputree.GradientBoostingClassifier(**ROUNDS, max_depth=2, **SETS), CLASSES),
}

pytestmark = pytest.mark.filterwarnings("ignore:Column .* not seen in training")


def assert_same_predictions(model, rows):
    for method in filter(lambda name: hasattr(model, name), METHODS):
        expected = getattr(model.set_params(backend="numpy"), method)(rows)
        found = getattr(model.set_params(backend="numba"), method)(rows)
        for own, wanted in zip(
            *(each if isinstance(each, list) else [each] for each in (found, expected)), strict=True
        ):
            assert_array_equal(own, wanted, strict=True)


@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_model(case):
    model, y = CASES[case]
    model = copy.copy(model).fit(X, y)
    for rows in (
        NEW_X,
        np.nan_to_num(NEW_X),
        np.asfortranarray(NEW_X, np.float32),
        NEW_X[:1],
        NEW_X[1:2],
        NEW_X[:5],
    ):
        assert_same_predictions(model, rows)
    if model.__sklearn_tags__().input_tags.sparse:
        assert_same_predictions(model, sparse.csr_array(NEW_X * (np.abs(NEW_X) > 0.5)))


@pytest.fixture(scope="module")
def forest():
    return gputree.RandomForestClassifier(3, random_state=0, n_jobs=2).fit(X, CLASSES)


@pytest.fixture(scope="module")
def boosted():
    model = gputree.GradientBoostingClassifier(**ROUNDS, n_jobs=2).fit(X, np.digitize(Y, [0, 1]))
    assert coded_tests.coded_tests(model._forest())
    return model


def test_every_layout_and_type_of_table(forest, boosted):
    whole = np.nan_to_num(NEW_X).astype(np.int64)
    unaligned = np.zeros(N_ROWS, [("flag", "u1"), ("cells", "f8", 6)])
    unaligned["cells"] = NEW_X
    for rows in (
        *(NEW_X[::2], NEW_X[::-1], np.tile(NEW_X, 2)[:, ::2], np.asfortranarray(NEW_X)[5:]),
        *(np.broadcast_to(NEW_X[0], (9, 6)), unaligned["cells"], NEW_X.astype(">f8")),
        *(whole, whole.astype(np.int8), whole > 0, NEW_X.astype(np.float16), whole[:1]),
        sparse.csr_array((NEW_X[:2, 2], np.int64([2, 3]), np.int64([0, 0, 1, 1, 2, 2])), (5, 6)),
        *(sparse.csc_array(whole), sparse.csr_array((3, 6)), sparse.csr_array(NEW_X[:1])),
    ):
        assert_same_predictions(forest, rows)
        assert_same_predictions(forest.estimators_[0], rows)
        assert_same_predictions(boosted, rows)


def test_blocks_on_threads(forest, boosted):
    rows = np.asfortranarray(np.tile(NEW_X, (50, 1)))
    for model in forest, forest.estimators_[0]:
        assert_same_predictions(model, rows)
    assert_same_predictions(boosted, rows[:9001])
    assert_same_predictions(forest.estimators_[0], sparse.csr_array(rows))


def test_threads_may_share_a_model(forest):
    expected = forest.set_params(backend="numpy").predict_proba(NEW_X)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(forest.set_params(backend="numba").predict_proba, NEW_X[:, None])
        assert_array_equal(np.vstack(list(found)), expected)


@pytest.mark.parametrize("n_rows", [1, 9, 99])
def test_infinity_is_refused(forest, boosted, n_rows):
    rows = NEW_X[:n_rows].copy()
    rows[-1, 4] = -np.inf
    for model in forest, boosted:
        with pytest.raises(ValueError, match="Column 4 of X contains infinity"):
            model.set_params(backend="numba").predict(rows)


def test_a_model_that_has_predicted_can_be_copied(forest):
    expected = (
        forest.set_params(backend="numba").estimators_[0].set_params(backend="numba").predict(X)
    )
    for copied in pickle.loads(pickle.dumps(forest)), copy.deepcopy(forest):
        assert_array_equal(copied.estimators_[0].predict(X), expected)


def test_a_forest_too_large_to_pack_is_left_to_numpy(forest, boosted, monkeypatch):
    monkeypatch.setattr(nodes, "MAX_NODES", 10)
    monkeypatch.delattr(CompiledWalker, "of")
    assert_same_predictions(forest, NEW_X)
    assert_same_predictions(boosted, NEW_X[:5])


def test_sums_of_more_terms_than_are_added_at_once():
    rows = np.random.default_rng(0).normal(size=(N_ROWS, 9))
    model = gputree.ObliqueTreeRegressor(max_depth=2, max_terms=9).fit(rows, rows.sum(axis=1))
    assert np.count_nonzero(model.tree_.terms.coefficient[0]) > nodes.TERMS_AT_ONCE
    assert_same_predictions(model, rows)


def test_a_stored_value_outside_the_table_is_ignored(forest):
    rows = sparse.csr_array(([1.0, 1.0], [-(2**30), 2**30], [0, 2]), (1, 6))
    found = forest.set_params(backend="numba").apply(rows)
    assert_array_equal(found, forest.apply(np.zeros((1, 6))))


@pytest.mark.parametrize("seed", range(6))
def test_coded_tests_send_rows_as_the_trees_do(seed, monkeypatch):
    """Rows lie on thresholds and beside them, and have gaps and levels that no tree has met."""
    monkeypatch.setattr(coded_tests, "WALKED_TREE_CYCLES", 1000)
    random = np.random.default_rng(seed)
    rows = X[:, : 2 + seed] if seed % 2 else np.nan_to_num(X[:, : 2 + seed])
    shape = {"max_depth": None, "max_leaf_nodes": random.integers(2, 30)}
    model = gputree.GradientBoostingRegressor(**ROUNDS, **SETS, **shape).fit(rows, Y)
    assert coded_tests.coded_tests(model._forest())
    new = NEW_X[: random.integers(64, N_ROWS), : 2 + seed].copy()
    for column in range(2, new.shape[1]):
        cuts = np.concatenate([tree.threshold[tree.feature == column] for tree in model._trees()])
        cuts = random.choice(np.append(cuts[np.isfinite(cuts)], [np.nan, -0.0]), len(new))
        new[:, column] = np.nextafter(cuts, cuts + random.integers(-1, 2, len(new)))
    assert_same_predictions(model, new)
    assert_same_predictions(model, new.astype(np.float32))


@pytest.mark.parametrize(
    ("limit", "value"),
    [("TEST_CYCLES", 99), ("COLUMN_CYCLES", 999), ("MISSING", 2), ("MAX_LOOKUP_ENTRIES", 9)],
)
def test_a_model_that_does_not_suit_codes_is_walked(limit, value, monkeypatch):
    model = copy.copy(CASES["boosted numbers"][0]).fit(X, Y)
    assert coded_tests.coded_tests(model._forest())
    monkeypatch.setattr(coded_tests, limit, value)
    assert coded_tests.coded_tests(model._forest()) is None
    assert_same_predictions(model, NEW_X)


def test_auto_weighs_every_tree_of_a_round(boosted, monkeypatch):
    counts, prediction = [], payback.prediction
    monkeypatch.setattr(payback, "prediction", lambda *job: counts.append(job) or prediction(*job))
    monkeypatch.delenv("GPUTREE_BACKEND", raising=False)
    boosted.set_params(backend="auto").predict(NEW_X)
    assert counts == [(N_ROWS, boosted.estimators_.size)]
