"""Rewrites the CUDA declarations that macros cannot turn into C++. Line numbers are kept."""

import re

DYNAMIC_SHARED = re.compile(r"\bextern\s+__shared__\b[^;]*\bdynamic_shared\s*\[\s*\]\s*;")
STATIC_SHARED = re.compile(r"(?:\bstatic\s+)?\b__shared__\b([^;]*);")
KERNEL = re.compile(
    r'\bextern\s*"C"\s*__global__\s+void\s+'
    r"(?:__launch_bounds__\s*\((?P<bounds>[^{;]*?)\)\s*)?(?P<name>\w+)(?=\s*\()"
)
INNERMOST_BRACKETS = re.compile(r"\[[^][]*\]|\([^()]*\)")
INNERMOST_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")


def to_cpp(preprocessed: str) -> str:
    """Return C++ that exports `describe_NAME` for each kernel of a preprocessed CUDA text."""
    descriptions = [
        f'extern "C" executor::Signature describe_{name}() {{ return executor::describe<{name}>('
        f"{name}, executor::thread_bound({bounds})); }}\n"
        for bounds, name in KERNEL.findall(preprocessed)
    ]
    text = KERNEL.sub(lambda found: _in_place_of(found, f"void {found['name']}"), preprocessed)
    text = DYNAMIC_SHARED.sub(
        lambda found: _in_place_of(found, "using executor::dynamic_shared;"), text
    )
    text = STATIC_SHARED.sub(_static_shared, text)
    # Internal linkage keeps kernels clear of libc's names, and lets the sanitizer pad statics.
    return (
        '#include "cuda.h"\n#include "signature.h"\n'
        f"namespace {{\n{text}\n}}\n{''.join(descriptions)}"
    )


def _in_place_of(found: re.Match[str], replacement: str) -> str:
    return replacement + "\n" * found[0].count("\n")


def _static_shared(found: re.Match[str]) -> str:
    calls = (
        f" executor::declare_shared(&{name}, sizeof {name});" for name in _declared_names(found[1])
    )
    return f"static {found[1]};{''.join(calls)}"


def _declared_names(declaration: str) -> list[str]:
    for pattern in (INNERMOST_BRACKETS, INNERMOST_TEMPLATE_ARGUMENTS):
        while pattern.search(declaration):
            declaration = pattern.sub(" ", declaration)
    return [re.findall(r"\w+", declarator)[-1] for declarator in declaration.split(",")]
