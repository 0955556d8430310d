import pytest

from benchmarks.contenders.estimators import GputreeNumba


@pytest.fixture(autouse=True)
def _no_compiling(monkeypatch):
    """These tests are of the benchmarks, whose many kinds of problem would each take a compile."""
    monkeypatch.setattr(GputreeNumba, "backend", "numpy")
