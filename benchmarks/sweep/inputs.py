"""The sweep's tables: one plain table, made awkward in one way at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks import require

COLUMNS = 20


class Input(NamedTuple):
    X: Any
    response: np.ndarray
    n_classes: int = 2
    weights: np.ndarray | None = None
    max_depth: int | None = None

    @property
    def labels(self) -> np.ndarray:
        edges = np.quantile(self.response[:100_000], np.arange(1, self.n_classes) / self.n_classes)
        return edges.searchsorted(self.response)


def plain(rows: int, columns: int = COLUMNS) -> Input:
    """Uniform columns, and Friedman's first response with noise."""
    rng = np.random.default_rng(2027)
    X = rng.random((rows, columns), np.float32)
    x = X[:, :5].T
    signal = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    return Input(X, signal + 2 * rng.normal(size=rows))


def _changed(change: Callable[[np.ndarray, np.random.Generator], Any]) -> Callable[[int], Input]:
    def make(rows: int) -> Input:
        table = plain(rows)
        return table._replace(X=change(table.X, np.random.default_rng(1)))

    return make


def _frame(X: np.ndarray) -> Any:
    return require("pandas").DataFrame(X).add_prefix("x")


def _many_levels(rows: int) -> Input:
    """Text, drawn from 100,000 levels."""
    table, rng = plain(rows), np.random.default_rng(1)
    level = rng.integers(100_000, size=rows)
    X = _frame(table.X).assign(x19=[f"k{each}" for each in level.tolist()])
    return Input(X, table.response + level % 3)


def _sorted_rows(rows: int) -> Input:
    table = plain(rows)
    order = table.response.argsort()
    return Input(table.X[order], table.response[order])


def _heavy_tails(rows: int) -> Input:
    table = plain(rows)
    return Input(np.tan(np.pi * (table.X - 0.5)) ** 3, np.exp(table.response / 3))


def _chain(rows: int) -> Input:
    """Each split takes off one value of the first column, of which there are a quarter as many."""
    step = np.arange(rows) // 4 % 3000
    return Input(np.column_stack([step, -step]).astype(np.float32), step % 2.0)


INPUTS: dict[str, Callable[[int], Input]] = {
    "plain": plain,
    "200-rows": lambda rows: plain(200),
    "frame": _changed(lambda X, rng: _frame(X)),
    "5000-columns": lambda rows: plain(rows // 10, 5000)._replace(max_depth=6),
    "100-classes": lambda rows: plain(rows)._replace(n_classes=100),
    "100000-levels": _many_levels,
    "half-missing": _changed(lambda X, rng: np.where(rng.random(X.shape) < 0.5, np.nan, X)),
    "weights": lambda rows: plain(rows)._replace(
        weights=np.random.default_rng(1).gamma(2, size=rows)
    ),
    "float64-fortran": _changed(lambda X, rng: np.asfortranarray(X + rng.random(X.shape) * 1e-8)),
    "sorted-rows": _sorted_rows,
    "heavy-tails": _heavy_tails,
    "mostly-zeros": _changed(lambda X, rng: X * (rng.random(X.shape) < 0.05)),
    "noise": lambda rows: plain(rows)._replace(response=np.random.default_rng(1).normal(size=rows)),
    "chain": _chain,
}
