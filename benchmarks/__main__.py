"""Time gputree's fit and predict beside its peers, and check its targets."""

import argparse
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from benchmarks import UnavailableError
from benchmarks.cases import ALL_CASES, GPU_CASES, GPU_ESTIMATOR_CASES, GPU_SHAPE_CASES, HOST_CASES
from benchmarks.contenders import CONTENDERS
from benchmarks.gpu import open_gpu
from benchmarks.record import describe_environment, kept_entries, usable_cores, write_json
from benchmarks.report import format_case, format_environment, format_verdicts
from benchmarks.runner import run_cases
from benchmarks.targets import judge


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    names = [case.name for case in ALL_CASES]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description=__doc__, epilog=f"cases: {' '.join(names)}"
    )
    parser.add_argument(
        "--cases", nargs="+", metavar="PATTERN", help="names, or such as 'flights*'"
    )
    parser.add_argument(
        "--contenders",
        nargs="+",
        choices=CONTENDERS,
        default=list(CONTENDERS),
        metavar="NAME",
        help="run only these of a case's contenders: %(choices)s",
    )
    parser.add_argument("--scale", type=float, default=1, help="multiply the number of rows")
    parser.add_argument("--threads", type=int, default=usable_cores(), help="default: %(default)s")
    parser.add_argument(
        "--json",
        type=Path,
        metavar="FILE",
        help="also write the results here; with --cases, the file keeps its other cases",
    )
    options = parser.parse_args(arguments)
    for pattern in options.cases or ():
        if not any(fnmatchcase(name, pattern) for name in names):
            parser.error(f"no case matches {pattern!r}; --help lists them")
    if options.scale <= 0 or options.threads <= 0:
        parser.error("--scale and --threads must be positive")
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 1 if a contender failed or the backends' trees differ; not for a missed target."""
    options = parse_options(arguments)
    try:
        gpu = open_gpu()
    except UnavailableError:
        gpu = None
    cases = HOST_CASES + (GPU_CASES + GPU_SHAPE_CASES + GPU_ESTIMATOR_CASES if gpu else ())
    if options.cases:
        cases = tuple(
            case
            for case in ALL_CASES
            if any(fnmatchcase(case.name, pattern) for pattern in options.cases)
        )

    environment = describe_environment(options.threads, gpu)
    print(format_environment(environment), end="\n\n")
    results = []
    for result in run_cases(cases, options.threads, gpu, options.scale, options.contenders):
        print(format_case(result), end="\n\n", flush=True)
        results.append(result)
        if options.json:
            header = {"environment": environment, "scale": options.scale}
            found: dict[str, list[Any]] = {"cases": results, "targets": judge(results, environment)}
            if options.cases:
                rerun = {each.case for each in results}
                found = {k: kept_entries(options.json, k, header, rerun) + found[k] for k in found}
            write_json(options.json, header | found)
    print(format_verdicts(judge(results, environment)))
    return 0 if all(result.passed for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
