"""The command line's time on a CSV file, and that of reading the file plus the fits it does."""

import io
import re
from contextlib import redirect_stdout

from benchmarks.contenders.base import Setup
from benchmarks.contenders.command_line import report_overhead
from benchmarks.results import Measurement

BARE_WORK = "reading plus fits"


def measure_overhead(rows: int, setup: Setup) -> dict[str, Measurement]:
    with redirect_stdout(io.StringIO()) as report:
        report_overhead(rows, setup)
    command, reading, fits = map(float, re.findall(r"([\d.]+) s\b", report.getvalue()))
    return {"gputree-cli": Measurement(command, 1), BARE_WORK: Measurement(reading + fits, 1)}
