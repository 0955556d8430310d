"""How many held-out rows the forests' 90% intervals cover."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

import gputree
from benchmarks import UnavailableError
from benchmarks.accuracy.comparisons import TABLES
from benchmarks.cases import FORESTS
from benchmarks.record import describe_environment, usable_cores, write_json
from benchmarks.report import format_table
from benchmarks.tables.real_tables import held_out_split

LEAF_ROWS = (1, 20)
# The tables to which the constants of gputree/tree/quantiles.py were fitted.
CALIBRATED_ON = (
    *("diabetes", "concrete", "wage", "fuel"),
    *("windsor-houses", "penguin-mass", "birth-weight", "heights"),
)


@dataclass
class Coverage:
    table: str
    rows: int
    is_calibrated_on: bool
    percent: dict[str, float]  # for each forest and size of leaf


def coverages(names: Sequence[str], n_seeds: int) -> Iterator[Coverage]:
    for name in names:
        try:
            table = TABLES[name]()
        except UnavailableError as reason:
            print(f"{name} skipped: {reason}")
            continue
        if table.classes:
            continue
        percent = {}
        for (forest, family), leaf in product(FORESTS.items(), LEAF_ROWS):
            inside = []
            for seed in range(n_seeds):
                X, X_test, y, y_test = held_out_split(table, seed)
                kind = getattr(gputree, f"{family}Regressor")
                model = kind(min_samples_leaf=leaf, random_state=seed).fit(X, y)
                low, high = model.predict_quantiles(X_test, [0.05, 0.95]).T
                inside.append((low <= y_test) & (y_test <= high))
            percent[f"{forest}, leaves of {leaf}"] = 100 * float(np.mean(inside))
        yield Coverage(name, len(table.y), name in CALIBRATED_ON, percent)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.accuracy.intervals", description=__doc__
    )
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=10, help="default: %(default)s")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    options = parser.parse_args(arguments)
    found = list(coverages(options.tables, options.seeds))
    rows = [(each.table, *(f"{share:.1f}" for share in each.percent.values())) for each in found]
    print(format_table([("table", *(found[0].percent if found else ())), *rows]))
    if options.json:
        environment = describe_environment(usable_cores(), None)
        write_json(options.json, {"environment": environment, "cases": found})


if __name__ == "__main__":
    main()
