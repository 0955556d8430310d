"""The command line's time on a CSV file, and that of reading the file plus the fits it does."""

import tempfile
from pathlib import Path

from benchmarks import require
from benchmarks.contenders.base import Setup
from benchmarks.contenders.command_line import train
from benchmarks.results import Measurement
from benchmarks.tables.forms import in_form
from benchmarks.tables.synthetic import continuous
from benchmarks.timing import timed

BARE_WORK = "reading plus fits"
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


def measure_overhead(rows: int, setup: Setup) -> dict[str, Measurement]:
    require("pyarrow").set_cpu_count(setup.threads)
    read_csv = require("pyarrow.csv").read_csv
    table = continuous(rows)
    with tempfile.TemporaryDirectory() as folder:
        path, target = in_form("csv", table.X, table.y, None, Path(folder) / "train")
        reading = min(timed(lambda: read_csv(path), None)[0] for _ in range(3))
        total, log = timed(lambda: train(["-c", _WITH_TIMED_FITS], path, target, setup), None)
    fitting = sum(map(float, log.split()))
    return {"gputree-cli": Measurement(total, 1), BARE_WORK: Measurement(reading + fitting, 1)}
