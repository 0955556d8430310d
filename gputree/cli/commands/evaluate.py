"""`gputree evaluate`: score a saved tree on a table that has the true values."""

from argparse import Namespace

import numpy as np

from gputree.cli.errors import CommandError
from gputree.cli.reading.model_input import FeatureReader, LevelReader
from gputree.cli.reading.numbers import read_numbers
from gputree.cli.saved_model import load_predictor, open_table_for, target_of
from gputree.cli.score import describe_score
from gputree.cli.wording import quote_cell
from gputree.export.wording import count

_MAX_CLASSES_LISTED = 20


def run(options: Namespace) -> None:
    model = load_predictor(options.model)
    target = target_of(model, options)
    labels = LevelReader(model.classes_) if hasattr(model, "classes_") else None

    actual_parts, predicted_parts, n_dropped = [], [], 0
    with open_table_for(model, options) as table:
        for X, [column] in FeatureReader(model, table).batches([table.header.find(target)]):
            values = labels(column) if labels else read_numbers(column)
            actual_parts.append(values.drop_null().to_numpy())
            predicted_parts.append(model.predict(X)[values.is_valid().to_numpy()])
            n_dropped += values.null_count
    if not sum(map(len, actual_parts)):
        raise CommandError(f"{table.source} has no row with a value of {target!r}")
    actual, predicted = np.concatenate(actual_parts), np.concatenate(predicted_parts)

    if n_dropped:
        print(f"Dropped {count(n_dropped, 'row')} with no target.")
    print(f"On {count(len(actual), 'row')}: {describe_score(model, actual, predicted)}.")
    if labels:
        labels.warn_of_unseen()
        if len(model.classes_) <= _MAX_CLASSES_LISTED:
            _print_classes(model.classes_.tolist(), actual, predicted)


def _print_classes(classes: list[object], actual: np.ndarray, predicted: np.ndarray) -> None:
    print(f"\n{'rows':>11}  {'recall':>6}  {'precision':>9}  class")
    for label in classes:
        is_actual, is_predicted = actual == label, predicted == label
        recall, precision = _share(is_predicted[is_actual]), _share(is_actual[is_predicted])
        print(f"{is_actual.sum():>11,}  {recall:>6}  {precision:>9}  {quote_cell(label)}")


def _share(flags: np.ndarray) -> str:
    return f"{flags.mean():.1%}" if len(flags) else "-"
