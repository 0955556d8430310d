import subprocess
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


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, gputree.C45Classifier])
def test_a_model_grown_by_numba_is_saved_as_such(estimator, tmp_path):
    estimator(backend="numba").fit(X, Y).save(tmp_path / "model.json")
    assert gputree.load(tmp_path / "model.json").backend_ == "numba"


def test_the_numpy_backend_never_imports_numba():
    program = (
        "import sys, gputree\n"
        "for estimator in gputree.RandomForestClassifier, gputree.HoeffdingTreeClassifier:\n"
        "    estimator(backend='numpy').fit([[0.0], [1.0]], [0, 1]).predict([[0.0]])\n"
        "assert not {'numba', 'llvmlite'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
