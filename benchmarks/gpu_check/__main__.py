"""Run the GPU tests, compute-sanitizer, the GPU benchmarks and a profile of the kernels."""

import argparse
import re
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmarks import REPOSITORY, UnavailableError
from benchmarks.gpu import open_gpu
from benchmarks.gpu_check.earlier import earlier_outcomes
from benchmarks.gpu_check.steps import Step, run_steps
from benchmarks.record import describe_environment, usable_cores, write_json
from benchmarks.report import format_environment

RESULTS = REPOSITORY / "benchmarks" / "results"
REHEARSAL_LABEL = "REHEARSAL on the CPU executor: no GPU was used, and the times mean nothing"
MOST_TEST_WORKERS = 16

TOTAL_SECONDS = 540
# These add up to more than the total, since few steps use all of theirs. The least needed is last.
STEP_SECONDS = {
    "tests": 200,
    "sanitizer": 240,
    "benchmarks": 160,
    "forests": 120,
    "classic-trees": 120,
    "fitted-trees": 60,
    "kernels": 40,
    "crossover": 40,
    "xgboost-full": 60,
}


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="for the JSON and each step's log (default: the JSON alone, in benchmarks/results)",
    )
    parser.add_argument(
        "--steps",
        nargs="+",
        choices=STEP_SECONDS,
        metavar="STEP",
        help="run only these, in this order, and keep the device's other results: %(choices)s",
    )
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="tiny sizes on the CPU executor; the JSON goes to --out, or else to build/",
    )
    options = parser.parse_args(arguments)
    if options.rehearse and options.out and options.out.resolve().is_relative_to(RESULTS):
        parser.error("benchmarks/results is for real measurements; give another --out")
    return options


def make_step(name: str, rehearse: bool, scratch: Path) -> Step:
    if name == "tests":
        command = [sys.executable, "-m", "pytest", "-m", "gpu", "-q", "--tb=short", "-rfEs"]
        command += ["-p", "benchmarks.gpu_check.absent_packages", "--continue-on-collection-errors"]
        if find_spec("xdist"):  # most of the time goes on compiling kernels
            command += ["-n", str(min(usable_cores(), MOST_TEST_WORKERS))]
        skip_reason = "needs a real GPU" if rehearse else None
        return Step(name, command, STEP_SECONDS[name], skip_reason=skip_reason)
    findings = scratch / f"{name}.json"
    command = [sys.executable, "-m", "benchmarks.gpu_check.worker", name, str(findings)]
    return Step(name, command + ["--rehearse"] * rehearse, STEP_SECONDS[name], findings)


def check(steps: Sequence[Step], header: dict[str, Any], path: Path, log_folder: Path) -> bool:
    """Rewrite the JSON after every step, and return whether none went wrong.

    Steps already in `header` stay in the JSON, unless they are run again.
    """
    outcomes = {}
    log_folder.mkdir(parents=True, exist_ok=True)
    for name, outcome in run_steps(steps, TOTAL_SECONDS, log_folder):
        outcomes[name] = outcome
        write_json(path, header | {"steps": header.get("steps", {}) | outcomes})
        detail = outcome.get("reason") or f"{outcome['seconds']} s"
        print(f"==== {name} {outcome['status']} ({detail})\n", flush=True)
    print(", ".join(f"{name} {outcome['status']}" for name, outcome in outcomes.items()))
    return all(outcome["status"] in ("passed", "skipped") for outcome in outcomes.values())


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse_options(arguments)
    try:
        gpu = open_gpu(options.rehearse)
    except UnavailableError as problem:
        hint = "" if options.rehearse else "\nWithout a GPU, try --rehearse."
        print(f"{problem}{hint}", file=sys.stderr)
        return 2
    header: dict[str, Any] = {"environment": describe_environment(usable_cores(), gpu)}
    if options.rehearse:
        header = {"rehearsal": REHEARSAL_LABEL} | header
        path = (options.out or REPOSITORY / "build") / "rehearsal.json"
        print(REHEARSAL_LABEL)
    else:
        device_name = "-".join(re.findall("[a-z0-9]+", gpu.device.name.lower()))
        path = (options.out or RESULTS) / f"{device_name}.json"
    if options.steps:
        # A fresh --out folder carries on from the results in the repository.
        source = path if path.exists() else RESULTS / path.name
        header["steps"] = earlier_outcomes(source, header["environment"])
    print(format_environment(header["environment"]), end="\n\n", flush=True)

    with tempfile.TemporaryDirectory() as scratch:
        names = options.steps or STEP_SECONDS
        steps = [make_step(name, options.rehearse, Path(scratch)) for name in names]
        passed = check(steps, header, path, options.out or Path(scratch))
    print(f"Wrote {path}" + (f"\n{REHEARSAL_LABEL}" if options.rehearse else ""))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
