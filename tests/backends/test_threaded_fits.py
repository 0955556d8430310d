"""A fit runs on threads alone, so it needs nothing from the system and leaves nothing behind."""

import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import gputree
from gputree import tuning
from gputree.export.fitted import fitted_trees
from tests.tables import KINDS, random_problem

pytestmark = pytest.mark.parametrize("backend", ["numpy", "numba"])
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and fork")

MODELS = [
    gputree.RandomForestClassifier(4, class_weight="balanced_subsample", categorical_features=[0]),
    gputree.ExtraTreesRegressor(4),
    gputree.DecisionTreeClassifier(ccp_alpha="cv", cv=3),
    gputree.ObliqueTreeRegressor(ccp_alpha="1se", cv=3),
]

# The sizes spread even a small forest over threads. A test run that was started in the background
# inherits an ignored SIGINT, so the script restores Python's handler.
PRELUDE = """
import os, signal, sys
import numpy as np
import gputree
from gputree import tuning
from gputree.engine.trainer import Trainer

signal.signal(signal.SIGINT, signal.default_int_handler)
sizes = tuning.override(forest_rows=1, block_cells=64)
sizes.__enter__()

def fit(n_trees=4):
    X = np.random.default_rng(0).normal(size=(200, 4))
    forest = gputree.RandomForestClassifier(n_trees, backend=sys.argv[1], n_jobs=2, random_state=0)
    return forest.fit(X, X[:, 0] > X[:, 1]).predict_proba(X).tolist()

def train(n_trees):
    from gputree.cli.main import main
    options = f"--algorithm forest --trees {n_trees} --jobs 2 --backend {sys.argv[1]}"
    sys.argv[1:] = ["train", "table.csv", "--target", "y", *options.split()]
    main()

def announce_growth():
    grow = Trainer.map
    def announce(*arguments):
        os.write(1, b"growing\\n")
        return grow(*arguments)
    Trainer.map = announce
"""


@pytest.fixture
def start(backend, tmp_path, pytestconfig):
    """Start a script in a process group of its own, with `tmp_path` as its only folder."""
    table = np.random.default_rng(0).normal(size=(200, 2))
    rows = (f"{a},{b},{a > b}\n" for a, b in table)
    (tmp_path / "table.csv").write_text("a,b,y\n" + "".join(rows))
    folders = dict.fromkeys(["TMPDIR", "JOBLIB_TEMP_FOLDER"], str(tmp_path))

    def start_script(script):
        return subprocess.Popen(
            # Like an installed command, -P keeps the working folder off the import path.
            [sys.executable, "-P", "-c", PRELUDE + textwrap.dedent(script), backend],
            cwd=tmp_path,
            env=os.environ | folders | {"PYTHONPATH": str(pytestconfig.rootpath)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    return start_script


def assert_succeeds_quietly(process):
    assert process.communicate(timeout=120)[1] == ""
    assert process.returncode == 0


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_trees_grown_side_by_side_are_the_same(model, backend, capsys):
    X, y, weights = random_problem(KINDS[1], 1, 300, n_features=4, levels=(5,))
    X = sparse.csr_array(X) if "Extra" in repr(model) else X
    model = clone(model).set_params(max_depth=4, n_jobs=2, random_state=0, backend=backend)
    expected = fitted_trees(model.fit(X, y, weights))
    with tuning.override(forest_rows=1, block_cells=256, small_node_rows=50):
        assert fitted_trees(model.set_params(verbose=1).fit(X, y, weights)) == expected
    assert "100%" in capsys.readouterr().err


def test_no_file_of_the_working_folder_is_imported(start, tmp_path):
    (tmp_path / "random.py").write_text("raise SystemExit('the wrong random.py ran')")
    assert_succeeds_quietly(start("train(4)"))


@posix_only
def test_a_forked_child_can_fit_again(start):
    script = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # libraries keep threads of their own
        expected = fit()
        if not os.fork():
            signal.alarm(60)
            os._exit(fit() != expected)
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert_succeeds_quietly(start(script))


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_in_mid_fit_leaves_no_process_and_no_file(start, tmp_path, name):
    process = start(f"signal.signal(signal.{name}, signal.SIG_DFL); announce_growth(); fit(50000)")
    assert process.stdout.readline() == "growing\n"
    process.send_signal(signal.Signals[name])
    assert process.communicate(timeout=20)[1] == ""
    assert process.returncode == -signal.Signals[name]
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


@posix_only
def test_a_fit_needs_no_room_on_disk(start):
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        sys.dont_write_bytecode = True
        fit()
    """
    assert_succeeds_quietly(start(script))


@posix_only
def test_ctrl_c_as_the_trees_start_ends_the_command_quietly(start):
    process = start("announce_growth(); train(50000)")
    assert "growing\n" in iter(process.stdout.readline, "")
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    assert process.communicate(timeout=20)[1] == ""
    assert process.returncode == -signal.SIGINT
