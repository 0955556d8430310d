"""The SQL for a leaf: the class, probability or number that it predicts."""

from typing import Any

import numpy as np

from gputree.export.fitted import FittedModel, class_labels, single_tree
from gputree.export.sql.dialects import Dialect
from gputree.export.sql.predicates import Predicates
from gputree.tree.targets import ClassWeights


class Predictions:
    """For one output. `values` has each node's class probabilities, or its one number.

    With a `chosen_class`, a node gives the probability of that class, and there are no `labels`.
    """

    def __init__(
        self, predicates: Predicates, model: FittedModel, output: int, chosen_class: int | None
    ) -> None:
        self._dialect, targets = predicates.dialect, single_tree(model).targets
        self.labels: list[str] = []
        self.chosen_class = chosen_class
        if not isinstance(targets, ClassWeights):
            self.values: np.ndarray = targets.value[:, output]
            return
        self.values = targets.value[:, targets.outputs[output]]
        if chosen_class is None:
            self._predicted = targets.predicted[:, output]
            self.labels = class_literals(model, output, self._dialect)

    def at(self, node: int) -> str:
        if self.labels:
            return self.labels[self._predicted.item(node)]
        if self.chosen_class is not None:
            return self._dialect.real(self.values.item(node, self.chosen_class))
        return self._dialect.real(self.values.item(node))


def class_literals(model: FittedModel, output: int, dialect: Dialect) -> list[str]:
    classes = class_labels(model, output)

    def literal_of(label: Any) -> str:
        if classes.kind == "boolean":
            return "TRUE" if label else "FALSE"
        if (literal := dialect.literal(label, classes.kind, classes.zone)) is None:
            raise ValueError(f"{dialect.name} cannot hold the class {label!r}.")
        return literal

    return list(map(literal_of, classes.data))
