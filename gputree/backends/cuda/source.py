"""The kernels' source text: assembling it for one variant, and reading its C declarations."""

import hashlib
import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gputree import tree
from gputree.cells import float_type
from gputree.engine import draws, formulas, losses, problem
from gputree.engine.protocols import boosting, core, hoeffding, linear, multiway
from gputree.tree import chance, decision

_PACKAGE = Path(__file__).resolve().parents[2]
KERNEL_DIR = (
    _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"
)

WARP_CELLS = 256  # the most cells that one warp sorts in its registers
# The most rows that one warp sums or moves; see kernels/core/spans.cuh.
SPAN_ROWS = 1024
MAX_SHARED_SUMS = 4096  # of a boosted tree's leaves, that a block keeps in shared memory

# The flags in the low bits of a `Route`'s `test`.
ROUTE_FLAG_BITS = 5
MISSING_RIGHT, UNSEEN_RIGHT, BY_CATEGORY, LEFT_IS_LEAF, RIGHT_IS_LEAF = 1, 2, 4, 8, 16

# Each becomes a #define in every kernel, so that it is written only once, in Python.
_CONSTANTS = {
    "WARP_CELLS": WARP_CELLS,
    "SPAN_ROWS": SPAN_ROWS,
    "MISSING_RIGHT": MISSING_RIGHT,
    "UNSEEN_RIGHT": UNSEEN_RIGHT,
    "BY_CATEGORY": BY_CATEGORY,
    "LEFT_IS_LEAF": LEFT_IS_LEAF,
    "RIGHT_IS_LEAF": RIGHT_IS_LEAF,
    "ROUTE_FLAG_BITS": ROUTE_FLAG_BITS,
    "MAX_EXHAUSTIVE_LEVELS": problem.MAX_EXHAUSTIVE_LEVELS,
    "MAX_ORDERINGS": problem.MAX_ORDERINGS,
    "FREE_CUT_PARTS": chance.FREE_CUT_PARTS,
    "FREE_LEVELS": chance.FREE_LEVELS,
    "LEAF": tree.LEAF,
    "NONE_MISSING": tree.NONE_MISSING,
    "UNORDERED": problem.UNORDERED,
    "SECOND_HISTOGRAM_FACTOR": core.SECOND_HISTOGRAM_FACTOR,
    "LEAF_BINS": hoeffding.LEAF_BINS,
    "SUM_BITS": formulas.SUM_BITS,
    "REGRID_BITS": formulas.REGRID_BITS,
    "MAX_SHIFT": formulas.MAX_SHIFT,
    "SCORE_STEPS": formulas.SCORE_STEPS,
    "MIN_RISK": formulas.MIN_RISK,
    "FRACTION_STEPS": formulas.FRACTION_STEPS,
    "MIN_RISK_SHARE": formulas.MIN_RISK_SHARE,
    "ROUNDING_SHARE": formulas.ROUNDING_SHARE,
    "CENTRE_BITS": formulas.CENTRE_BITS,
    "SQRT_HALF": formulas.SQRT_HALF,
    "LN_2": formulas.LN_2,
    "LOG_SERIES_DEGREE": formulas.LOG_SERIES_DEGREE,
    "MIX_STEP": draws.MIX_STEP,
    "MIX_FIRST_FACTOR": draws.MIX_FIRST_FACTOR,
    "MIX_SECOND_FACTOR": draws.MIX_SECOND_FACTOR,
    "FOR_SHUFFLE": draws.FOR_SHUFFLE,
    "FOR_TURN": draws.FOR_TURN,
    "FOR_BOOTSTRAP": draws.FOR_BOOTSTRAP,
    "BLEND_STEPS": multiway.BLEND_STEPS,
    "TIED_SHARE": multiway.TIED_SHARE,
    "TIED_COST": decision.TIED_COST,
    "MAX_QUANTIZED_COLUMNS": linear.MAX_COLUMNS,
    "CODE_OFFSET": linear.CODE_OFFSET,
    "CODE_ROUNDING": linear.CODE_ROUNDING,
    "MAX_PROJECTION": linear.MAX_PROJECTION,
    "MAX_SHARED_SUMS": MAX_SHARED_SUMS,
    "FOR_BAG": draws.FOR_BAG,
    **{name: getattr(boosting, name) for name in ("IN_BAG", "OUT_OF_BAG", "HELD_OUT", "N_ROLES")},
    **{
        name: getattr(losses, name)
        for name in (
            *("SQUARED", "ABSOLUTE", "HUBER", "BINOMIAL", "EXPONENTIAL", "MULTINOMIAL"),
            *("MAX_EXPONENT", "MAX_EXPONENTIAL_MARGIN", "LN_2_HIGH", "LN_2_LOW"),
            *("EXP_SERIES_DEGREE", "LOG1P_SERIES_DEGREE"),
        )
    },
}
_SWITCHES = (
    "classes",
    "logarithmic",
    "weighted",
    "whole_weights",
    "multi_output",
    "constrained",
    "sparse",
)
_C_TYPES = {
    "signed char": "i1",
    "unsigned char": "u1",
    "short": "i2",
    "unsigned short": "u2",
    "int": "i4",
    "unsigned": "u4",
    "long long": "i8",
    "unsigned long long": "u8",
    "float": "f4",
    "double": "f8",
}
_C_NAMES = {np.dtype(code): name for name, code in _C_TYPES.items()}
_KERNEL = re.compile(r"__global__ void __launch_bounds__\((\d+)[^)]*\)\s+(\w+)\(([^)]*)\)")
_STRUCT = re.compile(r"struct (\w+) \{(.*?)\};", re.DOTALL)
_PARAMETER = re.compile(r"(?:const )?([\w ]+?)(\*?)(?: __restrict__)? (\w+)")


class Parameter(NamedTuple):
    type: str
    is_pointer: bool
    name: str


class Signature(NamedTuple):
    file: str
    max_threads: int
    parameters: tuple[Parameter, ...]


@dataclass(frozen=True)
class Variant:
    """The types and switches that the kernels are compiled for; see kernels/common/types.cuh."""

    cell: np.dtype[Any]
    target: np.dtype[Any] = np.dtype(np.uint8)  # noqa: RUF009
    classes: int = 2
    logarithmic: bool = False
    weighted: bool = False
    whole_weights: bool = False
    multi_output: bool = False
    constrained: bool = False
    sparse: bool = False
    n_bins: int = core.N_BINS

    @cached_property
    def _aliases(self) -> dict[str, np.dtype[Any]]:
        real, is_whole = float_type(self.cell), self.whole_weights or not self.weighted
        return {
            "Cell": self.cell,
            "Real": real,
            "Key": np.dtype(f"u{real.itemsize}"),
            "Code": np.min_scalar_type(self.n_bins - 1),
            "SignedKey": np.dtype(f"i{real.itemsize}"),
            "Target": self.target,
            "Sum": np.dtype(np.int32 if self.classes and is_whole else np.int64),
            "Amount": np.dtype(np.float64 if self.classes and is_whole else np.int64),
            "Weight": np.dtype(np.int32 if self.whole_weights else np.float64),
        }

    @cached_property
    def types(self) -> dict[str, np.dtype[Any]]:
        """The NumPy type for each C type that a kernel can take, structs included."""
        types = {name: np.dtype(code) for name, code in _C_TYPES.items()} | self._aliases
        types |= {"i64": np.dtype(np.int64), "u64": np.dtype(np.uint64)}
        for name, body in _STRUCT.findall(_code("common/types.cuh")):
            fields = re.findall(r"(\w+) (\w+)(\[N_BINS / 32\])?;", body)
            types[name] = np.dtype(
                [
                    (field, types[kind], (self.n_bins // 32,) if bits else ())
                    for kind, field, bits in fields
                ],
                align=True,
            )
        return types

    def source(self, file: str) -> str:
        """The file with its constants and headers pasted in.

        CuPy then needs no include path, and its cache, which is keyed on the text, notices a
        changed header.
        """
        switches = {name.upper(): int(getattr(self, name)) for name in _SWITCHES}
        switches |= {"N_BINS": self.n_bins, "MISSING_BIN": self.n_bins - 1}
        body = _with_includes(file, set())
        lines = [f"typedef {_C_NAMES[kind]} {name};" for name, kind in self._aliases.items()]
        lines += [_define(name, value) for name, value in (_CONSTANTS | switches).items()]
        return "\n".join([*lines, body])


ANY_VARIANT = Variant(np.dtype(np.float32))  # for kernels that read no table


def _define(name: str, value: float) -> str:
    is_64_bit_pattern = isinstance(value, int) and value >= 1 << 63
    return f"#define {name} ({value}{'ull' * is_64_bit_pattern})"


def kernel_files(pattern: str = "*.cu") -> list[str]:
    """Paths from the top of kernels/, which is also how an `#include` names a header."""
    return sorted(path.relative_to(KERNEL_DIR).as_posix() for path in KERNEL_DIR.rglob(pattern))


@cache
def _text(file: str) -> str:
    return (KERNEL_DIR / file).read_text(encoding="utf-8")


def _code(file: str) -> str:
    return re.sub(r"//.*", "", _text(file))


def _with_includes(file: str, included: set[str]) -> str:
    if file in included:
        return ""
    included.add(file)
    text = _text(file).replace("#pragma once\n", "")
    return re.sub(r'#include "(.+)"', lambda match: _with_includes(match[1], included), text)


@cache
def kernels_digest() -> str:
    """Changes with the kernels' code or constants, but not with comments or layout."""
    code = "".join("".join(map(_code, kernel_files("*.cu*"))).split())
    return hashlib.sha256(f"{_CONSTANTS}{code}".encode()).hexdigest()[:16]


@cache
def signatures() -> dict[str, Signature]:
    """Every kernel, by name."""
    found = {}
    for file in kernel_files():
        for max_threads, name, declared in _KERNEL.findall(_code(file)):
            parameters = tuple(_parameter(" ".join(text.split())) for text in declared.split(","))
            found[name] = Signature(file, int(max_threads), parameters)
    return found


def _parameter(declaration: str) -> Parameter:
    match = _PARAMETER.fullmatch(declaration)
    if match is None:
        raise ValueError(f"Cannot read the kernel parameter {declaration!r}.")
    return Parameter(match[1], bool(match[2]), match[3])
