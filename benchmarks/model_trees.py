"""Compare the model tree with Weka's M5P on tables of text columns, and add a column of noise."""

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.accuracy.comparisons import held_out_score
from benchmarks.accuracy.peers import WekaM5P
from benchmarks.report import format_table
from benchmarks.tables.model_tree_tables import TUNING_TABLES, UNTUNED_TABLES
from benchmarks.tables.real_tables import RealTable
from gputree import LinearTreeRegressor

TABLES = TUNING_TABLES | UNTUNED_TABLES
NOISE_LEVELS = (50, 500, 5000)
ONLY_SPLITS = {"category_effects": False, "category_penalty": 0, "discount_outliers": False}


def _with_noise(table: RealTable, n_levels: int, seed: int) -> RealTable:
    noise = np.random.default_rng([seed, n_levels]).integers(n_levels, size=len(table.y))
    return table._replace(X=table.X.assign(noise=noise.astype(str)))


def figures(table: RealTable, n_seeds: int) -> list[float]:
    """Our R squared and M5P's, two ratios to M5P's error, and the change that each noise makes."""

    def score(model: Any, n_levels: int = 0) -> float:
        tables = (_with_noise(table, n_levels, at) if n_levels else table for at in range(n_seeds))
        return float(np.mean([held_out_score(model, own, at) for at, own in enumerate(tables)]))

    model = LinearTreeRegressor()
    own, only_splits, peer = map(score, (model, LinearTreeRegressor(**ONLY_SPLITS), WekaM5P()))
    ratios = [float(np.sqrt((1 - each) / (1 - peer))) for each in (own, only_splits)]
    return [own, peer, *ratios, *(score(model, n_levels) - own for n_levels in NOISE_LEVELS)]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.model_trees", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TUNING_TABLES))
    parser.add_argument(
        "--untuned",
        dest="tables",
        action="store_const",
        const=list(UNTUNED_TABLES),
        help="take the tables that played no part in choosing any constant",
    )
    parser.add_argument("--seeds", type=int, default=5, help="default: %(default)s")
    options = parser.parse_args(arguments)

    found = {name: figures(TABLES[name](), options.seeds) for name in options.tables}
    found["mean"] = np.mean(list(found.values()), axis=0).tolist()
    heading = "table", "R2", "M5P's", "error ratio", "with only splits"
    noises = (f"noise of {n_levels:,}" for n_levels in NOISE_LEVELS)
    rows = [(name, *(f"{each:.3f}" for each in row)) for name, row in found.items()]
    print(format_table([(*heading, *noises), *rows], left_aligned=1))


if __name__ == "__main__":
    main()
