"""The SQL for a leaf: the class or number that it predicts."""

from typing import Any

import numpy as np

from gputree.export.fitted import FittedModel, class_labels, single_tree
from gputree.export.sql.predicates import Predicates
from gputree.tree.targets import ClassWeights


class Predictions:
    """For one output. `values` has each node's class probabilities, or its one number."""

    def __init__(self, predicates: Predicates, model: FittedModel, output: int) -> None:
        self._dialect, targets = predicates.dialect, single_tree(model).targets
        self.labels: list[str] = []
        if not isinstance(targets, ClassWeights):
            self.values: np.ndarray = targets.value[:, output]
            return
        self.values = targets.value[:, targets.outputs[output]]
        self._predicted = targets.predicted[:, output]
        classes = class_labels(model, output)
        self.labels = [self._label(label, classes.kind, classes.zone) for label in classes.data]

    def at(self, node: int) -> str:
        if self.labels:
            return self.labels[self._predicted.item(node)]
        return self._dialect.real(self.values.item(node))

    def _label(self, label: Any, kind: str, zone: str | None) -> str:
        if kind == "boolean":
            return "TRUE" if label else "FALSE"
        if (literal := self._dialect.literal(label, kind, zone)) is None:
            raise ValueError(f"{self._dialect.name} cannot hold the class {label!r}.")
        return literal
