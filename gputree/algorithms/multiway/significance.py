"""P-values and Bonferroni multipliers, as logarithms: a million rows take both beyond float64."""

from functools import partial

import numpy as np
from scipy import special

LEAST_P = 1e-250  # below this, a continued fraction takes over, and converges quickly
TERMS = 40


def chi_square_log_p(statistic: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """With no degrees of freedom, p is 1."""
    # One degree is the commonest case, and the general function is many times slower there.
    p, has_more = np.where(dof > 0, special.erfc(np.sqrt(statistic / 2)), 1), dof > 1
    p[has_more] = special.chdtrc(dof[has_more], statistic[has_more])
    log_p, is_tiny = np.log(np.maximum(p, LEAST_P)), p < LEAST_P
    if is_tiny.any():
        a, x = dof[is_tiny] / 2, statistic[is_tiny] / 2
        fraction = np.zeros(len(x))
        for n in range(TERMS, 0, -1):  # Legendre's, for the upper incomplete gamma function
            fraction = n * (a - n) / (x + 2 * n + 1 - a + fraction)
        log_p[is_tiny] = a * np.log(x) - x - special.gammaln(a) - np.log(x + 1 - a + fraction)
    return log_p


def f_log_p(statistic: np.ndarray, dof: np.ndarray, within_dof: np.ndarray) -> np.ndarray:
    is_defined = (dof > 0) & (within_dof > 0)
    p = np.where(is_defined, special.fdtrc(dof, within_dof, statistic), 1)
    log_p, is_tiny = np.log(np.maximum(p, LEAST_P)), p < LEAST_P
    if is_tiny.any():
        a, b = within_dof[is_tiny] / 2, dof[is_tiny] / 2
        odds = b / a * statistic[is_tiny]
        x, fraction = 1 / (1 + odds), np.ones(len(odds))
        for n in range(TERMS, -1, -1):  # for the incomplete beta function
            odd = (a + n) / (a + 2 * n) * (a + b + n) / (a + 2 * n + 1)
            fraction = 1 - odd * x / fraction
            if n:
                fraction = 1 + n * (b - n) / (a + 2 * n - 1) / (a + 2 * n) * x / fraction
        powers = b * np.log(odds) - (a + b) * np.log1p(odds)
        log_p[is_tiny] = powers - np.log(a * fraction) - special.betaln(a, b)
    return log_p


def log_groupings(
    n_levels: np.ndarray, n_groups: np.ndarray, is_ordinal: bool, floats: np.ndarray
) -> np.ndarray:
    """Return the logarithm of Kass's multiplier: the ways to put the levels in that many groups.

    `floats` says whether an ordered feature has missing values, which may join any group.
    """
    c, r = n_levels, n_groups
    if not is_ordinal:
        return _log_stirling(c, r)
    with_floating = np.logaddexp(_log_choose(c - 2, r - 2), np.log(r) + _log_choose(c - 2, r - 1))
    return np.where(floats, with_floating, _log_choose(c - 1, r - 1))


def log_group_counts(n_levels: np.ndarray, n_groups: np.ndarray) -> np.ndarray:
    """The multiplier for choosing how many groups to make, which Kass's leaves out.

    Two groups get a half of alpha, three a sixth, and so on; unmerged levels get what is left.
    """
    return np.log((n_groups - 1) * np.where(n_groups < n_levels, n_groups, 1))


def _log_choose(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    log_factorial = partial(special.gammaln(np.arange(n.max() + 2) + 1).take, mode="clip")
    within = log_factorial(n) - log_factorial(k) - log_factorial(n - k)
    return np.where((k >= 0) & (k <= n), within, -np.inf)


def _log_stirling(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    """Return the logarithms of Stirling numbers of the second kind.

    S(n, k) / k^n is a running sum of S(m - 1, k - 1) / k^m.
    """
    found, counts = np.zeros(len(n)), np.arange(n.max() + 1)
    column = np.where(counts > 0, 0, -np.inf)
    for groups in range(2, k.max() + 1):
        powers = counts * np.log(groups)
        column = np.logaddexp.accumulate(np.append(-np.inf, column[:-1]) - powers) + powers
        own = k == groups
        found[own] = column[n[own]]
    return found
