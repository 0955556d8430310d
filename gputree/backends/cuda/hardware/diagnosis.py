"""Whether CuPy can run kernels here, and on which cards."""

from functools import cache

import cupy

from gputree.backends.cuda.hardware.advice import MIN_CAPABILITY, Version, explain, explain_error

runtime = cupy.cuda.runtime

_NO_CONTEXT = (
    "Check that nvidia-smi lists a GPU with free memory and a driver for CuPy's CUDA version, that "
    "CUDA_VISIBLE_DEVICES does not hide it, and that this process is no fork of one that used it."
)


def problem() -> str | None:
    """Why kernels cannot run here; None if they can."""
    try:
        runtime.getDeviceCount()
        capability = int(cupy.cuda.Device().compute_capability)
        runtime.free(0)  # creates the context, which fails in a forked child
    except RuntimeError as error:
        return _context_problem(str(error))
    return _compiler_problem(capability)


@cache
def _context_problem(error: str) -> str:
    return explain(f"CUDA found no GPU that it can use ({error})", _NO_CONTEXT, _nvrtc())


@cache
def _compiler_problem(capability: int) -> str | None:
    if capability < MIN_CAPABILITY:
        return f"The GPU has compute capability {capability / 10}; 7.0 or later is needed."
    try:
        cupy.RawKernel('extern "C" __global__ void probe() {}', "probe")((1,), (1,), ())
    except Exception as error:  # CuPy raises many kinds for a missing or mismatched library
        return explain_error("CuPy cannot run kernels", error, _nvrtc(), capability)
    return None


@cache
def _nvrtc() -> Version | None:
    try:
        return cupy.cuda.nvrtc.getVersion()
    except Exception:  # not installed, which CuPy's versions report by different errors
        return None


def describe_devices() -> list[str]:
    return [_describe_device(number) for number in range(runtime.getDeviceCount())]


def describe_software() -> str:
    driver, nvrtc = runtime.driverGetVersion(), ".".join(map(str, _nvrtc() or ()))
    return f"driver for CUDA {driver // 1000}.{driver % 1000 // 10}, compiler NVRTC {nvrtc}"


def identity() -> str:
    """The current card, driver, compiler and CuPy: all that decides how a kernel behaves."""
    return _identity(runtime.getDevice())


@cache
def _identity(number: int) -> str:
    return f"{_describe_device(number)}, {describe_software()}, CuPy {cupy.__version__}"


def _describe_device(number: int) -> str:
    card = runtime.getDeviceProperties(number)
    return (
        f"{card['name'].decode()}, compute capability {card['major']}.{card['minor']}, "
        f"{card['totalGlobalMem'] / 2**30:.0f} GiB"
    )
