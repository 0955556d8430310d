"""Whether CuPy can run kernels here, and on which cards."""

from functools import cache

import cupy

runtime = cupy.cuda.runtime

_MIN_COMPUTE_CAPABILITY = 70


def problem(install_hint: str) -> str | None:
    """Why kernels cannot run here; None if they can."""
    try:
        runtime.getDeviceCount()
        capability = int(cupy.cuda.Device().compute_capability)
        runtime.free(0)  # creates the context, which fails in a forked child
    except RuntimeError as error:
        return (
            f"CUDA found no GPU that it can use ({error}). Install an NVIDIA driver that matches "
            "CuPy's CUDA version, and check that nvidia-smi lists a GPU."
        )
    if capability < _MIN_COMPUTE_CAPABILITY:
        return f"The GPU has compute capability {capability / 10}; 7.0 or later is needed."
    failure = _compiler_failure()
    return failure and f"CuPy cannot compile kernels ({failure}). {install_hint}."


@cache
def _compiler_failure() -> str | None:
    try:
        cupy.RawKernel('extern "C" __global__ void probe() {}', "probe")((1,), (1,), ())
    except Exception as error:  # CuPy raises many kinds for a missing or mismatched library
        return " ".join(str(error).split())[:200]
    return None


def describe_devices() -> list[str]:
    devices = map(runtime.getDeviceProperties, range(runtime.getDeviceCount()))
    return [
        f"{each['name'].decode()}, compute capability {each['major']}.{each['minor']}, "
        f"{each['totalGlobalMem'] / 2**30:.0f} GiB"
        for each in devices
    ]
