"""gputree from a shell: start Python, read the file, train, score, save and print.

Run as a script, it compares that time with reading the file plus the fits that the command does:

    PYTHONPATH=. python benchmarks/contenders/command_line.py
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import REPOSITORY, require
from benchmarks.cases import MILLION
from benchmarks.contenders.base import Contender, Setup
from benchmarks.datasets import continuous
from benchmarks.forms import in_form
from benchmarks.record import usable_cores
from benchmarks.timing import timed

TARGET_RATIO = 1.3

# The command as it is, but with each fit's seconds on standard error.
_WITH_TIMED_FITS = """
import sys, time
from gputree import DecisionTreeClassifier
from gputree.cli.main import main

def timed_fit(*arguments, fit=DecisionTreeClassifier.fit):
    start = time.perf_counter()
    model = fit(*arguments)
    print(time.perf_counter() - start, file=sys.stderr)
    return model

DecisionTreeClassifier.fit = timed_fit
main()
"""


class GputreeCommandLine(Contender):
    in_process = False

    def fit(self, X: Any, y: Any, classes: int | None) -> None:
        _train(["-m", "gputree"], X, y, self.setup)


def _train(program: list[str], table: Path, target: str, setup: Setup) -> str:
    """Return what the command wrote to standard error."""
    command = [sys.executable, *program, "train", str(table), "--target", target]
    command += ["-o", str(table.with_suffix(".model")), "--jobs", str(setup.threads)]
    if setup.max_depth is not None:
        command += ["--max-depth", str(setup.max_depth)]
    finished = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(finished.stderr.strip())
    return finished.stderr


def report_overhead(rows: int, setup: Setup) -> None:
    require("pyarrow").set_cpu_count(setup.threads)
    read_csv = require("pyarrow.csv").read_csv
    table = continuous(rows)
    with tempfile.TemporaryDirectory() as folder:
        path, target = in_form("csv", table.X, table.y, None, Path(folder) / "train")
        reading = min(timed(lambda: read_csv(path), None)[0] for _ in range(3))
        total, log = timed(lambda: _train(["-c", _WITH_TIMED_FITS], path, target, setup), None)
    fitting = sum(map(float, log.split()))
    print(
        f"{rows:,} x {table.X.shape[1]} CSV, max depth {setup.max_depth}, {setup.threads} threads"
    )
    print(f"command {total:.2f} s; reading with pyarrow {reading:.2f} s; its fits {fitting:.2f} s")
    print(f"ratio {total / (reading + fitting):.2f} (target: at most {TARGET_RATIO})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=MILLION)
    parser.add_argument("--max-depth", type=int, help="default: no limit, as the command has")
    parser.add_argument("--threads", type=int, default=usable_cores())
    options = parser.parse_args()
    report_overhead(options.rows, Setup(options.max_depth, options.threads))
