"""`gputree info`: versions, devices, the backend in use and, with a GPU, a self-check."""

import os
import platform
from argparse import Namespace
from importlib import metadata

import numpy as np

import gputree
from gputree.backends import switch
from gputree.backends.compile_ahead import cache_folder
from gputree.backends.gpus import describe_devices, describe_software, installed_cards
from gputree.cli.errors import CommandError

_DEPENDENCIES = ("numpy", "numba", "scikit-learn", "narwhals", "pyarrow")
_GPU_PACKAGES = (
    *("cupy", "cupy-cuda12x", "cupy-cuda13x", "cuda-python"),
    *("nvidia-cuda-nvrtc-cu12", "nvidia-cuda-nvrtc"),
)
_CHECK_SHAPE = (20_000, 6)


def run(options: Namespace) -> None:
    _print_versions()
    print(f"Compiled loops are kept in: {cache_folder() or 'memory only'}")
    problem = switch.gpu_problem()
    if problem is None:
        for device in describe_devices():
            print(f"GPU: {device}")
        print(f"CUDA: {describe_software()}")
    else:
        for name, capability, driver in installed_cards():
            print(f"Card: {name}, compute capability {capability / 10}, driver {driver}")
        print(f"GPU: none usable: {problem}")
    print(f'Backend "auto" takes: {_describe_auto(problem is None)}')
    if problem is None:
        _check_backends_agree()
        print("Self-check: the GPU and NumPy built identical trees")


def _print_versions() -> None:
    print(f"gputree {gputree.__version__}")
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
    for package in _DEPENDENCIES + _GPU_PACKAGES:
        try:
            print(package, metadata.version(package))
        except metadata.PackageNotFoundError:
            if package in _DEPENDENCIES:
                print(package, "not installed")


def _describe_auto(has_gpu: bool) -> str:
    small = switch.resolve_backend("auto", 1)
    large = switch.resolve_backend("auto", switch.AUTO_MIN_CELLS) if has_gpu else small
    steering = os.environ.get("GPUTREE_BACKEND")
    is_free = small == "numpy" and steering != "numpy"
    choice = "numba where compiling repays the wait, else numpy" if is_free else small
    if small != large:
        choice = f"{large} from {switch.AUTO_MIN_CELLS:,} cells (rows x features); below, {choice}"
    return f"{choice} (GPUTREE_BACKEND={steering})" if steering else choice


def _check_backends_agree() -> None:
    random = np.random.default_rng(0)
    X = random.normal(size=_CHECK_SHAPE)
    X[:, 0] = np.rint(X[:, 0])
    signal = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=len(X))
    X[random.random(X.shape) < 0.02] = np.nan
    for estimator, y in (
        (gputree.DecisionTreeClassifier, np.digitize(signal, [-1, 1])),
        (gputree.DecisionTreeRegressor, signal),
    ):
        on_gpu = estimator(max_depth=10, backend="cuda").fit(X, y)
        on_cpu = estimator(max_depth=10, backend="numpy").fit(X, y)
        if on_gpu.tree_ != on_cpu.tree_:
            raise CommandError(
                f"self-check failed: {estimator.__name__} built different trees on the GPU and in "
                "NumPy; set GPUTREE_BACKEND=numpy and report this output as a bug"
            )
