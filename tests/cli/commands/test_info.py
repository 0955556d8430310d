import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gputree
from gputree.backends import switch
from gputree.backends.cuda.hardware import cards


def pretend_gpu(monkeypatch, max_depth_on_gpu=None):
    """Stands NumPy in for the GPU; a depth limit makes that GPU build other trees."""
    monkeypatch.setattr(switch, "gpu_problem", lambda: None)
    monkeypatch.setitem(
        sys.modules,
        "gputree.backends.cuda.hardware.diagnosis",
        SimpleNamespace(
            describe_devices=lambda: ["Pretend card"], describe_software=lambda: "NVRTC"
        ),
    )
    for estimator in (gputree.DecisionTreeClassifier, gputree.DecisionTreeRegressor):

        def fit_on_cpu(model, X, y, fit=estimator.fit):
            if model.backend == "cuda":
                model.set_params(backend="numpy", max_depth=max_depth_on_gpu or model.max_depth)
            return fit(model, X, y)

        monkeypatch.setattr(estimator, "fit", fit_on_cpu)


def test_without_a_gpu(cli, monkeypatch):
    monkeypatch.setattr(switch, "gpu_problem", lambda: "no driver")
    report = cli("info").report
    assert f"gputree {gputree.__version__}\n" in report
    assert f"numpy {np.__version__}\n" in report
    assert "GPU: none usable: no driver\n" in report
    assert 'Backend "auto" takes: numba where compiling repays the wait, else numpy\n' in report
    assert "Self-check" not in report


@pytest.mark.filterwarnings("error")
def test_lists_a_card_that_it_cannot_use(cli, monkeypatch):
    monkeypatch.setattr(switch, "gpu_problem", lambda: "wrong CuPy")
    monkeypatch.setattr(cards, "listed", lambda: [cards.Card("Tesla T4", 75, 550)])
    expected = "Card: Tesla T4, compute capability 7.5, driver 550\nGPU: none usable: wrong CuPy\n"
    assert expected in cli("info").report


def test_names_the_variable_that_steers_auto(cli, monkeypatch):
    monkeypatch.setenv("GPUTREE_BACKEND", "numpy")
    assert "takes: numpy (GPUTREE_BACKEND=numpy)" in cli("info").out


def test_gpu_that_agrees(cli, monkeypatch):
    pretend_gpu(monkeypatch)
    report = cli("info").report
    assert "GPU: Pretend card\nCUDA: NVRTC\n" in report
    assert f"cuda from {switch.AUTO_MIN_CELLS:,} cells" in report
    assert "identical trees" in report


def test_gpu_that_disagrees(cli, monkeypatch):
    pretend_gpu(monkeypatch, max_depth_on_gpu=9)
    assert "self-check failed" in cli("info").error


@pytest.mark.gpu
def test_real_gpu(cli):
    if problem := switch.gpu_problem():
        pytest.skip(problem)
    assert "identical trees" in cli("info").report
