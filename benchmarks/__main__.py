"""Time gputree's fit and predict beside its peers, and check its targets."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from benchmarks import UnavailableError
from benchmarks.cases import ALL_CASES, DEFAULT_PARTS, PARTS, Case
from benchmarks.contenders import CONTENDERS, PEERS
from benchmarks.gpu import open_gpu
from benchmarks.record import describe_environment, kept_entries, usable_cores, write_json
from benchmarks.report import format_case, format_environment, format_verdicts
from benchmarks.results import CaseResult
from benchmarks.runner import run_cases
from benchmarks.targets import judge


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    names = [case.name for case in ALL_CASES]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description=__doc__, epilog=f"cases: {' '.join(names)}"
    )
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument(
        "--parts",
        nargs="+",
        choices=PARTS,
        help=f"default: {' '.join(DEFAULT_PARTS)}, and gpu if there is one",
    )
    selection.add_argument(
        "--cases", nargs="+", metavar="PATTERN", help="names, or such as 'real-forest-*'"
    )
    parser.add_argument("--tuning", action="store_true", help="leave out the held-back real tables")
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
    parser.add_argument("--brief", action="store_true", help="do not repeat a call of over 0.3 s")
    files = parser.add_mutually_exclusive_group()
    files.add_argument(
        "--json",
        type=Path,
        metavar="FILE",
        help="also write the results here; the file keeps the cases that are not run",
    )
    files.add_argument(
        "--peers-from",
        type=Path,
        metavar="FILE",
        help="take the figures of the peers that are not run from this earlier --json",
    )
    options = parser.parse_args(arguments)
    for pattern in options.cases or ():
        if not any(fnmatchcase(name, pattern) for name in names):
            parser.error(f"no case matches {pattern!r}; --help lists them")
    if options.scale <= 0 or options.threads <= 0:
        parser.error("--scale and --threads must be positive")
    if options.peers_from and not options.peers_from.is_file():
        parser.error(f"there is no file {options.peers_from}; --json writes one")
    return options


def chosen_cases(options: argparse.Namespace, has_gpu: bool) -> list[Case]:
    if options.cases:
        cases = [c for c in ALL_CASES if any(fnmatchcase(c.name, each) for each in options.cases)]
    else:
        parts = options.parts or [*DEFAULT_PARTS, *["gpu"] * has_gpu]
        cases = [case for part in parts for case in PARTS[part]]
    return [case for case in cases if not (options.tuning and case.held_back)]


def with_earlier_peers(result: CaseResult, path: Path) -> CaseResult:
    """Add the peers' figures for the same case and size. gputree's own would be out of date."""
    for entry in json.loads(path.read_text())["cases"]:
        if (entry["case"], entry["rows"]) == (result.case, result.rows):
            peers = {
                name: figures
                for name, figures in CaseResult.from_json(entry).measured.items()
                if name in PEERS and name not in result.measured
            }
            return replace(result, measured=result.measured | peers)
    return result


def save(path: Path, header: dict[str, Any], results: list[CaseResult]) -> None:
    """Judge the file's other cases too, if they were run alike, since a mean spans many runs."""
    rerun = {each.case for each in results}
    kept = kept_entries(path, "cases", header, rerun)
    alike = [CaseResult.from_json(each) for each in kept if header.keys().isdisjoint(each)]
    verdicts = judge(alike + results, header["environment"])
    kept_verdicts = kept_entries(path, "targets", header, rerun | {v.case for v in verdicts})
    write_json(path, header | {"cases": kept + results, "targets": kept_verdicts + verdicts})


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 1 if a contender failed or the backends' trees differ; not for a missed target."""
    options = parse_options(arguments)
    try:
        gpu = open_gpu()
    except UnavailableError:
        gpu = None
    cases = chosen_cases(options, gpu is not None)

    environment = describe_environment(options.threads, gpu)
    print(format_environment(environment), end="\n\n")
    results = []
    for result in run_cases(
        cases, options.threads, gpu, options.scale, options.contenders, options.brief
    ):
        if options.peers_from:
            result = with_earlier_peers(result, options.peers_from)
        print(format_case(result), end="\n\n", flush=True)
        results.append(result)
        if options.json:
            save(options.json, {"environment": environment, "scale": options.scale}, results)
    print(format_verdicts(judge(results, environment)))
    return 0 if all(result.passed for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
