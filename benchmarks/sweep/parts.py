"""The three parts of the sweep. Each yields records; a ratio above 1 is in gputree's favour."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from numba.core.event import install_recorder

from benchmarks import REPOSITORY, require
from benchmarks.contenders.base import Setup
from benchmarks.contenders.boosters import Lightgbm
from benchmarks.memory import host_peak
from benchmarks.sweep.inputs import INPUTS, Input, plain
from benchmarks.sweep.models import is_forest, our_job, peer_job, peer_name
from benchmarks.timing import timed

Record = dict[str, Any]

REPEAT_SECONDS, MOST_RUNS = 0.4, 5
GROWTH_DEPTH, GROWTH_TREES = 6, 2
PEER_COMMAND = """
import pickle, sys, pandas
from sklearn import ensemble, model_selection, tree
X = pandas.read_csv(sys.argv[1], engine="pyarrow")
X, held_out, y, answers = model_selection.train_test_split(X, X.pop("y"), test_size=0.2)
model = {}.fit(X, y)
print(model.score(held_out, answers))
pickle.dump(model, open(sys.argv[2], "wb"))
"""
# gputree prunes by cross-validation unless told otherwise, which the peer's script does not.
COMMANDS = {
    "cart": (["--prune", "none"], "tree.DecisionTreeClassifier()"),
    "forest": ([], "ensemble.RandomForestClassifier(n_jobs=-1)"),
    "extra-trees": ([], "ensemble.ExtraTreesClassifier(n_jobs=-1)"),
}


def best_seconds(call: Callable[[], Any]) -> float:
    """A first run that compiles loops, or loads them, does not count."""
    with install_recorder("numba:compiler_lock") as compiling:
        first = timed(call, None)[0]
    runs = [] if compiling.buffer else [first]
    while len(runs) < MOST_RUNS and sum(runs) < REPEAT_SECONDS:
        runs.append(timed(call, None)[0])
    return min(runs)


def _compared(ours: float, theirs: float, **labels: Any) -> Record:
    return labels | {
        "seconds": round(ours, 5),
        "peer_seconds": round(theirs, 5),
        "ratio": round(theirs / ours, 2),
    }


def awkward(names: list[str], inputs: list[str], rows: int, threads: int) -> Iterator[Record]:
    """Default parameters, but for the number of trees."""
    for label in inputs:
        table = INPUTS[label](rows)
        peer_seconds = cache(partial(_peer_seconds, table, threads))
        for name in names:
            if table.n_classes > 2 and name.endswith("Regressor"):
                continue
            job, labels = (
                our_job(name, table, threads),
                {"input": label, "rows": len(table.X), "estimator": name},
            )
            for step, theirs in zip(("fit", "predict"), peer_seconds(peer_name(name)), strict=True):
                yield _compared(
                    best_seconds(getattr(job, step)),
                    theirs,
                    **labels,
                    step=step,
                    peer=peer_name(name),
                )


def _peer_seconds(table: Input, threads: int, name: str) -> tuple[float, float]:
    job = peer_job(name, table, threads)
    return best_seconds(job.fit), best_seconds(job.predict)


def growth(names: list[str], rows: int, threads: int) -> Iterator[Record]:
    """A tenth of the rows, and then all. The peer is LightGBM, as scikit-learn takes minutes."""
    for n_rows in (rows // 10, rows):
        table = plain(n_rows)._replace(max_depth=GROWTH_DEPTH)
        peer = Lightgbm(Setup(GROWTH_DEPTH, threads))
        theirs = timed(partial(peer.fit, table.X, table.labels, 2), None)[0]
        for name in names:
            job, n_trees = our_job(name, table, threads), GROWTH_TREES if is_forest(name) else 1
            job.model.set_params(**{"n_estimators": n_trees} if is_forest(name) else {})
            if n_rows < rows:  # compiles the loops, which the larger table uses too
                job.fit()
                job.predict()
            with host_peak() as peak:
                ours = timed(job.fit, None)[0]
            labels = {
                "input": "plain",
                "rows": n_rows,
                "estimator": name,
                "step": "fit",
                "peer": "LightGBM",
            }
            yield _compared(ours, n_trees * theirs, **labels) | {
                "extra_bytes": peak.extra_bytes,
                "predict_seconds": round(timed(job.predict, None)[0], 5),
            }


def command_line(algorithms: list[str], rows: int) -> Iterator[Record]:
    """From a CSV file to a saved, scored model, against a script of pandas and scikit-learn."""
    table = plain(rows)
    with tempfile.TemporaryDirectory() as folder:
        path, model = Path(folder, "table.csv"), Path(folder, "model")
        require("pandas").DataFrame(table.X).add_prefix("x").assign(y=table.labels).to_csv(
            path, index=False
        )

        @cache
        def seconds(*arguments: Any) -> float:
            command = [sys.executable, *map(str, arguments)]
            run = partial(subprocess.run, command, cwd=REPOSITORY, capture_output=True, check=True)
            return timed(run, None)[0]

        for algorithm in algorithms:
            options, peer = COMMANDS.get(algorithm, ([], COMMANDS["cart"][1]))
            options = COMMANDS["cart"][0] if algorithm == "oblique" else options
            task = ["--task", "regression"] if algorithm == "linear" else []
            train = (
                "train",
                path,
                "--target",
                "y",
                "--algorithm",
                algorithm,
                "-o",
                model.with_name(algorithm),
            )
            ours, theirs = (
                seconds("-m", "gputree", *train, *options, *task),
                seconds("-c", PEER_COMMAND.format(peer), path, model),
            )
            yield _compared(
                ours,
                theirs,
                input="csv",
                rows=rows,
                estimator=algorithm,
                step="train",
                peer=peer.split(".")[1].split("(")[0],
            )
