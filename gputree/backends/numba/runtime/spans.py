"""How a compiled loop sees an array: flat, and with no reference count or negative indices.

That takes a fraction of the time to compile that Numba's own arrays do, and nothing to pass on.
A span supports `len(span)`, `span[i]`, `span[i] = x` and `span[i:]`. Reading gives an int64 or a
float64 whatever is stored, but for a uint64. NUMBA_BOUNDSCHECK=1 checks every index.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model


class Span(types.Type):
    def __init__(self, stored: types.Number) -> None:
        self.stored = stored
        is_float = isinstance(stored, types.Float)
        self.read = types.float64 if is_float else stored if stored == types.uint64 else types.int64
        super().__init__(f"Span({stored})")


@register_model(Span)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: Span) -> None:
        members = [("data", types.CPointer(span.stored)), ("length", types.int64)]
        super().__init__(manager, span, members)


def mark_apart(access: ir.Instruction, name: str) -> ir.Instruction:
    """Tell LLVM that loads and stores marked with different names never touch the same memory."""
    module, zero = access.module, ir.IntType(64)(0)
    kind = module.add_metadata([name, module.add_metadata(["gputree"]), zero])
    access.set_metadata("tbaa", module.add_metadata([kind, kind, zero]))
    return access


def address_in(context: Any, builder: Any, span: Any, index: Any) -> Any:
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, builder.extract_value(span, 1))
    return builder.gep(builder.extract_value(span, 0), [index], inbounds=True)


@infer_global(operator.getitem)
class _GetItem(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        span, index = arguments
        if not isinstance(span, Span):
            return None
        is_slice = isinstance(index, types.SliceType)
        return span(span, index) if is_slice else span.read(span, types.int64)


@infer_global(operator.setitem)
class _SetItem(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        span, _, value = arguments
        return types.none(span, types.int64, value) if isinstance(span, Span) else None


@infer_global(len)
class _Length(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        return types.int64(*arguments) if isinstance(arguments[0], Span) else None


@lower_builtin(operator.getitem, Span, types.int64)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span = signature.args[0]
    value = mark_apart(builder.load(address_in(context, builder, *arguments)), span.name)
    return context.cast(builder, value, span.stored, span.read)


@lower_builtin(operator.setitem, Span, types.int64, types.Any)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span, _, given = signature.args
    value = context.cast(builder, arguments[2], given, span.stored)
    mark_apart(builder.store(value, address_in(context, builder, *arguments[:2])), span.name)
    return context.get_dummy_value()


@lower_builtin(operator.getitem, Span, types.SliceType)
def _tail(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span, start = arguments[0], builder.extract_value(arguments[1], 0)
    tail = builder.insert_value(span, builder.gep(builder.extract_value(span, 0), [start]), 0)
    return builder.insert_value(tail, builder.sub(builder.extract_value(span, 1), start), 1)


@lower_builtin(len, Span)
def _length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)
