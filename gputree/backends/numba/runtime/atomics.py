"""How compiled loops on different threads see each other's writes. Each works on a span of int64s.

All that a thread wrote before one of these is visible to a thread that reads its result.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from gputree.backends.numba.runtime.spans import address_in

PAUSE_CYCLES = 64  # about what x86's `pause` takes


@intrinsic
def atomic_load(typing: Any, span: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(address_in(context, builder, *arguments), "acquire", 8)

    return types.int64(span, types.int64), emit


@intrinsic
def atomic_add(typing: Any, span: Any, index: Any, amount: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = address_in(context, builder, *arguments[:2])
        return builder.atomic_rmw("add", address, arguments[2], "acq_rel")

    return types.int64(span, types.int64, types.int64), emit


@intrinsic
def atomic_replace(typing: Any, span: Any, index: Any, expected: Any, value: Any) -> Any:
    """Store the value if the span holds the expected one, and return whether it did."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = address_in(context, builder, *arguments[:2])
        return builder.extract_value(
            builder.cmpxchg(address, *arguments[2:], "acq_rel", "acquire"), 1
        )

    return types.boolean(span, types.int64, types.int64, types.int64), emit


@intrinsic
def relax(typing: Any) -> Any:
    """Tell the processor that this thread is only waiting. Returns roughly the cycles taken."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not builder.module.triple.startswith("x86"):
            return ir.IntType(64)(1)
        kind = ir.FunctionType(ir.VoidType(), [])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse2.pause"), []
        )
        return ir.IntType(64)(PAUSE_CYCLES)

    return types.int64(), emit
