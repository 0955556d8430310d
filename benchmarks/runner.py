"""Runs cases: every contender on the same table, one after another in one process."""

import copy
import tempfile
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import nullcontext
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import UnavailableError, quality, sizes
from benchmarks.cases import BACKENDS, ENSEMBLES, ONE_THREAD, Case
from benchmarks.contenders import CONTENDERS
from benchmarks.contenders.base import Contender, Entrant, SelfTimed, Setup
from benchmarks.contenders.overhead import measure_overhead
from benchmarks.gpu import Gpu, to_host
from benchmarks.memory import device_peak, host_peak
from benchmarks.results import CaseResult, Measurement
from benchmarks.tables.forms import in_form
from benchmarks.tables.registry import TABLES
from benchmarks.tables.synthetic import Table
from benchmarks.timing import settled_seconds, timed
from gputree.backends.switch import use_device
from gputree.export.fitted import fitted_trees

SINGLE_ROWS = 1_000  # one call is too short to time


def run_cases(
    cases: Iterable[Case],
    threads: int,
    gpu: Gpu | None,
    scale: float = 1,
    contenders: Collection[str] = tuple(CONTENDERS),
    brief: bool = False,
) -> Iterator[CaseResult]:
    """Yield a result for each case that has one of `contenders`.

    `brief` repeats only quick calls, and does not save forests to find their size.
    """
    for case in cases:
        if names := [name for name in case.contenders if name in contenders]:
            yield _run_case(case, names, case.scaled_rows(scale), threads, gpu, brief)


@lru_cache(maxsize=1)
def case_table(name: str, rows: int, columns: int | None) -> Table:
    return TABLES[name](rows) if columns is None else TABLES[name](rows, columns)


def _run_case(
    case: Case, names: list[str], rows: int, threads: int, gpu: Gpu | None, brief: bool
) -> CaseResult:
    result = CaseResult(
        case.name, rows, case.max_depth, case.form, trees=case.trees, series=case.series
    )
    trees = []
    for name in names:
        kind = CONTENDERS[name]
        own_gpu = gpu if kind.uses_gpu else None
        setup = Setup(case.max_depth, threads, own_gpu, case.parameters, case.algorithm)
        try:
            if kind.uses_gpu and gpu is None:
                raise UnavailableError("no GPU")
            table = case_table(case.table, rows, case.columns)
            result.rows, result.columns = table.X.shape
            result.input_bytes = table.X.nbytes if isinstance(table.X, np.ndarray) else None
            if case.form == "csv":
                result.measured |= measure_overhead(rows, setup)
                continue
            on_device = use_device(setup.gpu.device) if setup.gpu else nullcontext()
            with on_device, tempfile.TemporaryDirectory() as folder:
                result.measured[name], model = _measure(
                    kind(setup), case, table, Path(folder), brief
                )
            if name in (*BACKENDS, ONE_THREAD):
                result.estimator = type(model).__name__
                trees.append(fitted_trees(model))
                result.measured[name].model_bytes = int(sum(tree.nbytes for tree in trees[-1]))
            del model
        except UnavailableError as reason:
            result.skipped[name] = str(reason)
        except Exception as error:  # one contender's failure must not cost the others' figures
            traceback.print_exc()
            result.failed[name] = f"{type(error).__name__}: {error}"
    if len(trees) > 1:
        result.identical_trees = all(each == trees[0] for each in trees[1:])
    return result


def _measure(
    contender: Entrant, case: Case, table: Table, folder: Path, brief: bool
) -> tuple[Measurement, Any]:
    if isinstance(contender, SelfTimed):
        return contender.measure(table, folder), None
    assert isinstance(contender, Contender)
    gpu, classes = contender.setup.gpu, table.classes
    if gpu:
        gpu.release_cached_memory()  # or the input could pin a larger block, to be reused unseen
    place = partial(in_form, case.form, gpu=gpu)
    X, y = place(table.X, table.y, file_stem=folder / "train")
    fit = partial(contender.fit, X, y, classes)
    if few := contender.warm_up_rows:
        contender.warm_up(
            *place(table.X[:few], table.y[:few], file_stem=folder / "warm-up"), classes
        )
    else:
        fit()

    with host_peak() as host, device_peak(gpu) as device:
        first_seconds, model = timed(fit, gpu)
    figures = Measurement(*settled_seconds(fit, first_seconds, gpu, brief))
    if not contender.in_process:
        return figures, model
    figures.host_bytes, figures.device_bytes = host.extra_bytes, device.extra_bytes

    # Scoring comes first, as the warm-up of `predict`.
    X_test, _ = place(table.X_test, table.y_test, file_stem=folder / "test")
    if case.measures_size and not brief:
        contender.predict(copy.deepcopy(model), X_test)  # or compiling would count as its memory
        figures.file_bytes = sizes.file_bytes(model, folder)
        figures.predictor_bytes = sizes.retained_bytes(partial(contender.predict, model, X_test))
    predictions = to_host(contender.predict(model, X_test))
    figures.held_out_score = quality.score(predictions, table.y_test, classes)
    batches = [row[None] for row in X[:SINGLE_ROWS]] if case.row_by_row else [X]
    if case.predicted_rows:
        batches = [X[: case.predicted_rows]]

    def seconds_per_batch(method: Callable[[Any, Any], Any]) -> float:
        def predict() -> None:
            for batch in batches:
                method(model, batch)

        if not few:
            predict()  # more rows may need code that scoring did not compile
        return settled_seconds(predict, timed(predict, gpu)[0], gpu, brief)[0] / len(batches)

    figures.predict_seconds = seconds_per_batch(contender.predict)
    if case.algorithm == "boosting" and classes:
        figures.predict_proba_seconds = seconds_per_batch(contender.predict_proba)

    if case.algorithm in ENSEMBLES:
        figures.leaves = contender.forest_leaves(model)
        return figures, model
    leaves = to_host(contender.apply(model, X)).astype(np.intp).ravel()
    figures.impurity = quality.leaf_impurity(leaves, table.y, classes)
    figures.leaves = int(np.count_nonzero(np.bincount(leaves)))
    return figures, model
