"""When "auto" takes compiled loops. Nothing is compiled here."""

import io
import sys
from collections import defaultdict

import numpy as np
import pytest

import gputree
from gputree.backends import payback, switch
from gputree.backends.numba import readiness
from gputree.backends.numba.readiness import Loops
from gputree.backends.payback import Job

LOOPS = Loops("tests", "compile_nothing", compile_seconds=12)
X = np.random.default_rng(0).normal(size=(3000, 8))
NOISE, EASY = np.arange(len(X)) % 2, X[:, 0] > 0


@pytest.fixture(autouse=True)
def new_machine(monkeypatch, tmp_path, real_payback_rule):
    """Returns the loops that are asked for, which "numba" then does without."""
    monkeypatch.setenv("GPUTREE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(payback, "is_worth_loops", real_payback_rule)
    monkeypatch.setattr(payback, "numpy_seconds", defaultdict(float))
    monkeypatch.setattr(readiness, "_loaded", set())
    monkeypatch.setattr(readiness, "is_cached", readiness.is_on_disk)
    monkeypatch.setattr(readiness, "resolve_name", lambda name: lambda *arguments: None)
    asked = []

    def numpy_in_disguise(n_jobs):
        asked.append("numba")
        return switch.NumpyBackend(n_jobs)

    monkeypatch.setattr(switch, "_numba_backend", lambda: numpy_in_disguise)
    return asked


def choice(seconds, **more):
    return switch.cpu_backend_for("auto", Job(LOOPS, seconds, **more))


def test_a_job_compiles_only_if_numpy_would_take_as_long():
    assert (choice(11), choice(13)) == ("numpy", "numba")
    assert choice(100, least_seconds=lambda: 11) == "numpy"
    assert choice(11, least_seconds=pytest.fail) == "numpy"


def test_an_ensemble_compiles_from_two_seconds():
    assert (choice(1.9, is_ensemble=True), choice(2.1, is_ensemble=True)) == ("numpy", "numba")


def test_time_in_numpy_counts_towards_its_own_loops():
    payback.numpy_seconds[readiness.PREDICTION] = 100
    assert choice(2) == "numpy"
    payback.numpy_seconds[LOOPS] = 11
    assert (choice(0.5), choice(2)) == ("numpy", "numba")


def test_cached_loops_serve_all_but_tiny_jobs_and_loaded_ones_serve_all():
    readiness.load(LOOPS)
    assert choice(0) == "numba"
    readiness._loaded.clear()  # as in the next process
    assert (choice(0.7), choice(0.9)) == ("numpy", "numba")
    readiness.load(readiness.PREDICTION)  # after which loading more is quick
    assert (choice(0.01), choice(0.1)) == ("numpy", "numba")


def test_a_tiny_job_does_not_even_look_at_the_cache(monkeypatch, new_machine):
    monkeypatch.setattr(readiness, "is_cached", pytest.fail)
    model = gputree.DecisionTreeClassifier().fit(X, NOISE)
    model.predict(X)
    assert (model.backend_, new_machine) == ("numpy", [])


def test_a_named_backend_is_obeyed(monkeypatch):
    long, short = Job(LOOPS, 1e9), Job(LOOPS, 0)
    assert switch.cpu_backend_for("numpy", long) == "numpy"
    assert switch.cpu_backend_for("numba", short) == "numba"
    for name, job in ("numpy", long), ("numba", short):
        monkeypatch.setenv("GPUTREE_BACKEND", name)
        assert switch.cpu_backend_for("auto", job) == name


@pytest.mark.parametrize(
    "model",
    [
        gputree.DecisionTreeClassifier(max_depth=2),
        gputree.ExtraTreesClassifier(2, max_depth=2),
        gputree.HoeffdingTreeClassifier(),
    ],
)
def test_repeated_fits_and_predictions_come_to_compile(model, new_machine):
    assert model.fit(X, NOISE).backend_ == "numpy"
    model.predict(X)
    assert len(payback.numpy_seconds) == 2 and all(payback.numpy_seconds.values())
    for loops in payback.numpy_seconds:
        payback.numpy_seconds[loops] = loops.compile_seconds
    model.predict(X)
    assert new_machine == ["numba"]
    assert model.fit(X, NOISE).backend_ == "numba"


def test_a_large_table_compiles_only_if_its_tree_will_be_deep(monkeypatch):
    monkeypatch.setattr(payback, "SORTED_LEVEL_SECONDS", 1e-3)
    assert gputree.DecisionTreeClassifier().fit(X, EASY).backend_ == "numpy"
    assert gputree.DecisionTreeClassifier(max_depth=2).fit(X, NOISE).backend_ == "numpy"
    assert gputree.DecisionTreeClassifier().fit(X, NOISE).backend_ == "numba"
    for uncompiled in (
        gputree.DecisionTreeRegressor(criterion="absolute_error"),
        gputree.ObliqueTreeClassifier(),
    ):
        assert uncompiled.fit(X[:300], NOISE[:300]).backend_ == "numpy"


def test_a_gpu_comes_first(executor, monkeypatch):
    monkeypatch.setattr(payback, "is_worth_loops", lambda job: True)
    monkeypatch.setattr(switch, "AUTO_MIN_CELLS", 10)
    assert gputree.DecisionTreeClassifier().fit(X[:20], EASY[:20]).backend_ == "cuda"


@pytest.mark.parametrize("is_terminal", [False, True])
def test_compiling_is_announced_once_and_only_on_a_terminal(is_terminal, monkeypatch):
    stream = type("Stream", (io.StringIO,), {"isatty": lambda _: is_terminal})()
    monkeypatch.setattr(sys, "stderr", stream)
    for _ in range(2):
        readiness.load(LOOPS)
        readiness._loaded.clear()
    line = "gputree: compiling loops for tests (about 12 s, once for this machine)\n"
    assert stream.getvalue() == line * is_terminal
