import sys

import pytest

import gputree.backends.cuda.hardware
from gputree import BackendUnavailableError, DecisionTreeClassifier
from gputree.backends.switch import AUTO_MIN_CELLS, resolve_backend

X, Y = [[0.0], [1.0]], [0, 1]


@pytest.fixture
def no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.delitem(sys.modules, "gputree.backends.cuda.hardware.diagnosis", raising=False)
    monkeypatch.delattr(gputree.backends.cuda.hardware, "diagnosis", raising=False)


def test_auto_takes_the_gpu_only_for_a_big_job(device):
    assert resolve_backend("auto", AUTO_MIN_CELLS) == "cuda"
    assert resolve_backend("auto", AUTO_MIN_CELLS - 1) == "numpy"
    assert DecisionTreeClassifier().fit(X, Y).backend_ == "numpy"


def test_the_environment_steers_only_auto(device, monkeypatch):
    monkeypatch.setenv("GPUTREE_BACKEND", "cuda")
    assert DecisionTreeClassifier().fit(X, Y).backend_ == "cuda"
    assert DecisionTreeClassifier(backend="numpy").fit(X, Y).backend_ == "numpy"
    monkeypatch.setenv("GPUTREE_BACKEND", "numpy")
    assert resolve_backend("auto", 10**12) == "numpy"
    monkeypatch.setenv("GPUTREE_BACKEND", "gpu")
    with pytest.raises(ValueError, match=r"GPUTREE_BACKEND must be .* not 'gpu'"):
        resolve_backend("auto", 1)


@pytest.mark.filterwarnings("ignore:gputree is using the CPU")  # on a machine that has a card
def test_cuda_never_falls_back(no_cupy, monkeypatch):
    assert resolve_backend("auto", 10**12) == "numpy"
    with pytest.raises(BackendUnavailableError, match=r"CuPy cannot be imported.*cuda1"):
        DecisionTreeClassifier(backend="cuda").fit(X, Y)
    monkeypatch.setenv("GPUTREE_BACKEND", "cuda")
    with pytest.raises(BackendUnavailableError, match="GPUTREE_BACKEND is 'cuda'"):
        DecisionTreeClassifier().fit(X, Y)
