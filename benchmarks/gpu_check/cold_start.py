"""What a new process pays for its first fit, with the compiled code already on disk."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial

from benchmarks import UnavailableError, require
from benchmarks.cases import BACKENDS
from benchmarks.contenders import CONTENDERS
from benchmarks.contenders.base import Setup
from benchmarks.gpu import open_gpu
from benchmarks.gpu_check.small_cases import REHEARSAL_ROWS
from benchmarks.record import usable_cores
from benchmarks.report import format_table
from benchmarks.tables import synthetic
from benchmarks.timing import timed
from gputree.backends.switch import use_device

ROWS = 30_000
PHASES = ("import", "context", "first_fit", "second_fit", "extra")


def cold_starts(rehearse: bool) -> Iterator[tuple[str, dict[str, float]]]:
    for name in BACKENDS:
        command = [sys.executable, "-m", __spec__.name, name, *["--rehearse"] * rehearse]
        # The first process puts on disk whatever the second would have had to compile.
        for _ in range(1 if name == "gputree-numpy" else 2):
            output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        if phases := json.loads(output.splitlines()[-1]):
            yield name, phases


def format_cold_starts(starts: dict[str, dict[str, float]]) -> str:
    rows = [
        (name, *(f"{1000 * phases[f'{phase}_seconds']:.0f}" for phase in PHASES))
        for name, phases in starts.items()
    ]
    return format_table([("a new process, ms", *PHASES), *rows])


def _phases(name: str, rehearse: bool) -> dict[str, float]:
    table = synthetic.continuous(REHEARSAL_ROWS if rehearse else ROWS)
    kind = CONTENDERS[name]
    require("gputree.estimators.cart")  # whichever backend runs, this comes first
    libraries = {"gputree-numba": "numba", "gputree-cuda": "numpy" if rehearse else "cupy"}
    library = libraries.get(name, "numpy")
    importing, _ = timed(partial(require, library), None)
    opening, gpu = timed(partial(open_gpu, rehearse), None) if kind.uses_gpu else (0, None)
    fit = partial(kind(Setup(None, usable_cores(), gpu)).fit, table.X, table.y, table.classes)
    with use_device(gpu.device) if gpu else nullcontext():
        first, second = timed(fit, gpu)[0], timed(fit, gpu)[0]
    seconds = importing, opening, first, second, importing + opening + first - second
    phases = {f"{phase}_seconds": each for phase, each in zip(PHASES, seconds, strict=True)}
    return {"rows": len(table.X)} | phases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contender", choices=BACKENDS)
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    try:
        print(json.dumps(_phases(options.contender, options.rehearse)))
    except UnavailableError as reason:
        print(f"{options.contender} skipped: {reason}", file=sys.stderr)
        print("{}")


if __name__ == "__main__":
    main()
