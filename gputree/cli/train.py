"""`gputree train`: fit a tree to a table, print it and score it on held-out rows."""

import sys
from argparse import Namespace
from typing import Any

import numpy as np

import gputree
from gputree.backends.switch import resolve_backend
from gputree.cli.arguments import CRITERION_TASKS, MAX_LEAVES_SHOWN_WHOLE, SHOWN_DEPTH
from gputree.cli.dataset import Dataset, load_dataset
from gputree.cli.errors import CommandError
from gputree.cli.holdout import MIN_ROWS_TO_HOLD_OUT, describe_score, split_rows
from gputree.cli.table_file import Spelling, TableFile
from gputree.cli.wording import count


def run(options: Namespace) -> None:
    task = _requested_task(options)
    # An unusable backend should fail before a large file is read.
    resolve_backend(options.backend, 0)
    table = TableFile(options.file, Spelling(options.missing, options.decimal_comma), options.jobs)
    dataset = load_dataset(table, options.target, options.ignore, task)
    _print_dataset(dataset)

    y, task = dataset.target.values, dataset.target.task
    training, held_out = split_rows(y, task, options.seed)
    model = _make_estimator(task, options).fit(dataset.matrix(training), y[training])
    _print_tree(model, list(dataset.features), options.show_depth)

    fitted_on = (
        f"{len(training):,} of the {len(y):,} rows"
        if len(held_out)
        else f"all {count(len(y), 'row')}"
    )
    print(
        f"\nTree: depth {model.get_depth()}, {count(model.get_n_leaves(), 'leaf', 'leaves')}, "
        f"fitted on {fitted_on} by the {model.backend_} backend."
    )
    if len(held_out):
        predicted = model.predict(dataset.matrix(held_out))
        score = describe_score(task, y[training], y[held_out], predicted)
        print(f"On the {len(held_out):,} held-out rows: {score}.")
    else:
        print(f"No held-out score: that needs at least {MIN_ROWS_TO_HOLD_OUT} rows.")


def _requested_task(options: Namespace) -> str | None:
    implied = CRITERION_TASKS.get(options.criterion)
    if implied and options.task and implied != options.task:
        raise CommandError(f"--criterion {options.criterion} is for {implied}, not {options.task}")
    return options.task or implied


def _make_estimator(task: str, options: Namespace) -> Any:
    estimator = (
        gputree.DecisionTreeRegressor if task == "regression" else gputree.DecisionTreeClassifier
    )
    model = estimator(
        max_depth=options.max_depth,
        min_samples_split=options.min_samples_split,
        min_samples_leaf=options.min_samples_leaf,
        backend=options.backend,
        n_jobs=options.jobs,
        verbose=sys.stderr.isatty(),
    )
    return model.set_params(criterion=options.criterion) if options.criterion else model


def _print_dataset(dataset: Dataset) -> None:
    target = dataset.target
    print(f"Data: {count(len(target.values), 'row')}, {count(len(dataset.features), 'feature')}.")
    for note in dataset.notes:
        print(note)
    task = f"Task: {target.task} of {target.name!r}"
    if target.task == "classification":
        task += f", {count(len(np.unique(target.values)), 'class', 'classes')}"
    if target.inferred_from:
        task += f" (inferred from {target.inferred_from}; --task overrides)"
    print(f"{task}.")


def _print_tree(model: Any, feature_names: list[str], shown_depth: int | None) -> None:
    if shown_depth == 0:
        return
    if shown_depth is None and model.get_n_leaves() > MAX_LEAVES_SHOWN_WHOLE:
        shown_depth = SHOWN_DEPTH
    text = gputree.export_text(model, feature_names=feature_names, max_depth=shown_depth)
    print(f"\n{text.rstrip()}")
    if shown_depth is not None and shown_depth < (depth := model.get_depth()):
        print(f"({shown_depth} of {depth} levels shown; --show-depth {depth} prints them all)")
