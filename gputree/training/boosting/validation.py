"""The rows by which boosting judges when to stop: some of X's, or a table of the user's own."""

from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split

from gputree.cells import HostTable, UnusableValueError
from gputree.engine.problem import label_type
from gputree.schema import TableLike
from gputree.training import inputs
from gputree.training.boosting.ranked_columns import by_nearest_rank
from gputree.training.data import TargetPart, TrainingData
from gputree.type_names import ClassWeightLike, ColumnLike


class ValidationTable(NamedTuple):
    """As the user gave it."""

    X: TableLike
    y: ColumnLike
    sample_weight: ColumnLike


def held_out_mask(
    data: TrainingData, classes: np.ndarray | None, share: float, seed: int
) -> np.ndarray:
    """The rows that scikit-learn would hold out. Each class gives the same share."""
    n_rows, labels = data.table.shape[0], None
    if classes is not None:
        labels = data.to_host(data.targets).ravel()
        if lone := classes[np.bincount(labels) == 1].tolist():
            raise ValueError(
                f"Early stopping cannot hold out a share of the class {lone[0]!r}, which has only "
                "1 member. Drop that row, or pass X_val and y_val."
            )
    try:
        kept, held_out = train_test_split(
            np.arange(n_rows), test_size=share, random_state=seed, stratify=labels
        )
    except ValueError as error:
        raise ValueError(
            f"Early stopping cannot hold out validation_fraction={share} of {n_rows} rows: {error}"
        ) from None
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
) -> tuple[HostTable, np.ndarray, np.ndarray | None]:
    """The table, targets and weights on the host, in the same codes as the training rows have."""
    try:
        table = _encoded(inputs.computed(given.X), data, owner)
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
    return table, targets, weights


def _encoded(X: TableLike, data: TrainingData, owner: str) -> HostTable:
    schema = by_nearest_rank(data.schema_with_all_values())
    table = inputs.encode_table(X, schema, owner, is_read=lambda column: True)
    # A backend would find these only later, and could not say which table has them.
    if isinstance(table, np.ndarray) and (is_infinite := np.isinf(table).any(axis=0)).any():
        at = int(is_infinite.argmax())
        raise UnusableValueError(schema.names[at] if schema.names else at, table.dtype)
    return table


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
