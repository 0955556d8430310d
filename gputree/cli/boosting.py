"""The parameters of boosting that depend on the table, above all the number of rounds."""

import math
from typing import Any

import numpy as np
import pyarrow.compute as pc
from sklearn.base import clone, is_classifier

from gputree.cli.errors import CommandError
from gputree.cli.holdout import N_PARTS, deal_rows, first_of_each_class
from gputree.cli.reading.dataset import Dataset
from gputree.cli.reading.target import Target
from gputree.estimators.base import BaseModel
from gputree.export.wording import count

MAX_ROUNDS, ROUNDS_OF_A_TINY_TABLE = 1000, 50
PATIENCE = 20
RARE_SHARE = 0.02
# Fewer rows judge too noisily, so further parts take a turn. More would only cost time.
ENOUGH_ROWS, MAX_ROWS = 1000, 100_000
# Once the training rows are fitted, the loss can fall by ever less without end. These are the least
# gains that count: in log loss, and as a share of the targets' spread.
CLASSIFIER_TOLERANCE, REGRESSOR_TOLERANCE = 1e-5, 1e-6


def suited_parameters(target: Target) -> dict[str, Any]:
    n_rows = len(target.values)
    # Few enough that the trees of a small table can split.
    suited: dict[str, Any] = {"min_samples_leaf": min(math.ceil(n_rows / 30), 20)}
    if target.task == "classification":
        counts = pc.value_counts(target.values).field("counts").to_numpy()
        if len(counts) == 1:
            raise CommandError(f"boosting needs two classes, but every {target.name!r} is the same")
        # A leaf's Newton step is about its share of a class divided by the share so far predicted.
        # From a rare class's own share that overshoots wildly, and the loss never recovers.
        if counts.min() < RARE_SHARE * n_rows:
            suited["init"] = "zero"
    return suited


def choose_rounds(
    model: BaseModel, dataset: Dataset, is_usable: np.ndarray, seed: int
) -> tuple[dict[str, Any], str]:
    """The parameter that suits the usable rows, and the report's line on it.

    The losses of all the parts that take a turn are added up, and the lowest total decides.
    """
    X, y = dataset.features, dataset.target.values
    stopping = clone(model).set_params(
        n_estimators=MAX_ROUNDS, n_iter_no_change=PATIENCE, tol=_tolerance(model, y[is_usable])
    )
    total, n_judging, n_run = np.zeros(MAX_ROUNDS), 0, 0
    for part in _judging_parts(dataset, is_usable, seed):
        rest = is_usable & ~part
        stopping.fit(X.filter(rest), y[rest], X_val=X.filter(part), y_val=y[part])
        losses, n_rows = stopping.validation_score_, int(part.sum())
        total += n_rows * np.pad(losses, (0, MAX_ROUNDS - len(losses)), "edge")
        n_judging, n_run = n_judging + n_rows, max(n_run, len(losses))
    if not n_judging:
        return without_early_stopping()
    n_rounds = total[:n_run].argmin().item() + 1
    finding = (
        f"Early stopping chose {count(n_rounds, 'round')}, by the loss on "
        f"{n_judging:,} of those rows."
    )
    if n_rounds > MAX_ROUNDS - PATIENCE:
        finding += " The loss was still falling; --rounds N allows more."
    return {"n_estimators": n_rounds}, finding


def without_early_stopping() -> tuple[dict[str, Any], str]:
    finding = f"Too few rows for early stopping, so it has {ROUNDS_OF_A_TINY_TABLE} rounds."
    return {"n_estimators": ROUNDS_OF_A_TINY_TABLE}, finding


def _tolerance(model: BaseModel, y: np.ndarray) -> float:
    if is_classifier(model):
        return CLASSIFIER_TOLERANCE
    # The median, so that outliers, which two of the losses discount, cannot end the rounds early.
    spread = float(np.median(abs(y - np.median(y))))
    return REGRESSOR_TOLERANCE * (spread if model.loss == "absolute_error" else spread * spread)


def _judging_parts(dataset: Dataset, is_usable: np.ndarray, seed: int) -> list[np.ndarray]:
    """Masks of usable rows, each of which leaves a row of every class to train on."""
    y, task = dataset.target.values[is_usable], dataset.target.task
    n_parts = max(N_PARTS, len(y) // MAX_ROWS)
    own = np.where(first_of_each_class(y, task), -1, deal_rows(y, task, seed, n_parts))
    part_of_row = np.full(len(is_usable), -1)
    part_of_row[is_usable] = own
    n_turns = min(math.ceil(ENOUGH_ROWS * n_parts / len(y)), n_parts)
    return [part_of_row == part for part in range(n_turns) if part in own]
