"""The sets of loops that are compiled together, and whether each is ready. Needs no Numba."""

import sys
from collections.abc import Hashable
from functools import cache
from pkgutil import resolve_name
from threading import RLock
from typing import NamedTuple

from gputree.backends.numba.cart.kinds import Kind, suits_boosted_trees
from gputree.backends.numba.runtime import cache as disk
from gputree.engine.problem import Problem


class Loops(NamedTuple):
    purpose: str  # completes "compiling loops for ..."
    compiler: str  # the name of the function in compilers.py
    compile_seconds: float  # about
    arguments: tuple[Hashable, ...] = ()  # for that function


PREDICTION = Loops("prediction", "compile_prediction", 3)
STREAMS = Loops("streams", "compile_streams", 4)
SHAP_VALUES = Loops("SHAP values", "compile_shap_values", 3)
BOOSTING = Loops("boosting", "compile_boosting", 12)
GROWING_COMPILE_SECONDS = 10

_loaded: set[Loops] = set()
_loading = RLock()


def growing(kind: Kind) -> Loops:
    target = "two classes" if kind.is_binary else "classes" if kind.has_classes else "numbers"
    traits = {
        "entropy" if kind.has_classes else "Poisson": kind.is_logarithmic,
        "weights": not kind.counts_rows,
        "several outputs": kind.has_several_outputs,
        "sparse": kind.is_sparse,
    }
    trees = f"{'extra trees' if kind.has_random_cuts else 'trees'} of {target}"
    purpose = ", ".join([trees, *filter(traits.get, traits)])
    return Loops(purpose, "compile_growing", GROWING_COMPILE_SECONDS, (kind,))


def for_problem(problem: Problem, kind: Kind) -> Loops:
    return BOOSTING if suits_boosted_trees(problem) else growing(kind)


def any_are_loaded() -> bool:
    return bool(_loaded)


def is_loaded(loops: Loops) -> bool:
    return loops in _loaded


@cache
def is_cached(loops: Loops) -> bool:
    """Whether an earlier process has compiled them. The disk is read only once."""
    return is_on_disk(loops)


def is_on_disk(loops: Loops) -> bool:
    return disk.read(repr(loops)) is not None


def load(loops: Loops, says_so: bool = True) -> None:
    """Load them from the cache, or else compile them, saying so on a terminal."""
    if loops in _loaded:
        return
    with _loading:
        if loops in _loaded:
            return
        is_new = not is_on_disk(loops)
        if is_new and says_so and sys.stderr and sys.stderr.isatty():
            wait = f"about {loops.compile_seconds:g} s, once for this machine"
            print(f"gputree: compiling loops for {loops.purpose} ({wait})", file=sys.stderr)
        resolve_name(f"{__package__}.compilers:{loops.compiler}")(*loops.arguments)
        if is_new:
            disk.write(repr(loops), b"")
        _loaded.add(loops)
