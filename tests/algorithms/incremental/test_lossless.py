"""After any changes, the tree is the one that a fresh fit gives."""

import numpy as np
import pandas as pd
import pytest

import gputree
from gputree import tuning
from gputree.backends.numpy import workspace
from gputree.backends.numpy.incremental import cache
from tests.tables import HOST_KINDS, KINDS, TUNINGS, random_limits, random_problem

SINGLE = [kind for kind in KINDS + HOST_KINDS if kind.n_outputs == 1]


def incremental_twin(plain, **parameters):
    model = getattr(gputree, type(plain).__name__.replace("Decision", "Incremental"))()
    shared = {name: plain.get_params()[name] for name in model.get_params()}
    return model.set_params(**shared | parameters)


def follow_changes(plain, X, y, weights, seed, n_steps, backend="numpy"):
    """`rows` says which row of the pool each id holds."""
    rng, model = np.random.default_rng(seed), incremental_twin(plain, backend=backend)

    def taken(at):
        at = np.array(list(at))
        table = X.iloc[at] if isinstance(X, pd.DataFrame) else X[at]
        return {"X": table, "y": y[at], "sample_weight": None if weights is None else weights[at]}

    rows = dict(enumerate(rng.choice(len(y), len(y) // 2, replace=False)))
    model.fit(**taken(rows.values()))
    n_arrived = len(rows)
    for _ in range(n_steps):
        size = min(rng.choice([1, 1, 1, 2, 5, 40]), len(rows) // 2)
        ids, drawn = rng.choice(list(rows), size, replace=False), rng.choice(len(y), size)
        if (action := rng.integers(3)) == 0:
            model.partial_fit(**taken(drawn))
            rows.update(enumerate(drawn, n_arrived))
            n_arrived += size
        elif action == 1:
            model.update(ids, **taken(drawn))
            rows.update(zip(ids, drawn, strict=True))
        else:
            model.remove(ids)
            rows = {key: row for key, row in rows.items() if key not in ids}
        plain.fit(**taken(rows.values()))
        assert model.tree_ == plain.tree_
        assert model.schema_ == plain.schema_
        assert np.array_equal(getattr(model, "classes_", 0), getattr(plain, "classes_", 0))
        assert sorted(model.ids_) == sorted(rows)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", SINGLE, ids=str)
def test_any_sequence_of_changes(kind, seed):
    levels = (3, 20)[: seed % 3]
    X, y, weights = random_problem(kind, seed, 540, levels=levels)
    limits = random_limits(seed) | {"max_depth": 3 + seed}
    plain = kind.model(categorical_features=list(range(len(levels))), **limits)
    with tuning.override(**{**TUNINGS[seed], "memory_budget": 1 << 24}):
        follow_changes(plain, X, y, weights, seed, n_steps=8)


@pytest.mark.parametrize("kind", [KINDS[0], KINDS[6]], ids=str)
def test_changes_on_the_device(kind, device):
    X, y, weights = random_problem(kind, 1, 600, levels=(4,))
    plain = kind.model(max_depth=4, categorical_features=[0], backend="numpy")
    with tuning.override(**TUNINGS[3]):
        follow_changes(plain, X, y, weights, 0, n_steps=6, backend="cuda")


@pytest.mark.parametrize("seed", range(4))
def test_categories_times_and_classes_come_and_go(seed):
    rng = np.random.default_rng(seed)
    day, city = rng.integers(0, 300, 160), rng.geometric(0.3, 160)
    X = pd.DataFrame(
        {
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "city": [f"c{each}" for each in city],
            "size": pd.Categorical.from_codes(day % 3, ["S", "M", "L"], ordered=True),
            "serial": pd.array(day % 7 + 2**60, "Int64"),
            "price": np.where(day % 50, day % 11, 0.1),
        }
    ).mask(rng.random((160, 5)) < 0.1)
    y = np.array(list("abcdefgh"))[np.minimum(city + (day > 150), 7)]
    plain = gputree.DecisionTreeClassifier(
        ccp_alpha=0.01 * (seed % 2), min_samples_leaf=(1, 0.03)[seed // 2]
    )
    follow_changes(plain, X, y, None, seed, n_steps=15)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_charged_levels_come_and_go(is_weighted):
    rng = np.random.default_rng(0)
    level = rng.integers(60, size=300)
    X = pd.DataFrame({"word": [f"w{each}" for each in level], "size": rng.random(300)})
    y = 4.0 * (level % 3 == 0) + X["size"].to_numpy() + rng.normal(size=300)
    plain = gputree.DecisionTreeRegressor(max_depth=4)
    follow_changes(plain, X, y, rng.uniform(1, 2, 300) if is_weighted else None, 0, 8)
    assert plain.tree_.chance_gains().any()


def test_one_row_is_searched_only_along_its_path(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (4000, 6)).astype(float)
    y = X @ 4.0 ** np.arange(6)
    counted, searched = [], []
    histogram, small_nodes = cache.histogram, workspace.small_nodes

    def counting(level, batch, *others):
        counted.append(batch.build_count.sum())
        return histogram(level, batch, *others)

    def searching(level, draw):
        searched.append(len(level.small) + len(level.large))
        return small_nodes(level, draw)

    with tuning.override(small_node_rows=8):
        model = gputree.IncrementalTreeRegressor().fit(X, y)
        monkeypatch.setattr(cache, "histogram", counting)
        monkeypatch.setattr(workspace, "small_nodes", searching)
        model.remove([7]).partial_fit(X[7:8], y[7:8])
    assert model.get_n_leaves() == 64
    assert searched == [1] * 12
    assert sum(counted) == 12


@pytest.mark.parametrize("kind", [KINDS[0], KINDS[4], KINDS[5]], ids=str)
def test_bins_that_an_earlier_search_rules_out_never_win(kind, monkeypatch):
    verdicts, could_win = [], cache.could_win
    monkeypatch.setattr(
        cache, "could_win", lambda *own: verdicts.extend(found := could_win(*own)) or found
    )
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3))
    y = (X.sum(axis=1) + 3 * rng.normal(size=6000) > 0) * 1
    X[rng.random(X.shape) < 0.02] = np.nan
    weights = rng.uniform(1, 2, 6000) if kind.weighted else None
    with tuning.override(small_node_rows=50, max_bins=40):
        follow_changes(kind.model(max_depth=2), X, y, weights, 0, n_steps=25)
    assert 0 < np.mean(verdicts) < 1
