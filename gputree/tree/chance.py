"""The gain that a split on categories gets from noise, which `category_penalty` takes off.

The best split of K levels gains up to about K rows' worth of impurity by chance alone.
Twin: `charge` in kernels/cart/category_sets.cuh.
"""

import numpy as np

FREE_LEVELS = 6  # the best threshold of a number gains about as much by chance as these do
FREE_CUT_PARTS = 8  # see `fewest_on_a_side`


def are_frequencies(weights: np.ndarray) -> bool:
    """Only whole numbers can say how often each row occurred."""
    return bool((weights == np.rint(weights)).all())


def row_weight(weights: np.ndarray | None, may_be_frequencies: bool = True) -> float:
    """How much weight counts as one row of evidence.

    That is 1 for frequencies. Otherwise it is the total weight over Kish's effective sample size.
    """
    if weights is None or (may_be_frequencies and are_frequencies(weights)):
        return 1.0
    shares = np.sort(weights[weights > 0]) / weights.max()  # sorted, so that order cannot matter
    return float(np.square(shares).sum() / shares.sum() * weights.max())


def charged_share(level_weight: float, n_levels: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The share of its impurity that a node of this weight charges a set of `n_levels`.

    Counting the weight in units of `level_weight`, the share is the number of levels that are not
    free, over the weight that is left after one unit for each level. Levels with only a row or two
    each, which can fit anything, are thus charged about the whole impurity.
    """
    spare = np.maximum(weight / level_weight - n_levels, 1)
    return np.maximum(n_levels - FREE_LEVELS, 0) / spare


def fewest_on_a_side(n_levels: np.ndarray | int) -> np.ndarray:
    """A cut in the levels' own order is free if it leaves this many on each side.

    Every test lists its levels, so peeling off a few at a time would take quadratic memory.
    """
    return np.maximum(n_levels // FREE_CUT_PARTS, 1)


def class_impurity(criterion: str, shares: np.ndarray) -> np.ndarray | float:
    """The impurity that chance can gain from, where the classes have these shares.

    For entropy it is one bit, the most that a two-way split can gain. For Gini it is the impurity
    of one class against the rest, as two sides cannot separate more.
    """
    return 1.0 if criterion == "entropy" else 2 * (shares * (1 - shares)).max(axis=-1)
