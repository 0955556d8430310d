"""The rows of a user's table, sent down a fitted tree."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gputree.backends.switch import on_host
from gputree.cells import UNSEEN_CATEGORY
from gputree.export.fitted import (
    UNKNOWN_CLASS,
    FittedModel,
    class_number,
    output_classes,
    single_tree,
)
from gputree.export.reader import Surprises
from gputree.export.wording import count
from gputree.schema import EncodedTable, TableLike
from gputree.schema.sources import open_source
from gputree.schema.values import Values
from gputree.tree.oblique import add_terms
from gputree.tree.targets import ClassWeights
from gputree.warning import warn


class RoutedRows:
    """`ends` is each row's leaf, or the test at which no branch takes it."""

    def __init__(self, model: FittedModel, X: TableLike) -> None:
        self._model, self._tree, self._X = model, single_tree(model), on_host(X)
        self.table = model._encode(self._X)
        self.ends: np.ndarray = model.apply(EncodedTable(self.table)).astype(np.intp)

    def __len__(self) -> int:
        return len(self.ends)

    def steps(self, only: int | None = None) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Rows, a test that each meets, and the child that it takes, from the ends upwards.

        For a row that stops at a test, the child is that test. `only` is one row's position.
        """
        rows = np.arange(len(self)) if only is None else np.array([only])
        nodes = self.ends[rows]
        if len(stopped := np.flatnonzero(~self._tree.is_leaf[nodes])):
            yield rows[stopped], nodes[stopped], nodes[stopped]
        while len(below_root := np.flatnonzero(nodes)):
            rows, children = rows[below_root], nodes[below_root]
            nodes = self._tree.parent[children]
            yield rows, nodes, children

    def tested_values(self, rows: np.ndarray, tests: np.ndarray) -> np.ndarray:
        """The encoded cell, or the sum of cells, that each row's test compares."""
        tree, table = self._tree, self.table
        values = table[rows, tree.feature[tests]].astype(np.float64)
        if tree.terms and len(at := np.flatnonzero(tree.is_oblique[tests])):
            terms = tree.terms.feature[tests[at]].T, tree.terms.coefficient[tests[at]].T
            with np.errstate(all="ignore"):
                values[at] = add_terms(lambda own: table[rows[at], own], *terms, np.asarray)
        return values

    def as_given(self, feature: int) -> Values:
        """A column before it was encoded, which keeps only the rank of a time."""
        return self._source.column(feature)

    @cached_property
    def _source(self) -> Any:
        return self._model.schema_.aligned(open_source(self._X), type(self._model).__name__)

    def surprises(self, only: int | None = None) -> Surprises:
        found = Surprises(set(), set())
        for rows, tests, children in self.steps(only):
            values = self.tested_values(rows, tests)
            is_unseen = (values == UNSEEN_CATEGORY) & self._tree.is_categorical[tests]
            for branches, is_met in zip(found, (np.isnan(values), is_unseen), strict=True):
                _, first = np.unique(children[is_met], return_index=True)
                pairs = (each[is_met][first].tolist() for each in (tests, children))
                branches.update(zip(*pairs, strict=True))
        return found


class Outcomes(NamedTuple):
    targets: np.ndarray  # numbers; for a classifier, positions in `classes_` or UNKNOWN_CLASS
    weights: np.ndarray | None


def read_outcomes(
    model: FittedModel, y: ArrayLike, sample_weight: ArrayLike | None, n_rows: int, output: int
) -> Outcomes:
    targets, weights = model._read_observed(y, sample_weight, n_rows)
    if targets.shape[1] != model.n_outputs_:
        raise ValueError(
            f"y has {targets.shape[1]} output(s), but the model predicts {model.n_outputs_}."
        )
    if not isinstance(single_tree(model).targets, ClassWeights):
        return Outcomes(targets[:, output], weights)
    classes = output_classes(model, output)
    labels, of_row = np.unique(targets[:, output], return_inverse=True)
    numbers = np.array([class_number(classes, label) for label in labels])
    if (is_unknown := numbers == UNKNOWN_CLASS).all():
        raise ValueError(
            f"y holds none of the model's classes: it has {labels.tolist()[0]!r}, where the model "
            f"has {classes.tolist()[0]!r}."
        )
    if is_unknown.any():
        warn(
            f"y has a class that training did not, such as {labels[is_unknown].tolist()[0]!r}, in "
            f"{count(int(is_unknown[of_row].sum()), 'row')}. They belong to none of the model's."
        )
    return Outcomes(numbers[of_row], weights)
