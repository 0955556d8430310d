"""The Hoeffding tree beside river's: speed, test-then-train accuracy, and memory."""

import mmap
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gputree
from benchmarks import UnavailableError, require
from benchmarks.contenders.estimators import GputreeNumba
from benchmarks.tables import flights, synthetic
from benchmarks.timing import timed
from gputree.ranges import slices

BATCH_ROWS = 10_000
ROWS_PER_PYTHON_ROW = 20  # river's Python tree is timed on this much shorter a stream
MEMORY_READINGS = 20


class Ours:
    def __init__(self) -> None:
        self.model = gputree.HoeffdingTreeClassifier(backend=GputreeNumba.backend)

    def prepared(self, X: np.ndarray, y: np.ndarray) -> tuple[Any, Any]:
        return X, y

    def learn(self, X: Any, y: Any) -> None:
        self.model.partial_fit(X, y)

    def predict(self, X: Any) -> np.ndarray:
        return self.model.predict(X)

    def n_leaves(self) -> int:
        return self.model.get_n_leaves()


class River:
    """With majority leaves. Making the dictionaries that it reads is not timed."""

    def __init__(self, **options: Any) -> None:
        self.model = require("river.tree").HoeffdingTreeClassifier(leaf_prediction="mc", **options)

    def prepared(self, X: np.ndarray, y: np.ndarray) -> tuple[Any, Any]:
        return [dict(enumerate(row)) for row in X.tolist()], y.tolist()

    def learn(self, X: Any, y: Any) -> None:
        learn_one = self.model.learn_one
        for row, label in zip(X, y, strict=True):
            learn_one(row, label)

    def predict(self, X: Any) -> np.ndarray:
        return np.array([*map(self.model.predict_one, X)])

    def n_leaves(self) -> int:
        return self.model.n_leaves


def drifting(rows: int) -> synthetic.Table:
    """`continuous`, with columns that jump far out of their range after a fifth of the rows."""
    table = synthetic.continuous(rows)
    later = np.arange(rows)[:, None] >= rows // 5
    return replace(table, X=np.where(later, table.X * 100 + 10_000, table.X))


STREAMS: dict[str, Callable[[int], synthetic.Table]] = {
    make.__name__: make
    for make in (synthetic.continuous, synthetic.covertype_like, flights.flights, drifting)
}


def prequential(learner: Ours | River, X: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """Predict each batch but the first, and then learn it. Only learning is timed."""
    seconds, right = 0.0, []
    for rows in slices(len(y), min(BATCH_ROWS, len(y) // 2)):
        batch, labels = learner.prepared(X[rows], y[rows])
        if rows.start:
            right.append(learner.predict(batch) == y[rows])
        seconds += timed(partial(learner.learn, batch, labels), None)[0]
    return {
        "rows": len(y),
        "rows_per_second": len(y) / seconds,
        "accuracy": float(np.concatenate(right).mean()),
        "leaves": learner.n_leaves(),
    }


def beside_river(rows: int) -> Iterator[dict[str, Any]]:
    for name, make in STREAMS.items():
        entry: dict[str, Any] = {"stream": name}
        try:
            table = make(rows)
            prequential(Ours(), table.X, table.y)  # compiles its loops
            entry["gputree"] = prequential(Ours(), table.X, table.y)
            entry["river"] = prequential(River(), table.X, table.y)
            if make is synthetic.continuous:
                # river 0.28 runs compiled code, unless it has categories or another memory limit.
                few = rows // ROWS_PER_PYTHON_ROW
                entry["river_python"] = prequential(
                    River(max_size=99), table.X[:few], table.y[:few]
                )
        except UnavailableError as error:
            entry["skipped"] = str(error)
        yield entry


def memory(rows: int) -> dict[str, Any]:
    """Resident memory beyond that at the start, along a stream of fresh rows."""
    warm_up = synthetic.continuous(2 * BATCH_ROWS)
    prequential(Ours(), warm_up.X, warm_up.y)  # the compiler's memory is not the tree's
    ours, part, readings = Ours(), rows // MEMORY_READINGS, []
    start, started_at, n_seen = _resident_bytes(), time.perf_counter(), 0
    for reading in range(MEMORY_READINGS):
        for piece in slices(part, 10 * BATCH_ROWS):
            table = synthetic.continuous(piece.stop - piece.start, seed=n_seen)
            for batch in slices(len(table.y), BATCH_ROWS):
                ours.learn(table.X[batch], table.y[batch])
            n_seen += len(table.y)
        growth = ours.model._stream_.growth
        readings.append(
            {
                "rows": (reading + 1) * part,
                "resident_bytes": start and _resident_bytes() - start,
                "histogram_bytes": sum(each.nbytes for each in growth.histograms.arrays.values()),
                "leaves": ours.n_leaves(),
                "held_out_accuracy": ours.model.score(table.X_test, table.y_test),
                "seconds": time.perf_counter() - started_at,
            }
        )
    return {"max_memory_mb": ours.model.max_memory_mb, "readings": readings}


def _resident_bytes() -> int:
    """0 where there is no /proc."""
    status = Path("/proc/self/statm")
    return int(status.read_text().split()[1]) * mmap.PAGESIZE if status.exists() else 0
