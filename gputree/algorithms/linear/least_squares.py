"""Many small, sparse least-squares fits at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

COLLINEAR = 1e-7  # skip a column once the chosen terms explain all but this share of its variance
CODE_NOISE = 1.0  # a variance of codes up to this is only their rounding

# From a fit's squared error, its weight and its number of terms: lower is better.
Cost = Callable[[np.ndarray, np.ndarray, int], np.ndarray]


class Scatter(NamedTuple):
    """Means and scatter matrices of many sets of rows. The target is the last column."""

    weight: np.ndarray  # counted in rows
    mean: np.ndarray
    products: np.ndarray  # (sets, columns, columns): sums of products of deviations
    noise: np.ndarray  # the part of each column's sum of squares that rounding could explain

    @classmethod
    def of_moments(cls, moments: np.ndarray, row_weight: float, rounding: np.ndarray) -> "Scatter":
        """Centre a backend's `moments`. `row_weight` is the quantized weight of one row."""
        total, sums = moments[:, 0, 0], moments[:, 0, 1:].astype(np.float64)
        mean = sums / np.maximum(total, 1)[:, None]
        products = moments[:, 1:, 1:] - sums[:, :, None] * mean[:, None]
        if row_weight != 1:
            products /= row_weight
        weight = total / row_weight
        return cls(weight, mean, products, np.maximum(rounding**2, CODE_NOISE) * weight[:, None])

    def at(self, sets: np.ndarray) -> "Scatter":
        return Scatter(*(each[sets] for each in self))

    @property
    def squares(self) -> np.ndarray:
        return np.maximum(self.products.diagonal(axis1=1, axis2=2), 0)


class Fits(NamedTuple):
    cost: np.ndarray
    error: np.ndarray
    n_terms: np.ndarray
    chosen: np.ndarray  # (sets, most terms), in the order in which they were taken


def select_terms(scatter: Scatter, is_allowed: np.ndarray, cost: Cost, max_terms: int) -> Fits:
    """Forward selection: add the column that helps most, for as long as that lowers the cost."""
    squares, n_sets = scatter.squares, len(scatter.weight)
    error = squares[:, -1].copy()
    fits = Fits(
        cost(error, scatter.weight, 0),
        error,
        np.zeros(n_sets, np.intp),
        np.zeros((n_sets, max_terms), np.intp),
    )
    least = np.where(is_allowed, COLLINEAR * squares[:, :-1] + scatter.noise[:, :-1], np.inf)
    # What is left of each column's squares and of its products with the target, and the rows
    # of a Cholesky factor, for the sets that are still taking terms.
    left, shared = squares[:, :-1].copy(), scatter.products[:, -1, :-1].copy()
    sets: np.ndarray = np.arange(n_sets)
    factor: np.ndarray = np.empty((n_sets, 0, left.shape[1]))
    for step in range(min(max_terms, left.shape[1])):
        saving = np.where(left > least, shared * shared / np.maximum(left, 1e-300), 0)
        column = saving.argmax(axis=1)
        saved = saving[np.arange(len(sets)), column]
        new_error = np.maximum(error[sets] - saved, 0)
        new_cost = cost(new_error, scatter.weight[sets], step + 1)
        goes_on = np.flatnonzero((saved > 0) & (new_cost < fits.cost[sets]))
        if not len(goes_on):
            break
        sets, column, factor = sets[goes_on], column[goes_on], factor[goes_on]
        left, shared, least = left[goes_on], shared[goes_on], least[goes_on]
        error[sets], fits.cost[sets] = new_error[goes_on], new_cost[goes_on]
        fits.n_terms[sets], fits.chosen[sets, step] = step + 1, column

        own = np.arange(len(sets))
        root = np.sqrt(left[own, column])[:, None]
        row = scatter.products[sets, column, :-1] - np.einsum(
            "st,stc->sc", factor[own, :, column], factor
        )
        row /= root
        shared -= row * (shared[own, column][:, None] / root)
        left -= row * row
        factor = np.concatenate([factor, row[:, None]], axis=1)
    return fits


def solve(scatter: Scatter, fits: Fits) -> np.ndarray:
    """Return each fit's coefficient for every column; 0 for those that are not its terms."""
    n_sets, most = len(scatter.weight), int(fits.n_terms.max(initial=0))
    sets, chosen = np.arange(n_sets)[:, None], fits.chosen[:, :most]
    size = np.sqrt(scatter.squares + scatter.noise)[sets, chosen]
    unit = np.where(
        (np.arange(most) < fits.n_terms[:, None]) & (size > 0), 1 / np.maximum(size, 1e-300), 0
    )
    matrix = (
        scatter.products[sets[:, :, None], chosen[:, :, None], chosen[:, None]]
        * unit[:, :, None]
        * unit[:, None]
    )
    matrix += np.eye(most) * np.where(unit > 0, 1e-11, 1)[:, None]
    target = scatter.products[sets, chosen, -1] * unit
    coefficient = np.zeros((n_sets, scatter.mean.shape[1] - 1))
    np.add.at(
        coefficient, (sets, chosen), np.linalg.solve(matrix, target[..., None])[..., 0] * unit
    )
    return coefficient
