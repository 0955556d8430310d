"""Compiling loops before their first use, as `gputree compile` does."""

from collections.abc import Collection
from itertools import product
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from gputree.backends.numba import readiness
from gputree.backends.numba.cart.kinds import kind_of
from gputree.backends.numba.readiness import Loops
from gputree.backends.numba.runtime import cache
from gputree.engine.problem import Criterion, Features, Limits, Problem


def loops_for(variants: Collection[str]) -> list[Loops]:
    """All that the default estimators need, and their combinations with these variants."""

    def choices(variant: str) -> list[bool]:
        return [False, True] if variant in variants else [False]

    wanted = [readiness.PREDICTION, readiness.STREAMS]
    all_switches = product(
        [False, True], *map(choices, ("entropy", "weights", "outputs", "sparse"))
    )
    for switches, n_classes in product(all_switches, (2, 3, 0)):
        if kind := kind_of(_rowless_problem(n_classes, *switches)):
            wanted.append(readiness.growing(kind))
    return [*dict.fromkeys(wanted), readiness.BOOSTING, readiness.SHAP_VALUES]


def _rowless_problem(
    n_classes: int,
    has_random_cuts: bool,
    is_logarithmic: bool,
    is_weighted: bool,
    has_several_outputs: bool,
    is_sparse: bool,
) -> Problem:
    names = ("gini", "entropy") if n_classes else ("squared_error", "poisson")
    classes_per_output = (n_classes,) * (1 + has_several_outputs)
    criterion = Criterion(names[is_logarithmic], classes_per_output, is_weighted)
    features = Features(np.zeros(1, np.intp), np.zeros(1, np.int8), 1, has_random_cuts)
    table = csr_array((0, 1)) if is_sparse else np.empty((0, 1))
    return Problem(table, None, None, criterion, Limits(1, 2, 1), features)


def compile_into_cache(loops: Loops) -> bool:
    """Returns whether they were not there yet."""
    is_new = not readiness.is_on_disk(loops)
    if is_new:
        cache.require_writable()
    readiness.load(loops, says_so=False)  # which also replaces any damaged file
    return is_new


def cache_folder() -> Path | None:
    return cache.folder()
