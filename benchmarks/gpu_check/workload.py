"""A few small fits and predictions that between them run every kernel, checked against NumPy.

This is the program that compute-sanitizer watches.
"""

import argparse
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import islice
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from scipy import sparse
from sklearn.base import clone

import gputree
from benchmarks import require
from benchmarks.gpu import Gpu, open_gpu, to_host
from benchmarks.gpu_check.shards import shards_agree
from benchmarks.gpu_check.timed_device import TimedDevice
from benchmarks.tables import synthetic
from gputree import tuning
from gputree.backends.cuda.source import signatures
from gputree.backends.switch import use_device
from gputree.export.fitted import fitted_trees

ROWS = 20_000
COLUMNS = 6
MAX_DEPTH = 10  # reaches small nodes, yet stays quick under racecheck
LOSS_HISTORIES = ("train_score_", "validation_score_", "oob_scores_")  # of a boosted model


class Job(NamedTuple):
    name: str
    model: Any
    X: Any
    y: np.ndarray
    weights: np.ndarray | None = None
    settings: AbstractContextManager[Any] = nullcontext()
    then: Callable[[Any], Any] | None = None  # further calls to the fitted model


class ShardJob(NamedTuple):
    name: str
    rows: int


def jobs(rows: int) -> Iterator[Job | ShardJob]:
    rng = np.random.default_rng(0)
    binary = synthetic.continuous(rows, COLUMNS)
    gini = gputree.DecisionTreeClassifier(max_depth=MAX_DEPTH)
    yield Job("gini", gini, binary.X, binary.y, settings=tuning.override(cached_code_bytes=0))
    yield Job("four bins", gini, binary.X, binary.y, settings=tuning.override(max_bins=4))
    finer = tuning.override(max_bins=8, small_node_rows=8)
    yield Job(
        "noise, binned again",
        clone(gini).set_params(max_depth=3),
        binary.X,
        rng.permutation(binary.y),
        settings=finer,
    )

    # These two need no variant of the kernels beyond the one above.
    random_cuts = clone(gini).set_params(splitter="random", max_features=3, random_state=0)
    yield Job("random cuts", random_cuts, binary.X, binary.y)
    coded = binary.X.copy()
    coded[:, :2] = np.rint(np.abs(coded[:, :2]) * [2, 200])  # a few levels, and hundreds
    yield Job("categories", clone(gini).set_params(categorical_features=[0, 1]), coded, binary.y)

    five = synthetic.many_classes(rows, COLUMNS, classes=5)
    with_gaps = np.where(rng.random(five.X.shape) < 0.05, np.float32("nan"), five.X)
    entropy = gputree.DecisionTreeClassifier(criterion="entropy", max_depth=MAX_DEPTH)
    yield Job("weighted entropy, NaN", entropy, with_gaps, five.y, rng.uniform(0.5, 2, rows))

    response = synthetic.regression(rows, COLUMNS)
    X = response.X + rng.normal(scale=1e-9, size=response.X.shape)  # fills all 64 bits
    regressor = gputree.DecisionTreeRegressor(max_depth=MAX_DEPTH)
    yield Job("float64 regression", regressor, X, response.y.astype(np.float64))

    # Every variant takes seconds to compile, so the other switches share as few as they can.
    rising = clone(regressor).set_params(monotonic_cst=[1] + [0] * (COLUMNS - 1))
    yield Job("monotonic", rising, response.X, response.y)
    tails = sparse.csr_array(np.where(np.abs(response.X) > 1, response.X, 0))
    counts = rng.poisson(np.exp(np.c_[response.y, -response.y] / 4))
    poisson = clone(regressor).set_params(criterion="poisson")
    yield Job("sparse, two Poisson outputs", poisson, tails, counts)
    yield from _multiway_jobs(with_gaps[: rows // 4], five.y[: rows // 4])
    yield from _changing_jobs(coded[: rows // 4], binary.y[: rows // 4])
    yield from _forest_jobs(coded[: rows // 4], binary.y[: rows // 4])
    yield Job(
        "oblique",
        gputree.ObliqueTreeClassifier(max_depth=6),
        binary.X[: rows // 4],
        binary.y[: rows // 4],
    )
    linear = gputree.LinearTreeRegressor(max_depth=5)
    yield Job("linear leaves", linear, X[: rows // 4], response.y[: rows // 4].astype(np.float64))
    yield from _regressor_jobs(coded[: rows // 8], response.y[: rows // 8])
    yield from _boosting_jobs(
        *(each[: rows // 8] for each in (coded, with_gaps, five.y, response.y))
    )
    yield ShardJob("a shard", rows // 2)


def _regressor_jobs(coded: np.ndarray, y: np.ndarray) -> Iterator[Job]:
    """Fewer rows still, since the classifiers have run most of these kernels."""
    by_category = {"max_depth": 6, "categorical_features": [0, 1]}
    yield Job("regression, categories", gputree.DecisionTreeRegressor(**by_category), coded, y)
    options = {"n_estimators": 2, "random_state": 0}
    forest = gputree.RandomForestRegressor(**options, **by_category)
    yield Job("regression forest, categories", forest, coded, y)
    extra = gputree.ExtraTreesRegressor(**options, max_depth=6)
    yield Job("regression, extra trees", extra, coded, y)
    yield Job("regression, CHAID", gputree.CHAIDRegressor(max_depth=3), coded, y)
    yield Job("regression, oblique", gputree.ObliqueTreeRegressor(max_depth=4), coded, y)

    def change(model: Any) -> None:
        model.partial_fit(coded[:100], y[:100]).remove(range(0, 100, 7))

    incremental = gputree.IncrementalTreeRegressor(max_depth=4)
    yield Job("regression, incremental", incremental, coded[100:], y[100:], then=change)


def _boosting_jobs(
    coded: np.ndarray, with_gaps: np.ndarray, labels: np.ndarray, y: np.ndarray
) -> Iterator[Job]:
    """Every loss, and every way in which a row comes by its leaf."""
    options = {"n_estimators": 2, "random_state": 0}
    classifier = partial(gputree.GradientBoostingClassifier, **options)
    regressor = partial(gputree.GradientBoostingRegressor, **options)
    weights, half = np.random.default_rng(0).uniform(0.5, 2, len(y)), len(y) // 2

    def validate(model: Any) -> None:
        model.fit(coded[:half], y[:half], X_val=coded[half:], y_val=y[half:])

    yield Job("boosting, two classes", classifier(max_depth=6), coded, y > 0)
    yield Job("boosting, five classes, NaN", classifier(max_depth=2), with_gaps, labels, weights)
    sampled = classifier(loss="exponential", subsample=0.5, n_iter_no_change=5)
    yield Job("boosting, exponential, sampled and held-out rows", sampled, coded, y > 0)
    by_category = regressor(categorical_features=[0, 1])
    yield Job("boosting, categories, a validation table", by_category, coded, y, then=validate)
    yield Job("boosting, Huber, best first", regressor(loss="huber", max_leaf_nodes=5), coded, y)
    # Too many leaves for their quantiles' histograms to fit in shared memory.
    deep = regressor(loss="quantile", max_depth=MAX_DEPTH, n_estimators=1)
    yield Job("boosting, quantiles", deep, coded, y, weights)
    pruned = regressor(loss="absolute_error", ccp_alpha=0.01)
    yield Job("boosting, absolute error, pruned", pruned, coded, y)


def _changing_jobs(coded: np.ndarray, y: np.ndarray) -> Iterator[Job]:
    half = len(y) // 2

    def change(model: Any) -> None:
        model.partial_fit(coded[half:], y[half:]).remove(range(0, half, 7))
        model.update([1], coded[:1], 1 - y[:1])

    incremental = gputree.IncrementalTreeClassifier(max_depth=6)
    yield Job("incremental", incremental, coded[:half], y[:half], then=change)

    rng = np.random.default_rng(0)
    X = np.where(rng.random(coded.shape) < 0.05, np.nan, coded.astype(np.float64))

    def go_on(model: Any) -> None:
        model.partial_fit(X[half:], y[half:], sample_weight=1 + np.arange(half, len(y)) % 3 / 7)

    stream = gputree.HoeffdingTreeClassifier(tie_threshold=0.2, categorical_features=[0, 1])
    yield Job("Hoeffding", stream, X[:half], y[:half], then=go_on)


def _forest_jobs(coded: np.ndarray, y: np.ndarray) -> Iterator[Job]:
    """Fewer rows, since the trees of a batch each have their own."""
    options = {"n_estimators": 3, "max_depth": MAX_DEPTH, "random_state": 0}
    forest = gputree.RandomForestClassifier(**options)
    yield Job("random forest", forest, coded, y)
    chances = np.random.default_rng(0).uniform(0.5, 2, len(y))
    by_category = clone(forest).set_params(categorical_features=[0, 1])
    yield Job("random forest, categories, weighted draws", by_category, coded, y, chances)
    yield Job("extra trees", gputree.ExtraTreesClassifier(**options), coded, y)


def _multiway_jobs(with_gaps: np.ndarray, y: np.ndarray) -> Iterator[Job]:
    """Fewer rows, since C4.5 sorts every node and copies the rows that it shares."""
    X = with_gaps.copy()
    X[:, :2] = np.rint(np.abs(X[:, :2]) * [2, 20])
    c45 = gputree.C45Classifier(max_depth=6, pruning=False)
    yield Job("C4.5, shared rows", c45, X, y)
    by_category = clone(c45).set_params(max_depth=3, categorical_features=[0, 1])
    in_parts = tuning.override(memory_budget=1 << 20)
    yield Job("C4.5, categories, in parts", by_category, X, y, settings=in_parts)
    yield Job("ID3", gputree.ID3Classifier(max_depth=3), X, y)
    yield Job("CHAID", gputree.CHAIDClassifier(max_depth=3), X, y)


def agrees_with_numpy(job: Job, gpu: Gpu) -> bool:
    reference, model = (clone(job.model).set_params(backend=name) for name in ("numpy", "cuda"))
    on_host = sparse.issparse(job.X) or model.categorical_features != "from_dtype"
    X, y = (job.X, job.y) if on_host else (gpu.put(job.X), gpu.put(job.y))
    with job.settings:
        reference.fit(job.X, job.y, sample_weight=job.weights)
        model.fit(X, y, sample_weight=job.weights)
        if job.then:
            job.then(reference)
            job.then(model)
    for name in LOSS_HISTORIES:
        if not np.array_equal(getattr(model, name, ()), getattr(reference, name, ())):
            return False
    return fitted_trees(model) == fitted_trees(reference) and all(
        np.array_equal(to_host(getattr(model, method)(X)), getattr(reference, method)(job.X))
        for method in ("apply", "predict", "predict_proba")
        if hasattr(model, method)
    )


def estimators_in(output: str) -> list[str]:
    """The estimators that equalled NumPy's in all their jobs, from what `main` printed."""
    equal, differing = (re.findall(rf"\((\w+)\): {word}", output) for word in ("equals", "DIFFERS"))
    return sorted(set(equal) - set(differing))


def _run(job: Job | ShardJob, gpu: Gpu, device: TimedDevice) -> bool:
    is_fit = isinstance(job, Job)
    try:
        agrees = agrees_with_numpy(job, gpu) if is_fit else shards_agree(device, job.rows)
    except Exception:  # one job's failure must not hide the others'
        traceback.print_exc()
        agrees = False
    name = f"{job.name} ({type(job.model).__name__})" if is_fit else job.name
    print(f"{name}: {'equals' if agrees else 'DIFFERS from'} NumPy's", flush=True)
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument(
        "--part", nargs=2, type=int, metavar=("FIRST", "STEP"), help="run only every STEPth job"
    )
    options = parser.parse_args()
    first, step = options.part or (0, 1)
    gpu = open_gpu(options.rehearse)
    if gpu.is_real:
        # A pool rounds sizes up and reuses blocks, which hides overruns and uninitialised reads.
        require("cupy").cuda.set_allocator(None)
    else:
        gpu.device.checks_copies = True
    device = TimedDevice(gpu)
    # Small tables on the host, as the sparse and categorical ones are, would be predicted there.
    with use_device(device), patch("gputree.backends.switch.AUTO_MIN_CELLS", 0):
        agreed = [_run(job, gpu, device) for job in islice(jobs(ROWS), first, None, step)]
    if not options.part:
        never_run = sorted(signatures().keys() - device.launch_seconds().keys())
        assert not never_run, f"no job launches {', '.join(never_run)}"
        print(f"all {len(signatures())} kernels ran")
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
