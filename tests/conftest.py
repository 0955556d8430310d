"""Every test of the CUDA backend runs on the CPU executor, and on a GPU where there is one."""

import os

import pytest

from gputree.backends import payback
from gputree.backends.switch import gpu_problem, use_device
from tests.executor import CpuDevice, missing_tool

# Set it to 0 to test the loops that users get, at the cost of compiling every kind of problem.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

GPU = pytest.param("gpu", marks=pytest.mark.gpu)


def require(missing):
    """Skip for want of a tool, except in CI, where the kernels must be proven."""
    if missing and os.environ.get("CI") == "true":
        pytest.fail(missing)
    if missing:
        pytest.skip(missing)


def open_device(kind):
    if kind == "executor":
        require(missing_tool())
        return CpuDevice()
    if problem := gpu_problem():
        pytest.skip(problem)
    from gputree.backends.cuda.hardware.cupy_device import current_device

    return current_device()


@pytest.fixture(autouse=True)
def _no_backend_from_the_environment(monkeypatch):
    monkeypatch.delenv("GPUTREE_BACKEND", raising=False)


@pytest.fixture(autouse=True, scope="session")
def real_payback_rule():
    """Keeps "auto" on NumPy, whatever earlier tests have compiled. It yields the rule replaced."""
    with pytest.MonkeyPatch.context() as patch:
        rule = payback.is_worth_loops
        patch.setattr(payback, "is_worth_loops", lambda job: False)
        yield rule


@pytest.fixture(params=["executor", GPU])
def device(request):
    """The device that backend="cuda" runs on."""
    opened = open_device(request.param)
    with use_device(opened):
        yield opened


@pytest.fixture
def executor():
    opened = open_device("executor")
    with use_device(opened):
        yield opened


@pytest.fixture
def put(device):
    """Copies an array to the device, as a user would."""
    if isinstance(device, CpuDevice):
        return device.put
    import cupy

    return cupy.asarray


@pytest.fixture(params=["numpy", "numba", "executor", GPU])
def backend(request):
    """A value for `backend=`."""
    if request.param in ("numpy", "numba"):
        yield request.param
        return
    with use_device(open_device(request.param)):
        yield "cuda"
