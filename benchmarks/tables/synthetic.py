"""Seeded synthetic tables. `rows` counts training rows; a held-out part comes on top."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

BLOCK_CELLS = 1 << 20
MOST_HELD_OUT_ROWS = 250_000
INFORMATIVE_COLUMNS = 16


@dataclass(frozen=True)
class Table:
    X: Any  # a float32 array, dense or sparse; for a table with strings, a pandas frame
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    classes: int | None  # labels are 0 to classes - 1; None for regression


def continuous(rows: int, columns: int = 28, seed: int = 0) -> Table:
    """Gaussian columns; two classes, the halves of a noisy non-linear response."""
    return _synthetic(rows, columns, seed)


def regression(rows: int, columns: int = 28, seed: int = 0) -> Table:
    """The columns of `continuous`, with the response itself as the target."""
    return _synthetic(rows, columns, seed, classes=None)


def skewed(rows: int, columns: int = 28, seed: int = 0) -> Table:
    """Log-normal columns, which crowd evenly spaced bins."""
    return _synthetic(rows, columns, seed, distort=lambda block: np.exp(3 * block))


def few_valued(rows: int, columns: int = 28, seed: int = 0) -> Table:
    """Whole numbers, from about 5 to about 70 distinct values a column."""
    spread = np.resize(np.array([0.5, 1, 2, 4, 7], np.float32), columns)
    return _synthetic(rows, columns, seed, distort=lambda block: np.rint(block * spread))


def wide(rows: int, columns: int = 500, seed: int = 0) -> Table:
    """Many columns, most of them useless."""
    return _synthetic(rows, columns, seed)


def many_classes(rows: int, columns: int = 28, seed: int = 0, classes: int = 20) -> Table:
    """The response of `continuous`, cut into classes of about equal size."""
    return _synthetic(rows, columns, seed, classes=classes)


def noise(rows: int, columns: int = 28, seed: int = 0) -> Table:
    """Labels that ignore the columns: no split stands out, so few bins can be ruled out."""
    return _synthetic(rows, columns, seed, signal=lambda x: np.zeros_like(x[0]))


def counts(rows: int, columns: int = 28, seed: int = 0) -> Table:
    """Poisson counts, whose log rate follows the response of `regression`."""
    table, rng = regression(rows, columns, seed), np.random.default_rng(seed)
    return _with_targets(table, lambda _, y: rng.poisson(np.exp(y / 4)))


def three_outputs(rows: int, columns: int = 28, seed: int = 0) -> Table:
    """The response of `regression`, and two more that share its noise."""
    table = regression(rows, columns, seed)
    return _with_targets(table, lambda X, y: np.c_[y, y * X[:, 0], np.abs(y) + X[:, -1]])


def mostly_zeros(rows: int, columns: int = 100, seed: int = 0) -> Table:
    """The tails of Gaussian columns: 19 cells in 20 are zero."""
    return _synthetic(rows, columns, seed, distort=lambda x: np.where(np.abs(x) > 1.96, x, 0))


def word_counts(rows: int, columns: int = 20_000, seed: int = 0) -> Table:
    """Sparse, like text: 50 words a row, drawn by Zipf's law. Each word leans towards a class."""
    rng, total = np.random.default_rng(seed), rows + held_out_rows(rows)
    frequency = 1 / (np.arange(columns) + 10)
    words = rng.choice(columns, (total, 50), p=frequency / frequency.sum()).astype(np.int32)
    documents = np.repeat(np.arange(total, dtype=np.int32), words.shape[1])
    cells = np.ones(words.size, np.float32), (documents, words.ravel())
    X = sparse.csr_array(cells, shape=(total, columns))
    y = _equal_classes(X @ rng.normal(size=columns) + rng.normal(size=total), 2)
    return Table(X[:rows], y[:rows], X[rows:], y[rows:], 2)


def many_levels(rows: int, columns: int = 5, seed: int = 0, levels: int = 1_000) -> Table:
    """The first column holds codes, each of which shifts the response of `regression`."""
    table, rng = regression(rows, columns, seed), np.random.default_rng([seed, 1])
    effect = rng.normal(scale=2, size=levels)
    for X in (table.X, table.X_test):
        X[:, 0] = rng.integers(levels, size=len(X))
    middle = np.median(table.y)
    labelled = _with_targets(table, lambda X, y: (y + effect[X[:, 0].astype(int)] > middle) * 1)
    return replace(labelled, classes=2)


def covertype_like(rows: int, columns: int = 54, seed: int = 0) -> Table:
    """Covertype's shape: ten columns of whole numbers, rare flags, seven uneven classes."""

    def signal(x: np.ndarray) -> np.ndarray:
        return 20 * x[0] + 4 * np.sin(2 * x[1]) + 3 * x[2] * x[3] + 6 * (x[10] > 1.7)

    def distort(block: np.ndarray) -> np.ndarray:
        return np.where(np.arange(columns) < 10, np.rint(block * 100), block > 1.7)

    table = _synthetic(rows, columns, seed, None, distort, signal)
    edges = np.quantile(table.y, np.cumsum([0.005, 0.06, 0.03, 0.015, 0.49, 0.365]))
    return replace(_with_targets(table, lambda _, y: edges.searchsorted(y)), classes=7)


def held_out_rows(rows: int) -> int:
    return min(max(rows // 4, 100), MOST_HELD_OUT_ROWS)


def _with_targets(table: Table, make: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Table:
    return Table(
        table.X, make(table.X, table.y), table.X_test, make(table.X_test, table.y_test), None
    )


def _nonlinear_signal(x: np.ndarray) -> np.ndarray:
    """Trends, interactions, waves and kinks; `x[j]` is column j."""
    return (
        x[0] + 0.8 * x[1] + 0.6 * x[2] + 0.4 * x[3] + 0.3 * x[4]
        + 0.8 * x[0] * x[5] + 0.6 * x[6] * x[7] + 0.5 * x[1] * np.sign(x[8])
        + np.sin(2 * x[9]) + 0.6 * np.sin(3 * x[10] + x[11])
        + np.abs(x[12]) + 0.4 * x[13] ** 2 + 0.7 * np.maximum(x[14], x[15])
    )  # fmt: skip


def _synthetic(
    rows: int,
    columns: int,
    seed: int,
    classes: int | None = 2,
    distort: Callable[[np.ndarray], np.ndarray] | None = None,
    signal: Callable[[np.ndarray], np.ndarray] = _nonlinear_signal,
) -> Table:
    total = rows + held_out_rows(rows)
    X = np.empty((total, columns), np.float32)
    response = np.empty(total, np.float32)
    informative = np.arange(INFORMATIVE_COLUMNS) % columns
    block_rows = max(BLOCK_CELLS // columns, 1)

    def fill_block(start: int) -> None:
        # A generator per block keeps the table the same for any number of threads.
        normal = partial(np.random.default_rng([seed, start]).standard_normal, dtype=np.float32)
        block = normal(out=X[start : start + block_rows])
        response[start : start + block_rows] = signal(block.T[informative]) + normal(len(block))
        if distort is not None:
            block[:] = distort(block)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(fill_block, range(0, total, block_rows)))

    y = response if classes is None else _equal_classes(response, classes)
    return Table(X[:rows], y[:rows], X[rows:], y[rows:], classes)


def _equal_classes(response: np.ndarray, classes: int) -> np.ndarray:
    edges = np.quantile(response[:100_000], np.arange(1, classes) / classes).astype(np.float32)
    return np.searchsorted(edges, response).astype(np.int32)
