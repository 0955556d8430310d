"""The default forest and the "1se" tree on raw tables with text: held-out AUC, or R squared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

import gputree
from benchmarks import UnavailableError
from benchmarks.contenders.base import Setup
from benchmarks.contenders.estimators import ScikitLearnOrdinal
from benchmarks.report import format_table
from benchmarks.tables.real_tables import RealTable, held_out_split
from benchmarks.tables.text_tables import TEXT_TABLES

NOISE_LEVELS = (50, 500, 5_000)
MODELS = {"forest": ("RandomForest", {}), "tree": ("DecisionTree", {"ccp_alpha": "1se"})}


@dataclass
class DefaultScores:
    case: str
    scores: dict[str, list[float]]  # by variant, for each seed


def with_noise(table: RealTable, n_levels: int, seed: int) -> RealTable:
    codes = np.random.default_rng(seed).integers(n_levels, size=len(table.y))
    return table._replace(X=table.X.assign(noise=codes.astype(str)))


def _variants(
    model: str, table: RealTable, seed: int, threads: int
) -> Iterator[tuple[str, Any, RealTable]]:
    family, parameters = MODELS[model]
    kind = getattr(gputree, family + ("Classifier" if table.classes else "Regressor"))
    parameters = parameters | {"random_state": seed, "n_jobs": threads}
    yield "default", kind(**parameters), table
    yield "no penalty", kind(**parameters, category_penalty=0), table
    for n_levels in NOISE_LEVELS:
        yield f"noise {n_levels}", kind(**parameters), with_noise(table, n_levels, seed)
    if model == "forest":
        setup = Setup(None, threads, None, {"random_state": seed}, "forest")
        yield "scikit-learn", ScikitLearnOrdinal(setup).estimator(table.classes), table


def score_defaults(tables: Sequence[str], n_seeds: int, threads: int) -> Iterator[DefaultScores]:
    for name in tables:
        try:
            table = TEXT_TABLES[name]()
        except UnavailableError as reason:
            print(f"{name} skipped: {reason}")
            continue
        scorer = get_scorer("roc_auc_ovr" if table.classes else "r2")
        for model in MODELS:
            scores: dict[str, list[float]] = {}
            for seed in range(n_seeds):
                for variant, estimator, own in _variants(model, table, seed, threads):
                    X, X_test, y, y_test = held_out_split(own, seed)
                    score = float(scorer(estimator.fit(X, y), X_test, y_test))
                    scores.setdefault(variant, []).append(score)
            yield DefaultScores(f"default {model} on {name}", scores)


def format_defaults(results: Sequence[DefaultScores]) -> str:
    """The default's score, and how far each other variant lies from it."""
    others = ["no penalty", "scikit-learn", *(f"noise {n}" for n in NOISE_LEVELS)]
    rows = []
    for each in results:
        means = {variant: np.mean(scores) for variant, scores in each.scores.items()}
        changes = (f"{means[v] - means['default']:+.3f}" if v in means else "" for v in others)
        rows.append((each.case, f"{means['default']:.3f}", *changes))
    return format_table([("case", "score", *others), *rows])
