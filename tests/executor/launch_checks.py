"""Checks a launch against the kernel's C++ signature and CUDA's limits."""

from typing import Any

import numpy as np

from .runtime import Signature

MAX_BLOCKS = 2**31 - 1
MAX_THREADS = 1024
MAX_ARGUMENT_BYTES = 4096


def check_limits(
    kernel: str, signature: Signature, blocks: int, threads: int, shared: int, shared_limit: int
) -> None:
    for what, value, lowest, highest in (
        ("blocks", blocks, 1, MAX_BLOCKS),
        ("threads", threads, 1, min(MAX_THREADS, signature.max_threads)),
        ("bytes of shared memory", shared, 0, shared_limit),
    ):
        if not lowest <= value <= highest:
            raise ValueError(f"{kernel}: {value} {what}, outside {lowest} to {highest}")


def pack_arguments(kernel: str, signature: Signature, arguments: tuple[Any, ...]) -> bytes:
    """Return the arguments' bytes end to end."""
    if len(arguments) != signature.n_parameters:
        raise TypeError(f"{kernel} takes {signature.n_parameters} arguments, not {len(arguments)}")
    for index, argument in enumerate(arguments):
        parameter = signature.parameters[index]
        if not isinstance(argument, np.generic | np.ndarray) or argument.size != 1:
            raise TypeError(f"{kernel}: argument {index} is not one NumPy value: {argument!r}")
        is_float = argument.dtype.kind == "f"
        if argument.nbytes != parameter.n_bytes or is_float != bool(parameter.is_float):
            kind = "a float" if parameter.is_float else "an integer, pointer or struct"
            raise TypeError(
                f"{kernel}: argument {index} must be {kind} of {parameter.n_bytes} bytes, "
                f"not {argument.dtype} of {argument.nbytes}"
            )
    packed = b"".join(argument.tobytes() for argument in arguments)
    if len(packed) > MAX_ARGUMENT_BYTES:
        raise ValueError(f"{kernel}: {len(packed)} bytes of arguments, over {MAX_ARGUMENT_BYTES}")
    return packed
