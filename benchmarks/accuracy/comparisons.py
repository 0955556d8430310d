"""Compare held-out scores on real tables: accuracy, or R squared. Nothing is timed."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from sklearn import ensemble
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import gputree
from benchmarks import UnavailableError, quality
from benchmarks.accuracy.defaults import format_defaults, score_defaults
from benchmarks.accuracy.peers import DefaultLightgbm, WekaM5P, YdfObliqueCart
from benchmarks.cases import FORESTS
from benchmarks.record import describe_environment, kept_entries, usable_cores, write_json
from benchmarks.report import format_table
from benchmarks.tables.real_tables import REAL_TABLES, UNTUNED_TABLES, RealTable, held_out_split
from benchmarks.tables.text_tables import TEXT_TABLES

TABLES = REAL_TABLES | UNTUNED_TABLES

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


_OBLIQUE = partial(ours, "ObliqueTree", ccp_alpha="cv")
AS_LIGHTGBM = {"max_leaf_nodes": 31, "min_samples_leaf": 20, "max_depth": None}

# Each is a learner and the peer that it is held against.
COMPARISONS: dict[str, tuple[Learner, Learner]] = {
    name: (partial(ours, family), partial(one_hot, ensemble, family))
    for name, family in FORESTS.items()
} | {
    "boosting": (partial(ours, "GradientBoosting", **AS_LIGHTGBM), DefaultLightgbm),
    "oblique-cart": (_OBLIQUE, partial(ours, "DecisionTree", ccp_alpha="cv")),
    "oblique-ydf": (_OBLIQUE, YdfObliqueCart),
    "linear-m5p": (partial(ours, "LinearTree"), lambda task, seed: WekaM5P()),
}


@dataclass
class Scores:
    case: str
    rows: int
    columns: int
    measure: str
    own: list[float]  # for each seed, which picks the held-out rows and seeds both learners
    peer: list[float]
    own_leaves: float | None = None  # on average, of a single tree that tells
    peer_leaves: float | None = None

    @property
    def error_ratio(self) -> float:
        """Our error rate, or root mean squared error, over the peer's."""
        ratio = (1 - np.mean(self.own)) / max(1 - np.mean(self.peer), 1e-12)
        return float(np.sqrt(ratio) if self.measure == "R2" else ratio)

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
    X, X_test, y, y_test = held_out_split(table, seed)
    return quality.score(model.fit(X, y).predict(X_test), y_test, table.classes)


def _trials(learner: Learner, task: str, table: RealTable, n_seeds: int) -> tuple[Any, Any]:
    """Each seed's score, and the mean number of leaves."""
    scores, leaves = [], []
    for seed in range(n_seeds):
        scores.append(held_out_score(model := learner(task, seed), table, seed))
        leaves += [model.get_n_leaves()] if hasattr(model, "get_n_leaves") else []
    return scores, float(np.mean(leaves)) if leaves else None


def compare(comparisons: Sequence[str], tables: Sequence[str], n_seeds: int) -> Iterator[Scores]:
    for table_name in tables:
        try:
            table = TABLES[table_name]()
        except UnavailableError as reason:
            print(f"{table_name} skipped: {reason}")
            continue
        task, measure = ("Classifier", "accuracy") if table.classes else ("Regressor", "R2")
        for name in comparisons:
            if any(learner(task, 0) is None for learner in COMPARISONS[name]):
                continue
            try:
                (own, own_leaves), (peer, peer_leaves) = (
                    _trials(learner, task, table, n_seeds) for learner in COMPARISONS[name]
                )
            except UnavailableError as reason:
                print(f"{name} skipped: {reason}")
                continue
            case = f"{name} on {table_name}"
            yield Scores(case, *table.X.shape, measure, own, peer, own_leaves, peer_leaves)


def format_scores(results: Sequence[Scores]) -> str:
    rows = [
        (
            *(each.case, f"{each.rows:,} x {each.columns}", each.measure),
            *(f"{np.mean(each.own):.4f}", f"{np.mean(each.peer):.4f}"),
            *(f"{each.difference:+.4f}", f"{each.noise:.4f}", each.outcome),
            f"{each.error_ratio:.2f}",
            *(f"{n:.1f}" if n else "" for n in (each.own_leaves, each.peer_leaves)),
        )
        for each in results
    ]
    heading = ("case", "table", "score", "gputree", "peer", "difference", "+/- 95%", "outcome")
    return format_table([(*heading, "error ratio", "leaves", "peer's"), *rows], left_aligned=3)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--comparisons", nargs="+", choices=COMPARISONS, default=list(COMPARISONS))
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(REAL_TABLES))
    parser.add_argument(
        "--untuned",
        dest="tables",
        action="store_const",
        const=list(UNTUNED_TABLES),
        help="take the tables that played no part in choosing any constant",
    )
    parser.add_argument(
        "--defaults",
        nargs="*",
        choices=TEXT_TABLES,
        help="instead, judge the default forest and pruned tree on these tables with text, or all",
    )
    parser.add_argument("--seeds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--json", type=Path, metavar="FILE", help="update the results in here")
    options = parser.parse_args(arguments)
    if options.seeds < 2:
        parser.error("--seeds must be 2 or more, to tell the noise")

    header, results = {"environment": describe_environment(usable_cores(), None)}, []
    found: Iterator[Any] = compare(options.comparisons, options.tables, options.seeds)
    if options.defaults is not None:
        found = score_defaults(options.defaults or list(TEXT_TABLES), options.seeds, usable_cores())
    for scores in found:
        results.append(scores)
        if options.json:
            kept = kept_entries(options.json, "cases", header, {each.case for each in results})
            write_json(options.json, header | {"cases": kept + results})
    print((format_scores if options.defaults is None else format_defaults)(results))
    return 0
