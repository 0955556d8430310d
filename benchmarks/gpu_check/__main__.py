"""Run the GPU tests, compute-sanitizer, the GPU benchmarks and a profile of the kernels."""

import argparse
import re
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmarks import REPOSITORY, RESULTS, UnavailableError, carried_tables
from benchmarks.gpu import open_gpu
from benchmarks.gpu_check.earlier import earlier_outcomes
from benchmarks.gpu_check.plan import PLANS
from benchmarks.gpu_check.steps import Step, run_steps
from benchmarks.gpu_check.verdicts import judge_steps
from benchmarks.record import describe_environment, usable_cores, write_json
from benchmarks.report import format_environment, format_verdicts
from gputree.backends.cuda.source import kernels_digest

REHEARSAL_LABEL = "REHEARSAL on the CPU executor: no GPU was used, and the times mean nothing"
MOST_TEST_WORKERS = 16

TOTAL_SECONDS = 540  # leaves a minute of ten for starting and for writing


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="for the JSON and one log (default: the JSON alone, in benchmarks/results)",
    )
    parser.add_argument(
        "--steps",
        nargs="+",
        choices=PLANS,
        metavar="STEP",
        help="run only these, and keep the device's other results: %(choices)s",
    )
    parser.add_argument(
        "--seconds",
        type=float,
        default=TOTAL_SECONDS,
        help="stop after this long (default: %(default)s)",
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


def with_compiling(names: Sequence[str]) -> list[str]:
    """The untimed steps go first, to run side by side. One compiles the others' kernels."""
    compiles = any(PLANS[name].cases for name in names)
    return sorted(
        dict.fromkeys(["compile"] * compiles + [*names]), key=lambda name: PLANS[name].is_timed
    )


def make_step(name: str, rehearse: bool, scratch: Path, chosen: Sequence[str] = ()) -> Step:
    plan, findings, skip_reason = PLANS[name], None, None
    if name == "tests":
        command = [sys.executable, "-m", "pytest", "-m", "gpu", "-q", "--tb=short", "-rfEs"]
        command += ["-p", "benchmarks.gpu_check.absent_packages", "--continue-on-collection-errors"]
        command += ["-p", "no:benchmark"]  # if installed, it warns once for each worker
        if find_spec("xdist"):  # most of the time goes on compiling kernels
            command += ["-n", str(min(usable_cores(), MOST_TEST_WORKERS))]
        skip_reason = "needs a real GPU" if rehearse else None
    else:
        findings = scratch / f"{name}.json"
        command = [sys.executable, "-m", "benchmarks.gpu_check.worker", name, str(findings)]
        command += ["--rehearse"] * rehearse + ["--chosen", *chosen]
    if plan.cases and all(case.table.startswith("carried") for case in plan.cases):
        skip_reason = carried_tables.absence()
    return Step(name, command, plan.limit_seconds, findings, skip_reason, plan.is_timed)


def check(
    steps: Sequence[Step], header: dict[str, Any], path: Path, log: Path, total_seconds: float
) -> bool:
    """Rewrite the JSON after every step, and return whether none went wrong.

    Steps already in `header` stay in the JSON, unless they are run again.
    """

    def say(text: str) -> None:
        print(text, flush=True)
        with log.open("a") as stream:
            print(text, file=stream)

    statuses, verdicts = {}, []
    outcomes = dict(header.get("steps", {}))
    for name, outcome, output in run_steps(steps, total_seconds):
        statuses[name] = outcome["status"]
        # A step that never started must not cost the figures of an earlier run.
        if "seconds" in outcome or outcomes.get(name, {}).get("status") != "passed":
            outcomes[name] = {"kernels_digest": kernels_digest()} | outcome
        started = [each for each in statuses if outcomes[each]["status"] == statuses[each]]
        verdicts = judge_steps(outcomes, started, header["environment"])
        write_json(path, header | {"steps": outcomes, "targets": verdicts})
        detail = outcome.get("reason") or f"{outcome['seconds']} s"
        say(f"{output}\n==== {name} {outcome['status']} ({detail})\n")
    # Memory is judged in every large case; only a miss is news.
    say(format_verdicts([each for each in verdicts if (each.unit, each.outcome) != ("MB", "met")]))
    say(", ".join(f"{name} {status}" for name, status in statuses.items()))
    return all(status in ("passed", "skipped") for status in statuses.values())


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
        names = with_compiling(options.steps or list(PLANS))
        steps = [make_step(name, options.rehearse, Path(scratch), names) for name in names]
        log = (options.out or Path(scratch)) / "gpu-check.log"
        passed = check(steps, header, path, log, options.seconds)
    print(f"Wrote {path}" + (f"\n{REHEARSAL_LABEL}" if options.rehearse else ""))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
