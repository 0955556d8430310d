"""What seeded fits grow. The other tests would pass a change made alike in every backend.

After a change that is meant to alter trees, run `python -m tests.test_pinned_fits` to record them.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

import gputree as gt
from gputree.estimators.base import members_of

RECORD = Path(__file__).parent / "fixtures" / "pinned-fits.json"
N_ROWS = 1300  # more than a small node has
DRAWN = {"max_features": 2, "random_state": 1}
FOREST = {"n_estimators": 3, "max_depth": 7, "random_state": 2}
ROUNDS = {"n_estimators": 2, "random_state": 3}
MODELS = {
    "cart": gt.DecisionTreeClassifier(),
    "cart-entropy-drawn": gt.DecisionTreeClassifier(criterion="entropy", max_depth=7, **DRAWN),
    "cart-random-cuts": gt.DecisionTreeClassifier(splitter="random", max_depth=7, **DRAWN),
    "cart-best-first": gt.DecisionTreeClassifier(max_leaf_nodes=20, class_weight="balanced"),
    "cart-pruned": gt.DecisionTreeClassifier(ccp_alpha="1se", cv=3, max_depth=6),
    "regression": gt.DecisionTreeRegressor(min_samples_leaf=3),
    "regression-poisson": gt.DecisionTreeRegressor(criterion="poisson", max_depth=5),
    "regression-medians": gt.DecisionTreeRegressor(criterion="absolute_error", max_depth=4),
    "regression-monotonic": gt.DecisionTreeRegressor(monotonic_cst=[1, 0, 0, 0, 0, 0], max_depth=6),
    "forest": gt.RandomForestClassifier(**FOREST),
    "forest-regression": gt.RandomForestRegressor(max_features=0.5, **FOREST),
    "extra-trees": gt.ExtraTreesClassifier(**FOREST),
    "extra-trees-regression": gt.ExtraTreesRegressor(**FOREST),
    "id3": gt.ID3Classifier(max_depth=3),
    "c45": gt.C45Classifier(),
    "chaid": gt.CHAIDClassifier(),
    "chaid-regression": gt.CHAIDRegressor(exhaustive=True),
    "incremental": gt.IncrementalTreeClassifier(max_depth=6),
    "incremental-regression": gt.IncrementalTreeRegressor(max_depth=6),
    "hoeffding": gt.HoeffdingTreeClassifier(grace_period=50, delta=0.01),
    "oblique": gt.ObliqueTreeClassifier(max_depth=4),
    "oblique-regression": gt.ObliqueTreeRegressor(max_depth=4),
    "linear": gt.LinearTreeRegressor(),
    "boosting": gt.GradientBoostingClassifier(n_iter_no_change=5, **ROUNDS),
    "boosting-regression": gt.GradientBoostingRegressor(subsample=0.5, max_features=4, **ROUNDS),
    "boosting-huber": gt.GradientBoostingRegressor(loss="huber", max_leaf_nodes=6, **ROUNDS),
}
# These rest on the machine's linear algebra, so their predictions are compared, with a tolerance.
APPROXIMATE = ("oblique", "oblique-regression", "linear")
CASES = [f"{name}{weights}" for name in MODELS for weights in ("", " weighted")]


def pinned_table():
    """From a generator whose stream never changes, and exactly rounded arithmetic."""
    random = np.random.RandomState(0)
    a, b, c, noise, gaps, weights = random.random_sample((6, N_ROWS))
    few, many, count = (random.randint(n, size=N_ROWS) for n in (4, 30, 6))
    target = 3 * a + 4 * abs(b - 0.5) + (few == 1) + (many % 3 == 0) + a * count / 3 + noise
    X = pd.DataFrame(
        {
            "a": a,
            "b": np.where(gaps < 0.1, np.nan, b),
            "c": c.astype(np.float32),
            "count": count,
            "few": np.where(gaps > 0.95, None, np.array(list("wxyz"), object)[few]),
            "many": [f"level {each}" for each in many],
        }
    )
    return X, target, np.digitize(target, [3.5, 5]), (weights + 0.5) * (weights > 0.05)


def digest(model):
    hashed = hashlib.sha256()
    for member in members_of(vars(model)) if hasattr(model, "estimators_") else [model]:
        tree = member.tree_
        tests = tree.n_children, tree.feature, tree.threshold, tree.missing_child
        routes = tree.categories.keys, tree.categories.child
        for array in (*tests, *routes, tree.n_node_samples, tree.value):
            hashed.update(np.nan_to_num(array.astype("<f8") + 0, nan=-9).tobytes())
    return hashed.hexdigest()[:16]


def outcome(case):
    name, _, is_weighted = case.partition(" ")
    model = clone(MODELS[name]).set_params(backend="numpy")
    X, target, labels, weights = pinned_table()
    y, weights = labels if is_classifier(model) else target, weights if is_weighted else None
    if hasattr(model, "partial_fit"):
        for rows in (slice(1200), slice(1200, None)):
            own = weights[rows] if is_weighted else None
            model.partial_fit(X[rows], y[rows], sample_weight=own)
    else:
        model.fit(X, y, weights)
    if name not in APPROXIMATE:
        return digest(model)
    predicted = model.predict_proba(X)[:, 0] if is_classifier(model) else model.predict(X)
    return [model.get_n_leaves(), *predicted.reshape(10, -1).mean(axis=1).tolist()]


@pytest.mark.parametrize("case", CASES)
def test_a_seeded_fit_grows_what_it_did(case):
    expected = json.loads(RECORD.read_text())[case]
    is_digest = isinstance(expected, str)
    assert outcome(case) == (expected if is_digest else pytest.approx(expected, rel=1e-6))


def test_every_estimator_is_pinned():
    public = {name for name in gt.__all__ if name.endswith(("Classifier", "Regressor"))}
    assert {type(model).__name__ for model in MODELS.values()} == public


if __name__ == "__main__":
    RECORD.write_text(json.dumps({case: outcome(case) for case in CASES}, indent=1) + "\n")
