"""Time every estimator on awkward inputs, as it grows, and from the command line."""

import argparse
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.record import describe_environment, usable_cores, write_json
from benchmarks.sweep import parts
from benchmarks.sweep.inputs import INPUTS
from benchmarks.sweep.models import ESTIMATORS
from gputree.cli.algorithms import ALGORITHMS

ROWS = {"awkward": 20_000, "growth": 10_000_000, "command-line": 100_000}


def _line(record: parts.Record) -> str:
    return (
        "{ratio:7.2f}x  {estimator:26} {step:8} {input:16} {rows:>10,} {seconds:9.4f} s  "
        "{peer} {peer_seconds:.4f} s"
    ).format(**record)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("part", choices=ROWS)
    parser.add_argument("--rows", type=int, help=f"default: {ROWS}")
    parser.add_argument("--estimators", nargs="+", default=["*"], metavar="PATTERN")
    parser.add_argument(
        "--inputs",
        nargs="+",
        default=list(INPUTS),
        choices=INPUTS,
        metavar="NAME",
        help="%(choices)s",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    options, threads = parser.parse_args(arguments), usable_cores()
    rows, known = (
        options.rows or ROWS[options.part],
        ALGORITHMS if options.part == "command-line" else ESTIMATORS,
    )
    names = [name for name in known if any(fnmatchcase(name, each) for each in options.estimators)]
    if options.part == "awkward":
        found = parts.awkward(names, options.inputs, rows, threads)
    elif options.part == "growth":
        found = parts.growth(names, rows, threads)
    else:
        found = parts.command_line(names, rows)
    records = []
    for record in found:
        print(_line(record), file=sys.stderr, flush=True)
        records.append(record)
    records.sort(key=lambda record: record["ratio"])
    print("Worst first:", *map(_line, records), sep="\n")
    if options.json:
        write_json(
            options.json, {"environment": describe_environment(threads, None), "records": records}
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
