"""Turning plain functions into machine code, once for each machine and kind of problem."""

import hashlib
import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Lock
from types import FunctionType
from typing import Any

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.extending import overload, register_jitable

from gputree.backends.numba.runtime import cache
from gputree.backends.numba.runtime.records import Record

# Loops allocate nothing, so they need no reference counts. Dividing by zero gives infinity.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
CHECKSUM_BYTES = hashlib.sha256().digest_size


def loop[Function: Callable[..., object]](function: Function) -> Function:
    """Let compiled code call this function."""
    return register_jitable(**OPTIONS)(function)


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    """The same, for one that is so short that a call would cost more than its work."""
    return register_jitable(forceinline=True, **OPTIONS)(function)


def loop_if[Function: Callable[..., object]](flag: str) -> Callable[[Function], Function]:
    """A loop that is only called when its first argument has this flag, and else not compiled."""
    return partial(_left_out_when, {flag: False})


def loop_unless[Function: Callable[..., object]](*flags: str) -> Callable[[Function], Function]:
    """Likewise, for one that is called only when none of these flags is set."""
    return partial(_left_out_when, dict.fromkeys(flags, True))


def _left_out_when[Function: Callable[..., object]](
    flags: dict[str, bool], function: Function
) -> Function:
    def choose(record: Any, *others: Any) -> Callable[..., object]:
        is_unused = any(record.fixed_value(flag) is value for flag, value in flags.items())
        return _nothing if is_unused else function

    overload(function, jit_options=OPTIONS, strict=False)(choose)
    return function


def _nothing(*arguments: object) -> None:
    pass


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
        code = self._function.__code__
        source = hashlib.sha256(Path(code.co_filename).read_bytes()).hexdigest()
        subject = repr((code.co_qualname, source, record.kind(), numba.config.BOUNDSCHECK))
        # A name of its own for each kind, so that code from two processes cannot clash.
        function = FunctionType(code, self._function.__globals__)
        function.__qualname__ += "_" + hashlib.sha256(subject.encode()).hexdigest()[:16]
        dispatcher = numba.njit(nogil=True, **OPTIONS)(function)
        dispatcher._cache = _CachedCode(subject)
        compiled = dispatcher.compile((record.numba_type(),))
        _dispatchers.append(dispatcher)
        return compiled


_compiling = Lock()
_dispatchers: list[object] = []  # which own the machine code


class _CachedCode(NullCache):
    """Takes the place of a dispatcher's cache; cache.py says why."""

    def __init__(self, subject: str) -> None:
        self._subject = subject

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        context.refresh()
        content = cache.read(self._subject + repr(context.codegen().magic_tuple())) or b""
        checksum, pickled = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(pickled).digest():  # absent or damaged
            return None
        return CompileResult._rebuild(context, *pickle.loads(pickled))

    def save_overload(self, signature: Any, compiled: CompileResult) -> None:
        assert not compiled.library.has_dynamic_globals, "it holds an address in this process"
        pickled = serialize.dumps(compiled._reduce())
        subject = self._subject + repr(compiled.codegen.magic_tuple())
        cache.write(subject, hashlib.sha256(pickled).digest() + pickled)
