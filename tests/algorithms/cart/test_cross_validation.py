"""Cross-validated pruning against pruning and scoring every fold at every alpha."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, ShuffleSplit, StratifiedKFold

from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.algorithms.cart.cross_validation import grow_pruned
from gputree.algorithms.cart.pruning import prune, pruning_path

pytestmark = pytest.mark.filterwarnings("error")


class PlainTrainer:
    """Grows each tree with a fit of its own, and notes which rows it was given."""

    def __init__(self, model, X, y, weights=None):
        self.model, self.X, self.y, self.weights = model, X, np.asarray(y), weights
        self.models, self.masks = {}, []

    def grow(self, included=None):
        weights = self.weights
        if included is not None:
            self.masks.append(included)
            weights = included * (1.0 if weights is None else weights)
        model = clone(self.model).fit(self.X, self.y, weights)
        self.models[id(model.tree_)] = model
        return model.tree_

    def leaves(self, tree, rows):
        return self.models[id(tree)].apply(self.X[rows])

    def host_targets(self):
        return self.y.reshape(len(self.y), -1).astype(int if is_classifier(self.model) else float)

    def host_weights(self):
        return self.weights

    def map(self, function, items):
        return [function(self, item) for item in items]


def noisy_table(seed, n_rows=120):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, 2 * (X[:, 0] > 0) + X[:, 1] + rng.normal(size=n_rows)


def test_a_number_only_prunes():
    trainer = PlainTrainer(DecisionTreeRegressor(), *noisy_table(0))
    tree, alpha, results = grow_pruned(trainer, 0.05, "impurity", 10, None)
    assert (alpha, results, trainer.masks) == (0.05, None, [])
    assert tree == prune(trainer.grow(), 0.05, "impurity")


@pytest.mark.parametrize("seed", range(4))
def test_rules_pick_from_the_table(seed):
    X, y = noisy_table(seed)
    trainer = PlainTrainer(DecisionTreeClassifier(), X, y > 1)
    whole = trainer.grow()
    for rule, standard_errors in ("cv", 0), ("1se", 1):
        tree, alpha, table = grow_pruned(trainer, rule, "error", 5, seed)
        error = table["cv_error"]
        spread = np.sqrt(error * (1 - error) / len(y))
        np.testing.assert_allclose(table["cv_standard_error"], spread)
        np.testing.assert_array_equal(
            [table["ccp_alpha"], table["train_risk"]], pruning_path(whole, "error")
        )
        limit = error.min() + standard_errors * spread[error.argmin()]
        assert tree.n_leaves == table["n_leaves"][error <= limit].min()
        assert tree == prune(whole, alpha, "error")


def test_folds_are_stratified_and_seeded():
    X, y = noisy_table(0, 103)
    y = np.digitize(y, [0, 2.5, np.sort(y)[-1]])  # the last class has one row

    def held_out(random_state):
        trainer = PlainTrainer(DecisionTreeClassifier(max_depth=1), X, y)
        grow_pruned(trainer, "cv", "error", 10, random_state)
        return ~np.array(trainer.masks)

    folds = held_out(None)
    assert (folds.sum(axis=0) == 1).all()
    assert np.ptp(folds.sum(axis=1)) <= 1
    assert np.ptp(folds @ np.eye(4)[y], axis=0).max() <= 1
    np.testing.assert_array_equal(folds, held_out(None))
    np.testing.assert_array_equal(held_out(1), held_out(np.random.RandomState(1)))
    assert (folds != held_out(1)).any()


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), DecisionTreeRegressor()])
@pytest.mark.parametrize("y", [[0], [0, 0], [0, 1], [0, 1, 2], [0, 0, 1, 1]])
def test_tiny_tables(model, y):
    trainer = PlainTrainer(model, np.arange(len(y))[:, None], y)
    tree, alpha, table = grow_pruned(trainer, "1se", "impurity", 10, None)
    assert len({values.shape for values in table.values()}) == 1
    assert np.isfinite(table["cv_error"]).all() == (len(y) > 1)
    assert tree == prune(trainer.grow(), alpha, "impurity")


def table_of(X, y, weights=None, cv=4, trainer=PlainTrainer):
    model = DecisionTreeRegressor(min_samples_leaf=5)
    return grow_pruned(trainer(model, X, y, weights), "1se", "impurity", cv, None)[2]


def assert_same_table(actual, expected, scale=1):
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values * (1 if name == "n_leaves" else scale))


def test_rows_without_weight_do_not_exist():
    X, y = noisy_table(0)
    kept = np.arange(len(y)) % 3 > 0
    assert_same_table(table_of(X, np.where(kept, y, 1e149), kept * 1.0), table_of(X[kept], y[kept]))


@pytest.mark.parametrize(("scale", "weight"), [(1e148, 1e200), (1e-140, 1e-200)])
def test_extreme_targets_and_weights(scale, weight):
    X, y = noisy_table(0)
    assert_same_table(table_of(X, y * scale, np.full(len(y), weight)), table_of(X, y), scale**2)


def test_no_cv_means_ten_folds():
    X, y = noisy_table(0)
    assert_same_table(table_of(X, y, cv=None), table_of(X, y, cv=10))


def test_repeating_the_folds_leaves_the_standard_error():
    X, y = noisy_table(0)
    folds = list(KFold(3).split(X))
    assert_same_table(table_of(X, y, cv=folds * 3), table_of(X, y, cv=iter(folds)))


def test_the_order_of_the_work_does_not_matter():
    class Backwards(PlainTrainer):
        def map(self, function, items):
            with ThreadPoolExecutor(2) as pool:
                return list(pool.map(lambda item: function(self, item), items[::-1]))[::-1]

    X, y = noisy_table(0)
    np.testing.assert_equal(table_of(X, y, trainer=Backwards), table_of(X, y))


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "at least 2 folds"),
        ([], "no fold"),
        ([([0, 1], [])], "no fold"),
        ([([0, 1], [500])], "row numbers"),
        ([([0.5], [1])], "row numbers"),
        ([(0, 1)], "row numbers"),
    ],
)
def test_unusable_folds_are_refused(cv, message):
    with pytest.raises(ValueError, match=message):
        table_of(*noisy_table(0), cv=cv)


# Through the estimators


def losses_of(model, X, actual):
    criterion, predicted = model.criterion, model.predict(X)
    if criterion == "poisson":
        losses = actual * np.log(np.where(actual > 0, actual, 1) / predicted) - actual + predicted
    elif criterion.endswith("_error"):
        losses = np.abs(actual - predicted) ** (2 if criterion == "squared_error" else 1)
    elif model.pruning_risk == "error":
        losses = actual != predicted
    else:
        shares = np.reshape(model.predict_proba(X), (model.n_outputs_, len(X), -1))
        is_actual = np.eye(shares.shape[-1])[actual.reshape(len(X), -1).T]
        losses = np.square(shares - is_actual).sum(axis=-1).T
    return losses.reshape(len(actual), -1).mean(axis=1)


@pytest.mark.parametrize(("n_outputs", "weighted"), [(1, False), (1, True), (2, True)])
@pytest.mark.parametrize(
    ("criterion", "risk", "cv"),
    [
        ("gini", "error", KFold(3)),
        ("entropy", "impurity", ShuffleSplit(1, train_size=0.5, test_size=0.4, random_state=0)),
        ("squared_error", "impurity", KFold(3)),
        ("absolute_error", "impurity", KFold(2)),
        ("poisson", "impurity", KFold(2)),
    ],
)
def test_errors_are_those_of_refitting(criterion, risk, cv, n_outputs, weighted):
    X, signal = noisy_table(n_outputs + weighted)
    y = np.column_stack([signal, X[:, 2] - signal]) if n_outputs == 2 else signal
    if criterion in ("gini", "entropy"):
        model, y = DecisionTreeClassifier(pruning_risk=risk), np.digitize(y, [-1, 0, 2])
    else:
        model, y = DecisionTreeRegressor(), np.exp(y / 3)
    model.set_params(criterion=criterion, max_depth=4, min_samples_leaf=4)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y)) if weighted else np.ones(len(y))
    chosen = clone(model).set_params(ccp_alpha="cv", cv=cv)
    table = chosen.fit(X, y, weights if weighted else None).cv_results_

    alphas, folds = table["ccp_alpha"], list(cv.split(X))
    weight = np.concatenate([weights[held_out] for _, held_out in folds])
    losses = []
    for alpha in [*np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), 1e300]:
        model.set_params(ccp_alpha=alpha)
        by_fold = [losses_of(model.fit(X[a], y[a], weights[a]), X[b], y[b]) for a, b in folds]
        losses.append(np.concatenate(by_fold))

    def mean_and_spread(values):
        mean = np.average(values, axis=1, weights=weight)
        return mean, np.linalg.norm(weight * (values - mean[:, None]), axis=1) / weight.sum()

    error, spread = mean_and_spread(np.array(losses))
    paired = mean_and_spread(losses - losses[alphas.tolist().index(chosen.ccp_alpha_)])[1]
    np.testing.assert_allclose(table["cv_error"], error, 1e-6)
    np.testing.assert_allclose(table["cv_standard_error"], spread, 1e-6)
    np.testing.assert_allclose(table["cv_difference_error"], paired, 1e-6, 1e-7)


def test_one_standard_error_keeps_a_split_that_lifts_a_rare_class():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 3))
    y = rng.random(3000) < np.where(X[:, 1] > 0.8, 0.16, 0.03)
    model = DecisionTreeClassifier(ccp_alpha="1se", max_depth=4).fit(X, y)
    table = model.cv_results_
    assert model.tree_.feature[~model.tree_.is_leaf].tolist() == [1]
    # The root alone would pass Breiman's rule.
    assert table["cv_error"][-1] < table["cv_error"].min() + table["cv_standard_error"].min()


@pytest.mark.parametrize("share", [0.5, 0.05, None])
def test_one_standard_error_gives_one_leaf_on_noise(share):
    model = (DecisionTreeClassifier if share else DecisionTreeRegressor)(ccp_alpha="1se", cv=5)
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y = rng.random((400, 3)), rng.random(400)
        model.set_params(max_depth=4).fit(X, y < share if share else y)
        assert model.get_n_leaves() == 1


def test_one_standard_error_finds_the_signal(backend):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = np.where((X[:, 0] > 0) ^ (rng.random(300) < 0.1), "yes", "no")
    model = DecisionTreeClassifier(ccp_alpha="1se", cv=StratifiedKFold(3), max_depth=4)
    twin = clone(model).set_params(backend="numpy", n_jobs=1).fit(X, y)
    model.set_params(backend=backend).fit(X, y)
    assert model.get_n_leaves() == 2
    np.testing.assert_equal(model.cv_results_, twin.cv_results_)
    assert model.tree_ == twin.set_params(ccp_alpha=model.ccp_alpha_).fit(X, y).tree_


def test_a_poisson_fold_without_events_stays_finite():
    X, y = np.arange(20)[:, None], np.arange(20) == 19
    model = DecisionTreeRegressor(criterion="poisson", ccp_alpha="1se").fit(X, y * 3.0)
    assert all(np.isfinite(values).all() for values in model.cv_results_.values())
