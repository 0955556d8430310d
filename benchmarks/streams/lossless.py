"""Changes to the lossless incremental trees, beside fitting a decision tree again."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import gputree
from benchmarks.contenders.estimators import GputreeNumba
from benchmarks.tables import synthetic
from benchmarks.timing import timed

DEPTH = 8
ONE_ROW_REPEATS, REFIT_REPEATS = 21, 3
BATCH_SHARES = (1e-4, 1e-3, 1e-2, 0.1, 0.5)  # of the rows
TASKS = {"Classifier": synthetic.continuous, "Regressor": synthetic.regression}


def _seconds(call: Callable[..., Any], *arguments: Any) -> float:
    return timed(partial(call, *arguments), None)[0]


def changes(rows: int) -> Iterator[dict[str, Any]]:
    for task, make in TASKS.items():
        table = make(2 * rows)
        yield {"task": task, "rows": rows} | _measured(task, table.X, table.y, rows)


def _measured(task: str, X: np.ndarray, y: np.ndarray, rows: int) -> dict[str, Any]:
    """Rows beyond the first `rows` are the new ones. Each round leaves as many as it found."""
    options = {"max_depth": DEPTH, "backend": GputreeNumba.backend}
    plain = getattr(gputree, f"DecisionTree{task}")(**options)
    model = getattr(gputree, f"IncrementalTree{task}")(**options).fit(X[:rows], y[:rows])
    plain.fit(X[:rows], y[:rows])  # compiles its loops
    rng, row_of_id = np.random.default_rng(0), np.arange(rows)

    def refit(ids: np.ndarray) -> float:
        own = X[row_of_id[ids]], y[row_of_id[ids]]
        return statistics.median(_seconds(plain.fit, *own) for _ in range(REFIT_REPEATS))

    def one_round(size: int, refits: bool) -> dict[str, float]:
        nonlocal row_of_id
        added, corrected = rows + rng.integers(rows, size=(2, size))
        row_of_id = np.append(row_of_id, added)
        seconds = {"partial_fit": _seconds(model.partial_fit, X[added], y[added])}
        if refits:
            seconds["refit_with_added"] = refit(model.ids_)
        seconds["remove"] = _seconds(model.remove, rng.choice(model.ids_, size, replace=False))
        ids = rng.choice(model.ids_, size, replace=False)
        row_of_id[ids] = corrected
        return seconds | {"update": _seconds(model.update, ids, X[corrected], y[corrected])}

    singles = [one_round(1, False) for _ in range(ONE_ROW_REPEATS)]
    sizes = [max(round(share * rows), 1) for share in BATCH_SHARES]
    batches = [{"changes": size} | one_round(size, size > rows // 100) for size in sizes]
    return {
        "one_row": {name: statistics.median(each[name] for each in singles) for name in singles[0]},
        "batches": batches,
        "refit": refit(model.ids_),
        "identical_trees": plain.tree_ == model.tree_,
    }
