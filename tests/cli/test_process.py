"""What only a real process shows: start-up imports, signals and the output encoding."""

import os
import signal
import subprocess
import sys

import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

PLAIN = {"PYTHONUNBUFFERED": "", "PYTHONWARNINGS": ""}  # whatever this test run inherited or set


@pytest.fixture
def start(pytestconfig):
    def start_process(*arguments, prelude="pass", stdout=subprocess.PIPE, **environment):
        script = f"import runpy, sys; {prelude}; runpy.run_module('gputree', run_name='__main__')"
        return subprocess.Popen(
            [sys.executable, "-c", script, *map(str, arguments)],
            cwd=pytestconfig.rootpath,
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start_process


def without(*modules):
    return f"sys.modules.update(dict.fromkeys({modules!r}))"


def test_help_needs_no_heavy_import(start):
    out, err = start(
        "train", "--help", prelude=without("numpy", "pyarrow", "sklearn")
    ).communicate()
    assert err == ""
    assert "--target COLUMN" in out


def test_info_needs_no_pyarrow(start):
    process = start("info", prelude=without("pyarrow"))
    assert 'Backend "auto" takes' in process.communicate()[0]
    assert process.returncode == 0


def test_train_without_pyarrow_names_it(start, iris):
    process = start("train", iris, "--target", "species", prelude=without("pyarrow"))
    assert "needs the package pyarrow" in process.communicate()[1]
    assert process.returncode == 1


@pytest.mark.parametrize(
    ("name", "package", "extra"),
    [("tree.png", "matplotlib", "plot"), ("tree.onnx", "onnx", "onnx")],
)
def test_export_names_the_extra_that_it_needs(start, train, model, name, package, extra):
    train("a,y\n1,x\n2,z\n")
    process = start("export", model, "-o", model.with_name(name), prelude=without(package))
    [message] = process.communicate()[1].splitlines()
    assert f"[{extra}]" in message


def test_names_that_the_terminal_cannot_show(start, write):
    path = write("größe,y\n1,a\n2,b\n")
    out, err = start("train", path, "--target", "y", PYTHONIOENCODING="ascii").communicate()
    assert err == ""
    assert r"gr\xf6\xdfe" in out


@posix_only
@pytest.mark.parametrize("extra", [(), ("--help",)])
def test_closed_pipe_ends_quietly(start, iris, extra):
    reader, writer = os.pipe()
    os.close(reader)
    process = start("train", iris, "--target", "species", *extra, stdout=writer, **PLAIN)
    os.close(writer)
    assert process.communicate()[1] == ""
    assert process.returncode == -signal.SIGPIPE


@posix_only
def test_ctrl_c_during_a_fit_ends_quietly(start, iris):
    endless_fit = (
        # A test run started in the background inherits an ignored SIGINT.
        "import gputree, signal, time; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "gputree.DecisionTreeClassifier.fit = lambda *_: time.sleep(60)"
    )
    process = start("train", iris, "--target", "species", prelude=endless_fit)
    assert process.stdout.readline().startswith("Data:")
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=20)[1] == ""
    assert process.returncode == -signal.SIGINT


@posix_only
def test_ctrl_c_during_predict_leaves_the_old_output_and_nothing_else(start, train, model, write):
    train("a,y\n1,x\n2,z\n")
    output = write("old", "out.csv")
    before = set(output.parent.iterdir())
    endless_predict = (
        "import gputree, signal, time; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "gputree.DecisionTreeClassifier.predict = lambda *_: (print(), time.sleep(60))"
    )
    arguments = ("predict", model, "-", "-o", output)
    with start(*arguments, prelude=endless_predict, TMPDIR=str(output.parent)) as process:
        process.stdin.write("a\n1\n")
        process.stdin.close()
        process.stdout.readline()
        assert len(set(output.parent.iterdir()) - before) == 2
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=20) == -signal.SIGINT
        assert process.stderr.read() == ""
    assert set(output.parent.iterdir()) == before
    assert output.read_text() == "old"
