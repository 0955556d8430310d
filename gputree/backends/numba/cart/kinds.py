"""Which problems the compiled grower takes, and what it is compiled for. Needs no Numba."""

from typing import NamedTuple

from scipy.sparse import issparse

from gputree.engine.problem import Problem

MAX_LEVELS = (1 << 16) - 2  # of an unordered column, whose levels must each have a code


class Kind(NamedTuple):
    has_classes: bool
    is_binary: bool
    is_logarithmic: bool
    has_several_outputs: bool
    counts_rows: bool  # whether weights are whole numbers of draws, or absent
    has_random_cuts: bool
    is_sparse: bool


# Boosting's own grower uses parts of this one. It always sums as if rows had weights.
BOOSTED_KIND = Kind._make([False] * len(Kind._fields))
MAX_FEATURES_PER_DRAWN = 12  # with fewer drawn, histograms of all features no longer pay


def suits_boosted_trees(problem: Problem) -> bool:
    has_few_drawn = problem.table.shape[1] > MAX_FEATURES_PER_DRAWN * problem.features.n_drawn
    return problem.n_scores > 0 and not (issparse(problem.table) or has_few_drawn)


def kind_of(problem: Problem) -> Kind | None:
    """None for a problem that only the NumPy code can grow."""
    criterion, features, is_sparse = problem.criterion, problem.features, issparse(problem.table)
    if criterion.name == "absolute_error" or not problem.has_bins:
        return None
    if features.has_directions and not suits_boosted_trees(problem):
        return None
    if features.n_levels.max() > (0 if is_sparse else MAX_LEVELS):
        return None
    return Kind(
        has_classes=criterion.n_classes > 0,
        is_binary=criterion.is_binary,
        is_logarithmic=criterion.is_logarithmic,
        has_several_outputs=criterion.n_outputs > 1,
        counts_rows=criterion.whole_weights or not criterion.weighted,
        has_random_cuts=features.random_cuts,
        is_sparse=is_sparse,
    )
