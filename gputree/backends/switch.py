"""Choosing a backend at run time."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from time import perf_counter
from typing import Any

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends import payback
from gputree.backends.cuda.backend import CudaBackend
from gputree.backends.cuda.device import Device
from gputree.backends.cuda.hardware import advice, cards
from gputree.backends.numba.readiness import PREDICTION
from gputree.backends.numpy.backend import NumpyBackend
from gputree.backends.numpy.shards.coordinator import NumpyCoordinator
from gputree.cells import HostTable
from gputree.engine.problem import Problem
from gputree.engine.protocols.backend import Backend
from gputree.engine.protocols.shards import Coordinator
from gputree.schema import is_on_device

BACKENDS = ("auto", "cuda", "numba", "numpy")  # after "auto", the fastest first
AUTO_MIN_CELLS = 1_000_000  # below this, starting the GPU costs more than it saves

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
        from gputree.backends.cuda.hardware import diagnosis
    except Exception as error:  # beside another CUDA version's cuda-python, it is a TypeError
        return advice.explain_error("CuPy cannot be imported", error)
    return diagnosis.problem()


def gpu_identity() -> str | None:
    """The usable GPU with its driver and compiler; None for a device given by `use_device`."""
    if _chosen_device.get() is not None:
        return None
    from gputree.backends.cuda.hardware import diagnosis

    return diagnosis.identity()


def resolve_backend(requested: str, n_cells: int, on_device: bool = False) -> str:
    """Turn "auto" into "cuda" or "numpy", and refuse "cuda" if it cannot run.

    Once the job is known, `cpu_backend_for` may still turn that "numpy" into "numba".
    """
    name, _ = _asked_for(requested)
    if name in ("numba", "numpy"):
        return name
    if name == "auto" and not on_device and n_cells < AUTO_MIN_CELLS:
        return "numpy"
    if (problem := gpu_problem()) is None:
        return "cuda"
    if name == "cuda" or cards.are_present():
        give_up_gpu(requested, problem)
    return "numpy"


def cpu_backend_for(requested: str, job: payback.Job | None) -> str:
    """For work that stays on the CPU: "numba" or "numpy". `job` is None if it has no loops."""
    if requested == "auto":
        requested = os.environ.get("GPUTREE_BACKEND", requested)
    if requested in ("numba", "numpy"):
        return requested
    return "numba" if job and payback.is_worth_loops(job) else "numpy"


def predict_on_cpu[Result](
    requested: str,
    n_jobs: int | None,
    n_trees: int,
    call: Callable[[Backend, HostTable, np.ndarray | None], Result],
    table: HostTable,
    outputs: np.ndarray | None,
) -> Result:
    """Choose the backend and count NumPy's time, in few enough steps to suit a single row."""
    if requested not in ("numba", "numpy"):
        requested = cpu_backend_for(requested, payback.prediction(table.shape[0], n_trees))
    if requested == "numba":
        return call(_numba_backend()(n_jobs), table, outputs)
    start = perf_counter()
    result = call(NumpyBackend(n_jobs), table, outputs)
    payback.numpy_seconds[PREDICTION] += perf_counter() - start
    return result


def give_up_gpu(requested: str, problem: str) -> None:
    """Raise if "cuda" was asked for. Otherwise say, once, why the CPU takes over."""
    name, source = _asked_for(requested)
    if name == "cuda":
        raise BackendUnavailableError(f"{source} is 'cuda', but no GPU is usable: {problem}")
    _warn_once(problem)


def _asked_for(requested: str) -> tuple[str, str]:
    """The backend, and what asked for it."""
    source = "backend"
    if requested == "auto":
        requested, source = os.environ.get("GPUTREE_BACKEND") or "auto", "GPUTREE_BACKEND"
    if requested not in BACKENDS:
        raise ValueError(f"{source} must be 'auto', 'cuda', 'numba' or 'numpy', not {requested!r}.")
    return requested, source


@cache  # Python's own filter forgets what it has shown whenever a library changes the filters
def _warn_once(problem: str) -> None:
    warnings.warn(
        f"gputree is using the CPU, as it cannot use this machine's GPU: {problem} "
        "GPUTREE_BACKEND=numpy silences this.",
        stacklevel=1,
    )


def cuda_backend() -> CudaBackend:
    if problem := gpu_problem():
        raise BackendUnavailableError(f"The data is on a GPU that cannot be used: {problem}")
    device = _chosen_device.get()
    if device is None:
        from gputree.backends.cuda.hardware.cupy_device import current_device

        device = current_device()
    return CudaBackend(device)


def on_host(data: Any) -> Any:
    if isinstance(data, DeviceArray):
        return cuda_backend().to_host(data)
    return on_host(cuda_backend().borrow(data)) if is_on_device(data) else data


def create_backend(name: str, n_jobs: int | None) -> Backend:
    if name == "numba":
        return _numba_backend()(n_jobs)
    return cuda_backend() if name == "cuda" else NumpyBackend(n_jobs)


@cache  # even an import that has been done takes a tenth of the time of predicting a row
def _numba_backend() -> type[NumpyBackend]:
    from gputree.backends.numba.backend import NumbaBackend

    return NumbaBackend


def create_coordinator(rowless: Problem, sample: np.ndarray) -> Coordinator:
    """For a table on several workers. It only reads their totals, so it needs no GPU."""
    return NumpyCoordinator.from_sample(rowless, sample)
