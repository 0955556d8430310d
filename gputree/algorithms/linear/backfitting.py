"""An additive model of a target: a slope for each number, and an effect for each category.

A column's effects are random effects. A one-way analysis of variance estimates how much they
truly vary, and each level's mean is shrunk towards 0 by as much as that is likely to be noise.
"""

import numpy as np

from gputree.algorithms.linear.sampling import CountedRows

MAX_SWEEPS = 100
SETTLED = 1e-5  # stop once a sweep moves the fit by less than this share of the squared error
LEAST_VARIANCE = 1e-12  # of the residuals; the target's is 1
# A column has effects only if its F ratio exceeds chance by this many standard deviations. More
# levels need more, since a false effect then adds more values to the equations and the model.
LEAST_DOUBT, DOUBT_PER_LOG_LEVEL, MOST_DOUBT = 0.75, 0.4, 3.5


class Factor:
    """A categorical column and its effects so far. `codes` has each row's level."""

    def __init__(self, codes: np.ndarray, n_levels: int, rows: CountedRows) -> None:
        self.codes, self.effects = codes, np.zeros(n_levels)
        weight = np.bincount(codes, rows.weight, n_levels)
        self._present = np.flatnonzero(weight)
        self._weight = weight[self._present]
        total = np.bincount(codes, rows.weight * rows.observation_weight, n_levels)[self._present]
        self._observation_weight = np.maximum(total / self._weight, 1e-300)
        self._count = self._weight / self._observation_weight  # each level's effective rows
        self.trust = np.zeros(len(self._present))  # the share of each level's mean that is kept

    @property
    def fitted_weight(self) -> float:
        """The degrees of freedom that its effects take up, as a weight."""
        return float((self.trust * self._observation_weight).sum() * (1 - 1 / len(self.trust)))

    def refit(
        self, residual: np.ndarray, weight: np.ndarray, spare: float, kurtosis: float
    ) -> None:
        """Update the effects, and the residuals in place.

        `spare` is the residual degrees of freedom, as a weight. `kurtosis` is the residuals' excess
        kurtosis.
        """
        weighted = weight * residual
        sums = np.bincount(self.codes, weighted, len(self.effects))[self._present]
        within = np.einsum("n,n", weighted, residual) - (sums * sums / self._weight).sum()
        mean = sums / self._weight + self.effects[self._present]
        self.trust = self._trust(mean, within, spare - self._observation_weight.sum(), kurtosis)
        if not (self.trust.any() or self.effects.any()):
            return
        centre = np.average(mean, weights=self.trust) if self.trust.any() else 0.0
        before = self.effects.copy()
        self.effects[self._present] = self.trust * (mean - centre)
        residual -= (self.effects - before + centre).take(self.codes)

    def _trust(
        self, mean: np.ndarray, within: float, within_weight: float, kurtosis: float
    ) -> np.ndarray:
        """Return the share of each level's mean that is signal, by an analysis of variance.

        `within` is the squared error around the levels' means, and `within_weight` its degrees of
        freedom as a weight.
        """
        count, n_rows, dof = self._count, self._count.sum(), len(mean) - 1
        within_dof = within_weight * n_rows / self._weight.sum()
        if dof < 1 or within_dof < 2:
            return np.zeros(len(mean))
        variance = max(within / within_weight, LEAST_VARIANCE)
        f_ratio = (count * (mean - np.average(mean, weights=count)) ** 2).sum() / dof / variance
        doubt = min(LEAST_DOUBT + DOUBT_PER_LOG_LEVEL * np.log(dof), MOST_DOUBT)
        # The standard deviation of log F under pure noise. Long tails and uneven levels widen it,
        # since an outlier may fall in a rare level.
        unevenness = max((1 / count).sum() - len(count) ** 2 / n_rows, 0)
        of_tails = kurtosis * unevenness * (n_rows / dof / within_dof) ** 2
        deviation = np.sqrt(2 / within_dof + 2 / dof + of_tails)
        excess = f_ratio - np.exp(doubt * deviation)
        level_size = max((n_rows - (count * count).sum() / n_rows) / dof, 1e-9)
        signal = count * max(excess, 0) / level_size
        return signal / (signal + 1)


def backfit(
    target: np.ndarray, numbers: np.ndarray, factors: list[Factor], rows: CountedRows
) -> float:
    """Refit the slopes and each factor in turn to what the others leave, until they converge.

    `numbers` is (columns, rows). Each column, and `target`, has mean 0 and variance 1. Returns the
    standard deviation of the residuals.
    """
    weight, total = rows.weight, rows.weight.sum()
    observation_weight = np.average(
        np.broadcast_to(rows.observation_weight, weight.shape), weights=weight
    )
    spreads, axes = np.linalg.eigh((numbers * weight) @ numbers.T)
    slopes, residual = np.zeros(len(numbers)), target.copy()
    for factor in factors:
        residual -= factor.effects.take(factor.codes)
    for _ in range(MAX_SWEEPS):
        before = residual.copy()
        residual -= np.average(residual, weights=weight)
        # Ridge regression, as if the numbers were expected to share the target's variance.
        variance = max(np.average(residual**2, weights=weight), LEAST_VARIANCE)
        ridge = len(numbers) * variance * observation_weight + 1e-12 * total
        gradient = np.einsum("pn,n->p", numbers, weight * residual) - ridge * slopes
        step = axes @ (gradient @ axes / (spreads + ridge))
        slopes += step
        residual -= np.einsum("pn,p->n", numbers, step)

        spare = total - observation_weight * (spreads / (spreads + ridge)).sum()
        spare -= sum(factor.fitted_weight for factor in factors)
        squares = residual**2
        second, fourth = (np.average(each, weights=weight) for each in (squares, squares**2))
        kurtosis = max(fourth / max(second, LEAST_VARIANCE) ** 2 - 3, 0)
        for factor in factors:
            spare += factor.fitted_weight
            factor.refit(residual, weight, spare, kurtosis)
            spare -= factor.fitted_weight
        if np.average((residual - before) ** 2, weights=weight) < SETTLED * variance:
            break
    return float(np.sqrt(np.average(residual**2, weights=weight)))
