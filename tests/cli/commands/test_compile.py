import pytest

from gputree.backends.numba import readiness


@pytest.fixture
def compiled(monkeypatch, tmp_path):
    """The arguments of each call of a compiler, none of which is run."""
    calls = []
    monkeypatch.setenv("GPUTREE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(readiness, "_loaded", set())
    monkeypatch.setattr(readiness, "resolve_name", lambda name: lambda *given: calls.append(given))
    return calls


def test_compiles_what_is_missing(cli, compiled, tmp_path):
    report = cli("compile").report
    assert "[3/10] trees of two classes: compiled\n" in report
    assert "[9/10] boosting: compiled\n[10/10] SHAP values: compiled\n" in report
    assert f"The loops are in {tmp_path / 'cache'}." in report
    report = cli("compile", "--also", "sparse").report
    assert report.count("already compiled") == 10
    assert "extra trees of numbers, sparse: compiled" in report
    assert len(compiled) == 16


def test_says_if_nothing_could_be_kept(cli, compiled, tmp_path):
    (tmp_path / "cache").touch()
    assert "set GPUTREE_CACHE_DIR" in cli("compile").error
    assert not compiled
