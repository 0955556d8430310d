"""The body of each step. It saves its findings as they come, in case it runs out of time."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.cases import Case
from benchmarks.gpu import open_gpu
from benchmarks.gpu_check.cold_start import cold_starts, format_cold_starts
from benchmarks.gpu_check.crossover import format_ladder, gpu_wins_from
from benchmarks.gpu_check.kernel_times import format_profile, profile
from benchmarks.gpu_check.plan import PLANS, Plan
from benchmarks.gpu_check.sanitizer import sanitizer_runs
from benchmarks.gpu_check.series import run_within
from benchmarks.gpu_check.small_cases import REHEARSAL_ROWS, compile_for, for_rehearsal
from benchmarks.gpu_check.workload import estimators_in
from benchmarks.record import usable_cores, write_json
from benchmarks.report import format_case
from benchmarks.results import CaseResult

# Yields everything found so far, and whether it is all in order.
Progress = Iterator[tuple[dict[str, Any], bool]]


def compile_kernels(chosen: Sequence[str], rehearse: bool) -> Progress:
    for result in compile_for([case for name in chosen for case in PLANS[name].cases], rehearse):
        if not result.passed:
            print(format_case(result))
        yield {}, result.passed


def sanitizer(rehearse: bool) -> Progress:
    runs, estimators = [], []
    for run in sanitizer_runs(rehearse):
        print(f"{run['tool']} {run['status']}: {run['output']}")
        runs.append(run)
        if run["tool"] == "plain":
            estimators = estimators_in(run["output"])
        yield {"runs": runs, "estimators": estimators}, run["status"] != "failed"


def compare(plan: Plan, rehearse: bool, quiet: bool = False) -> Progress:
    results: list[CaseResult] = []
    gpu = open_gpu(rehearse)
    for result in run_within(_cases(plan, rehearse), plan.fit_seconds, usable_cores(), gpu):
        if not (quiet and result.passed):
            print(format_case(result))
        results.append(result)
        equal = sorted({str(each.estimator) for each in results if each.identical_trees})
        yield {"cases": results, "estimators": equal}, result.passed


def crossover(plan: Plan, rehearse: bool) -> Progress:
    starts = dict(cold_starts(rehearse))
    print(format_cold_starts(starts))
    yield {"cold_start": starts}, True
    extra = {name: phases["extra_seconds"] for name, phases in starts.items()}
    for findings, passed in compare(plan, rehearse, quiet=True):
        ladder = findings["cases"]
        wins = {"warm": gpu_wins_from(ladder, {}), "cold": gpu_wins_from(ladder, extra)}
        yield findings | {"cold_start": starts, "gpu_wins_from_rows": wins}, passed
    print(format_ladder(ladder))
    for state, rows in wins.items():
        print(f"rows from which the GPU wins, {state}: {rows}")


def kernels(plan: Plan, rehearse: bool) -> Progress:
    gpu, found = open_gpu(rehearse), []
    for case in _cases(plan, rehearse):
        found.append(profile(gpu, case))
        print(format_profile(found[-1]))
        yield {"profiles": found}, True


def _cases(plan: Plan, rehearse: bool) -> Sequence[Case]:
    if not rehearse:
        return plan.cases
    return [
        for_rehearsal(case)
        for case in plan.cases
        if not case.name.startswith("ladder") or case.rows <= REHEARSAL_ROWS
    ]


def _progress(step: str, chosen: Sequence[str], rehearse: bool) -> Progress:
    if step == "compile":
        return compile_kernels(chosen, rehearse)
    if step == "sanitizer":
        return sanitizer(rehearse)
    return {"crossover": crossover, "kernels": kernels}.get(step, compare)(PLANS[step], rehearse)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=PLANS)
    parser.add_argument("findings", type=Path)
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--chosen", nargs="*", default=[], help="all the steps of this run")
    options = parser.parse_args()
    all_passed = True
    for findings, passed in _progress(options.step, options.chosen, options.rehearse):
        write_json(options.findings, findings)
        all_passed &= passed
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main())
