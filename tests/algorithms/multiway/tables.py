"""Seeded tables with ties, gaps, rare levels, and repeated, constant and empty columns."""

from typing import NamedTuple

import numpy as np


class Table(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    nominal: list[int]
    n_classes: int  # 0 for a numeric target
    new_rows: np.ndarray  # with gaps and values that training never met

    def fit(self, estimator, **parameters):
        model = estimator(categorical_features=self.nominal or None, **parameters)
        return model.fit(self.X, self.y, self.weights)

    def weighty(self):
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        return self.X[weights > 0], self.y[weights > 0], weights[weights > 0], self.nominal


def awkward(seed, n_rows, n_classes, gaps=True, weights=None, most_levels=40):
    """`weights` is None, "whole" (with zeros) or "real"."""
    rng = np.random.default_rng(seed)
    total = n_rows + 60
    columns = [
        (rng.integers(2, size=total), True),
        (rng.integers(4, size=total) * 3, True),
        (np.floor(rng.integers(5, most_levels + 1) * rng.random(total) ** 3), True),
        (rng.integers(-2, 3, total), False),
        (rng.normal(size=total).round(1), False),
        (rng.exponential(size=total).round(2).clip(max=1.5), False),
    ]
    columns = [columns[at] for at in rng.permutation(len(columns))[: rng.integers(3, 7)]]
    signal = rng.normal(size=total) * rng.choice([0.3, 1])
    for values, is_nominal in columns:
        codes = np.unique(values, return_inverse=True)[1]
        effect = rng.normal(size=total)[codes] if is_nominal else np.sin(2 * values)
        signal += effect * np.where(signal > 0, rng.random(), 1)
    X = np.column_stack([values for values, _ in columns]).astype(float)
    if gaps:
        X[rng.random(X.shape) < rng.choice([0, 0.05, 0.4], X.shape[1])] = np.nan
    X = np.column_stack([X, X[:, 0], np.full(total, 2.5), np.full(total, np.nan if gaps else 0)])
    nominal = [at for at, (_, is_nominal) in enumerate([*columns, columns[0]]) if is_nominal]

    y = signal[:n_rows]
    if n_classes:
        y = np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1] ** 0.7).searchsorted(y)
    new_rows = np.where(rng.random((60, X.shape[1])) < 0.2, np.nan, X[n_rows:])
    new_rows[rng.random(new_rows.shape) < 0.05] = 77
    kinds = {"whole": rng.integers(4, size=n_rows) * 1.0, "real": rng.uniform(0.6, 3, n_rows)}
    kinds["real"] /= kinds["real"].mean()  # as C4.5 and CHAID scale them
    return Table(X[:n_rows], y, kinds.get(weights), nominal, n_classes, new_rows)
