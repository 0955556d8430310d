"""An unusable card is explained, with the install that mends it."""

import importlib
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

import gputree.backends.cuda.hardware
from gputree import DecisionTreeRegressor
from gputree.backends import switch
from gputree.backends.cuda.hardware import advice, cards

V100, T4, RTX = "Tesla V100-SXM2-16GB, 7.0", "Tesla T4, 7.5", "NVIDIA GeForce RTX 5090, 12.0"
FOR_12 = ["cupy-cuda12x", "nvidia-cuda-nvrtc-cu12"]
FOR_13 = ["cupy-cuda13x", "nvidia-cuda-nvrtc", "nvidia-cuda-runtime"]
TO_12 = f'pip uninstall -y {" ".join(FOR_13)} && pip install ".[cuda12]".'
DIAGNOSIS = "gputree.backends.cuda.hardware.diagnosis"

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="nvidia-smi is a shell script here")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Sets what nvidia-smi prints, the packages, and the driver of an NVIDIA card on the bus."""

    def set_up(output=None, packages=(), bound_to=None):
        if output is not None:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{output}'\n")
            (tmp_path / "nvidia-smi").chmod(0o755)
        if bound_to:
            (card := tmp_path / "pci" / "0000:01:00.0").mkdir(parents=True)
            (card / "vendor").write_text("0x10de\n")
            (card / "class").write_text("0x030200\n")
            (card / "driver").symlink_to(tmp_path / bound_to)
        installed = SimpleNamespace(distributions=lambda name: [name in packages])
        monkeypatch.setattr(advice, "metadata", installed)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(cards, "PCI_DEVICES", tmp_path / "pci")
    for cached in (cards._nvidia_smi, switch._warn_once):
        cached.cache_clear()
    yield set_up
    cards._nvidia_smi.cache_clear()


@pytest.fixture
def with_cupy(monkeypatch):
    """Has the diagnosis imported afresh, with this in CuPy's place."""

    def use(cupy):
        monkeypatch.setitem(sys.modules, "cupy", cupy)
        for place, name in (
            (sys.modules, DIAGNOSIS),
            (vars(gputree.backends.cuda.hardware), "diagnosis"),
        ):
            monkeypatch.setitem(place, name, None)  # so that what was there is put back
            del place[name]

    return use


@pytest.mark.parametrize(
    ("output", "packages", "nvrtc", "cause", "mend"),
    [
        (f"{T4}, 580.65.06", [], None, "It failed.", 'run pip install ".[cuda13]".'),
        (f"{T4}, 550.54.15", [], None, "It failed.", 'run pip install ".[cuda12]".'),
        (f"{V100}, 580.65.06", [], None, "It failed.", 'run pip install ".[cuda12]".'),
        (f"{T4}, 580.65.06", FOR_12[:1], None, "It failed.", 'run pip install ".[cuda12]".'),
        (f"{V100}, 580.65.06", FOR_13, (13, 0), "does not support Tesla V100", TO_12),
        (f"{T4}, 576.02", FOR_13, (13, 0), "CUDA 13, but driver 576 runs only CUDA 12", TO_12),
        (
            f"{T4}, 550.54.15",
            [*FOR_12, "nvidia-cuda-nvrtc"],
            (13, 0),
            "NVRTC 13, but driver 550",
            'pip uninstall -y nvidia-cuda-nvrtc && pip install ".[cuda12]".',
        ),
        (f"{V100}, 580.65.06", FOR_12 + FOR_13, (13, 0), "overwrite", "cupy-cuda12x cupy-cuda13x"),
        (f"{RTX}, 570.86.16", FOR_12, (12, 6), "NVRTC 12.6", '"nvidia-cuda-nvrtc-cu12>=12.8"'),
        ("Tesla P100, 6.0, 580.65.06", FOR_12, (12, 9), "capability 6.0", "7.0 or later"),
        (f"GeForce GT 1030, 6.1, 550.1\n{T4}, 550.1", FOR_13, None, "driver 550", TO_12),
        (f"{T4}, 515.43.04", FOR_12, (12, 9), "Driver 515", "525 or later"),
        ('Field "compute_cap" is not a valid field to query.', [], None, "too old", "Update"),
        ("Failed to initialize NVML: Driver/library version mismatch", [], None, "old", "Reboot"),
        (None, [], None, "It failed.", "for a driver before 580 or a V100"),
    ],
)
def test_the_cause_and_its_mend(machine, output, packages, nvrtc, cause, mend):
    machine(output, packages)
    explanation = advice.explain("It failed", nvrtc=nvrtc)
    assert cause in explanation
    assert mend in explanation


def test_a_folder_that_cupy_cannot_write_to(machine):
    machine(f"{T4}, 580.65.06", FOR_13)
    error = PermissionError(13, "Permission denied", "/.cupy")
    assert "Set CUPY_CACHE_DIR" in advice.explain_error("It failed", error)


def test_the_diagnosis_is_of_the_card_and_the_compiler_that_cupy_took(machine, with_cupy):
    def compile_kernel(*_):
        raise RuntimeError("nvrtc: error: invalid value for --gpu-architecture")

    machine(f"{T4}, 580.65.06\n{V100}, 580.65.06", [*FOR_12, "nvidia-cuda-nvrtc"])
    cuda = SimpleNamespace(
        runtime=SimpleNamespace(getDeviceCount=lambda: 2, free=lambda address: None),
        Device=lambda: SimpleNamespace(compute_capability="70"),
        nvrtc=SimpleNamespace(getVersion=lambda: (13, 0)),
    )
    with_cupy(SimpleNamespace(cuda=cuda, RawKernel=compile_kernel))
    problem = importlib.import_module(DIAGNOSIS).problem()
    assert "NVRTC 13, but CUDA 13 does not support Tesla V100" in problem


@pytest.mark.parametrize(
    ("setup", "mend"),
    [({"output": f"{V100}, 580.65.06"}, "cuda12"), ({"bound_to": "nouveau"}, "Install it")],
)
def test_a_large_auto_job_says_once_that_the_card_is_unusable(machine, with_cupy, setup, mend):
    machine(**setup)
    with_cupy(None)
    with pytest.warns(UserWarning, match=f"using the CPU.*{mend}") as said:
        names = [switch.resolve_backend("auto", switch.AUTO_MIN_CELLS) for _ in range(2)]
    assert (names, len(said)) == (["numpy"] * 2, 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("setup", [{}, {"output": "No devices were found", "bound_to": "nvidia"}])
def test_nothing_is_said_without_a_card_to_use(machine, with_cupy, setup):
    machine(**setup)
    with_cupy(None)
    assert switch.resolve_backend("auto", 10**12) == "numpy"


@pytest.mark.filterwarnings("error")
def test_nothing_is_said_where_the_card_would_not_be_used(machine, with_cupy, monkeypatch):
    machine(f"{T4}, 580.65.06")
    with_cupy(None)
    assert switch.resolve_backend("auto", switch.AUTO_MIN_CELLS - 1) == "numpy"
    assert switch.resolve_backend("numpy", 10**12) == "numpy"
    monkeypatch.setattr(switch, "AUTO_MIN_CELLS", 1)
    DecisionTreeRegressor(criterion="absolute_error").fit([[0.0], [1.0]], [0, 1])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert switch.resolve_backend("auto", 10**12) == "numpy"


def test_only_the_cuda13_extra_brings_cuda_13():
    project = tomllib.loads((Path(__file__).parents[4] / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = [each for name in extras.keys() - {"cuda13"} for each in extras[name]]
    compilers = [each.partition(">")[0] for each in wanted if "nvrtc" in each]
    assert compilers == ["nvidia-cuda-nvrtc-cu12"]
