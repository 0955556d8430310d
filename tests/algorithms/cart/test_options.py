"""Categories, sparse input and scikit-learn's options: right, and the same on every path."""

import numpy as np
import pytest
import sklearn.tree
from scipy import sparse

from gputree import DecisionTreeClassifier, DecisionTreeRegressor, tuning
from gputree.algorithms.cart.categories import MAX_EXHAUSTIVE_LEVELS
from gputree.engine.draws import drawn_features, mix
from gputree.engine.problem import Features
from tests.algorithms.cart.oracle import check_every_node
from tests.tables import HOST_KINDS, KINDS, TUNINGS, random_problem

GINI, SQUARED, WEIGHTED_SQUARED = KINDS[0], KINDS[5], KINDS[6]
OPTIONS = {
    "categories": {"categorical_features": [0, 1, 2]},
    "max_features": {"max_features": 2, "categorical_features": [1]},
    "random": {"splitter": "random", "max_features": 3, "categorical_features": [0, 2]},
    "max_leaf_nodes": {"max_leaf_nodes": 23, "categorical_features": [1]},
    "min_impurity_decrease": {"min_impurity_decrease": 0.002},
    "cv": {"ccp_alpha": "cv", "cv": 3, "max_depth": 4},
}
CONSTRAINTS = {
    "monotonic": {"monotonic_cst": [0, 0, 1, -1, 1], "categorical_features": [0]},
    "random-monotonic": {"monotonic_cst": [1, 0, 1, -1, -1], "splitter": "random"},
    "min_weight": {"min_weight_fraction_leaf": 0.02, "categorical_features": [1]},
}


def smooth_problem(n_rows=400, seed=0):
    """Float32, with no ties between splits, so that scikit-learn has one right answer."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 4), np.float32)
    return X, X[:, 0] + np.sin(3 * X[:, 1]) + rng.normal(0, 0.5, n_rows), rng.random(n_rows) + 0.1


def check_all_paths(backend, kind, options, seed):
    X, y, weights = random_problem(kind, seed, 500, n_features=5, levels=(3, 9, 150))
    parameters = {"random_state": seed, "max_depth": 9, **options}
    expected = kind.model(backend="numpy", **parameters).fit(X, y, weights)
    with tuning.override(**TUNINGS[seed]):
        model = kind.model(backend=backend, **parameters).fit(X, y, weights)
    assert model.tree_ == expected.tree_


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("kind", [KINDS[at] for at in (0, 4, 6, 7, 8, 9)], ids=str)
def test_one_tree_on_every_path(backend, kind, option, seed):
    check_all_paths(backend, kind, OPTIONS[option], seed)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("option", CONSTRAINTS)
@pytest.mark.parametrize("kind", [GINI, WEIGHTED_SQUARED], ids=str)
def test_one_constrained_tree_on_every_path(backend, kind, option, seed):
    check_all_paths(backend, kind, CONSTRAINTS[option], seed)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("limits", [{}, {"min_samples_leaf": 7}], ids=str)
@pytest.mark.parametrize("kind", KINDS + HOST_KINDS, ids=str)
def test_the_best_set_of_categories(kind, limits, seed):
    problem = random_problem(kind, seed, 60, n_features=3, levels=(5, 4))
    model = kind.model(categorical_features=[0, 1], max_depth=4, **limits).fit(*problem)
    check_every_node(model, *problem)


def test_a_set_that_is_no_cut_in_the_order_of_the_mean():
    model = DecisionTreeRegressor(categorical_features=[0], min_samples_leaf=2)
    assert list(model.fit([[0], [1], [1], [2]], [0, 1, 1, 10]).predict([[0], [1], [2]])) == [
        5,
        1,
        5,
    ]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS + HOST_KINDS[:1], ids=str)
def test_stored_entries_alone_give_the_dense_tree(kind, seed):
    X, y, weights = random_problem(kind, seed, 200, n_features=9)
    X[np.random.default_rng(seed).random(X.shape) < np.linspace(0, 1, 9)] = 0
    options = [
        {},
        {"max_features": 2},
        {"min_samples_leaf": 5},
        {"min_weight_fraction_leaf": 0.03},
    ][seed]
    expected = kind.model(random_state=0, **options).fit(X, y, weights)
    with tuning.override(block_cells=64 << seed):
        model = kind.model(random_state=0, **options).fit(sparse.csr_array(X), y, weights)
    assert model.tree_ == expected.tree_


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [GINI, WEIGHTED_SQUARED, *HOST_KINDS], ids=str)
def test_the_best_split_of_enough_weight(kind, seed):
    problem = random_problem(kind, seed, 100)
    check_every_node(kind.model(min_weight_fraction_leaf=0.071).fit(*problem), *problem)


@pytest.mark.parametrize("option", ["categories", "max_features", "random", "max_leaf_nodes"])
@pytest.mark.parametrize("kind", [GINI, KINDS[7], *HOST_KINDS], ids=str)
def test_restricted_trees_describe_their_rows(kind, option):
    problem = random_problem(kind, 1, 80, n_features=5, levels=(3, 4, 2))
    model = kind.model(random_state=0, min_samples_leaf=2, **OPTIONS[option]).fit(*problem)
    assert model.get_n_leaves() > 5
    check_every_node(model, *problem, is_best=False)


def test_many_levels_and_classes_are_still_told_apart(backend):
    category = np.arange(3000) % (5 * MAX_EXHAUSTIVE_LEVELS)
    y = np.random.default_rng(0).integers(4, size=category.max() + 1)[category]
    model = DecisionTreeClassifier(categorical_features=[0], backend=backend).fit(
        category[:, None], y
    )
    assert model.get_n_leaves() == 4
    assert model.score(category[:, None], y) == 1


def test_a_category_that_a_node_never_met_takes_the_heavier_side(put):
    X = np.float32([[0, 0], [0, 1], [0, 1], [0, np.nan], [1, 2], [1, 0], [1, 1], [1, 1]])
    y = [0.0, 1, 1, 0, 9, 9, 9, 9]
    model = DecisionTreeRegressor(categorical_features=[1], backend="cuda").fit(X, y)
    rows = np.float32([[0, 2], [0, 77], [0, np.nan], [0, 0]])
    assert list(model.predict(rows)) == list(model.predict(put(rows)).get()) == [1, 1, 0, 0]


def test_routing_by_a_table_or_by_search_agree(monkeypatch):
    X, y, _ = random_problem(GINI, 1, 2000, n_features=2, levels=(900,))
    by_table = GINI.model(categorical_features=[0]).fit(X, y)
    unseen = X + np.float32([450, 0])
    expected = by_table.apply(unseen)
    for name in ("MIN_TABLE_ENTRIES", "TABLE_ENTRIES_PER_KEY"):
        monkeypatch.setattr(f"gputree.backends.numpy.category_lookup.{name}", 0)
    by_search = GINI.model(categorical_features=[0]).fit(X, y)
    assert by_search.tree_ == by_table.tree_
    np.testing.assert_array_equal(by_search.apply(unseen), expected)


@pytest.mark.parametrize("sizes", TUNINGS[:2])
@pytest.mark.parametrize("options", [{}, {"max_features": 7}, {"splitter": "random"}], ids=str)
def test_sparse_input_gives_the_dense_tree(backend, sizes, options):
    X, y, _ = random_problem(GINI, 1, 300, n_features=60)
    X[np.random.default_rng(0).random(X.shape) < 0.8] = 0
    expected = GINI.model(random_state=0, **options).fit(X, y)
    with tuning.override(**sizes):
        model = GINI.model(random_state=0, backend=backend, **options).fit(sparse.csc_array(X), y)
    assert model.tree_ == expected.tree_
    np.testing.assert_array_equal(model.apply(sparse.csr_matrix(X)), expected.apply(X))


@pytest.mark.parametrize(
    "options",
    [
        {"max_leaf_nodes": 2},
        {"max_leaf_nodes": 17},
        {"max_leaf_nodes": 30, "max_depth": 5},
        {"min_impurity_decrease": 0.01},
        {"min_weight_fraction_leaf": 0.05},
        {"monotonic_cst": [1, -1, 0, 1]},
        {"ccp_alpha": 0.01},
        {"criterion": "poisson", "min_impurity_decrease": 0.001},
        {"min_samples_split": 0.1},
    ],
    ids=str,
)
def test_the_same_predictions_as_scikit_learn(options):
    X, y, weights = smooth_problem()
    y, options = y - y.min(), {"min_samples_leaf": 5, **options}
    ours = DecisionTreeRegressor(**options).fit(X, y, weights)
    theirs = sklearn.tree.DecisionTreeRegressor(**options).fit(X, y, weights)
    assert ours.get_n_leaves() == theirs.get_n_leaves() > 1
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-9)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifier_options_mean_what_scikit_learns_do(criterion, n_classes):
    X, y, weights = smooth_problem()
    y = np.array(["low", "mid", "high"])[np.digitize(y, [0, 1][: n_classes - 1])]
    options = {
        "criterion": criterion,
        "min_impurity_decrease": 0.01,
        "min_samples_leaf": 15,
        "class_weight": {"low": 2.5},
    }
    ours = DecisionTreeClassifier(**options).fit(X, y, weights)
    theirs = sklearn.tree.DecisionTreeClassifier(**options).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("kind", [GINI, SQUARED, HOST_KINDS[0]], ids=str)
def test_predictions_are_monotone(kind, splitter):
    X, y, _ = smooth_problem()
    model = kind.model(monotonic_cst=[1, -1, 0, 0], splitter=splitter, random_state=0)
    model.fit(X, y > 0 if kind.n_classes else y)
    predict = (lambda X: model.predict_proba(X)[:, 1]) if kind.n_classes else model.predict
    assert np.ptp(predict(X)) > 0.5
    for step in np.float32([[0.3, 0, 0, 0], [0, -0.3, 0, 0], [2, -2, 0, 0]]):
        assert (predict(X + step) >= predict(X)).all()


def test_outputs_of_very_different_scales_keep_their_precision(backend):
    X, y, weights = smooth_problem()
    Y = np.column_stack([y * 1e12, y * 1e-12 + 1e-9])
    predicted = DecisionTreeRegressor(max_depth=3, backend=backend).fit(X, Y, weights).predict(X)
    np.testing.assert_allclose((predicted[:, 1] - 1e-9) * 1e24, predicted[:, 0], rtol=1e-8)


def test_drawing_goes_on_past_constant_features(backend):
    X = np.zeros((600, 40), np.float32)
    X[:, 17] = np.arange(600)
    model = DecisionTreeClassifier(max_features=1, random_state=0, backend=backend)
    assert model.fit(X, X[:, 17] // 100 % 2).get_n_leaves() == 6


@pytest.mark.parametrize("n_features", [2, 3, 10, 33])
def test_each_node_shuffles_the_features_fairly(n_features):
    none = np.zeros(n_features, np.int8)
    drawn = drawn_features(
        Features(none, none, 1), mix(np.arange(40_000, dtype=np.uint64)), range(n_features)
    )
    assert (np.arange(n_features) == np.sort(drawn, axis=0).T).all()
    pairs = np.bincount(drawn[0] * n_features + drawn[1])
    expected = 40_000 / (n_features * (n_features - 1))
    assert np.count_nonzero(pairs) == n_features * (n_features - 1)
    assert np.abs(pairs[pairs > 0] - expected).max() < 0.35 * expected + 4 * expected**0.5
