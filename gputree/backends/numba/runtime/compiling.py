"""Turning plain functions into machine code, once for each machine and kind of problem."""

import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock

from gputree.backends.numba.runtime import cache
from gputree.backends.numba.runtime.pipeline import compile_entry, declare, target_context
from gputree.backends.numba.runtime.records import Record

CHECKSUM_BYTES = hashlib.sha256().digest_size


def loop[Function: Callable[..., object]](function: Function) -> Function:
    """Let compiled code call this function."""
    declare(function, function, is_inlined=False)
    return function


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    """The same, for one that is so short that a call would cost more than its work."""
    declare(function, function, is_inlined=True)
    return function


class Entry[Argument: Record]:
    """A loop that Python calls with one record. Other threads run meanwhile."""

    def __init__(self, function: Callable[[Argument], int | None]) -> None:
        self._function: Any = function
        self._compiled: dict[tuple[object, ...], CompileResult] = {}

    def __call__(self, record: Argument) -> int:
        return self.compiled_for(record)(record)

    def compiled_for(self, record: Argument) -> Callable[[Argument], int]:
        kind = record.kind()
        if kind not in self._compiled:
            with global_compiler_lock:
                if kind not in self._compiled:
                    self._compiled[kind] = self._load_or_compile(record)
        return self._compiled[kind].entry_point

    def _load_or_compile(self, record: Argument) -> CompileResult:
        code, context = self._function.__code__, target_context()
        source = hashlib.sha256(Path(code.co_filename).read_bytes()).hexdigest()
        machine = numba.config.BOUNDSCHECK, context.codegen().magic_tuple()
        subject = repr((code.co_qualname, source, record.kind(), machine))
        content = cache.read(subject) or b""
        checksum, pickled = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
        if checksum == hashlib.sha256(pickled).digest():  # neither absent nor damaged
            return CompileResult._rebuild(context, *pickle.loads(pickled))

        # A name of its own for each kind, so that code from two processes cannot clash.
        function = FunctionType(code, self._function.__globals__)
        function.__qualname__ += "_" + hashlib.sha256(subject.encode()).hexdigest()[:16]
        compiled = compile_entry(function, record.numba_type())
        assert not compiled.library.has_dynamic_globals, "it holds an address in this process"
        pickled = serialize.dumps(compiled._reduce())
        cache.write(subject, hashlib.sha256(pickled).digest() + pickled)
        return compiled
