"""Makes the engine's formulas callable from compiled loops, and adds a few machine operations."""

import inspect
import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, type_callable

from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.pipeline import declare
from gputree.backends.numba.runtime.spans import address_in, mark_apart
from gputree.engine import draws, elementwise, formulas, losses, pivots
from gputree.tree import chance

LANES = 16  # of `count_below`
FRACTION_BITS, EXPONENT_BIAS = 52, 1023  # of a float64

_SHARED: list[Any] = [
    *(each for _, each in inspect.getmembers(formulas) if inspect.getmodule(each) is formulas),
    *(draws.mix, draws.random_bits, draws.uniform, draws.bootstrap_share, draws.shuffle_round),
    *(pivots.drawn_pivots, chance.charged_share, chance.fewest_on_a_side),
    *(losses.portable_exp, losses.portable_log1p, losses.clipped, losses.gradient_and_loss),
    *(losses.curvature, losses.in_steps, draws.bag_share),
]
for _formula in _SHARED:
    (loop if _formula is formulas.portable_log else inlined)(_formula)


def _as_instruction(
    function: Any, result_type: Callable[..., Any], emit: Callable[..., Any]
) -> None:
    """`emit` gets the arguments cast to the type of the result, but for a leading condition."""
    type_callable(function)(lambda context: result_type)

    @lower_builtin(function, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = signature.return_type
        wanted = [types.boolean, result, result] if len(arguments) == 3 else [result] * 2
        cast = [
            context.cast(builder, *each)
            for each in zip(arguments, signature.args, wanted, strict=False)
        ]
        return emit(builder, *cast)


def _common(a: Any, b: Any) -> Any:
    if not (isinstance(a, types.Float) or isinstance(b, types.Float)):
        return types.int64
    return types.float32 if a == b == types.float32 else types.float64


def _chosen_by(comparison: str) -> Callable[..., Any]:
    def choose(builder: Any, a: Any, b: Any) -> Any:
        compare = builder.icmp_signed if isinstance(a.type, ir.IntType) else builder.fcmp_ordered
        return builder.select(compare(comparison, a, b), a, b)

    return choose


def _first(builder: Any, value: Any, *others: Any) -> Any:
    return value


_as_instruction(elementwise.real, lambda x: types.float64, _first)
_as_instruction(elementwise.single, lambda x: types.float32, _first)
_as_instruction(elementwise.whole, lambda x: types.int64, _first)
_as_instruction(elementwise.unsigned, lambda x: types.uint64, _first)
_as_instruction(elementwise.typed_like, lambda x, other: other, _first)
_as_instruction(elementwise.larger, _common, _chosen_by(">"))
_as_instruction(elementwise.smaller, _common, _chosen_by("<"))
_as_instruction(elementwise.where, lambda condition, a, b: _common(a, b), ir.IRBuilder.select)


def _reinterpreted(given: Any, result: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return intrinsic(lambda typing, value: (result(given), emit))


bits_of = _reinterpreted(types.float64, types.int64)
bits_of_single = _reinterpreted(types.float32, types.int32)
float_of = _reinterpreted(types.int64, types.float64)


# The C library's frexp and ldexp are left for the rare numbers that need their care.
def _frexp(x: float) -> tuple[float, int]:
    bits = bits_of(x)
    exponent = (bits >> FRACTION_BITS & 0x7FF) - (EXPONENT_BIAS - 1)
    if -EXPONENT_BIAS + 1 < exponent <= EXPONENT_BIAS:
        return float_of(bits - (exponent << FRACTION_BITS)), exponent
    fraction, exponent = math.frexp(x)
    return fraction, exponent


def _ldexp(x: float, exponent: int) -> float:
    if -EXPONENT_BIAS < exponent <= EXPONENT_BIAS:
        return x * float_of(exponent + EXPONENT_BIAS << FRACTION_BITS)
    return math.ldexp(x, exponent)


def _power_of_two(exponent: float) -> float:
    """Adding 2 ** 52 leaves a whole number in the low bits, with no conversion to stop vectors."""
    return float_of(bits_of(exponent + (2.0**FRACTION_BITS + EXPONENT_BIAS)) << FRACTION_BITS)


declare(elementwise.power_of_two, _power_of_two, is_inlined=True)
declare(elementwise.frexp, _frexp, is_inlined=True)
declare(elementwise.ldexp, _ldexp, is_inlined=True)


@intrinsic
def bit_length(typing: Any, value: Any) -> Any:
    """Of the value's 64 bits, read as unsigned."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(ir.IntType(64)(64), builder.ctlz(arguments[0], cgutils.false_bit))

    return types.int64(types.int64), emit


@intrinsic
def count_below(typing: Any, span: Any, value: Any) -> Any:
    """How many of the first LANES int32s are below the value, in a few vector instructions."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        listed = _load_lanes(context, builder, span, arguments[0], ir.IntType(32))
        limit = _in_every_lane(builder, arguments[1], ir.IntType(32))
        is_below = builder.icmp_signed("<", listed, limit)
        mask = builder.bitcast(is_below, ir.IntType(LANES))
        return builder.zext(builder.ctpop(mask), ir.IntType(64))

    return types.int64(span, types.int64), emit


@intrinsic
def lowest_lane(typing: Any, span: Any, less: Any, flip: Any) -> Any:
    """The lowest `(x - less) ^ flip`, in 16 bits, of the first LANES uint16s."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lane = ir.IntType(16)
        listed = _load_lanes(context, builder, span, arguments[0], lane)
        less, flip = (_in_every_lane(builder, each, lane) for each in arguments[1:])
        kind, name = ir.FunctionType(lane, [listed.type]), f"llvm.vector.reduce.umin.v{LANES}i16"
        lowest = cgutils.get_or_insert_function(builder.module, kind, name)
        found = builder.call(lowest, [builder.xor(builder.sub(listed, less), flip)])
        return builder.zext(found, ir.IntType(64))

    return types.int64(span, types.int64, types.int64), emit


@intrinsic
def add_four(typing: Any, span: Any, index: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Add these to four int64s in a row, in one vector instruction."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words, first, *amounts = arguments
        address_in(context, builder, words, builder.add(first, first.type(3)))  # for its check
        vector = ir.VectorType(ir.IntType(64), 4)(None)
        for lane, amount in enumerate(amounts):
            vector = builder.insert_element(vector, amount, ir.IntType(32)(lane))
        address = builder.bitcast(
            address_in(context, builder, words, first), vector.type.as_pointer()
        )
        total = builder.add(mark_apart(builder.load(address, align=8), span.name), vector)
        mark_apart(builder.store(total, address, align=8), span.name)
        return context.get_dummy_value()

    return types.none(span, *[types.int64] * 5), emit


def _load_lanes(context: Any, builder: Any, span: Any, value: Any, lane: Any) -> Any:
    address_in(context, builder, value, ir.IntType(64)(LANES - 1))  # for its check
    first = builder.bitcast(
        builder.extract_value(value, 0), ir.VectorType(lane, LANES).as_pointer()
    )
    return mark_apart(builder.load(first, align=lane.width // 8), span.name)


def _in_every_lane(builder: Any, value: Any, lane: Any) -> Any:
    word = ir.IntType(32)
    one = builder.insert_element(
        ir.VectorType(lane, LANES)(None), builder.trunc(value, lane), word(0)
    )
    return builder.shuffle_vector(one, one, ir.VectorType(word, LANES)(None))


@intrinsic
def prefetch(typing: Any, span: Any, index: Any) -> Any:
    """Start reading `span[index]` into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(builder.extract_value(arguments[0], 0), [arguments[1]])
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, is_data = word(0), word(3), word(1)
        pointer = builder.bitcast(address, cgutils.voidptr_t)
        builder.call(function, [pointer, for_reading, keep_close, is_data])
        return context.get_dummy_value()

    return types.none(span, types.int64), emit
