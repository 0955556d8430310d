"""Seeded random problems that are awkward on purpose."""

from typing import NamedTuple

import numpy as np

from gputree import DecisionTreeClassifier, DecisionTreeRegressor


class Kind(NamedTuple):
    """Each kind compiles the kernels its own way."""

    criterion: str
    n_classes: int
    weighted: bool
    dtype: str
    n_outputs: int = 1

    def __str__(self):
        outputs = f"-x{self.n_outputs}" * (self.n_outputs > 1)
        return (
            f"{self.criterion}-{self.n_classes}-{'weighted-' * self.weighted}{self.dtype}{outputs}"
        )

    def model(self, **parameters):
        estimator = DecisionTreeClassifier if self.n_classes else DecisionTreeRegressor
        return estimator(criterion=self.criterion, **parameters)


KINDS = [
    Kind("gini", 2, False, "float32"),
    Kind("gini", 2, True, "float64"),
    Kind("gini", 11, False, "float64"),
    Kind("entropy", 2, False, "float64"),
    Kind("entropy", 4, True, "float32"),
    Kind("squared_error", 0, False, "float32"),
    Kind("squared_error", 0, True, "float64"),
    Kind("poisson", 0, False, "float32"),
    Kind("gini", 3, False, "float32", n_outputs=3),
    Kind("squared_error", 0, True, "float32", n_outputs=3),
    Kind("poisson", 0, True, "float64", n_outputs=2),
]
HOST_KINDS = [
    Kind("absolute_error", 0, False, "float32"),
    Kind("absolute_error", 0, True, "float64", n_outputs=2),
]

# From sorting every node whole, to histograms of two bins in batches that hardly fit.
TUNINGS = [
    {},
    {"small_node_rows": 1, "max_bins": 4, "subtract_rows": 0, "cached_code_bytes": 0},
    {"small_node_rows": 8, "max_bins": 2, "block_cells": 512, "memory_budget": 1000},
    {
        "small_node_rows": 20,
        "max_bins": 32,
        "subtract_rows": 0,
        "block_cells": 1024,
        "cached_code_bytes": 0,
    },
]


def random_column(rng, n_rows):
    shape = rng.integers(8)
    if shape == 0:
        return rng.integers(-2, rng.integers(-1, 6), n_rows).astype(float)
    if shape == 1:
        return rng.standard_cauchy(n_rows) ** 3
    if shape == 2:
        return np.where(
            rng.random(n_rows) < 0.7, rng.choice([0.0, -0.0], n_rows), rng.normal(size=n_rows)
        )
    if shape == 3:
        return 1 + rng.integers(0, 50, n_rows) * 2.0 ** -rng.choice([23, 52])
    if shape == 4:
        return rng.integers(-20, 20, n_rows) * 1e-44  # subnormal as float32
    return rng.normal(size=n_rows)


def random_target(kind, rng, X):
    n_rows = len(X)
    ranks = X.argsort(axis=0).argsort(axis=0) / n_rows
    signal = (
        np.sin(5 * ranks[:, 0]) + ranks[:, -1] + rng.choice([0.1, 1, 10]) * rng.normal(size=n_rows)
    )
    if kind.n_classes:
        return signal.argsort().argsort() * kind.n_classes // n_rows
    if kind.criterion == "poisson":
        return rng.poisson(np.exp(signal.clip(-3, 3))) * rng.choice([1, 0.01])
    return (signal, signal.round(), np.exp(signal % 12), signal + 1e6)[rng.integers(4)]


def random_problem(kind, seed, n_rows, n_features=None, levels=()):
    """The first columns become category codes, with this many `levels` each."""
    rng = np.random.default_rng(seed)
    n_features = n_features or max(rng.integers(1, 7), len(levels))
    X = np.column_stack([random_column(rng, n_rows) for _ in range(n_features)]).astype(kind.dtype)
    for at, n_levels in enumerate(levels):
        X[:, at] = rng.permutation(n_rows) % n_levels
    y = np.column_stack([random_target(kind, rng, X) for _ in range(kind.n_outputs)])
    if seed % 2:
        is_missing = rng.random(X.shape) < rng.choice([0, 0.05, 0.5], n_features)
        for at in range(len(levels)):  # every level stays, so that a value is its own code
            is_missing[np.unique(X[:, at], return_index=True)[1], at] = False
        X[is_missing] = np.nan
    weights = None
    if kind.weighted:
        weights = (rng.integers(0, 4, n_rows), rng.lognormal(0, 2, n_rows))[rng.integers(2)]
    return (
        (np.asfortranarray(X) if seed % 3 == 0 else X),
        y[:, 0] if kind.n_outputs == 1 else y,
        weights,
    )


def random_limits(seed):
    rng = np.random.default_rng(seed)
    return {
        "min_samples_leaf": int(rng.choice([1, 1, 3, 10])),
        "min_samples_split": int(rng.choice([2, 2, 9])),
        "max_depth": (None, 3, 6)[rng.integers(3)],
    }
