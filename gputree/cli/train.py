"""`gputree train`: fit and score a model on part of a table, then fit and save one on all of it."""

import math
import sys
from argparse import Namespace
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import clone

import gputree
from gputree.backends.switch import resolve_backend
from gputree.cli.algorithms import ALGORITHMS, CRITERION_TASKS, check_task, chosen_parameters
from gputree.cli.arguments import STANDARD_STREAM
from gputree.cli.dataset import Dataset, load_dataset
from gputree.cli.errors import CommandError
from gputree.cli.holdout import MIN_ROWS_TO_HOLD_OUT, pick_held_out
from gputree.cli.output_file import check_output, replacing
from gputree.cli.reading.column import Spelling
from gputree.cli.reading.table_file import open_table
from gputree.cli.report import noun_for, print_kinds, print_model
from gputree.cli.score import describe_score
from gputree.export.describe import describe_size
from gputree.export.wording import count


def run(options: Namespace) -> None:
    parameters, task = chosen_parameters(options), _requested_task(options)
    # An unusable backend or output should fail before a large file is read.
    if not options.scheduler:
        resolve_backend(options.backend, 0)
    if options.output == STANDARD_STREAM:
        raise CommandError("the report goes to standard output; give -o the name of a file")
    if options.output:
        check_output(options.output, options.file)
    if options.jobs:
        pa.set_cpu_count(options.jobs)
    spelling = Spelling().overridden_by(options)
    if options.scheduler:
        from gputree.cli.parts import open_parts

        with open_parts(options, spelling, task) as dataset:
            return _train(dataset, parameters, spelling, options)
    with open_table(options.file, spelling, options.sheet) as table:
        dataset = load_dataset(table, options, task)
    _train(dataset, parameters, spelling, options)


def _train(
    dataset: Dataset, parameters: dict[str, Any], spelling: Spelling, options: Namespace
) -> None:
    target, y = dataset.target, dataset.target.values
    advice = f", or --task classification if the numbers in {target.name!r} are classes"
    if target.task == "classification":
        advice = f", or --task regression if {target.name!r} holds amounts"
    check_task(options.algorithm, target.task, advice)
    _print_dataset(dataset, spelling)
    print(f"Algorithm: {ALGORITHMS[options.algorithm].title}.")

    model = _make_estimator(target.task, parameters, options)
    settled, findings = _trial(dataset, clone(model), options.seed)
    X = dataset.features.filter(np.ones(len(y), bool)) if options.scheduler else dataset.features
    model.set_params(**settled).fit(X, y)
    model.notes_ = {"target": target.name, "spelling": asdict(spelling), "trial": findings}
    # Saving comes before the long output, whose reader may stop early.
    if options.output:
        with replacing(options.output) as path:
            model.save(path)

    print_model(model, options.show_depth)
    print(
        f"\n{noun_for(model).title()}: {describe_size(model)}, "
        f"fitted on all {count(len(y), 'row')} by the {model.backend_} backend."
    )
    print(*findings, sep="\n")
    print(f"Saved to {options.output}." if options.output else "Not saved; -o MODEL saves it.")


def _trial(dataset: Dataset, model: Any, seed: int) -> tuple[dict[str, Any], list[str]]:
    """Fit on some rows, and score on the others, which played no part.

    Returns the parameters that this settles for the final fit, and the findings.
    """
    X, y = dataset.features, dataset.target.values
    rule = getattr(model, "ccp_alpha", None)
    cross_validates = isinstance(rule, str)
    if len(y) < MIN_ROWS_TO_HOLD_OUT:
        skipped = "held-out score or pruning" if cross_validates else "held-out score"
        finding = f"No {skipped}: that needs at least {MIN_ROWS_TO_HOLD_OUT} rows."
        return {"ccp_alpha": 0.0} if cross_validates else {}, [finding]

    held_out = pick_held_out(y, dataset.target.task, seed)
    model.fit(X.filter(~held_out), y[~held_out])
    score = describe_score(model, y[held_out], np.asarray(model.predict(X.filter(held_out))))
    n_held_out = int(held_out.sum())
    n_fitted = len(y) - n_held_out
    findings = [
        f"On the {n_held_out:,} held-out rows: {score}.",
        f"That score is of a trial {noun_for(model)} ({describe_size(model)}) "
        f"fitted on the other {n_fitted:,} rows.",
    ]
    if not cross_validates:
        return {}, findings
    alpha = _typical_alpha(model)
    how = f"Pruned at alpha {alpha:.3g}" if alpha < sys.float_info.max else "Pruned to one leaf"
    findings.append(
        f"{how}, as chosen by {min(model.cv, n_fitted)}-fold cross-validation on those rows "
        f"(--prune {rule})."
    )
    return {"ccp_alpha": alpha}, findings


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
    if options.task:
        check_task(options.algorithm, options.task)
    return options.task or implied


def _make_estimator(task: str, parameters: dict[str, Any], options: Namespace) -> Any:
    estimator = getattr(gputree, ALGORITHMS[options.algorithm].estimators[task])
    model = estimator(
        **parameters, backend=options.backend, n_jobs=options.jobs, verbose=sys.stderr.isatty()
    )
    return model.set_params(random_state=options.seed) if hasattr(model, "random_state") else model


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
