"""Compiling a loop and all that it calls as one LLVM module.

Numba would optimise each helper and generate its machine code, and then do both again inside every
caller, which takes four times as long. Here that is done once, and branches that a record's flags
rule out are dropped before they are even typed.
"""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

from numba.core import compiler, ir, types
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.core.untyped_passes import IRProcessing
from numba.extending import lower_builtin

from gputree.backends.numba.runtime.records import RecordType


class _Module:
    """The one that is being compiled. Numba's compiler lock guards it."""

    library: Any
    helpers: dict[tuple[Any, ...], Any]  # by function and argument types


def declare(function: Any, body: Callable[..., object], is_inlined: bool) -> None:
    """Let compiled code call `function`, and run `body` for it."""
    declared = inspect.signature(body)

    class Typing(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            arguments = tuple(map(types.unliteral, declared.bind(*arguments, **keywords).args))
            if (function, arguments) not in _Module.helpers:
                helper = _compile(body, arguments, no_compile=True, forceinline=is_inlined)
                _Module.helpers[function, arguments] = helper
                defined = _Module.library.get_function(helper.fndesc.mangled_name)
                defined.add_function_attribute("alwaysinline" if is_inlined else "noinline")
            return _Module.helpers[function, arguments].signature.replace(pysig=declared)

    infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        helper = _Module.helpers[function, signature.args]
        return context.call_internal(builder, helper.fndesc, signature, arguments)


@global_compiler_lock
def compile_entry(function: FunctionType, record: RecordType) -> Any:
    """Numba's `CompileResult`, whose `entry_point` releases the GIL."""
    context = target_context()
    _Module.library, _Module.helpers = context.codegen().create_library(function.__name__), {}
    _Module.library.enable_object_caching()
    entry = _compile(function, (record,), no_compile=True, no_cpython_wrapper=False)
    for helper in _Module.helpers.values():  # so that those inlined everywhere are dropped
        _Module.library.get_function(helper.fndesc.mangled_name).linkage = "internal"
    entry_point = context.get_executable(entry.library, entry.fndesc, entry.environment)
    return entry._replace(entry_point=entry_point)


def target_context() -> Any:
    cpu_target.typing_context.refresh()
    cpu_target.target_context.refresh()
    return cpu_target.target_context


def _compile(function: Callable[..., object], arguments: tuple[Any, ...], **options: bool) -> Any:
    flags = compiler.Flags()
    # Loops allocate nothing, so they need no reference counts. Dividing by zero gives infinity.
    flags.nrt, flags.error_model, flags.release_gil = False, "numpy", True
    flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    for name, value in options.items():
        setattr(flags, name, value)
    contexts = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(
        *contexts, function, arguments, None, flags, {}, _Module.library, _Pipeline
    )


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_FollowFlags, IRProcessing)
        passes.finalize()
        return [passes]


@register_pass(mutates_CFG=True, analysis_only=False)
class _FollowFlags(FunctionPass):
    """Turns each branch on a flag of an argument into a jump."""

    _name = "gputree_follow_flags"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks
        for block in blocks.values():
            branch = block.terminator
            if isinstance(branch, ir.Branch) and (known := _known(state, branch.cond)) is not None:
                block.body[-1] = ir.Jump(branch.truebr if known else branch.falsebr, branch.loc)
        for label in compute_cfg_from_blocks(blocks).dead_nodes():
            del blocks[label]
        state.func_ir._definitions = build_definitions(blocks)
        return True


def _known(state: Any, variable: Any) -> bool | None:
    """The variable's value, if it is a fixed flag or `bool` of one."""

    def definition(variable: Any) -> Any:
        try:
            return state.func_ir.get_definition(variable)
        except KeyError:  # it has several
            return None

    found = definition(variable)
    operation = found.op if isinstance(found, ir.Expr) else None
    if operation == "call" and getattr(definition(found.func), "value", None) is bool:
        return _known(state, found.args[0])
    if operation == "getattr" and isinstance(owner := definition(found.value), ir.Arg):
        record = state.args[owner.index]
        return record.fixed_value(found.attr) if isinstance(record, RecordType) else None
    return None
