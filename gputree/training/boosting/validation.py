"""The rows by which boosting judges when to stop: some of X's, or a table of the user's own."""

from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split

from gputree.distributed import is_dask
from gputree.engine.problem import label_type
from gputree.schema import TableLike
from gputree.training import inputs
from gputree.training.boosting.ranked_columns import by_nearest_rank
from gputree.training.data import TargetPart, TrainingData
from gputree.type_names import ClassWeightLike, ColumnLike, HeldTable


class ValidationTable(NamedTuple):
    """As the user gave it."""

    X: TableLike
    y: ColumnLike
    sample_weight: ColumnLike


def held_out_mask(data: TrainingData, share: float, seed: int) -> np.ndarray:
    """The rows that scikit-learn would hold out. Each class gives the same share."""
    n_rows = data.table.shape[0]
    labels = data.to_host(data.targets).ravel() if data.classes_per_output[0] else None
    kept, held_out = train_test_split(
        np.arange(n_rows), test_size=share, random_state=seed, stratify=labels
    )
    if labels is not None and not np.bincount(labels[kept], minlength=int(labels.max()) + 1).all():
        raise ValueError(
            "The training data after the early stopping split is missing some classes. "
            "Lower validation_fraction."
        )
    mask = np.zeros(n_rows, bool)
    mask[held_out] = True
    return mask


def read_validation_table(
    given: ValidationTable,
    data: TrainingData,
    classes: np.ndarray | None,
    class_weight: ClassWeightLike,
    owner: str,
) -> tuple[HeldTable, np.ndarray, np.ndarray | None]:
    """The table, targets and weights, in the same codes as the training rows have."""
    try:
        X = inputs.computed(given.X) if is_dask(given.X) else given.X
        schema = by_nearest_rank(data.schema_with_all_values())
        table = inputs.encode_table(X, schema, owner, is_read=lambda column: True)
        y, weights = map(inputs.computed, given[1:])
        n_rows, weights = table.shape[0], inputs.read_weights(weights, table.shape[0])
        if classes is None:
            targets = inputs.read_targets(y, n_rows, "squared_error")
        else:
            targets = _class_numbers(inputs.read_labels(y, n_rows), classes)
        if targets.shape[1] > 1:
            raise ValueError("y must have one column.")
    except ValueError as error:
        raise ValueError(f"In the validation table (X_val, y_val): {error}") from None
    if classes is not None and class_weight is not None:
        counts = np.sum(data.read_parts(partial(_count_classes, len(classes)), None), axis=0)
        factors = inputs.class_factors(class_weight, [classes], counts)
        by_row = inputs.times_class_factors(factors, weights, targets)
        weights = inputs.read_class_weighted(by_row, n_rows)
    is_scored_on_gpu = data.backend == "cuda" and not is_dask(data.source)
    return table if is_scored_on_gpu else inputs.on_host(table), targets, weights


def _count_classes(n_classes: int, part: TargetPart) -> np.ndarray:
    return np.bincount(part.targets, minlength=n_classes)


def _class_numbers(labels: inputs.Labels, classes: np.ndarray) -> np.ndarray:
    if len(labels.classes) > 1:
        return labels.numbers
    number_of = {label: at for at, label in enumerate(classes.tolist())}
    own = labels.classes[0].tolist()
    if unknown := [label for label in own if label not in number_of]:
        raise ValueError(f"y has the class {unknown[0]!r}, which the training rows lack.")
    return np.array([number_of[label] for label in own], label_type(len(classes))).take(
        labels.numbers
    )
