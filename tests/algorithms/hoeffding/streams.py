"""Seeded streams, and feeding them to a model."""

import numpy as np
import pandas as pd

from gputree import HoeffdingTreeClassifier


def eager(**options):
    """Splits often enough for a short stream to reach every path."""
    return HoeffdingTreeClassifier(**{"grace_period": 40, "tie_threshold": 0.2} | options)


def fed(model, X, y, size, weights=None):
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        model.partial_fit(
            X[rows], y[rows], sample_weight=None if weights is None else weights[rows]
        )
    return model


def numbers(n_rows, n_features=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    return X, (X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n_rows) / 4 > 0).astype(int)


def raw(n_rows, seed=0):
    """Every kind of column. Some categories, and a class, come only in the second half."""
    rng, is_late = np.random.default_rng(seed), np.arange(n_rows) >= n_rows // 2
    city = np.where(is_late, rng.choice([*"abcdef"], n_rows), rng.choice([*"bdf"], n_rows))
    x, days, size = (
        rng.normal(size=n_rows),
        rng.integers(1000, size=n_rows),
        rng.integers(3, size=n_rows),
    )
    wide, has_gap = rng.integers(100, size=n_rows), rng.random(n_rows) < 0.2
    X = pd.DataFrame(
        {
            "x": np.where(has_gap, np.nan, x),
            "city": np.where(rng.random(n_rows) < 0.05, None, city),
            "day": np.datetime64("2024-01-01", "ns") + days.astype("m8[D]"),
            "size": pd.Categorical.from_codes(size, ["S", "M", "L"], ordered=True),
            "serial": 2**60 + wide,
            "flag": rng.random(n_rows) < 0.5,
        }
    )
    votes = np.sum([np.isin(city, [*"abe"]), days > 400, size > 0, wide > 60, x > 0], axis=0)
    return X, np.where(has_gap & is_late, "gap", np.where(votes > 2, "yes", "no"))
