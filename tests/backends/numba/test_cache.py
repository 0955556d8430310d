"""Machine code is shared between processes, wherever it can and cannot be written."""

import os
import subprocess
import sys

import numpy as np
import pytest

import gputree
from gputree.backends.numba import readiness
from gputree.backends.numba.runtime import cache
from gputree.backends.numba.runtime.compiling import Entry
from gputree.backends.numba.runtime.records import Record

PROGRAM = """
from gputree.backends.numba.runtime.compiling import Entry
from gputree.backends.numba.runtime.records import Record

class Number(Record):
    value: int

def doubled(number):
    return 2 * number.value

print(Entry(doubled)(Number(value=21)))
"""


class Number(Record):
    value: int


def doubled(number):
    return 2 * number.value


def run_anew():
    return Entry(doubled)(Number(value=21))


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUTREE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_processes_compile_at_once_and_a_read_only_cache_serves_the_next(
    folder, tmp_path, pytestconfig
):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"PYTHONPATH": str(pytestconfig.rootpath)}

    def outputs(n_processes):
        command, options = [sys.executable, program], {"stdout": subprocess.PIPE, "text": True}
        started = [
            subprocess.Popen(command, env=environment, **options) for _ in range(n_processes)
        ]
        return {process.communicate()[0] for process in started}

    assert outputs(2) == {"42\n"}
    [code] = files_in(folder)
    written = code.stat().st_ino, code.stat().st_mtime_ns
    code.parent.chmod(0o555)
    assert outputs(1) == {"42\n"}
    code.parent.chmod(0o755)
    assert (code.stat().st_ino, code.stat().st_mtime_ns) == written


def test_a_damaged_file_is_replaced(folder, monkeypatch):
    run_anew()
    [code] = files_in(folder)
    code.write_bytes(code.read_bytes()[:-100])
    assert run_anew() == 42
    monkeypatch.setattr(cache, "write", lambda *_: pytest.fail("It was compiled again."))
    assert run_anew() == 42


def test_loops_run_with_nowhere_to_write(folder):
    folder.touch()  # a file in the way stops even root
    assert run_anew() == 42


def test_a_user_with_no_home_has_no_cache(monkeypatch):
    for name in "GPUTREE_CACHE_DIR", "XDG_CACHE_HOME":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os.path, "expanduser", lambda path: path)
    cache.write("subject", b"content")
    assert (cache.folder(), cache.read("subject")) == (None, None)


def test_nothing_is_compiled_beyond_the_loops_that_were_announced(monkeypatch):
    entry_call, load, is_loading = Entry.compiled_for, readiness.load, []
    announced, used = set(), set()

    def noting_load(loops):
        is_loading.append(loops)
        load(loops)
        is_loading.pop()

    def noting_use(entry, record):
        (announced if is_loading else used).add((entry, record.kind()))
        return entry_call(entry, record)

    monkeypatch.setattr(readiness, "_loaded", set())
    monkeypatch.setattr(readiness, "load", noting_load)
    monkeypatch.setattr(Entry, "compiled_for", noting_use)
    X = np.random.default_rng(0).normal(size=(1000, 3))
    for model in gputree.RandomForestClassifier(2), gputree.HoeffdingTreeClassifier():
        model.set_params(backend="numba").fit(X, X[:, 0] > 0).predict(X)
    assert used <= announced
