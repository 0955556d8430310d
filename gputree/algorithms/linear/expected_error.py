"""The error to expect of a linear fit on new rows. Growing and pruning both use it."""

import numpy as np

from gputree.algorithms.linear.least_squares import Fits, Scatter, select_terms

# A charge of 1 adds about one row's share of the squared error.
TERM_CHARGE = 2.0  # for fitting a coefficient
CHOICE_CHARGE = 2.0  # per logarithm of the number of terms that it was chosen from
SPLIT_CHARGE = 2.5  # per logarithm of the number of cuts


def best_fits(scatter: Scatter, is_regressor: np.ndarray) -> Fits:
    """Select each fit's terms by expected error, which becomes its `cost`."""
    n_choices = max(int(is_regressor.sum()), 1)
    # The running sum is the logarithm of n^k / k!, about the number of sets of k terms.
    choice = np.append(0, CHOICE_CHARGE * np.log(n_choices / np.arange(1, n_choices + 1)).cumsum())

    def expected_error(error: np.ndarray, weight: np.ndarray, n_terms: int) -> np.ndarray:
        charge = TERM_CHARGE * (n_terms + 1) + choice[n_terms]
        spare = weight - charge / 2
        raised = error * (weight + charge / 2) / np.maximum(spare, 0.5)
        return np.where((spare >= 2) | (n_terms == 0), raised, np.inf)

    return select_terms(scatter, is_regressor, expected_error, n_choices)


def split_charge(n_rows: np.ndarray, n_columns: int) -> np.ndarray:
    """The charge for a split: about what the best of all cuts gains from noise alone."""
    return SPLIT_CHARGE * np.log(np.maximum(n_rows, 2) * n_columns)
