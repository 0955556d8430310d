"""The body of each step. It saves its findings as they come, in case it runs out of time."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.cases import (
    GPU_CASES,
    GPU_CLASSIC_CASES,
    GPU_FITTED_CASES,
    GPU_FOREST_CASES,
    LADDER,
    MILLION,
    XGBOOST_FULL_DEPTH,
    Case,
)
from benchmarks.contenders.estimators import FORESTS
from benchmarks.gpu import open_gpu
from benchmarks.gpu_check.crossover import format_ladder, gpu_wins_from
from benchmarks.gpu_check.kernel_times import format_profile, profiles
from benchmarks.gpu_check.sanitizer import sanitizer_runs
from benchmarks.record import describe_environment, usable_cores, write_json
from benchmarks.report import format_case, format_verdicts
from benchmarks.runner import run_cases
from benchmarks.targets import judge

REHEARSAL_ROWS = 1_500

# Yields everything found so far, and whether it is all in order.
Progress = Iterator[tuple[dict[str, Any], bool]]


def sanitizer(rehearse: bool) -> Progress:
    runs = []
    for run in sanitizer_runs(rehearse):
        print(f"{run['tool']} {run['status']}: {run['output']}")
        runs.append(run)
        yield {"runs": runs}, all(run["status"] != "failed" for run in runs)


def compare(cases: Sequence[Case], rehearse: bool) -> Progress:
    gpu, threads = open_gpu(rehearse), usable_cores()
    environment = describe_environment(threads, gpu)
    results = []
    for result in run_cases(map(_shrunk, cases) if rehearse else cases, threads, gpu):
        print(format_case(result))
        results.append(result)
        findings = {"cases": results, "targets": judge(results, environment)}
        yield findings, all(result.passed for result in results)
    print(format_verdicts(judge(results, environment)))


def crossover(rehearse: bool) -> Progress:
    results = []
    for result in run_cases(LADDER[:4] if rehearse else LADDER, usable_cores(), open_gpu(rehearse)):
        if not result.passed:
            print(format_case(result))
        results.append(result)
        findings = {"cases": results, "gpu_wins_from_rows": gpu_wins_from(results)}
        yield findings, all(result.passed for result in results)
    print(format_ladder(results))


def kernels(rehearse: bool) -> Progress:
    found = []
    for profile in profiles(open_gpu(rehearse), REHEARSAL_ROWS if rehearse else 10 * MILLION):
        print(format_profile(profile))
        found.append(profile)
        yield {"profiles": found}, True


def _shrunk(case: Case) -> Case:
    columns = {"wide": 40, "flights_like": None}.get(case.table, 6)
    fewer_trees = {"n_estimators": 3} if case.algorithm in FORESTS else {}
    parameters = {**case.parameters, **fewer_trees}
    return replace(case, rows=REHEARSAL_ROWS, columns=columns, parameters=parameters)


BODIES: dict[str, Callable[[bool], Progress]] = {
    "sanitizer": sanitizer,
    "benchmarks": partial(compare, GPU_CASES),
    "forests": partial(compare, GPU_FOREST_CASES),
    "classic-trees": partial(compare, GPU_CLASSIC_CASES),
    "fitted-trees": partial(compare, GPU_FITTED_CASES),
    "kernels": kernels,
    "crossover": crossover,
    "xgboost-full": partial(compare, [XGBOOST_FULL_DEPTH]),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=BODIES)
    parser.add_argument("findings", type=Path)
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    all_passed = True
    for findings, passed in BODIES[options.step](options.rehearse):
        write_json(options.findings, findings)
        all_passed &= passed
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main())
