"""`gputree train`: fit and score a model on part of a table, then fit and save one on all of it."""

import math
import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import clone, is_classifier

import gputree
from gputree.backends.switch import resolve_backend
from gputree.cli.algorithms import (
    ALGORITHMS,
    CRITERION_TASKS,
    LOSS_TASKS,
    check_target,
    check_task,
    chosen_parameters,
)
from gputree.cli.arguments import STANDARD_STREAM
from gputree.cli.boosting import choose_rounds, suited_parameters, without_early_stopping
from gputree.cli.costs import chosen_costs, classes_in, unknown_class, without_lone_classes
from gputree.cli.errors import CommandError
from gputree.cli.holdout import MIN_ROWS_TO_HOLD_OUT, pick_held_out
from gputree.cli.output_file import check_output, protect_resumable, readers_of, replacing
from gputree.cli.reading.column import Spelling
from gputree.cli.reading.dataset import Dataset, load_dataset
from gputree.cli.reading.table_file import TableFile, open_table
from gputree.cli.report import noun_for, print_contents, print_costs, print_dataset, print_model
from gputree.cli.saved_model import can_update, holds_rows, set_supported_parameters
from gputree.cli.score import describe_score
from gputree.cli.stream import learn_stream, survey_table
from gputree.estimators.base import BaseModel
from gputree.export.describe import describe_size
from gputree.export.fitted import training_rows
from gputree.export.wording import count
from gputree.storage.atomic import OWNER_ONLY


def run(options: Namespace) -> None:
    parameters, task = chosen_parameters(options), _requested_task(options)
    # An unusable backend or output should fail before a large file is read.
    if not options.scheduler:
        resolve_backend(options.backend, 0)
    if options.output == STANDARD_STREAM:
        raise CommandError("the report goes to standard output; give -o the name of a file")
    if options.output:
        check_output(options.output, options.file)
        if options.algorithm not in ("incremental", "hoeffding"):
            protect_resumable(options.output)
    if options.jobs:
        pa.set_cpu_count(options.jobs)
    spelling = Spelling().overridden_by(options)
    if options.scheduler:
        from gputree.cli.reading.parts import open_parts

        with open_parts(options, spelling, task) as dataset:
            return _train(dataset, parameters, spelling, options)
    with open_table(options.file, spelling, options.sheet) as table:
        if options.algorithm == "hoeffding":
            return _train_on_stream(table, parameters, task, options)
        dataset = load_dataset(table, options, task)
    _train(dataset, parameters, spelling, options)


def _train(
    dataset: Dataset, parameters: dict[str, Any], spelling: Spelling, options: Namespace
) -> None:
    target, y = dataset.target, dataset.target.values
    check_target(options.algorithm, target.name, target.task)
    if options.costs:
        parameters = parameters | {"costs": chosen_costs(options.costs, target)}
    n_classes = len(pa.array(y).unique()) if target.task == "classification" else None
    print_dataset(dataset, len(y), n_classes, spelling, options.algorithm)

    model = _make_estimator(target.task, parameters, options)
    if model._is_boosted:
        model.set_params(**suited_parameters(target) | parameters)
    chooses_rounds = model._is_boosted and options.rounds is None
    settled, findings = _trial(dataset, clone(model), options.seed, chooses_rounds)
    X = dataset.features.filter(np.ones(len(y), bool)) if options.scheduler else dataset.features
    model.set_params(**settled).fit(X, y, **({} if dataset.ids is None else {"ids": dataset.ids}))
    if holds_rows(model) and options.ccp_alpha is None:
        findings.append("Not pruned; --prune ALPHA, --max-depth and --min-samples-leaf limit it.")
    _finish(model, dataset, findings, spelling, options)


def _train_on_stream(
    table: TableFile, parameters: dict[str, Any], task: str | None, options: Namespace
) -> None:
    sample, reader = survey_table(table, options, task)
    model = _make_estimator("classification", parameters, options)
    if options.costs:
        model.set_params(costs=chosen_costs(options.costs, sample.target, is_sample=True))
    findings = learn_stream(model, reader, classes_in(model.costs))
    met = model.classes_[model._baseline().value > 0].tolist()
    for label in set(classes_in(model.costs)).difference(met):
        raise unknown_class(label, sample.target.name, met)
    notes = [*sample.notes, *reader.notes()]
    sizes = training_rows(model), len(model.classes_)
    print_dataset(replace(sample, notes=notes), *sizes, table.spelling, options.algorithm)
    _finish(model, sample, findings, table.spelling, options)


def _finish(
    model: BaseModel, dataset: Dataset, findings: list[str], spelling: Spelling, options: Namespace
) -> None:
    model.notes_ = {
        "target": dataset.target.name,
        "spelling": spelling.to_record(),
        "trial": findings,
    }
    if can_update(model):
        model.notes_ |= {"id": options.id, "kinds": dataset.chosen}
    # Saving comes before the long output, whose reader may stop early.
    if options.output:
        limits = readers_of(*dataset.features.paths if options.scheduler else [options.file])
        with replacing(options.output, limits or [OWNER_ONLY] * can_update(model)) as path:
            model.save(path, resumable=can_update(model))

    print_costs(model)
    print_model(model, options.show_depth)
    print(
        f"\n{noun_for(model).capitalize()}: {describe_size(model)}, "
        f"fitted on all {count(training_rows(model), 'row')} by the {model.backend_} backend."
    )
    print(*findings, sep="\n")
    print(f"Saved to {options.output}." if options.output else "Not saved; -o MODEL saves it.")
    if options.output:
        print_contents(model, options.output)


def _trial(
    dataset: Dataset, model: BaseModel, seed: int, chooses_rounds: bool
) -> tuple[dict[str, Any], list[str]]:
    """Fit a trial model on most of the rows, and score it on the held-out rest.

    Returns the parameters that cross-validation or early stopping chose, for the final fit, and the
    report's lines on the trial.
    """
    X, y = dataset.features, dataset.target.values
    rule = getattr(model, "ccp_alpha", None)
    cross_validates = isinstance(rule, str)
    if len(y) < MIN_ROWS_TO_HOLD_OUT:
        skipped = "held-out score or pruning" if cross_validates else "held-out score"
        finding = f"No {skipped}: that needs at least {MIN_ROWS_TO_HOLD_OUT} rows."
        if chooses_rounds:
            rounds, on_rounds = without_early_stopping()
            return rounds, [finding, on_rounds]
        return {"ccp_alpha": 0.0} if cross_validates else {}, [finding]

    held_out = pick_held_out(y, dataset.target.task, seed)
    if costs := getattr(model, "costs", None):
        held_out = without_lone_classes(held_out, y, costs)
    if model._is_boosted and is_classifier(model) and len(pa.array(y[~held_out]).unique()) == 1:
        held_out &= y == y[~held_out][0]  # boosting needs the only row of the second class
    if chooses_rounds:
        rounds, on_rounds = choose_rounds(model, dataset, ~held_out, seed)
        model.set_params(**rounds)
    model.fit(X.filter(~held_out), y[~held_out])
    score = describe_score(model, y[held_out], np.asarray(model.predict(X.filter(held_out))))
    n_held_out = int(held_out.sum())
    n_fitted = len(y) - n_held_out
    findings = [
        f"On the {n_held_out:,} held-out rows: {score}.",
        f"That score is of a trial {noun_for(model)} ({describe_size(model)}) "
        f"fitted on the other {n_fitted:,} rows.",
    ]
    if chooses_rounds:
        return rounds, [*findings, on_rounds]
    if not cross_validates:
        return {}, findings
    alpha = _typical_alpha(model)
    how = f"Pruned at alpha {alpha:.3g}" if alpha < sys.float_info.max else "Pruned to one leaf"
    findings.append(
        f"{how}, as chosen by {min(model.cv, n_fitted)}-fold cross-validation on those rows "
        f"(--prune {rule})."
    )
    return {"ccp_alpha": alpha}, findings


def _typical_alpha(model: BaseModel) -> float:
    """The geometric middle of the range of alpha that gives the tree cross-validation chose.

    `ccp_alpha_` is the lower end of that range, and would prune too little of a tree that is grown
    on other rows.
    """
    alphas = model.cv_results_["ccp_alpha"]
    higher = alphas[np.greater(alphas, model.ccp_alpha_)]
    return math.sqrt(model.ccp_alpha_) * math.sqrt(higher[0]) if len(higher) else sys.float_info.max


def _requested_task(options: Namespace) -> str | None:
    option, value = ("--loss", options.loss) if options.loss else ("--criterion", options.criterion)
    implied = (CRITERION_TASKS | LOSS_TASKS).get(value)
    if implied and options.task and implied != options.task:
        raise CommandError(f"{option} {value} is for {implied}, not {options.task}")
    if task := options.task or implied:
        check_task(options.algorithm, task)
    return task


def _make_estimator(task: str, parameters: dict[str, Any], options: Namespace) -> BaseModel:
    estimator = getattr(gputree, ALGORITHMS[options.algorithm].estimators[task])
    model = estimator(**parameters, backend=options.backend, n_jobs=options.jobs)
    return set_supported_parameters(model, verbose=sys.stderr.isatty(), random_state=options.seed)
