"""Turning plain functions into machine code, once for each machine and kind of problem."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock
from types import FunctionType
from typing import Any

import numba
from numba.extending import register_jitable

import gputree
from gputree.backends.numba.runtime.records import Record

# Loops allocate nothing, so they need no reference counts. Dividing by zero gives infinity.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
SOURCE_FOLDERS = ("backends/numba", "engine", "tree")  # all that loops may call into


def loop[Function: Callable[..., object]](function: Function) -> Function:
    """Let compiled code call this function."""
    return register_jitable(**OPTIONS)(function)


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    """The same, for one that is so short that a call would cost more than its work."""
    return register_jitable(forceinline=True, **OPTIONS)(function)


class Entry[Argument: Record]:
    """A loop that Python calls with one record. Other threads run meanwhile."""

    def __init__(self, function: Callable[[Argument], int | None]) -> None:
        self._function: Any = function
        self._compiled: dict[tuple[object, ...], Callable[[Argument], int]] = {}

    def __call__(self, record: Argument) -> int:
        return self.compiled_for(record)(record)

    def compiled_for(self, record: Argument) -> Callable[[Argument], int]:
        kind = record.kind()
        if kind not in self._compiled:
            with _compiling:
                if kind not in self._compiled:
                    self._compiled[kind] = self._compile(record)
        return self._compiled[kind]

    def _compile(self, record: Argument) -> Callable[[Argument], int]:
        # Numba's cache goes by a function's name, and notices changes only in that function's
        # file. A name of its own for each kind also keeps processes from sharing an index file.
        subject = repr((record.kind(), numba.config.BOUNDSCHECK, _source_digest()))
        function = FunctionType(self._function.__code__, self._function.__globals__)
        function.__qualname__ += "_" + hashlib.sha256(subject.encode()).hexdigest()[:16]
        dispatcher = numba.njit(nogil=True, **OPTIONS)(function)
        with suppress(RuntimeError):  # with nowhere to write, each process compiles for itself
            dispatcher.enable_caching()
        compiled = dispatcher.compile((record.numba_type(),))
        _dispatchers.append(dispatcher)
        return compiled


_compiling = Lock()
_dispatchers: list[object] = []  # which own the machine code


@cache
def _source_digest() -> str:
    package = Path(gputree.__file__).parent
    paths = sorted(path for folder in SOURCE_FOLDERS for path in (package / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
