"""Compare held-out scores on real tables: accuracy, or R squared. Nothing is timed."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from sklearn import ensemble
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import gputree
from benchmarks import UnavailableError, quality
from benchmarks.contenders.estimators import FORESTS
from benchmarks.real_tables import REAL_TABLES, RealTable
from benchmarks.record import describe_environment, kept_entries, usable_cores, write_json
from benchmarks.report import format_table

HELD_OUT_SHARE = 0.3

# Takes "Classifier" or "Regressor" and a seed. Gives an estimator, or None if it lacks that task.
Learner = Callable[[str, int], Any]


def ours(family: str, task: str, seed: int, **parameters: Any) -> Any:
    if not hasattr(gputree, family + task):
        return None
    model = getattr(gputree, family + task)(**parameters)
    return model.set_params(random_state=seed) if hasattr(model, "random_state") else model


def one_hot(library: Any, family: str, task: str, seed: int, **parameters: Any) -> Any:
    """scikit-learn's estimator, which needs text encoded but takes gaps as they are."""
    encoder = make_column_transformer(
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_exclude="number"),
        ),
        remainder="passthrough",
    )
    return make_pipeline(encoder, getattr(library, family + task)(random_state=seed, **parameters))


# Each is a learner and the peer that it is held against.
COMPARISONS: dict[str, tuple[Learner, Learner]] = {
    name: (partial(ours, family), partial(one_hot, ensemble, family))
    for name, family in FORESTS.items()
}


@dataclass
class Scores:
    case: str
    rows: int
    columns: int
    measure: str
    own: list[float]  # for each seed, which picks the held-out rows and seeds both learners
    peer: list[float]

    @property
    def difference(self) -> float:
        return float(np.mean(self.own) - np.mean(self.peer))

    @property
    def noise(self) -> float:
        """Half of the 95% interval of the paired difference."""
        differences = np.subtract(self.own, self.peer)
        return float(stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences))

    @property
    def outcome(self) -> str:
        if abs(self.difference) <= self.noise:
            return "level"
        return "better" if self.difference > 0 else "WORSE"


def held_out_score(model: Any, table: RealTable, seed: int) -> float:
    X, X_test, y, y_test = train_test_split(
        table.X,
        table.y,
        test_size=HELD_OUT_SHARE,
        random_state=seed,
        stratify=table.y if table.classes else None,
    )
    return quality.score(model.fit(X, y).predict(X_test), y_test, table.classes)


def compare(comparisons: Sequence[str], tables: Sequence[str], n_seeds: int) -> Iterator[Scores]:
    for table_name in tables:
        try:
            table = REAL_TABLES[table_name]()
        except UnavailableError as reason:
            print(f"{table_name} skipped: {reason}")
            continue
        task, measure = ("Classifier", "accuracy") if table.classes else ("Regressor", "R2")
        for name in comparisons:
            if any(learner(task, 0) is None for learner in COMPARISONS[name]):
                continue
            own, peer = (
                [held_out_score(learner(task, seed), table, seed) for seed in range(n_seeds)]
                for learner in COMPARISONS[name]
            )
            yield Scores(f"{name} on {table_name}", *table.X.shape, measure, own, peer)


def format_scores(results: Sequence[Scores]) -> str:
    rows = [
        (
            *(each.case, f"{each.rows:,} x {each.columns}", each.measure),
            *(f"{np.mean(each.own):.4f}", f"{np.mean(each.peer):.4f}"),
            *(f"{each.difference:+.4f}", f"{each.noise:.4f}", each.outcome),
        )
        for each in results
    ]
    heading = ("case", "table", "score", "gputree", "peer", "difference", "+/- 95%", "outcome")
    return format_table([heading, *rows], left_aligned=3)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--comparisons", nargs="+", choices=COMPARISONS, default=list(COMPARISONS))
    parser.add_argument("--tables", nargs="+", choices=REAL_TABLES, default=list(REAL_TABLES))
    parser.add_argument("--seeds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--json", type=Path, metavar="FILE", help="update the results in here")
    options = parser.parse_args(arguments)
    if options.seeds < 2:
        parser.error("--seeds must be 2 or more, to tell the noise")

    header, results = {"environment": describe_environment(usable_cores(), None)}, []
    for scores in compare(options.comparisons, options.tables, options.seeds):
        results.append(scores)
        if options.json:
            kept = kept_entries(options.json, "cases", header, {each.case for each in results})
            write_json(options.json, header | {"cases": kept + results})
    print(format_scores(results))
    return 0


if __name__ == "__main__":
    sys.exit(main())
