"""Choosing a backend at run time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from gputree.backends.cuda.backend import CudaBackend
from gputree.backends.cuda.device import Device, DeviceArray
from gputree.backends.numpy.backend import NumpyBackend
from gputree.backends.protocol import Backend
from gputree.schema import is_on_device

BACKENDS = ("auto", "cuda", "numpy")
AUTO_MIN_CELLS = 1_000_000  # below this, starting the GPU costs more than it saves

_INSTALL_HINT = (
    'From the gputree source folder, run pip install ".[cuda13]" (or ".[cuda12]" if nvidia-smi '
    "reports CUDA 12)"
)
_chosen_device: ContextVar[Device | None] = ContextVar("device", default=None)


class BackendUnavailableError(RuntimeError):
    """The CUDA backend was asked for and cannot run."""


@contextmanager
def use_device(device: Device) -> Iterator[None]:
    """Run the CUDA backend on this device rather than on CuPy's current one."""
    token = _chosen_device.set(device)
    try:
        yield
    finally:
        _chosen_device.reset(token)


def gpu_problem() -> str | None:
    """Why the CUDA backend cannot run here, and what to do about it; None if it can."""
    if _chosen_device.get() is not None:
        return None
    try:
        from gputree.backends.cuda import diagnosis
    except ImportError as error:
        return f"CuPy cannot be imported ({' '.join(str(error).split())[:200]}). {_INSTALL_HINT}."
    return diagnosis.problem(_INSTALL_HINT)


def resolve_backend(requested: str, n_cells: int, on_device: bool = False) -> str:
    """Turn "auto" into "cuda" or "numpy"; refuse "cuda" if it cannot run."""
    source = "backend"
    if requested == "auto":
        requested, source = os.environ.get("GPUTREE_BACKEND") or "auto", "GPUTREE_BACKEND"
    if requested not in BACKENDS:
        raise ValueError(f"{source} must be 'auto', 'cuda' or 'numpy', not {requested!r}.")
    if requested == "auto":
        gains = on_device or n_cells >= AUTO_MIN_CELLS
        return "cuda" if gains and gpu_problem() is None else "numpy"
    if requested == "cuda" and (problem := gpu_problem()):
        raise BackendUnavailableError(f"{source} is 'cuda', but no GPU is usable: {problem}")
    return requested


def cuda_backend() -> CudaBackend:
    if problem := gpu_problem():
        raise BackendUnavailableError(f"The data is on a GPU that cannot be used: {problem}")
    device = _chosen_device.get()
    if device is None:
        from gputree.backends.cuda.cupy_device import current_device

        device = current_device()
    return CudaBackend(device)


def on_host(data: Any) -> Any:
    if isinstance(data, DeviceArray):
        return cuda_backend().to_host(data)
    return on_host(cuda_backend().borrow(data)) if is_on_device(data) else data


def create_backend(name: str, n_jobs: int | None) -> Backend:
    return cuda_backend() if name == "cuda" else NumpyBackend(n_jobs)
