"""CHAID's defaults beside Kass's plain rules: `python -m benchmarks.chaid {scores,noise}`."""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold, cross_validate

from benchmarks.tables.real_tables import from_r
from gputree import CHAIDClassifier, CHAIDRegressor

SETTINGS: tuple[dict[str, Any], ...] = ({}, {"bonferroni": True, "min_samples_leaf": 1})

# The arguments of `from_r`.
TABLES: dict[str, list[tuple[Any, ...]]] = {
    "chose the defaults": [
        ("modeldata", "attrition", "Attrition", True),
        ("modeldata", "credit_data", "Status", True),
        ("modeldata", "mlc_churn", "churn", True),
        ("modeldata", "lending_club", "Class", True),
        ("carData", "TitanicSurvival", "survived", True),
        ("AER", "HMDA", "deny", True),
        ("datasets", "iris", "Species", True),
        ("ISLR", "Carseats", "Sales", False),
        ("ISLR", "Wage", "wage", False, "logwage"),
        ("modeldata", "ames", "Sale_Price", False),
        ("MASS", "Boston", "medv", False),
        ("ggplot2", "diamonds", "price", False),
    ],
    "had no part in the choice": [
        ("modeldata", "wa_churn", "churn", True),
        ("modeldata", "stackoverflow", "Remote", True),
        ("modeldata", "hpc_data", "class", True),
        ("palmerpenguins", "penguins", "species", True),
        ("ISLR", "OJ", "Purchase", True),
        ("ISLR", "Default", "default", True),
        ("carData", "Arrests", "released", True),
        ("AER", "CPS1988", "wage", False),
        ("AER", "NMES1988", "visits", False),
        ("modeldata", "Sacramento", "price", False),
        ("modeldata", "concrete", "compressive_strength", False),
        ("ISLR", "Hitters", "Salary", False),
    ],
}

type Draw = Callable[[np.random.Generator, int], np.ndarray]

COLUMNS: dict[str, Draw] = {
    "2 categories": lambda rng, n: rng.integers(2, size=n),
    "2 categories, one of 5%": lambda rng, n: rng.random(n) < 0.05,
    "10 categories": lambda rng, n: rng.integers(10, size=n),
    "Rare categories": lambda rng, n: rng.geometric(0.7, n),
    "3 ordered levels": lambda rng, n: rng.integers(3, size=n),
    "Rare ordered levels": lambda rng, n: rng.geometric(0.6, n),
    "Continuous": lambda rng, n: rng.normal(size=n),
    "20 continuous columns": lambda rng, n: rng.normal(size=(n, 20)),
}
TARGETS: dict[str, Draw] = {
    "Two even classes": lambda rng, n: rng.random(n) < 0.5,
    "A class of 3%": lambda rng, n: rng.random(n) < 0.03,
    "Normal": lambda rng, n: rng.normal(size=n),
    "Log-normal": lambda rng, n: rng.lognormal(size=n),
}


def held_out(table: tuple[Any, ...], settings: dict[str, Any]) -> tuple[float, float]:
    """The mean AUC or R squared of five folds, and the mean number of leaves."""
    X, y, n_classes = from_r(*table)
    found = cross_validate(
        (CHAIDClassifier if n_classes else CHAIDRegressor)(n_jobs=1, **settings),
        X,
        y,
        cv=(StratifiedKFold if n_classes else KFold)(5, shuffle=True, random_state=2),
        scoring="roc_auc_ovr" if n_classes else "r2",
        return_estimator=True,
    )
    return found["test_score"].mean(), np.mean([m.get_n_leaves() for m in found["estimator"]])


def false_splits(column: str, target: str, n_rows: int, trials: int, **settings: Any) -> float:
    """The share of trials in which a target that is unrelated to the columns is split."""
    rng, count = np.random.default_rng(0), 0
    marked = [0] if "categories" in column else None
    model = (CHAIDClassifier if "class" in target else CHAIDRegressor)(
        max_depth=1, categorical_features=marked, n_jobs=1, **settings
    )
    for _ in range(trials):
        X = COLUMNS[column](rng, n_rows).reshape(n_rows, -1).astype(float)
        count += model.fit(X, TARGETS[target](rng, n_rows)).get_depth()
    return count / trials


def score_rows() -> Iterator[list[str]]:
    for role, tables in TABLES.items():
        yield [f"Tables that {role}", "Score", "Leaves"]
        found = np.array([[held_out(table, each) for each in SETTINGS] for table in tables])
        names = [table[1] for table in tables] + ["Mean"]
        for name, (new, old) in zip(names, [*found, found.mean(axis=0)], strict=True):
            yield [name, f"{new[0]:.3f} ({old[0]:.3f})", f"{new[1]:.0f} ({old[1]:.0f})"]


def noise_rows(n_rows: int, trials: int) -> Iterator[list[str]]:
    yield ["Column", *TARGETS]
    for column in COLUMNS:
        rates = [
            [false_splits(column, target, n_rows, trials, **each) for each in SETTINGS]
            for target in TARGETS
        ]
        yield [column, *(f"{new:.1%} ({old:.1%})" for new, old in rates)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["scores", "noise"])
    parser.add_argument("--rows", type=int, default=400, help="of each table of noise")
    parser.add_argument("--trials", type=int, default=2000)
    options = parser.parse_args()
    rows = score_rows() if options.part == "scores" else noise_rows(options.rows, options.trials)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
