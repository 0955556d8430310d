"""Operations that NumPy and Numba spell differently, so that formulas.py can serve both.

These are the versions for arrays. backends/numba/runtime/scalars.py has those for one number.
"""

from typing import Any

import numpy as np

type Numbers = Any  # an array, or a single number in a compiled loop


def real(x: Numbers) -> Numbers:
    return np.asarray(x, np.float64)


def single(x: Numbers) -> Numbers:
    """Rounded to float32."""
    return np.asarray(x, np.float32)


def typed_like(x: Numbers, other: Numbers) -> Numbers:
    return np.asarray(x, other.dtype)


def whole(x: Numbers) -> Numbers:
    return np.asarray(x).astype(np.int64)


def unsigned(x: Numbers) -> Numbers:
    return np.asarray(x).astype(np.uint64, copy=False)


def where(condition: Numbers, chosen: Numbers, otherwise: Numbers) -> Numbers:
    return np.where(condition, chosen, otherwise)


def larger(a: Numbers, b: Numbers) -> Numbers:
    """Of two numbers that are not NaN."""
    return np.maximum(a, b)


def smaller(a: Numbers, b: Numbers) -> Numbers:
    return np.minimum(a, b)


def frexp(x: Numbers) -> tuple[Numbers, Numbers]:
    return np.frexp(x)


def ldexp(x: Numbers, exponent: Numbers) -> Numbers:
    return np.ldexp(x, exponent)


def power_of_two(exponent: Numbers) -> Numbers:
    """For a float that is a whole number from -1022 to 1023."""
    return np.ldexp(1.0, np.asarray(exponent).astype(np.int32))
