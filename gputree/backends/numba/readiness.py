"""The sets of loops that are compiled together, and whether each is ready. Needs no Numba."""

import sys
from collections.abc import Hashable
from functools import cache
from pkgutil import resolve_name
from threading import Lock
from typing import NamedTuple

from gputree.backends.numba.runtime import cache as disk


class Loops(NamedTuple):
    purpose: str  # completes "compiling loops for ..."
    compiler: str  # the function that compiles them, within backends/numba
    compile_seconds: float  # about
    arguments: tuple[Hashable, ...] = ()  # for that function


PREDICTION = Loops("prediction", "predict.walker:compile_walker", 3)

_loaded: set[Loops] = set()
_loading = Lock()


def is_loaded(loops: Loops) -> bool:
    return loops in _loaded


@cache
def is_cached(loops: Loops) -> bool:
    """Whether an earlier process has compiled them. The disk is read only once."""
    return is_on_disk(loops)


def is_on_disk(loops: Loops) -> bool:
    return disk.read(repr(loops)) is not None


def load(loops: Loops) -> None:
    """Load them from the cache, or else compile them, saying so on a terminal."""
    if loops in _loaded:
        return
    with _loading:
        if loops in _loaded:
            return
        is_new = not is_on_disk(loops)
        if is_new and sys.stderr and sys.stderr.isatty():
            wait = f"about {loops.compile_seconds:g} s, once for this machine"
            print(f"gputree: compiling loops for {loops.purpose} ({wait})", file=sys.stderr)
        resolve_name(f"{__package__}.{loops.compiler}")(*loops.arguments)
        if is_new:
            disk.write(repr(loops), b"")
        _loaded.add(loops)
