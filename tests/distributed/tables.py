from itertools import pairwise

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.base import clone

from gputree import tuning

N_ROWS = 1500
EDGES = [0, 0, 7, 400, 400, 900, 1100, N_ROWS]
SIZES = {"small_node_rows": 8, "max_bins": 16}


def numbers(seed=0, dtype=np.float32):
    """X, a target, three classes of which the last is only in the last rows, and weights."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N_ROWS, 5)).astype(dtype)
    X[:, 3] = rng.integers(4, size=N_ROWS)
    X[-3:, 3] += 0.001  # a bin that has one value on all shards but one
    X[:, 4].sort()  # so that nodes have no rows on some shards
    target = X[:, 0] * X[:, 1] + X[:, 3] / 2 + 2 * X[:, 4] + rng.normal(size=N_ROWS) / 2
    X[rng.random(N_ROWS) < 0.1, 1] = np.nan
    labels = (target > 0.5).astype(int)
    labels[-40:] = 2
    weights = rng.exponential(size=N_ROWS) ** 3 * (rng.random(N_ROWS) < 0.9)
    weights[:400] = 1
    return X, target, labels, weights


def frame(seed=0):
    rng, (X, target, _, _) = np.random.default_rng(seed), numbers(seed)
    town = np.where(X[:, 4] > 1, "O'H", rng.choice(list("abcdefghijklmnop"), N_ROWS)).astype(object)
    town[:7], town[rng.random(N_ROWS) < 0.05] = None, None
    when = pd.Timestamp("2001-01-01").value + rng.integers(6 * 10**17, size=N_ROWS)
    key = rng.integers(1000, size=N_ROWS) + (np.arange(N_ROWS) >= 1100) * 2**60
    size = pd.Categorical.from_codes(X[:, 3].astype(int), ["s", "m", "l", "xl"], ordered=True)
    table = pd.DataFrame(
        {
            "x": X[:, 0],
            "gaps": X[:, 1].astype(float),
            "town": pd.array(town, "string"),
            "when": pd.to_datetime(when).where(np.arange(N_ROWS) >= 7),
            "key": key,
            "size": size,
            "flag": X[:, 2] > 0,
        }
    )
    target = target + (when % 10**18 > 3 * 10**17) * 2 + (key % 2**60 > 500) + (town == "c") * 3
    return table, pd.Series(target), pd.Series(np.array(["no", "yes"])[(target > 2) * 1])


def split(data, edges=EDGES):
    if data is None:
        return None
    if isinstance(data, np.ndarray):
        return da.from_array(data, chunks=(tuple(np.diff(edges).tolist()), *data.shape[1:]))
    parts = [data.iloc[start:stop] for start, stop in pairwise(edges)]
    return dd.from_map(lambda part: part, parts, meta=data.iloc[:0], enforce_metadata=False)


def trees_of(model):
    return [each.tree_ for each in getattr(model, "estimators_", [model])]


def assert_same_model(model, X, y, weights=None, edges=EDGES, sizes=SIZES):
    alone = clone(model).set_params(backend="numpy").fit(X, y, weights)
    with tuning.override(**sizes):
        model.fit(split(X, edges), split(y, edges), split(weights, edges))
    assert trees_of(model) == trees_of(alone)
    assert model.schema_ == alone.schema_
    assert vars(model).keys() == vars(alone).keys()
    assert repr(getattr(model, "classes_", None)) == repr(getattr(alone, "classes_", None))
    return alone
