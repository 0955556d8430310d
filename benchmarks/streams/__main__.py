"""Times the Hoeffding tree beside river's, and the lossless incremental trees beside a refit."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from benchmarks import REPOSITORY
from benchmarks.record import describe_environment, usable_cores, write_json
from benchmarks.streams import hoeffding, lossless
from benchmarks.targets import outcome_of

RESULTS = REPOSITORY / "benchmarks" / "results" / "streams.json"
MEMORY_ROWS, STREAM_ROWS, LOSSLESS_ROWS = 50_000_000, 1_000_000, 1_000_000
TIMES_RIVER = 2  # the target for the Hoeffding tree's speed, beside river's compiled tree
CALLS = ("partial_fit", "remove", "update")
MIB = 1 << 20


def memory_lines(found: dict[str, Any]) -> Iterator[str]:
    yield f"Memory, with a cap of {found['max_memory_mb']:g} MiB (target: flat once it is reached)"
    for each in found["readings"][1::2]:
        yield (
            f"  {each['rows']:>11,} rows: {each['resident_bytes'] / MIB:6.1f} MiB resident, "
            f"{each['histogram_bytes'] / MIB:5.1f} in histograms, {each['leaves']:,} leaves"
        )


def stream_lines(entries: list[dict[str, Any]]) -> Iterator[str]:
    yield "Test, then train (target: river's accuracy less a point)"
    for entry in entries:
        yield f"  {entry['stream']}" + (f": {entry['skipped']}" if "skipped" in entry else "")
        for name in filter(entry.__contains__, ("gputree", "river", "river_python")):
            own = entry[name]
            ratio = entry["gputree"]["rows_per_second"] / own["rows_per_second"]
            yield (
                f"    {name:<13}{own['accuracy']:7.2%} over {own['rows']:>9,} rows, "
                f"{own['rows_per_second']:>9,.0f} a second"
                + f"; gputree is {ratio:.1f}x as fast" * (name != "gputree")
                + f" (target {TIMES_RIVER}x: {outcome_of(ratio >= TIMES_RIVER)})"
                * (name == "river")
            )


def lossless_lines(entries: list[dict[str, Any]]) -> Iterator[str]:
    yield "Lossless (targets: one row 10x faster than a refit; no batch over 1.5x a refit's time)"
    for entry in entries:
        refit = entry["refit"]
        yield f"  {entry['task']}: refit {refit:.3f} s, identical: {entry['identical_trees']}"
        gains = [f"{call} {refit / entry['one_row'][call]:.1f}x" for call in CALLS]
        yield f"    one row, faster by: {', '.join(gains)}"
        for batch in entry["batches"]:
            refits = batch.get("refit_with_added", refit), refit, refit
            costs = [
                f"{call} {batch[call] / own:.2f}" for call, own in zip(CALLS, refits, strict=True)
            ]
            yield f"    {batch['changes']:>7,} rows, in refits: {', '.join(costs)}"


PARTS: dict[
    str, Any
] = {  # memory comes first, while the process has freed none that it could reuse
    "memory": (hoeffding.memory, MEMORY_ROWS, memory_lines),
    "streams": (lambda rows: [*hoeffding.beside_river(rows)], STREAM_ROWS, stream_lines),
    "lossless": (lambda rows: [*lossless.changes(rows)], LOSSLESS_ROWS, lossless_lines),
}


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.streams", description=__doc__)
    parser.add_argument(
        "--scale", type=float, default=1.0, help="a share of the rows, 0.001 or more"
    )
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument(
        "--output", type=Path, help="a full run writes benchmarks/results/streams.json"
    )
    options = parser.parse_args(arguments)
    if not options.scale >= 0.001:
        parser.error("--scale must be at least 0.001")
    record = {"environment": describe_environment(usable_cores(), None)}
    with suppress(metadata.PackageNotFoundError):
        record["environment"]["versions"]["river"] = metadata.version("river")
    for name in [options.only] if options.only else PARTS:
        measure, rows, lines = PARTS[name]
        record[name] = measure(round(rows * options.scale))
        print("\n".join(lines(record[name])), flush=True)
    is_full = options.scale == 1 and not options.only
    if options.output or is_full:
        write_json(options.output or RESULTS, record)
    return 0 if all(each["identical_trees"] for each in record.get("lossless", [])) else 1


if __name__ == "__main__":
    sys.exit(main())
