"""`gputree train`: fit and score a tree on part of a table, then fit and save one on all of it."""

import math
import sys
from argparse import Namespace
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

import gputree
from gputree.backends.switch import resolve_backend
from gputree.cli.arguments import CRITERION_TASKS, STANDARD_STREAM
from gputree.cli.dataset import Dataset, load_dataset
from gputree.cli.errors import CommandError
from gputree.cli.holdout import MIN_ROWS_TO_HOLD_OUT, pick_held_out
from gputree.cli.output_file import check_output, replacing
from gputree.cli.reading.column import Spelling
from gputree.cli.reading.table_file import open_table
from gputree.cli.report import describe_size, print_kinds, print_tree
from gputree.cli.score import describe_score
from gputree.cli.wording import count


def run(options: Namespace) -> None:
    task = _requested_task(options)
    # An unusable backend or output should fail before a large file is read.
    resolve_backend(options.backend, 0)
    if options.output == STANDARD_STREAM:
        raise CommandError("the report goes to standard output; give -o the name of a file")
    if options.output:
        check_output(options.output, options.file)
    if options.jobs:
        pa.set_cpu_count(options.jobs)
    spelling = Spelling().overridden_by(options)
    with open_table(options.file, spelling, options.sheet) as table:
        dataset = load_dataset(table, options, task)
    _print_dataset(dataset, spelling)

    alpha, findings = _trial(dataset, options)
    y = dataset.target.values
    model = _make_estimator(dataset.target.task, alpha, options).fit(dataset.features, y)
    model.notes_ = {"target": dataset.target.name, "spelling": asdict(spelling), "trial": findings}
    # Saving comes before the long output, whose reader may stop early.
    if options.output:
        with replacing(options.output) as path:
            model.save(path)

    print_tree(model, options.show_depth)
    print(
        f"\nTree: {describe_size(model)}, "
        f"fitted on all {count(len(y), 'row')} by the {model.backend_} backend."
    )
    print(*findings, sep="\n")
    print(f"Saved to {options.output}." if options.output else "Not saved; -o MODEL saves it.")


def _trial(dataset: Dataset, options: Namespace) -> tuple[float, list[str]]:
    """Pick the alpha and fit on some rows, and score on the others, which played no part."""
    X, y, task = dataset.features, dataset.target.values, dataset.target.task
    cross_validates = isinstance(options.prune, str)
    if len(y) < MIN_ROWS_TO_HOLD_OUT:
        skipped = "held-out score or pruning" if cross_validates else "held-out score"
        finding = f"No {skipped}: that needs at least {MIN_ROWS_TO_HOLD_OUT} rows."
        return 0.0 if cross_validates else options.prune, [finding]

    held_out = pick_held_out(y, task, options.seed)
    model = _make_estimator(task, options.prune, options).fit(X.filter(~held_out), y[~held_out])
    score = describe_score(model, y[held_out], model.predict(X.filter(held_out)))
    n_held_out = int(held_out.sum())
    n_fitted = len(y) - n_held_out
    findings = [
        f"On the {n_held_out:,} held-out rows: {score}.",
        f"That score is of a trial tree ({describe_size(model)}) "
        f"fitted on the other {n_fitted:,} rows.",
    ]
    if not cross_validates:
        return options.prune, findings
    alpha = _typical_alpha(model)
    how = f"Pruned at alpha {alpha:.3g}" if alpha < sys.float_info.max else "Pruned to one leaf"
    findings.append(
        f"{how}, as chosen by {min(options.folds, n_fitted)}-fold cross-validation on those rows "
        f"(--prune {options.prune})."
    )
    return alpha, findings


def _typical_alpha(model: Any) -> float:
    """The middle of the range that gives the chosen tree, as cross-validation scored it.

    `ccp_alpha_` is the range's lower end, which would prune a tree of other rows too little.
    """
    alphas = model.cv_results_["ccp_alpha"]
    higher = alphas[np.greater(alphas, model.ccp_alpha_)]
    return math.sqrt(model.ccp_alpha_) * math.sqrt(higher[0]) if len(higher) else sys.float_info.max


def _requested_task(options: Namespace) -> str | None:
    implied = CRITERION_TASKS.get(options.criterion)
    if implied and options.task and implied != options.task:
        raise CommandError(f"--criterion {options.criterion} is for {implied}, not {options.task}")
    return options.task or implied


def _make_estimator(task: str, ccp_alpha: float | str, options: Namespace) -> Any:
    estimator = (
        gputree.DecisionTreeRegressor if task == "regression" else gputree.DecisionTreeClassifier
    )
    model = estimator(
        max_depth=options.max_depth,
        min_samples_split=options.min_samples_split,
        min_samples_leaf=options.min_samples_leaf,
        ccp_alpha=ccp_alpha,
        cv=options.folds,
        random_state=options.seed,
        backend=options.backend,
        n_jobs=options.jobs,
        verbose=sys.stderr.isatty(),
    )
    return model.set_params(criterion=options.criterion) if options.criterion else model


def _print_dataset(dataset: Dataset, spelling: Spelling) -> None:
    target = dataset.target
    print(
        f"Data: {count(len(target.values), 'row')}, {count(len(dataset.kinds), 'feature')} "
        "(--as-category, --as-number and --as-date override their types)."
    )
    print_kinds(dataset.kinds)
    for name, order in sorted(spelling.date_orders_seen.items()):
        print(f"Read the dates of {name!r} in the order {order}.")
    for note in dataset.notes:
        print(note)
    task = f"Task: {target.task} of {target.name!r}"
    if target.task == "classification":
        task += f", {count(len(pa.array(target.values).unique()), 'class', 'classes')}"
    if target.inferred_from:
        task += f" (inferred from {target.inferred_from}; --task overrides)"
    print(f"{task}.")
